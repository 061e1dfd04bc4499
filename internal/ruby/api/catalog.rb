# frozen_string_literal: true

module Puppet
  # A reference to a resource.
  class Resource < Bunraku::Handle
    def self.new(type, title = nil, *others)
      Bunraku.unimplemented('Puppet::Resource.new with attributes') unless others.empty?
      Bunraku.call(:reference, *type_and_title(type, title))
    end

    def self.type_and_title(type, title)
      Bunraku.call(:type_and_title, type&.to_s, title&.to_s)
    end

    def type
      Bunraku.call(:reference_parts, self)[0]
    end

    def title
      Bunraku.call(:reference_parts, self)[1] || ''
    end

    def ref
      to_s
    end

    # As keys of a hash, two references to one resource are not the same.
    def eql?(other)
      equal?(other)
    end

    def hash
      __id__
    end

    def class?
      type == 'Class'
    end

    # A class, a defined type or a node definition.
    class Type
      extend Bunraku::Partial
      include Bunraku::PartialObject

      attr_reader :type, :name, :module_name

      def initialize(type, name, module_name, place = nil)
        @place = place
        @type = type
        @name = name
        @module_name = module_name
      end

      def file
        (@place || Bunraku.unimplemented("the place of #{self}")).first
      end

      def line
        (@place || Bunraku.unimplemented("the place of #{self}")).last
      end

      def to_s
        Bunraku.call(:capitalize, name)
      end
    end

    # The catalog as far as it has been built.
    class Catalog
      extend Bunraku::Partial
      include Bunraku::PartialObject
      Bunraku.share_instances(self)

      def self.class_eval(*)
        Bunraku.unimplemented('changing the class Puppet::Resource::Catalog')
      end

      def resource(type, title = nil)
        return Bunraku.call(:find_resource, type.type, type.title) if type.is_a?(Resource)

        Bunraku.call(:find_resource, type&.to_s, title&.to_s)
      end

      def resources
        Bunraku.call(:resources)
      end
      alias vertices resources

      def resource_refs
        resources.map(&:ref)
      end

      def add_resource(*added)
        added.each do |resource|
          is_new = resource.is_a?(Parser::Resource::Unadded)
          is_new ? resource.add_to_catalog : Bunraku.unimplemented('adding a resource that was declared before')
        end
      end

      def remove_resource(*removed)
        removed.each { |resource| Bunraku.call(:remove_resource!, resource) }
      end

      def classes
        Bunraku.call(:classes)
      end

      def tags
        Bunraku.call(:catalog_tags)
      end

      def name
        Bunraku.call(:node_name)
      end

      def environment
        Node::Environment.current.to_s
      end
    end
  end

  # The node that is being compiled.
  class Node
    extend Bunraku::Partial
    include Bunraku::PartialObject

    def name
      Bunraku.call(:node_name)
    end

    def environment
      Environment.current
    end

    def trusted_data
      Bunraku.call(:top_scope)['trusted']
    end

    # The environment that is being compiled.
    class Environment
      extend Bunraku::Partial
      include Bunraku::PartialObject

      def self.current
        @current ||= new
      end

      def name
        to_s.to_sym
      end

      def to_s
        Puppet[:environment]
      end

      def modulepath
        Bunraku.call(:module_path)
      end
      alias full_modulepath modulepath

      def manifest
        Puppet[:manifest]
      end

      def module(name)
        Module.find(name)
      end

      def modules
        Bunraku.call(:module_names).map { |name| Module.find(name) }
      end
    end
  end

  # A module of the environment.
  class Module
    extend Bunraku::Partial
    include Bunraku::PartialObject

    attr_reader :name, :path

    def self.find(name, environment = nil)
      return if name.nil?

      is_current = environment.nil? || environment.to_s == Node::Environment.current.to_s
      Bunraku.unimplemented('Puppet::Module.find in another environment') unless is_current
      path = Bunraku.call(:module_directory, name.to_s)
      new(name.to_s, path) if path
    end

    def initialize(name, path)
      @name = name
      @path = path
    end

    def metadata
      file = File.join(path, 'metadata.json')
      File.exist?(file) ? JSON.parse(File.read(file, encoding: 'bom|utf-8')) : {}
    end

    def version
      metadata['version']
    end

    def file(name)
      existing('files', name)
    end

    def template(name)
      existing('templates', name)
    end

    private

    def existing(folder, name)
      found = File.join(path, folder, name)
      found if File.exist?(found)
    end
  end

  module Parser
    # A resource of the catalog that is being built.
    class Resource < Puppet::Resource
      # A parameter with its value.
      class Param
        include Bunraku::PartialObject

        attr_accessor :name, :value, :source, :file, :line

        def initialize(options)
          @name = options.fetch(:name).to_sym
          @value = options[:value]
          @source = options[:source]
        end
      end

      # A parameter that a resource has. A new value goes into the catalog.
      class OwnParam < Param
        def initialize(options)
          super
          @resource = options.fetch(:resource)
        end

        def value=(value)
          @resource[name] = value
          super
        end
      end

      # A resource that a plugin is putting together, for Catalog#add_resource.
      class Unadded
        include Bunraku::PartialObject

        attr_reader :type, :title, :scope

        def initialize(type, title, scope)
          @type, @title = Puppet::Resource.type_and_title(type, title)
          @scope = scope
          @parameters = {}
        end

        def set_parameter(name, value)
          @parameters[name.to_s] = value
        end
        alias []= set_parameter

        def add_to_catalog
          Bunraku.call(:add_resource!, scope, type, title, @parameters)
        end
      end

      def self.new(type, title, options)
        others = options.keys - %i[scope source]
        Bunraku.unimplemented("Puppet::Parser::Resource.new with #{others}") if others.any?
        Unadded.new(type, title, options.fetch(:scope))
      end

      def [](name)
        Bunraku.call(:parameter, self, name.to_s)
      end

      def []=(name, value)
        Bunraku.call(:set_parameter!, self, name.to_s, value)
      end

      def set_parameter(name, value = nil)
        name.is_a?(Param) ? self[name.name] = name.value : self[name] = value
      end

      def to_hash
        Bunraku.call(:parameters, self).transform_keys(&:to_sym)
      end

      # The hash is frozen, since adding or deleting an entry would not reach the catalog.
      def parameters
        names = Bunraku.call(:parameter_names, self)
        names.to_h { |name| [name.to_sym, OwnParam.new({ resource: self, name: name, value: self[name] })] }.freeze
      end

      def include?(name)
        !self[name].nil?
      end
      alias has_key? include?

      def name
        self[:name] || title
      end

      def tags
        Bunraku.call(:resource_tags, self)
      end

      def tag(*names)
        Bunraku.call(:tag!, self, names.flatten.map(&:to_s))
      end

      def tagged?(*names)
        !(names.flatten.map { |name| name.to_s.downcase } & tags).empty?
      end

      %w[virtual exported file line].each do |detail|
        define_method(detail) { Bunraku.call(:resource_details, self)[detail] }
      end
      alias virtual? virtual
      alias exported? exported

      def scope
        Bunraku.call(:resource_details, self)['scope']
      end

      def resource_type
        details = Bunraku.call(:resource_details, self)
        kind, name, module_name = details['definition']
        kind ? Puppet::Resource::Type.new(kind.to_sym, name, module_name, details['defined_at']) : Puppet::Type.type(type)
      end
    end

    # The compile that is under way.
    class Compiler
      extend Bunraku::Partial
      include Bunraku::PartialObject
      Bunraku.share_instances(self)

      # The compiler's own list of resources. In Bunraku that is the catalog's, so there is nothing more to delete from it.
      class Resources < Array
        def delete(resource)
          Bunraku.call(:remove_resource!, resource)
          super
        end
      end

      # Says which functions there are.
      class Loader
        include Bunraku::PartialObject

        def load(kind, name)
          Bunraku.unimplemented("loading a #{kind} through a loader") unless kind == :function
          Loaded.new(name.to_s) if Bunraku.call(:function?, name.to_s)
        end

        def private_environment_loader
          self
        end
      end

      # A function that a loader has found.
      class Loaded
        include Bunraku::PartialObject

        def initialize(name)
          @name = name
        end

        def call(scope, *arguments, &block)
          scope.call_function(@name, arguments, &block)
        end
      end

      def self.current
        @current ||= new
      end

      # Plugins keep things on the compiler and its catalog, which the next compile must not see.
      def self.forget
        @current = nil
      end

      def catalog
        @catalog ||= Puppet::Resource::Catalog.new
      end

      def findresource(type, title = nil)
        catalog.resource(type, title)
      end

      def resources
        Resources.new(catalog.resources)
      end

      def environment
        Node::Environment.current
      end

      def node
        Node.new
      end

      def topscope
        Bunraku.call(:top_scope)
      end

      def loaders
        Loader.new
      end
    end

    # Finds the files and templates of modules.
    module Files
      extend Bunraku::Partial

      def self.find_file(name, _environment = nil)
        Bunraku.call(:find_file, 'files', name)
      end

      def self.find_template(name, _environment = nil)
        Bunraku.call(:find_file, 'templates', name)
      end
    end
  end

  module Pops
    # Where in Puppet code the running function was called.
    module PuppetStack
      extend Bunraku::Partial

      def self.top_of_stack
        Bunraku.call(:call_site)
      end

      def self.stacktrace
        Bunraku.call(:call_stack)
      end
    end

    # The evaluator's helpers.
    module Evaluator
      extend Bunraku::Partial

      # Finds resource types by name.
      module Runtime3ResourceSupport
        extend Bunraku::Partial

        def self.find_resource_type(_scope, name)
          find_among(%w[definition type], name.to_s.downcase)
        end

        def self.find_resource_type_or_class(_scope, name)
          find_among(%w[definition type hostclass], name.to_s.downcase)
        end

        def self.find_among(kinds, name)
          kind, module_name = Bunraku.call(:definition_kind, name)
          return unless kinds.include?(kind)

          # Reading a type's declaration is put off until something is asked of it.
          kind == 'type' ? Unloaded.new(name) : Resource::Type.new(kind.to_sym, name, module_name)
        end
        private_class_method :find_among

        # A resource type that is so far known only by name.
        class Unloaded
          def initialize(name)
            @name = name
          end

          def to_s
            Bunraku.call(:capitalize, @name)
          end

          def method_missing(method, *arguments, &block)
            Puppet::Type.type(@name).public_send(method, *arguments, &block)
          end

          def respond_to_missing?(_method, _private = false)
            false
          end
        end
      end
    end
  end
end
