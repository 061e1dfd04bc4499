# frozen_string_literal: true

module Bunraku
  # Converts between the run's resources and those of Puppet's library.
  module Declarations
    SECRET = Puppet::Pops::Types::PSensitiveType::Sensitive

    class << self
      def type(name)
        Puppet::Type.type(name) or raise Puppet::Error, "no module has the resource type #{name}"
      end

      # Makes a resource of the library from one that the run describes.
      def build(member, catalog)
        declared = declaration(member)
        declared.catalog = catalog
        resource = type(member['container'] ? :component : member['type']).new(declared)
        Assignments.current.take(resource)
        resource
      end

      # Gives what the run has to be told of a resource that Ruby code made.
      def parameters_of(resource)
        given = resource.original_parameters.transform_keys(&:to_sym).merge(Assignments.current.take(resource))
        for_run(resource, given.reject { |name, value| value.nil? || name == :title })
      end

      # Gives parameters as the run takes them.
      def for_run(resource, parameters)
        parameters.reject { |name, _| name == :sensitive_parameters }.to_h do |name, value|
          hidden = !value.nil? && resource.parameters[name]&.sensitive
          [name.to_s, hidden && !value.is_a?(SECRET) ? SECRET.new(plain(value)) : plain(value)]
        end
      end

      private

      def declaration(member)
        secrets = member['parameters'].select { |_, value| value.is_a?(SECRET) }
        given = member['parameters'].merge(secrets.transform_values(&:unwrap))
        declared = Puppet::Resource.new(member['type'], member['title'], parameters: given)
        declared.sensitive_parameters = secrets.keys.map(&:to_sym)
        add_origin(declared, member)
        declared
      end

      def add_origin(declared, member)
        declared.file, declared.line = member.values_at('file', 'line') unless member['file'].empty?
        declared.tags = member['tags'].select { |tag| declared.valid_tag?(tag) }
      end

      def plain(value)
        case value
        when Array then value.map { |element| plain(element) }
        when Puppet::Resource, Puppet::Type then value.ref
        when Puppet::Provider then value.class.name.to_s
        else value
        end
      end
    end
  end
end
