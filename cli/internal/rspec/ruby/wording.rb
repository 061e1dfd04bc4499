# frozen_string_literal: true

module BunrakuRSpec
  # Turns an error of Bunraku's into the exception that a test of Puppet code expects. Where Puppet's library can word the error, it does.
  module Wording
    # Suites match on these phrases. The place of %s is for the name.
    PHRASES = {
      'duplicate' => 'Duplicate declaration: %s is already declared; cannot redeclare',
      'unknown_class' => 'Could not find class ::%s',
      'unknown_function' => "Unknown function: '%s'",
      'unknown_type' => "Unknown resource type: '%s'",
      'unknown_variable' => "Unknown variable: '%s'",
      'unknown_key' => "Function lookup() did not find a value for the name '%s'"
    }.freeze
    IN_RESOURCE = %w[duplicate unknown_parameter unknown_type wrong_parameters].freeze

    # Returns the exception of a compile.
    def self.of_compile(error, node)
      check_supported(error)
      file = error['file'] unless error['file'] == '-e'
      klass = error['kind'] == 'syntax' ? Puppet::ParseErrorWithIssue : Puppet::PreformattedError
      exception = klass.new(message_of_compile(error), file, error['line'], error['column'])
      exception.node = node.name
      exception
    end

    # Code that does not parse must not satisfy an example that expects an error of evaluation.
    def self.message_of_compile(error)
      return text(error) if error['kind'] == 'syntax'

      "Evaluation Error: #{activity(error)}#{text(error)}"
    end

    # Returns the words with which Puppet says what it was evaluating. An error of an operator or a name has none.
    def self.activity(error)
      return '' if error['kind'] == 'unknown_function'
      return 'Error while evaluating a Function Call, ' if error['from_function'] || error['exception']

      IN_RESOURCE.include?(error['kind']) ? 'Error while evaluating a Resource Statement, ' : ''
    end

    # Returns the exception of a function that a test calls directly.
    def self.of_call(error)
      check_supported(error)
      is_direct = error['file'].to_s.empty? || error['file'].end_with?('.rb')
      return Puppet::PreformattedError.new("Evaluation Error: #{activity(error)}#{text(error)}") unless is_direct

      exception(class_of(error), text(error))
    end

    # Some classes, such as YAML's errors, cannot be made from a message alone.
    def self.exception(klass, message)
      klass.new(message)
    rescue ArgumentError
      klass.allocate.exception(message)
    end

    def self.check_supported(error)
      BunrakuRSpec.unsupported([error['file'], error['line'], " #{error['message']}"].compact.join(':').strip) if error['unsupported']
    end

    def self.class_of(error)
      return ArgumentError if error['kind'] == 'wrong_arguments'
      return Puppet::Resource::Catalog::DuplicateResourceError if error['kind'] == 'duplicate'
      return Puppet::ParseError unless error['exception']

      Object.const_get(error['exception'].first)
    rescue NameError
      BunrakuRSpec.unsupported("the function raised #{error['exception'].first}, a class that is defined only where it ran")
    end

    def self.text(error)
      kind = error['kind']
      return format(PHRASES[kind], error['subject']) if PHRASES.key?(kind)
      return __send__(kind, error) if kind

      error['exception']&.last || error['message']
    end

    def self.syntax(error)
      "Syntax error: #{error['message']}"
    end

    def self.unknown_parameter(error)
      "#{error['subject']}: has no parameter named '#{error['parameters'].first['name']}'"
    end

    def self.wrong_parameters(error)
      parameters = error['parameters']
      factory = Puppet::Pops::Types::TypeFactory
      wanted = factory.struct(parameters.to_h { |parameter| [factory.string(parameter['name']), Values.parse_type(parameter['type'])] })
      message_of(error) { Puppet::Pops::Types::TypeMismatchDescriber.validate_parameters(error['subject'], wanted, values_of(parameters)) }
    end

    def self.values_of(parameters)
      given = parameters.select { |parameter| parameter.key?('value') }
      given.to_h { |parameter| [parameter['name'], Values.decode(parameter['value'])] }
    end

    def self.failed_assertion(error)
      asserted = error['parameters'].first
      wanted = Values.parse_type(asserted['type'])
      message_of(error) { Puppet::Pops::Types::TypeAsserter.assert_instance_of('assert_type():', wanted, Values.decode(asserted['value'])) }
    end

    def self.wrong_arguments(error)
      function = Puppet.lookup(:loaders).private_environment_loader.load(:function, error['subject'])
      return error['message'] unless function

      given = Puppet::Pops::Types::TypeCalculator.singleton.infer_set(Values.decode(error['arguments']))
      Puppet::Pops::Types::TypeMismatchDescriber.describe_signatures(error['subject'], function.class.signatures, given) || error['message']
    end

    # Returns the message of the error that the block raises. If Puppet sees nothing wrong, that is Bunraku's own.
    def self.message_of(error)
      yield
      error['message']
    rescue Puppet::Error => e
      e.message
    end
  end
end
