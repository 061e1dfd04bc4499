# frozen_string_literal: true

module Puppet
  # An attribute of a resource type. A compile needs only its name, and whether it is a namevar or a secret.
  class Parameter
    extend Bunraku::Partial

    # These say how values are checked and applied, which happens on the node, under Puppet's own library.
    FOR_THE_NODE = %i[aliasvalue array_matching= defaultto defaultvalues desc doc= idempotent= initvars isrequired munge newvalue
                      newvalues nodefault required_features= unmanaged= unmunge validate].freeze

    class << self
      attr_accessor :name, :secret

      FOR_THE_NODE.each { |declaration| define_method(declaration) { |*| nil } }

      def isnamevar
        @isnamevar = true
      end

      def isnamevar?
        @isnamevar ? true : false
      end

      # A block decides for each resource, so the value may be a secret.
      def sensitive(flag = nil, &block)
        self.secret = flag || !block.nil?
      end
    end

    class Boolean < Parameter; end
    class Path < Parameter; end
    class PackageOptions < Parameter; end

    def Path.accept_arrays(*); end
  end

  # An attribute that is state on the node.
  class Property < Parameter
    class Boolean < Property; end
    class Ensure < Property; end
    class KeyValue < Property; end
    class List < Property; end
    class OrderedList < List; end

    def KeyValue.log_only_changed_or_new_keys=(_flag); end
  end

  # A resource type, as far as its declaration says what it takes.
  class Type
    extend Bunraku::Partial

    METAPARAMETERS = %i[noop schedule audit loglevel alias tag require subscribe before notify stage].freeze
    FOR_THE_NODE = %i[apply_to_all apply_to_device apply_to_host autobefore autonotify autorequire autosubscribe desc doc=
                      feature self_refresh= validate].freeze

    # Modules' types borrow these from the type file.
    module File
      extend Bunraku::Partial

      class Owner < Property; end
      class Group < Property; end
      class Mode < Property; end
    end

    class << self
      FOR_THE_NODE.each { |declaration| define_method(declaration) { |*| nil } }

      def name
        @name || super
      end

      def types
        equal?(Type) ? @types ||= {} : Type.types
      end

      def newtype(name, options = {}, &definition)
        type = types[name.to_s.downcase] = Class.new(options[:parent] || Type)
        type.instance_variable_set(:@name, name.to_s.downcase.to_sym)
        constant = name.to_s.capitalize
        Type.const_set(constant, type) if constant.match?(/\A[A-Z]\w*\z/) && !Type.const_defined?(constant, false)
        type.class_eval(&definition) if definition
        type
      end

      def type(name, path = nil)
        name = name.to_s.downcase
        return types[name] if types.key?(name)

        found = path || Bunraku.call(:resource_type, name)
        return built_in(name, found) if found.is_a?(Array)
        return Undescribed.new(name) if found == true

        Kernel.load(found) if found
        types[name]
      end

      def attributes
        @attributes ||= {}
      end

      def newparam(name, options = {}, &definition)
        add_attribute(name, options[:parent] || Parameter, options, definition)
      end
      alias newcheck newparam

      def newproperty(name, options = {}, &definition)
        add_attribute(name, options[:parent] || Property, options, definition)
      end

      def ensurable(&definition)
        newproperty(:ensure, parent: Property::Ensure, &definition)
      end

      def attrclass(name)
        attributes[name.to_sym]
      end
      alias paramclass attrclass
      alias propertybyname attrclass

      def validproperties
        attributes.select { |_, attribute| attribute <= Property }.keys
      end

      def parameters
        attributes.keys - validproperties
      end

      def metaparams
        METAPARAMETERS.dup
      end

      def allattrs
        key_attributes | (parameters & [:provider]) | validproperties | parameters | metaparams
      end

      def key_attributes
        parameters.select { |name| name == :name || attributes[name].isnamevar? }
      end

      def metaparam?(name)
        METAPARAMETERS.include?(name.to_sym)
      end

      def validproperty?(name)
        validproperties.include?(name.to_sym) && attrclass(name)
      end

      def validparameter?(name)
        parameters.include?(name.to_sym) || metaparam?(name)
      end

      def validattr?(name)
        name.to_sym == :name || attributes.key?(name.to_sym) || metaparam?(name) ||
          (name.to_sym == :provider && Bunraku.call(:providers?, self.name.to_s))
      end
      alias valid_parameter? validattr?

      def isomorphic?
        @isomorphic != false
      end

      # Without patterns of its own, a type takes the whole title for its namevar.
      def title_patterns
        @title_patterns
      end

      def new(*)
        Bunraku.unimplemented("making a resource of the type #{name} in Ruby")
      end

      private

      def add_attribute(name, parent, options, definition)
        Bunraku.unimplemented("adding an attribute to the built-in type #{self.name}") if @built_in
        attribute = attributes[name.to_sym] = Class.new(parent)
        attribute.name = name.to_sym
        attribute.isnamevar if options[:namevar]
        constant = "#{'Parameter' unless attribute <= Property}#{name.to_s.capitalize}"
        const_set(constant, attribute) if constant.match?(/\A[A-Z]\w*\z/) && !const_defined?(constant, false)
        attribute.class_eval(&definition) if definition
        attribute
      end

      def built_in(name, described)
        type = types[name] = Class.new(Type)
        type.instance_variable_set(:@name, name.to_sym)
        described.each do |attribute, is_property, is_namevar|
          is_property && !is_namevar ? type.newproperty(attribute) : type.newparam(attribute, namevar: is_namevar)
        end
        type.instance_variable_set(:@built_in, true)
        type
      end
    end

    # A built-in type, where there is no compile to say what it takes.
    class Undescribed
      include Bunraku::PartialObject

      def initialize(name)
        @name = name
      end

      def new(attributes = {})
        Unapplied.new(@name, attributes)
      end
      alias newpackage new
      alias newservice new
    end

    # A resource that is made outside a catalog, and knows only which provider it would get.
    class Unapplied
      include Bunraku::PartialObject

      def initialize(type, attributes)
        @type = type
        @attributes = attributes
      end

      def [](name)
        @attributes.fetch(name.to_sym) do
          Bunraku.unimplemented("the default #{name} of a #{@type}") unless name.to_sym == :provider
          Bunraku.call(:default_provider, @type.to_s).to_sym
        end
      end
    end
  end

  # The newer way to declare a type, as a hash.
  module ResourceApi
    extend Bunraku::Partial

    def self.register_type(definition)
      type = Type.newtype(definition[:name])
      definition[:attributes].each { |name, about| add_attribute(type, name, about) }
      patterns = definition[:title_patterns]&.map { |entry| [entry[:pattern], entry[:pattern].names.map { |name| [name] }] }
      type.instance_variable_set(:@title_patterns, patterns)
      type
    end

    def self.add_attribute(type, name, about)
      behaviour = about[:behaviour] || about[:behavior]
      is_parameter = %i[namevar parameter].include?(behaviour)
      attribute = is_parameter ? type.newparam(name, namevar: behaviour == :namevar) : type.newproperty(name)
      attribute.secret = about[:sensitive] || about[:type].to_s.include?('Sensitive')
    end
    private_class_method :add_attribute
  end
end
