# frozen_string_literal: true

module Bunraku
  # What the host calls.
  module Operations
    class << self
      # Returns a function's local types, the signature and result of each dispatch, and whether it overrides `call`.
      def describe_function(name, path)
        function = function_of(name, path).class
        dispatches = function.dispatcher.dispatches.map { |dispatch| [dispatch.signature, dispatch.result] }
        [function.dispatcher.aliases, dispatches, function.instance_method(:call).owner != Puppet::Functions::Function]
      end

      # The host has chosen the dispatch, unless the function overrides `call`.
      def call_function(name, path, chosen, scope, block, *arguments)
        function = function_of(name, path)
        return function.call(scope, *arguments, &block) unless chosen

        function.class.dispatcher.dispatches[chosen].invoke(function, scope, arguments, &block)
      end

      # Returns the function and the method that call_function would call, if that is all that it would do.
      def function_target(name, path, chosen)
        function = function_of(name, path)
        dispatch = function.class.dispatcher.dispatches[chosen]
        [function, dispatch.method_name] if dispatch.plain?
      end

      def call_legacy_function(name, path, scope, arguments)
        about = Puppet::Parser::Functions.load_function(name, path)
        raise Puppet::Error, "#{path} does not define the function #{name}" unless about

        # The host copies the result, which it does faster.
        Puppet::Parser::Functions.run(scope, name, about, arguments)
      end

      def invoke(block, *arguments)
        block.call(*arguments)
      end

      def describe_type(name, path)
        type = Puppet::Type.type(name, path)
        raise Puppet::Error, "#{path} does not define the type #{name}" unless type

        TypeDescription.of(type)
      end

      def load_facts(path)
        Kernel.load(path)
        nil
      end

      def resolve(file, position)
        resolution = Facter.resolutions.dig(file, position)
        Bunraku.unimplemented('a fact that is declared differently each time') unless resolution
        resolution.value if resolution.suitable?
      end

      # Forgets what a compile has left, for a worker that goes on to the next.
      def forget
        functions.clear
        Puppet::Functions::Cache.current = nil
        Puppet::Parser::Compiler.forget
        Facter.resolutions.clear
      end

      private

      def functions
        @functions ||= {}
      end

      def function_of(name, path)
        functions[path] ||= begin
          Kernel.load(path)
          function = Puppet::Functions.created.delete(name)
          raise Puppet::Error, "#{path} does not define the function #{name}" unless function

          function.path = path
          function.new(nil, nil)
        end
      end
    end
  end
end
