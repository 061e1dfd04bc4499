# frozen_string_literal: true

module Puppet
  module Parser
    # The scope of the top, a node, a class or a defined resource.
    class Scope < Bunraku::Handle
      include Logging
      include Functions::Methods

      ALWAYS_THERE = /\A(\d+|(::)?(caller_)?module_name)\z/.freeze

      def lookupvar(name, _options = nil)
        raise ParseError, "the name of a variable is a String, not a #{name.class}" unless name.is_a?(String)

        value = Bunraku.call(:variable, self, name)
        value.nil? && !exist?(name) ? variable_not_found(name) : value
      end
      alias [] lookupvar

      def exist?(name)
        Bunraku.call(:variable?, self, name.to_s)
      end

      def include?(name)
        !Bunraku.call(:variable, self, name).nil?
      end

      def setvar(name, value, options = {})
        Bunraku.unimplemented("Scope#setvar with #{options.keys}") if options[:ephemeral] || options[:privileged]
        raise ParseError, "#{name.inspect} cannot be the name of a variable" if !name.is_a?(String) || name.match?(/\A\d+\z/)

        Bunraku.call(:assign!, self, name, value)
        value
      end
      alias []= setvar

      def to_hash(*options)
        recursive, with_undef = options
        Bunraku.unimplemented('Scope#to_hash with undefined variables') if with_undef
        Bunraku.call(options.empty? || recursive ? :variables : :own_variables, self)
      end

      def call_function(name, arguments, &block)
        name = name.to_s
        # A file of the legacy API may have defined more functions than the one that it is named after.
        return __send__("function_#{name}", [*arguments]) if Functions.loaded.key?(name) && !Bunraku.call(:function?, name)

        Bunraku.call(:function!, self, name, [*arguments], &block)
      end

      def compiler
        Compiler.current
      end

      def catalog
        compiler.catalog
      end

      def environment
        compiler.environment
      end

      def findresource(type, title = nil)
        catalog.resource(type, title)
      end

      def resource
        Bunraku.call(:container, self)
      end

      def source
        resource.resource_type
      end

      def tags
        resource.tags
      end

      def parent
        Bunraku.call(:parent_scope, self)
      end

      def parent_module_name
        parent&.source&.module_name
      end

      def class_scope(name)
        Bunraku.call(:class_scope, name.respond_to?(:name) ? name.name : name)
      end

      def find_global_scope
        Bunraku.call(:global_scope, self)
      end

      def is_topscope?
        parent.nil?
      end

      def is_nodescope?
        resource.type == 'Node'
      end

      def is_classscope?
        resource.type == 'Class'
      end

      def lookupdefaults(type)
        inherited = parent ? parent.lookupdefaults(type) : {}
        own = Bunraku.call(:defaults, self, type.to_s)
        inherited.merge(own.to_h { |name, value| [name.to_sym, Resource::Param.new(name: name, value: value)] })
      end

      def define_settings(type, parameters)
        [parameters].flatten.each do |parameter|
          Bunraku.call(:set_default!, self, type.to_s, parameter.name.to_s, parameter.value)
        end
      end

      def method_missing(method, *arguments)
        return super unless method.start_with?('function_')

        name = method.to_s.delete_prefix('function_')
        return __send__(method, *arguments) if Functions.load_function(name)
        raise NoMethodError, "there is no function #{name}()" unless Bunraku.call(:function?, name)
        raise ArgumentError, "#{method} takes its arguments in one array" unless arguments.first.is_a?(Array)

        Bunraku.call(:function_directly!, self, name, [*arguments.first])
      end

      def respond_to_missing?(_method, _private = false)
        false
      end

      private

      def variable_not_found(name)
        return if name.match?(ALWAYS_THERE)

        throw :undefined_variable
      rescue UncaughtThrowError
        raise ArgumentError, "there is no variable $#{name}" if Puppet[:strict] == :error

        warn_once('undefined_variables', name, "there is no variable $#{name}") if Puppet[:strict] == :warning
        nil
      end

      # A plugin may override a method of one scope to change what the compiler does there. Only defaults can be changed so.
      def singleton_method_added(method)
        super
        return watch_defaults if method == :lookupdefaults

        Bunraku.unimplemented("overriding Scope##{method}") if Scope.method_defined?(method)
      end

      def watch_defaults
        # Such an override commonly notes its defaults here too, where nothing else reads them.
        @defaults ||= Hash.new { |by_type, type| by_type[type] = {} }
        defaults_of = ->(type) { lookupdefaults(type).to_h { |name, parameter| [name.to_s, parameter.value] } }
        Bunraku.call(:override_defaults!, self, defaults_of)
      end
    end
  end
end
