# frozen_string_literal: true

require 'timeout'

# The worker's side of the plugin API.
module Bunraku
  # Stands for a fact that could not be gathered. Whatever is done with it fails, since the host refuses to give its text.
  class UnknownFact < Handle
    def method_missing(*)
      to_s
    end

    def respond_to_missing?(_method, _private = false)
      false
    end

    %i[== nil? !].each { |test| define_method(test) { |*| to_s } }
  end

  # Notes when the innermost time-out of a plugin passes, since a command that the host runs has to end by then.
  module Deadlines
    def timeout(seconds, *)
      outer = Bunraku.deadline
      Bunraku.deadline = [outer, Bunraku.now + seconds].compact.min if seconds&.positive?
      super
    ensure
      Bunraku.deadline = outer
    end
  end
  Timeout.singleton_class.prepend(Deadlines)

  class << self
    attr_accessor :deadline
    attr_writer :debug

    def call(operation, *arguments, &block)
      arguments << LendingWire::Block.new(block) if block
      # A time-out must not cut a message in two.
      Thread.handle_interrupt(Timeout::Error => :never) do
        hand_back if operation.end_with?('!')
        Worker.current.call(operation.to_s, *arguments)
      end
    end

    # Tells the host what plugins have changed in place.
    def hand_back
      Worker.current.wire.changes.each { |number, contents| Worker.current.call('changed', number, contents) }
    end

    def debug?
      @debug
    end

    def now
      Process.clock_gettime(Process::CLOCK_MONOTONIC)
    end

    def time_left
      deadline && [deadline - now, 0.0].max
    end

    # Only a child of this very process can set $?.
    def note_exit(status)
      system("exit #{status};") unless Process.last_status&.exitstatus == status
    end
  end

  # The operations of a worker that runs plugins.
  class Plugins
    def initialize
      Worker.current.wire = LendingWire.new
      @depth = 0
      @original_env = ENV.to_h
    end

    # A variable that the run has removed is nil.
    def configure(debug, variables)
      Bunraku.debug = debug
      variables.each { |name, text| ENV[name] = text }
      nil
    end

    # Starts another compile, which shares no function's state with the last.
    def reset
      Operations.forget
      Worker.current.wire.reset
      ENV.replace(@original_env)
      nil
    end

    def pretend_windows
      { ALT_SEPARATOR: '\\', PATH_SEPARATOR: ';' }.each do |name, separator|
        File.send(:remove_const, name) if File.const_defined?(name, false)
        File.const_set(name, separator)
      end
      nil
    end

    def late_change?
      Worker.current.wire.late_change?
    end

    def render(text, name, file, scope, variables)
      lending do
        wrapper = Puppet::Parser::TemplateWrapper.new
        wrapper.instance_variable_set(:@__scope__, scope)
        wrapper.instance_variable_set(:@__file__, file) if file
        variables.each { |variable, value| wrapper.instance_variable_set("@#{variable}", value) }
        template = ERB.new(text, trim_mode: '-')
        template.filename = name
        template.result(wrapper.__send__(:empty_binding))
      end
    end

    (Operations.singleton_methods(false) - [:forget]).each do |operation|
      define_method(operation) { |*arguments| lending { Operations.public_send(operation, *arguments) } }
    end

    private

    def lending
      @depth += 1
      yield
    ensure
      @depth -= 1
      # What a call has changed stays changed, even if it ends by an error or by not_found.
      Bunraku.hand_back
      # The result still has to be sent, and may be a lent value, so the loans end with the next call.
      Worker.current.before_next_call { Worker.current.wire.end_loans } if @depth.zero?
    end
  end
end

module Puppet
  module Parser
    # Gives a template its place to run.
    class TemplateWrapper
      private

      def empty_binding
        binding
      end
    end
  end
end
