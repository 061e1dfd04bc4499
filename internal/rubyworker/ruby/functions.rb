# frozen_string_literal: true

module Puppet
  # The modern API. Arguments are checked on the Go side, against the signatures that this collects.
  module Functions
    # One way to call a function, as its dispatch block declares it.
    class Dispatch
      MARKS = {
        param: '$%s', required_param: '$%s', optional_param: '$%s?', repeated_param: '*$%s',
        optional_repeated_param: '*$%s', required_repeated_param: '+$%s'
      }.freeze

      attr_reader :method_name, :injections, :result

      def initialize(method_name, mismatch: false)
        @method_name = method_name
        @mismatch = mismatch
        @parameters = []
        @injections = []
      end

      MARKS.each do |declaration, mark|
        define_method(declaration) { |type, name| @parameters << "#{type} #{format(mark, name)}" }
      end

      def block_param(*)
        @block = '&block'
      end
      alias required_block_param block_param

      def optional_block_param(*)
        @block = '&block?'
      end

      def return_type(type)
        @result = type.to_s
      end

      def scope_param
        @injections << :scope
      end

      def cache_param
        @injections << :cache
      end

      def mismatch?
        @mismatch
      end

      def signature
        [*@parameters, *@block].join(', ')
      end

      # Reads the signature off a method that has no dispatch.
      def infer(method)
        declarations = { req: :param, opt: :optional_param, rest: :repeated_param }
        method.parameters.each { |kind, name| send(declarations[kind], 'Any', name || 'rest') if declarations.key?(kind) }
        optional_block_param
        self
      end
    end

    class Function
      class << self
        attr_accessor :function_name

        def dispatch(method_name, &declarations)
          declared << Dispatch.new(method_name).tap { |dispatch| dispatch.instance_eval(&declarations) }
        end

        def argument_mismatch(method_name, &declarations)
          declared << Dispatch.new(method_name, mismatch: true).tap { |dispatch| dispatch.instance_eval(&declarations) }
        end

        def local_types(&declarations)
          collected = aliases
          Object.new.tap { |builder| builder.define_singleton_method(:type) { |text| collected << text } }.instance_eval(&declarations)
        end

        def aliases
          @aliases ||= []
        end

        def dispatches
          name = function_name.split('::').last
          declared.empty? ? [Dispatch.new(name).infer(instance_method(name))] : declared
        end

        private

        def declared
          @declared ||= []
        end
      end

      def closure_scope
        Parser::Scope.new(top: true)
      end

      def call_function(name, *arguments, &block)
        closure_scope.call_function(name, arguments, &block)
      end
    end

    class InternalFunction < Function
      def call_function_with_scope(scope, name, *arguments, &block)
        scope.call_function(name, arguments, &block)
      end
    end

    class << self
      def defined
        @defined ||= {}
      end

      def create_function(name, base = Function, &definition)
        function = Class.new(base)
        function.function_name = name.to_s
        function.class_eval(&definition)
        defined[name.to_s] = function
      end
    end
  end

  module Parser
    # The legacy API, in which a function is a method of the scope.
    module Functions
      Legacy = Struct.new(:arity, :gives_value)

      class << self
        def defined
          @defined ||= {}
        end

        def newfunction(name, options = {}, &body)
          Scope.define_method("real_function_#{name}", &body)
          defined[name.to_s] = Legacy.new(options[:arity] || -1, options[:type] == :rvalue)
        end

        def function(name, _environment = nil)
          Bunraku.call('has_function', name) && "function_#{name}"
        end

        def autoloader
          Object.new.tap { |loader| loader.define_singleton_method(:loadall) { |*| nil } }
        end
      end
    end
  end
end

module Bunraku
  # The operations of a compile.
  class Compiling
    def initialize
      @loaded = {}
      @instances = {}
      @caches = {}
    end

    # Starts another compile, which shares no function's state with the last.
    def reset
      [@instances, @caches].each(&:clear)
      Worker.current.wire.reset
      nil
    end

    def describe_function(name, path)
      function = load_function(name, path)
      return { 'arity' => function.arity } if function.is_a?(Puppet::Parser::Functions::Legacy)

      { 'aliases' => function.aliases, 'dispatches' => function.dispatches.map { |dispatch| [dispatch.signature, dispatch.result] } }
    end

    def call_function(name, path, index, arguments, block)
      function = load_function(name, path)
      return call_legacy(name, function, arguments) if function.is_a?(Puppet::Parser::Functions::Legacy)

      dispatch = function.dispatches[index]
      injected = dispatch.injections.map { |kind| kind == :scope ? Puppet::Parser::Scope.new : @caches[name] ||= {} }
      result = (@instances[name] ||= function.new).send(dispatch.method_name, *injected, *arguments, &block)
      dispatch.mismatch? ? raise(ArgumentError, result) : result
    end

    def invoke(block, arguments)
      block.call(*arguments)
    end

    def render(text, path)
      template = ERB.new(text, trim_mode: '-')
      template.filename = path
      template.result(Puppet::Parser::TemplateWrapper.new(path).template_binding)
    end

    private

    def load_function(name, path)
      @loaded[path] ||= begin
        Kernel.load(path)
        api = path.include?('/puppet/parser/functions/') ? Puppet::Parser::Functions : Puppet::Functions
        api.defined.fetch(name) { raise Puppet::Error, "#{path} does not define the function #{name}" }
      end
    end

    def call_legacy(name, function, arguments)
      result = Puppet::Parser::Scope.new.send("real_function_#{name}", arguments)
      result if function.gives_value
    end
  end
end
