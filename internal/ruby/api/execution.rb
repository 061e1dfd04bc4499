# frozen_string_literal: true

module Puppet
  module Util
    # Runs commands. The host runs them, so that none is run twice.
    module Execution
      extend Bunraku::Partial

      # What a command printed, with how it ended.
      class ProcessOutput < String
        attr_reader :exitstatus

        def initialize(output, exitstatus)
          super(output)
          @exitstatus = exitstatus
        end
      end

      LOCALE = %w[LANG LANGUAGE LC_ALL LC_COLLATE LC_CTYPE LC_MESSAGES LC_MONETARY LC_NUMERIC LC_TIME].freeze
      STARTER = %w[HOME LOGNAME USER].freeze
      # These hold only for a call that passes no options at all.
      WITHOUT_OPTIONS = { failonfail: true, combine: true }.freeze

      class << self
        def execute(command, options = WITHOUT_OPTIONS)
          words = command.is_a?(Array) ? command.flatten.map(&:to_s) : [command.to_s]
          output, status = run(words, options)
          output = +'' if options[:squelch]
          if options[:failonfail] && status != 0
            shown = options[:sensitive] ? '[redacted]' : words.join(' ')
            raise ExecutionFailure, "Execution of '#{shown}' returned #{status}: #{output.strip}"
          end
          ProcessOutput.new(output, status)
        end

        def execpipe(command, *fail_on_failure)
          line = command.respond_to?(:join) ? command.join(' ') : command
          printed = execute("#{line} 2>&1", combine: true)
          result = yield StringIO.new(String.new(printed))
          raise ExecutionFailure, result.to_s if fail_on_failure.all? && printed.exitstatus != 0

          result
        end

        private

        def run(words, options)
          output, status = Bunraku.call(:execute!, words, request(options))
          raise Timeout::Error, 'execution expired' if status == 'timeout'

          # Puppet starts a command in a child of its own, which reports a failure to start and ends with 1.
          return [options[:combine] ? "Error: Could not execute posix command: #{status}\n" : +'', 1] if status.is_a?(String)

          Bunraku.note_exit(status)
          [output, status]
        end

        def request(options)
          folder = options[:cwd]&.to_s
          raise ArgumentError, "Working directory #{folder} does not exist!" if folder && !File.directory?(folder)

          {
            'environment' => environment(options), 'cwd' => File.expand_path(folder || '.'), 'timeout' => Bunraku.time_left,
            'uid' => options[:uid]&.to_s, 'gid' => options[:gid]&.to_s, 'stdin' => options[:stdinfile]&.to_s,
            'combine' => options[:combine] ? true : false
          }
        end

        def environment(options)
          settings = ENV.to_h.reject { |name, _| STARTER.include?(name) }
          if options.fetch(:override_locale, true)
            settings = settings.reject { |name, _| LOCALE.include?(name) }.merge('LANG' => 'C', 'LC_ALL' => 'C')
          end
          settings.merge((options[:custom_environment] || {}).transform_keys(&:to_s)).compact
        end
      end
    end
  end
end
