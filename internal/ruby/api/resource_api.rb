# frozen_string_literal: true

module Puppet
  # The newer way to declare a type, as a hash.
  module ResourceApi
    extend Bunraku::Partial

    # The base of many providers, whose files a type may require.
    class SimpleProvider
      include Bunraku::PartialObject
    end

    class << self
      def register_type(definition)
        attributes = definition.fetch(:attributes)
        patterns = title_patterns(definition)
        needs_trigger = needs_trigger?(definition)
        Type.newtype(definition.fetch(:name)) do
          attributes.each { |name, about| ResourceApi.add_attribute(self, name, about) }
          newproperty(:rsapi_custom_insync_trigger) if needs_trigger
          define_singleton_method(:title_patterns) { patterns }
          # Such a type has one provider, and no parameter to choose it with.
          define_singleton_method(:providify) { nil }
        end
      end

      # A transport says how to reach a device, which a compile never does.
      def register_transport(_schema); end

      def add_attribute(type, name, about)
        attribute = case behaviour(about)
                    when :namevar then type.newparam(name, namevar: true)
                    when :parameter, :read_only then type.newparam(name)
                    when :init_only, nil then type.newproperty(name)
                    else raise ResourceError, "the attribute #{name} has the unknown behaviour #{behaviour(about)}"
                    end
        attribute.sensitive(about[:sensitive] || about[:type].to_s.include?('Sensitive'))
      end

      private

      def behaviour(about)
        about[:behaviour] || about[:behavior]
      end

      def title_patterns(definition)
        unless definition.key?(:title_patterns)
          namevar, = definition[:attributes].find { |_, about| behaviour(about) == :namevar }
          return [[Type::WHOLE_TITLE, [[namevar]]]]
        end
        definition[:title_patterns].map do |entry|
          pattern = Regexp.new(entry[:pattern])
          [pattern, pattern.names.map { |name| [name.to_sym] }]
        end
      end

      # A type that compares for itself is given a property to do that in, if it has none.
      def needs_trigger?(definition)
        Array(definition[:features]).include?('custom_insync') &&
          definition[:attributes].each_value.all? { |about| behaviour(about) }
      end
    end
  end
end
