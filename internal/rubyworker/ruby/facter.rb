# frozen_string_literal: true

# Facter's API for custom facts. The built-in and external facts come from the Go side.
module Facter
  # One way to find a fact's value.
  class Resolution
    attr_reader :name

    def initialize(name, weight = nil)
      @name = name
      @weight = weight
      @confines = []
      @chunks = {}
    end

    def confine(conditions = nil, &test)
      case conditions
      when Hash then conditions.each { |fact, allowed| @confines << -> { allows?(allowed, Facter.value(fact)) } }
      when nil then @confines << test
      else @confines << -> { Facter.value(conditions).then { |found| !found.nil? && test.call(found.is_a?(String) ? found.downcase : found) } }
      end
    end

    def has_weight(weight) # rubocop:disable Naming/PredicateName
      @weight = weight
    end

    def weight
      @weight || @confines.size
    end

    def timeout=(seconds)
      @timeout = seconds
    end

    def setcode(command = nil, &code)
      @code = code || -> { Core::Execution.execute(command, on_fail: nil).then { |output| output unless output.to_s.empty? } }
    end

    def chunk(name, options = {}, &code)
      @chunks[name] = [Array(options[:require]), code]
    end

    def aggregate(&code)
      @aggregate = code
    end

    def on_flush; end

    def value
      return unless suitable?
      return Timeout.timeout(@timeout) { compute } if @timeout&.positive?

      compute
    end

    private

    # A confine that raises is one that does not hold.
    def suitable?
      @confines.all?(&:call)
    rescue StandardError => e
      Facter.debug("a confine of the fact #{name} raised: #{e.message}")
      false
    end

    def compute
      return @code&.call if @chunks.empty?

      results = Hash.new { |known, name| known[name] = @chunks.fetch(name).then { |needs, code| code.call(*known.values_at(*needs)) } }
      @chunks.each_key { |name| results[name] }
      @aggregate ? @aggregate.call(results) : results.values.reduce { |left, right| combine(left, right) }
    end

    def combine(left, right)
      return left || right if left.nil? || right.nil?
      return left + right if left.is_a?(Array) && right.is_a?(Array)
      return left.merge(right) { |_, one, other| combine(one, other) } if left.is_a?(Hash) && right.is_a?(Hash)

      raise ArgumentError, 'its chunks are not all arrays or all hashes, and it has no aggregate block'
    end

    def allows?(allowed, found)
      plain = ->(value) { value.is_a?(String) || value.is_a?(Symbol) ? value.to_s.downcase : value }
      !found.nil? && (allowed.is_a?(Array) ? allowed : [allowed]).any? { |choice| plain.call(choice) === plain.call(found) } # rubocop:disable Style/CaseEquality
    end
  end

  # A fact takes the value of its heaviest resolution that has one. A built-in value yields only to a weight above 0.
  class Fact
    attr_reader :name

    def initialize(name)
      @name = name
      @resolutions = []
    end

    def add(options = {}, &declarations)
      resolution = Resolution.new(name, options[:weight])
      resolution.timeout = options[:timeout]
      resolution.instance_eval(&declarations) if declarations
      @resolutions << resolution
      self
    end

    def define_resolution(_name, options = {}, &declarations)
      add(options, &declarations)
    end

    def value
      return @value if defined?(@value)

      # Until it is known, a resolution that asks for this very fact gets the built-in value.
      @value = Facter.built_in[name]
      candidates = @resolutions.sort_by.with_index { |resolution, order| [-resolution.weight, order] }
      candidates.select! { |resolution| resolution.weight.positive? } unless @value.nil?
      found = candidates.lazy.map { |resolution| Facter.attempt("the fact #{name}") { resolution.value } }.find { |result| !result.nil? }
      @value = found.nil? ? @value : found
    end
  end

  class << self
    attr_writer :built_in, :external

    def built_in
      @built_in || Bunraku.call('variable', 'facts').first
    end

    def custom
      @custom ||= {}
    end

    def add(name, options = {}, &declarations)
      define_fact(name).add(options, &declarations)
    end

    def define_fact(name, _options = {}, &declarations)
      name = name.to_s.downcase
      (custom[name] ||= Fact.new(name)).tap { |fact| fact.instance_eval(&declarations) if declarations }
    end

    def value(query)
      query = query.to_s
      whole = lookup(query.downcase)
      return whole unless whole.nil? && query.include?('.')

      name, *path = query.split('.')
      path.reduce(lookup(name.downcase)) { |found, key| found.is_a?(Array) ? found[key.to_i] : (found[key] if found.is_a?(Hash)) }
    end

    def fact(name)
      Struct.new(:name, :value).new(name, value(name)) if custom.key?(name.to_s.downcase) || !value(name).nil?
    end
    alias [] fact

    def version
      built_in['facterversion']
    end

    def debug(message)
      Puppet.debug(message)
    end
    alias debugonce debug

    def warn(message)
      Puppet.warning(message)
    end
    alias warnonce warn

    def log_exception(error, message = nil)
      warn(message || error.message)
    end

    # A fact that fails costs a warning, and not the others.
    def attempt(what)
      yield
    rescue StandardError, ScriptError, SystemExit, Bunraku::Unwind => e
      place = e.backtrace.to_a.find { |frame| frame.start_with?(*Bunraku::Worker.current.lib_dirs) }
      warn("#{what} failed: #{e.message}#{" (#{place[/\A.*?:\d+/]})" if place}")
      nil
    end

    private

    def lookup(name)
      return @external[name] if @external&.key?(name)

      custom.key?(name) ? custom[name].value : built_in[name]
    end
  end

  module Core
    # Runs programs in the C locale.
    module Execution
      class ExecutionFailure < StandardError; end

      module_function

      def which(program)
        dirs = program.start_with?('/') ? [''] : ENV.fetch('PATH', '').split(File::PATH_SEPARATOR) + %w[/sbin /usr/sbin]
        dirs.map { |dir| File.join(dir, program) }.find { |path| File.file?(path) && File.executable?(path) }
      end

      def execute(command, options = {})
        program = command[/\A\s*(?:"([^"]+)"|'([^']+)'|(\S+))/].to_s.strip.delete(%("'))
        path = which(program)
        return failure(options, "there is no program #{program}") unless path || options[:expand] == false

        line = path && options[:expand] != false ? command.sub(/\A\s*#{Regexp.escape(program)}/) { path } : command
        output_of(line, options.values_at(:timeout, :time_limit, :limit).compact.first&.to_f).strip
      rescue SystemCallError, Timeout::Error => e
        failure(options, e.message)
      end

      # Closing the pipe waits for the program, so one that is given up has to be killed first.
      def output_of(line, seconds)
        IO.popen({ 'LANG' => 'C', 'LC_ALL' => 'C' }, line, err: File::NULL) do |pipe|
          output = Timeout.timeout(seconds) { pipe.read }
        ensure
          Process.kill('KILL', pipe.pid) unless output
        end
      end

      def exec(command)
        execute(command, on_fail: nil)
      end

      def with_env(settings)
        before = ENV.to_h
        ENV.update(settings.transform_keys(&:to_s))
        yield
      ensure
        ENV.replace(before)
      end

      def failure(options, message)
        fallback = options.fetch(:on_fail, :raise)
        fallback == :raise ? raise(ExecutionFailure, message) : fallback
      end
    end
  end

  module Util
    module Resolution
      def self.exec(command)
        Core::Execution.exec(command)
      end

      def self.which(program)
        Core::Execution.which(program)
      end

      def self.with_env(settings, &block)
        Core::Execution.with_env(settings, &block)
      end
    end
  end
end

module Bunraku
  # The operation that gathers custom facts.
  class Gathering
    def gather_facts(paths, built_in, external)
      Facter.built_in = built_in
      Facter.external = external
      paths.each { |path| Facter.attempt(path) { Kernel.load(path) } }
      Facter.custom.keys.to_h { |name| [name, Facter.value(name)] }.compact
    end
  end
end
