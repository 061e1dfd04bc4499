# frozen_string_literal: true

module Facter
  module Core
    # Runs commands for facts, in the C locale. The host runs them, so that none is run twice.
    module Execution
      extend Bunraku::Partial

      class ExecutionFailure < StandardError; end

      DEFAULT_TIMEOUT = 300
      PROGRAM_AND_REST = /\A(?:"(.+?)"|'(.+?)'|([^ ]+))(?:\s+(.*))?/m.freeze

      module_function

      def search_paths
        ENV.fetch('PATH', '').split(File::PATH_SEPARATOR) + %w[/sbin /usr/sbin]
      end

      def which(program)
        Bunraku.call(:which, program.to_s, Execution.search_paths)
      end

      def absolute_path?(path, platform = nil)
        Puppet::Util.absolute_path?(path, platform)
      end

      # Puts the whole path of a command's program in its place. There is no result if the program is not found.
      def expand_command(command)
        *spellings, rest = command.match(PROGRAM_AND_REST)&.captures
        path = spellings.compact.first&.then { |program| Execution.which(program) }
        return unless path

        quote = Puppet::Util::Platform.windows? ? '"' : "'"
        [path.match?(/\s/) ? "#{quote}#{path}#{quote}" : path, *rest].join(' ')
      end

      def with_env(settings, &block)
        Puppet::Util.withenv(settings, &block)
      end

      def exec(command)
        Execution.execute(command, on_fail: nil)
      end

      def execute(command, options = {})
        line = options.fetch(:expand, true) && !options[:logger] ? Execution.expand_command(command) : command
        return Execution.failure(options, "Could not execute '#{command}': command not found") unless line

        Execution.run(line, options)
      end

      def self.request(options)
        seconds = options.values_at(:timeout, :time_limit, :limit).compact.first.to_i
        seconds = DEFAULT_TIMEOUT unless seconds.positive?
        { 'environment' => ENV.to_h.merge('LANG' => 'C', 'LC_ALL' => 'C'), 'cwd' => Dir.pwd,
          'timeout' => [seconds.to_f, Bunraku.time_left].compact.min }
      end

      def self.run(line, options)
        output, status = Bunraku.call(:execute!, [line], request(options))
        # Output that is not UTF-8 can be stripped only as bytes.
        output = output.b.strip.force_encoding(output.encoding)
        return output if status == 'timeout' && options.fetch(:on_fail, :raise) != :raise
        return failure(options, "Failed while executing '#{line}': #{status}") if status.is_a?(String)

        Bunraku.note_exit(status)
        output
      end

      def self.failure(options, message)
        fallback = options.fetch(:on_fail, :raise)
        fallback == :raise ? raise(ExecutionFailure, message) : fallback
      end
    end
  end
end
