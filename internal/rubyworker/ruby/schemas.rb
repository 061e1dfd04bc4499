# frozen_string_literal: true

module Bunraku
  # Accepts any declaration. A compile needs a type's names, and none of its behaviour.
  module Lenient
    def method_missing(*)
      self
    end

    def respond_to_missing?(name, _private = false)
      !name.start_with?('to_')
    end

    def const_missing(name)
      const_set(name, Class.new.extend(Lenient))
    end

    # A module's own mixins may declare attributes. The stand-ins for constants are classes, which cannot be mixed in.
    %i[include extend].each do |mix_in|
      define_method(mix_in) do |*mixins|
        mixins.grep_v(Class).each { |mixin| super(mixin) }
        self
      end
    end
  end

  # An attribute, whose block says whether it is a namevar.
  class Attribute
    extend Lenient

    class << self
      attr_accessor :name, :namevar, :secret

      # A block decides for each resource, so the value may be a secret.
      def sensitive(flag = nil, &block)
        self.secret = flag || block
      end

      def isnamevar
        self.namevar = true
      end
    end
  end

  # Reads the schemas of module types.
  class Schemas
    def describe_type(name, path)
      type = Puppet::Type.load_type(name, path) or raise Puppet::Error, "#{path} does not define the type #{name}"
      attributes = type.attributes.values.map { |attribute| [attribute.name, attribute.namevar ? true : false, attribute.secret ? true : false] }
      { 'attributes' => attributes, 'shared_identity' => !type.isomorphic?, 'title_patterns' => type.title_patterns&.map { |entry| pattern(*entry) } }
    end

    private

    def pattern(regexp, groups)
      [regexp, groups.map { |name, conversion| unchanging?(conversion) ? name : raise(Puppet::Error, "a title pattern converts #{name}, which is not implemented") }]
    end

    def unchanging?(conversion)
      conversion.nil? || [' Ab/c.d/ ', '1', ''].all? { |sample| conversion.call(sample) == sample }
    end
  end
end

module Puppet
  # Records what a type's definition declares.
  class Type
    extend Bunraku::Lenient

    class << self
      def types
        Type.instance_variable_get(:@types) || Type.instance_variable_set(:@types, {})
      end

      def load_type(name, path = nil)
        path ||= Bunraku::Worker.current.lib_dirs.map { |dir| "#{dir}/puppet/type/#{name}.rb" }.find { |file| File.file?(file) }
        with_stand_ins { Kernel.load(path) } if path && !types.key?(name)
        types[name]
      end

      # Another type, which a definition may borrow from. Puppet's own are not known here.
      def type(name)
        load_type(name.to_s) || Class.new(Type)
      end

      def newtype(name, _options = {}, &definition)
        (types[name.to_s] = Class.new(Type)).tap { |type| type.class_eval(&definition) }
      end

      def attributes
        @attributes ||= {}
      end

      def newparam(name, options = {}, &definition)
        attribute = attributes[name] = Class.new(Bunraku::Attribute)
        attribute.name = name
        attribute.namevar = options[:namevar] || name == :name
        attribute.class_eval(&definition) if definition
        attribute
      end
      alias newproperty newparam
      alias newcheck newparam

      def ensurable(&definition)
        newparam(:ensure, &definition)
      end

      def isomorphic?
        @isomorphic != false
      end

      def title_patterns
        @title_patterns
      end

      private

      # While a definition loads, any constant of Puppet's is a class that accepts everything.
      def with_stand_ins
        namespaces = [Puppet, Puppet::Util]
        namespaces.each { |space| space.define_singleton_method(:const_missing, Bunraku::Lenient.instance_method(:const_missing)) }
        yield
      ensure
        namespaces.each { |space| space.singleton_class.remove_method(:const_missing) if space.singleton_methods(false).include?(:const_missing) }
      end
    end
  end

  class Parameter
    extend Bunraku::Lenient
  end

  class Property < Parameter; end

  module ResourceApi
    def self.register_type(definition)
      Type.newtype(definition[:name]) do
        definition[:attributes].each do |name, about|
          newparam(name, namevar: (about[:behaviour] || about[:behavior]) == :namevar).secret = about[:sensitive] || about[:type].to_s.include?('Sensitive')
        end
        @title_patterns = definition[:title_patterns]&.map { |entry| [entry[:pattern], entry[:pattern].names.map { |name| [name] }] }
      end
    end
  end
end
