# frozen_string_literal: true

Bunraku.part('attributes')

module Puppet
  # A resource type, as far as its declaration says what it takes.
  class Type
    extend Bunraku::Partial
    extend Bunraku::Declarations
    extend Logging
    extend Util

    METAPARAMETERS = %i[noop schedule audit loglevel alias tag require subscribe before notify stage].freeze
    WHOLE_TITLE = /(.*)/m.freeze

    ignore :apply_to_all, :apply_to_device, :apply_to_host, :autobefore, :autonotify, :autorequire, :autosubscribe,
           :defaultprovider=, :self_refresh=, :validate
    reserve :[], :[]=, :autobefore, :autonotify, :autorequire, :autosubscribe, :finish, :flush, :name, :parameter,
            :pre_run_check, :properties, :property, :provider, :provider=, :ref, :retrieve, :set_sensitive_parameters,
            :should, :title, :to_resource, :value

    # Finds types by name, and loads each when it is first asked for.
    module Registry
      # Puppet gives the options to setters, none of which a compile depends on. Even a parent has no effect.
      def newtype(name, _options = {}, &definition)
        type = subclass(Type, name)
        Type.name_constant(type.name.to_s.capitalize, type)
        type.class_eval(&definition) if definition
        type.ensurable if type.ensurable? && !type.validproperty?(:ensure)
        # Only now is it known by its name, so that a declaration that fails leaves no half of a type.
        types[type.name] = type
      end

      def type(name, path = nil)
        name = name.to_s.downcase.to_sym
        return if name.to_s.include?(':')

        unless types.key?(name)
          found = path || Bunraku.call(:resource_type, name.to_s)
          return Bunraku::MachineType.new(name) if found == true

          found.is_a?(Array) ? describe_built_in(name, found) : load_type(name, found)
        end
        types[name]&.tap(&:load_providers)
      end

      # Modules borrow attributes from Puppet's own types by names such as Puppet::Type::File::Owner.
      def const_missing(constant)
        (equal?(Type) && type(constant)) || super
      end

      private

      def types
        equal?(Type) ? @types ||= {} : Type.__send__(:types)
      end

      def load_type(name, path)
        earlier = Type.added_metaparams.size
        Kernel.load(path) if path
        Type.added_metaparams.drop(earlier).each { |added| types[name]&.own_metaparams&.push(added) }
      end

      def describe_built_in(name, attributes)
        newtype(name) do
          attributes.each do |attribute, is_property, is_namevar|
            is_property && !is_namevar ? newproperty(attribute) : newparam(attribute, namevar: is_namevar)
          end
          @built_in = true
        end
      end
    end
    extend Registry

    # Tells what a type's providers add to it. Their code is for the node, so most of it is never run here.
    module Providers
      def providify
        newparam(:provider) unless paramclass(:provider)
      end

      # The provider's block is not run, but the type's file may call what the provider inherits from a class.
      def provide(name, options = {})
        providify
        parent = options[:parent].is_a?(Class) ? options[:parent] : Provider
        declared = subclass(parent, name)
        declared.resource_type = self
        declared_providers[name.to_sym] = declared
      end

      def provider(name)
        Bunraku.unimplemented("the provider #{name} of the built-in type #{self.name}") if @built_in
        has_file = provider_files.any? { |path, _| ::File.basename(path, '.rb') == name.to_s }
        declared_providers[name.to_sym] || (provide(name) if has_file)
      end

      def load_providers
        return if @built_in

        providify unless provider_files.empty?
        provider_files.each { |path, adds_attributes| Kernel.require(path) if adds_attributes }
      end

      private

      def declared_providers
        @declared_providers ||= {}
      end

      def provider_files
        @provider_files ||= Bunraku.call(:provider_files, name.to_s)
      end
    end
    extend Providers

    class << self
      attr_writer :doc

      def name
        @name || super
      end

      def desc(text)
        @doc = text
      end

      def doc
        @built_in ? Bunraku.unimplemented("the documentation of the built-in type #{name}") : @doc
      end

      def feature(name, *)
        features << name.to_sym
      end

      def features
        Bunraku.unimplemented("the features of the built-in type #{name}") if @built_in
        @features ||= []
      end

      def newparam(name, options = {}, &definition)
        attribute = new_attribute(name, options[:parent] || Parameter, 'Parameter', definition)
        attribute.isnamevar if options[:namevar]
        parameter_classes[attribute.name] = attribute
      end

      def newproperty(name, options = {}, &definition)
        attribute = new_attribute(name, options[:parent] || Property, '', definition)
        property_classes[attribute.name] = attribute
      end

      # Puppet gives it to all types from then on. Here only the type of the file that declares it gets it,
      # so that what a type takes does not depend on which others a node uses.
      def newmetaparam(name, options = {}, &definition)
        attribute = new_attribute(name, options[:parent] || Parameter, 'MetaParam', definition)
        Type.added_metaparams << attribute
        attribute
      end

      def added_metaparams
        @added_metaparams ||= []
      end

      def own_metaparams
        @own_metaparams ||= []
      end

      def ensurable(&definition)
        newproperty(:ensure, parent: Property::Ensure, &definition)
      end

      def ensurable?
        %i[exists? create destroy].all? { |method| public_method_defined?(method) }
      end

      def paramclass(name)
        parameter_classes[name]
      end

      def propertybyname(name)
        property_classes[name]
      end

      def attrclass(name)
        Bunraku.unimplemented("the class of the metaparameter #{name}") if attrtype(name) == :meta
        propertybyname(name) || paramclass(name)
      end

      def attrtype(name)
        return :property if propertybyname(name)
        return :param if paramclass(name)

        :meta if metaparams.include?(name)
      end

      def parameters
        parameter_classes.keys
      end

      def validproperties
        property_classes.keys
      end

      def properties
        property_classes.values.partition { |property| property.name == :ensure }.flatten
      end

      def metaparams
        METAPARAMETERS + own_metaparams.map(&:name)
      end

      def allattrs
        key_attributes | (parameters & [:provider]) | properties.map(&:name) | parameters | metaparams
      end

      def key_attribute_parameters
        parameter_classes.values.select { |parameter| parameter.isnamevar? || parameter.name == :name }
      end

      def key_attributes
        key_attribute_parameters.map(&:name)
      end

      def metaparam?(name)
        metaparams.include?(name.to_sym)
      end

      def validproperty?(name)
        property_classes.fetch(name.to_sym, false)
      end

      def validparameter?(name)
        parameters.include?(name) || metaparams.include?(name)
      end

      def validattr?(name)
        name.to_sym == :name || !attrtype(name.to_sym).nil?
      end
      alias valid_parameter? validattr?

      def isomorphic?
        Bunraku.unimplemented("isomorphic? of the built-in type #{name}") if @built_in
        instance_variable_defined?(:@isomorphic) ? @isomorphic : true
      end

      def title_patterns
        Bunraku.unimplemented("the title patterns of the built-in type #{name}") if @built_in
        raise DevError, "the type #{name} has several namevars, so it needs title patterns" if key_attributes.size > 1

        key_attributes.map { |namevar| [WHOLE_TITLE, [[namevar]]] }
      end

      def new(*)
        Bunraku.unimplemented("making a resource of the type #{name} in Ruby")
      end

      def name_constant(constant, value)
        return unless constant.match?(/\A[A-Z]\w*\z/)

        remove_const(constant) if const_defined?(constant, false)
        const_set(constant, value)
      end

      private

      def parameter_classes
        @parameter_classes ||= {}
      end

      def property_classes
        @property_classes ||= {}
      end

      def subclass(parent, name)
        Class.new(parent) do
          @name = name.to_s.downcase.to_sym
          @doc = +''
        end
      end

      def new_attribute(name, parent, prefix, definition)
        Bunraku.unimplemented("adding an attribute to the built-in type #{self.name}") if @built_in
        attribute = subclass(parent, name)
        name_constant("#{prefix}#{attribute.name.to_s.capitalize}", attribute)
        attribute.initvars
        attribute.class_eval(&definition) if definition
        attribute
      end
    end
  end
end
