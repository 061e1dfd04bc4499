# frozen_string_literal: true

module BunrakuRSpec
  # Builds Puppet's objects from a catalog of Bunraku's.
  module Catalog
    def self.build(data, node)
      catalog = Puppet::Resource::Catalog.new(node.name, node.environment)
      resources = data['resources'].map { |resource| build_resource(resource, node.environment) }
      catalog.add_resource(*resources)
      data['edges'].each { |source, target| catalog.add_edge(resources[source], resources[target]) }
      catalog.add_class(*data['classes'])
      catalog.tag(*data['tags'])
      catalog
    end

    def self.build_resource(data, environment)
      attributes = data.slice('kind', 'exported', 'virtual', 'file', 'line').transform_keys(&:to_sym)
      resource = Puppet::Resource.new(data['type'], title_of(data), attributes.merge(environment: environment))
      resource.tag(*data['tags'])
      Values.decode(data['parameters'], in_parameter: true).each { |name, value| set_parameter(resource, name, value) }
      resource
    end

    # Puppet makes Class[main] from an empty title. From "main" it would make Class[Main], which have_class_count would count.
    def self.title_of(data)
      data['type'] == 'Class' && data['title'] == 'main' ? '' : data['title']
    end

    def self.set_parameter(resource, name, value)
      is_secret = value.is_a?(Puppet::Pops::Types::PSensitiveType::Sensitive)
      resource.sensitive_parameters << name.to_sym if is_secret
      resource[name] = is_secret ? value.unwrap : value
    end

    # Keeps Puppet from parsing manifests to learn of a class or a defined type. A catalog only needs to know that it is no built-in type.
    module WithoutManifests
      def resource_type(type, title, environment)
        return super unless BunrakuRSpec.in_example?
        return if %w[Class Node].include?(type)

        Puppet::Type.type(type)
      end
    end
  end
end
