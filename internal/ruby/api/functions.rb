# frozen_string_literal: true

module Bunraku
  # A lambda of Puppet code.
  class Lambda < Handle
    def to_proc
      least, most = Bunraku.call(:lambda_arity, self)
      block = proc { |*arguments| Bunraku.call(:yield!, self, arguments) }
      block.define_singleton_method(:arity) { least == most ? least : -least - 1 }
      block.define_singleton_method(:parameter_count) { most || (least + 1) }
      block
    end
  end
end

module Puppet
  # The modern API. The host checks arguments, against the signatures that this collects.
  module Functions
    extend Bunraku::Partial

    # One way to call a function, as its dispatch block declares it.
    class Dispatch
      include Bunraku::PartialObject

      attr_reader :method_name, :result

      def initialize(method_name, mismatch)
        @method_name = method_name
        @mismatch = mismatch
        @parameters = []
      end

      def param(type, name)
        @parameters << [type, '$%s', name]
      end
      alias required_param param

      def optional_param(type, name)
        @parameters << [type, '$%s?', name]
      end

      def repeated_param(type, name)
        @parameters << [type, '*$%s', name]
      end
      alias optional_repeated_param repeated_param

      def required_repeated_param(type, name)
        @parameters << [type, '+$%s', name]
      end

      def block_param(*type_and_name)
        counts = type_and_name.first.to_s.match(/\ACallable\[(\d+), *(\d+)\]\z/)
        @block = counts ? "&block(#{counts[1]}, #{counts[2]})" : '&block'
      end
      alias required_block_param block_param

      def optional_block_param(*type_and_name)
        @block = "#{block_param(*type_and_name)}?"
      end

      def return_type(type)
        @result = type.to_s
      end

      def scope_param
        (@injections ||= []) << [@parameters.size, :scope]
      end

      def cache_param
        (@injections ||= []) << [@parameters.size, :cache]
      end

      def signature
        [*@parameters.map { |type, form, name| "#{type} #{format(form, name)}" }, *@block].join(', ')
      end

      # Reads the signature off a method that has no dispatch.
      def infer(method)
        method.parameters.each do |kind, name|
          param('Any', name) if kind == :req
          optional_param('Any', name) if kind == :opt
          repeated_param('Any', name || 'rest') if kind == :rest
        end
        self
      end

      # Tells whether invoke does no more than call the method.
      def plain?
        !@injections && !@mismatch
      end

      def invoke(function, scope, arguments, &block)
        arguments = with_injections(arguments, scope) if @injections
        result = function.__send__(method_name, *arguments, &block)
        @mismatch ? raise(ArgumentError, result) : result
      end

      private

      def with_injections(arguments, scope)
        @injections.reverse_each.with_object(arguments.dup) do |(position, kind), all|
          all.insert([position, arguments.size].min, kind == :scope ? scope : Cache.current)
        end
      end
    end

    # What cache_param gives: a hash for each object, which lasts for the compile.
    class Cache
      include Bunraku::PartialObject

      class << self
        attr_writer :current

        def current
          @current ||= new
        end
      end

      def retrieve(object)
        (@hashes ||= {})[object.__id__] ||= {}
      end
    end

    # The dispatches of one function.
    class Dispatcher
      include Bunraku::PartialObject

      attr_reader :dispatches, :aliases

      def initialize
        @dispatches = []
        @aliases = []
      end

      # This is what the block of local_types calls.
      def type(definition)
        aliases << definition
      end

      # Only a function that overrides `call` comes here. For any other the host has chosen already.
      def dispatch(function, scope, arguments, &block)
        chosen = Bunraku.call(:choose_dispatch, function.class.path, arguments, &block)
        dispatches[chosen].invoke(function, scope, arguments, &block)
      end
    end

    # The base of every function.
    class Function
      class << self
        attr_accessor :name, :path

        def dispatcher
          @dispatcher ||= Dispatcher.new
        end

        def dispatch(method_name, &declarations)
          declare(Dispatch.new(method_name, false), declarations)
        end

        def argument_mismatch(method_name, &declarations)
          declare(Dispatch.new(method_name, true), declarations)
        end

        def local_types(&declarations)
          dispatcher.instance_eval(&declarations)
        end

        private

        def declare(dispatch, declarations)
          dispatch.instance_eval(&declarations)
          dispatcher.dispatches << dispatch
        end
      end

      def initialize(_closure_scope = nil, _loader = nil)
        super()
      end

      def call(scope, *arguments, &block)
        self.class.dispatcher.dispatch(self, scope, arguments, &block)
      end

      def closure_scope
        @closure_scope ||= Bunraku.call(:top_scope)
      end

      def loader
        Parser::Compiler::Loader.new
      end

      def call_function(name, *arguments, &block)
        closure_scope.call_function(name, arguments, &block)
      end
    end

    # A function that may be given its caller's scope.
    class InternalFunction < Function
      def call_function_with_scope(scope, name, *arguments, &block)
        scope.call_function(name, arguments, &block)
      end
    end

    class << self
      def created
        @created ||= {}
      end

      def create_function(name, base = Function, &definition)
        function = Class.new(base)
        function.name = name.to_s
        function.class_eval(&definition)
        add_default_dispatch(function) if function.dispatcher.dispatches.empty?
        created[function.name] = function
      end

      private

      def add_default_dispatch(function)
        method = function.name.split('::').last
        raise ArgumentError, "#{function.name}() has no dispatch, and no method #{method}" unless function.method_defined?(method)

        function.dispatcher.dispatches << Dispatch.new(method, false).infer(function.instance_method(method))
      end
    end
  end

  module Pops
    # Puppet's other name for the base of functions.
    module Functions
      extend Bunraku::Partial

      Function = Puppet::Functions::Function
    end
  end
end
