# frozen_string_literal: true

# Facter's API for custom facts. The host keeps the values, and decides which resolution of a fact wins.
module Facter
  extend Bunraku::Partial

  # Facter's own classes.
  module Util
    extend Bunraku::Partial

    # One way to find a fact's value.
    class Resolution
      extend Bunraku::Partial

      # A value that a fact cannot have.
      class Invalid < StandardError; end

      # A fact's code runs as this object's own, so any other name is the fact's mistake, or a method of another file.
      %i[code code= confines deps evaluate fact_type fact_type= file flush last_evaluated limit log logger name=
         resolution_type].each do |missing|
        define_method(missing) { |*| Bunraku.unimplemented("Facter::Util::Resolution##{missing}") }
      end

      attr_reader :name, :fact
      attr_writer :value
      attr_accessor :timeout

      class << self
        %i[exec which with_env search_paths absolute_path? expand_command].each do |name|
          define_method(name) { |*arguments, &block| Core::Execution.public_send(name, *arguments, &block) }
        end
      end

      def initialize(name, fact)
        @name = name
        @fact = fact
        @confines = []
        @chunks = {}
      end

      def options(given)
        unknown = given.keys - %i[name type value timeout weight fact_type file]
        raise ArgumentError, "a resolution has no options #{unknown}" unless unknown.empty?

        @name = given.fetch(:name, @name)
        @value = given.fetch(:value, @value)
        @timeout = given.fetch(:timeout, @timeout)
        @weight = given.fetch(:weight, @weight)
      end

      def confine(conditions = nil, &test)
        if conditions.is_a?(Hash)
          conditions.each { |name, allowed| confine_to(name, [*allowed]) }
        elsif test && conditions
          @confines << -> { fact_passes?(conditions) { |found| holds? { test.call(found) } } }
        elsif test
          @confines << -> { holds?(&test) }
        end
      end

      def has_weight(weight)
        @weight = weight
        self
      end

      def weight
        @weight || @confines.size
      end

      def setcode(command = nil, &code)
        raise ArgumentError, 'setcode needs a command or a block' unless command || code

        @code = command ? -> { Core::Execution.exec(command).then { |output| output unless output.to_s.empty? } } : code
        self
      end

      def chunk(name, options = {}, &code)
        @chunks[name] = [Array(options[:require]), code]
        self
      end

      def aggregate(&code)
        @aggregate = code
        self
      end

      # Facts are gathered once, so nothing is ever flushed.
      def on_flush; end

      def suitable?
        @confines.all?(&:call)
      end

      def value
        plain(timeout&.positive? ? Timeout.timeout(timeout) { compute } : compute)
      rescue Timeout::Error, Invalid => e
        Puppet.err("the fact #{fact.name} has no value: #{e.message}")
      end

      private

      def confine_to(name, allowed)
        raise ArgumentError, "the confine on #{name} allows no value" if allowed.empty?

        @confines << -> { fact_passes?(name) { |found| allows?(allowed, found) } }
      end

      def holds?
        yield ? true : false
      rescue StandardError => e
        # The name may be one that a file which could not be loaded defines.
        raise if e.is_a?(NameError) && Bunraku.call(:may_be_missing?, e.message)

        Facter.debug("a confine of the fact #{fact.name} raised: #{e.message}")
        false
      end

      def fact_passes?(name)
        found = comparable(Facter.value(name))
        !found.nil? && yield(found)
      end

      def allows?(allowed, found)
        allowed.any? do |choice|
          case found
          when comparable(choice) then true
          else false
          end
        end
      end

      def comparable(value)
        value.is_a?(String) || value.is_a?(Symbol) ? value.to_s.downcase : value
      end

      def compute
        return @value.nil? ? @code&.call : @value if @chunks.empty?

        results = {}
        @chunks.each_key { |name| run_chunk(name, results, []) }
        @aggregate ? @aggregate.call(results) : results.values.reduce { |left, right| combine(left, right) }
      end

      def run_chunk(name, results, waiting)
        raise ArgumentError, "the chunk #{name} needs itself" if waiting.include?(name)

        results.fetch(name) do
          needs, code = @chunks.fetch(name)
          results[name] = code.call(*needs.map { |needed| run_chunk(needed, results, [*waiting, name]) })
        end
      end

      def combine(left, right)
        return left.nil? ? right : left if left.nil? || right.nil?
        return left + right if left.is_a?(Array) && right.is_a?(Array)
        return left.merge(right) { |_, one, other| combine(one, other) } if left.is_a?(Hash) && right.is_a?(Hash)

        raise ArgumentError, 'its chunks are not all arrays or all hashes, and it has no aggregate block'
      end

      # Returns a value as data. Text that cannot be put in UTF-8 keeps its bytes.
      def plain(value)
        case value
        when nil, true, false, Integer, Float then value
        when String, Symbol then plain_text(value.to_s)
        when Array then value.map { |element| plain(element) }
        when Hash then value.to_h { |key, element| [plain(key), plain(element)] }
        else value.respond_to?(:iso8601) ? plain(value.iso8601) : raise(Invalid, "a fact cannot hold a #{value.class}")
        end
      end

      def plain_text(text)
        # Facter drops such a fact, and code that then finds it absent may purge what it stood for.
        return text.dup.force_encoding(Encoding::UTF_8) if text.encoding == Encoding::BINARY || !text.valid_encoding?

        text.encode(Encoding::UTF_8)
      end
    end

    # A fact, to which resolutions can be added.
    class Fact
      extend Bunraku::Partial
      include Bunraku::PartialObject

      attr_reader :name

      def initialize(name)
        @name = name.to_s.downcase.to_sym
      end

      def add(options = {}, &declarations)
        define_resolution(nil, options, &declarations)
      end

      def define_resolution(resolution_name, options = {}, &declarations)
        resolution = resolution(resolution_name) || Resolution.new(resolution_name, self)
        resolution.options(options)
        resolution.instance_eval(&declarations) if declarations
        resolution
      ensure
        # As in Facter, a mistake ends the file, and what was declared before it still counts.
        Facter.register(resolution) if resolution
      end

      def resolution(wanted)
        wanted && Facter.resolutions.values.flatten.find { |known| known.fact.name == name && known.name == wanted }
      end

      def value
        Facter.value(name)
      end
    end
  end

  # Facter's helpers.
  module Core
    extend Bunraku::Partial

    autoload :Execution, 'bunraku/facter_execution' unless Bunraku.const_defined?(:Worker)
  end

  class << self
    # Holds the resolutions that each file has added, in order.
    def resolutions
      @resolutions ||= {}
    end

    def register(resolution)
      file = Bunraku.call(:fact_file)
      added = resolutions[file] ||= []
      added << resolution unless added.include?(resolution)
      Bunraku.call(:add_resolution!, resolution.fact.name.to_s, added.index(resolution), resolution.weight)
    end

    def add(name, options = {}, &declarations)
      define_fact(name).tap { |fact| fact.add(options, &declarations) }
    end

    def define_fact(name, _options = {}, &declarations)
      Util::Fact.new(name).tap { |fact| fact.instance_eval(&declarations) if declarations }
    end

    def value(query)
      Bunraku.call(:fact, query.to_s.downcase)
    end

    def fact(name)
      Util::Fact.new(name) if Bunraku.call(:fact?, name.to_s.downcase)
    end
    alias [] fact

    def version
      value(:facterversion)
    end

    def debugging?
      Bunraku.debug?
    end

    def debug(message)
      Puppet.debug(message)
    end
    alias debugonce debug

    def warn(message)
      Puppet.warning(message)
    end

    def warnonce(message)
      Puppet.warn_once('facter', message, message)
    end

    def log_exception(error, message = nil)
      Puppet.err(message || error.message)
    end
  end
end
