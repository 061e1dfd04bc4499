# frozen_string_literal: true

module Puppet
  module Parser
    # The legacy API, in which a function is a method of the scope.
    module Functions
      extend Bunraku::Partial

      # Holds the methods of the functions that have been loaded. Every scope includes it.
      module Methods
      end

      # Loads the files of legacy functions.
      class Autoloader
        include Bunraku::PartialObject

        def load(name, _environment = nil)
          Functions.load_function(name) ? true : false
        end

        def loaded?(name)
          Functions.loaded.key?(name.to_s)
        end

        # Each function is loaded when it is called, which comes to the same.
        def loadall(_environment = nil); end
      end

      class << self
        def loaded
          @loaded ||= {}
        end

        def newfunction(name, options = {}, &body)
          about = { arity: options[:arity] || -1, type: options[:type] || :statement, name: "function_#{name}" }
          raise DevError, "Invalid statement type #{about[:type].inspect}" unless %i[statement rvalue].include?(about[:type])

          Methods.define_method("real_function_#{name}", &body)
          Methods.define_method(about[:name]) do |arguments = nil, *|
            Functions.copy_result(Functions.run(self, name, about, arguments))
          end
          loaded[name.to_s] = about
        end

        def run(scope, name, about, arguments)
          raise ArgumentError, "function_#{name} takes its arguments in one array" unless arguments.is_a?(Array)

          arity = about[:arity]
          fits = arity.negative? ? arguments.size >= -arity - 1 : arguments.size == arity
          raise ArgumentError, "#{name}(): Wrong number of arguments given (#{arguments.size})" unless fits

          result = scope.__send__("real_function_#{name}", arguments)
          result if about[:type] == :rvalue
        end

        # Returns what newfunction was told of a function of a module, or nil if no module has one of that name.
        def load_function(name, path = nil)
          name = name.to_s
          about = loaded[name]
          return about if about

          path ||= path_of(name)
          return unless path

          Kernel.load(path)
          loaded[name]
        end

        def function(name, _environment = nil)
          found = load_function(name) || Bunraku.call(:built_in_function?, name.to_s)
          found ? "function_#{name}" : false
        end

        def rvalue?(name, _environment = nil)
          load_function(name)&.fetch(:type) == :rvalue
        end

        def arity(name, _environment = nil)
          load_function(name)&.fetch(:arity) || -1
        end

        def autoloader
          Autoloader.new
        end

        def copy_result(value)
          case value
          when Array then value.map { |element| copy_result(element) }
          when Hash then value.to_h { |key, element| [copy_result(key), copy_result(element)] }
          when :undef then nil
          else value
          end
        end

        private

        # A function that is not a legacy one is looked for at each of its calls, so the answer is kept.
        def path_of(name)
          @paths ||= {}
          @paths.fetch(name) { @paths[name] = Bunraku.call(:legacy_function_path, name) }
        end
      end
    end
  end
end
