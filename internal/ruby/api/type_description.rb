# frozen_string_literal: true

module Bunraku
  # Turns a type into the plain data that a compile needs.
  module TypeDescription
    # Stands for any part of a title. A conversion that hands it back untouched changes no title.
    class AnyText < BasicObject
      def to_s
        self
      end

      def method_missing(method, *)
        ::Bunraku.unimplemented("a title pattern that converts with #{method}")
      end

      def respond_to_missing?(_method, _private = false)
        true
      end
    end

    class << self
      # Returns the attributes, the title patterns, and whether two resources may not have the same namevars.
      def of(type)
        classes = type.parameters.map { |name| type.paramclass(name) } + type.properties + type.own_metaparams
        namevars = type.key_attributes
        attributes = classes.map { |klass| [klass.name.to_s, namevars.include?(klass.name), klass.secret?] }
        # A declaration may set any value, such as nil.
        [attributes, patterns(type, namevars), type.isomorphic? ? true : false] # rubocop:disable Style/IfWithBooleanLiteralBranches
      end

      private

      # There is no result if the whole title is the namevar, and an empty one if no title is valid.
      def patterns(type, namevars)
        patterns = type.title_patterns&.map { |pattern, groups| [pattern, group_names(groups)] }
        patterns unless patterns == [[Puppet::Type::WHOLE_TITLE, namevars.map(&:to_s)]]
      rescue Puppet::DevError
        # Puppet fails only when a resource of the type is declared.
        []
      end

      def group_names(groups)
        groups.map do |name, conversion|
          text = AnyText.new
          keeps_text = conversion.nil? || text.equal?(conversion.call(text))
          keeps_text ? name.to_s : Bunraku.unimplemented("a title pattern that converts #{name}")
        end
      end
    end
  end
end
