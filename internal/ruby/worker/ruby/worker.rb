# frozen_string_literal: true

require 'json'

module Bunraku
  # An error of the Go side. If nothing rescues it, that side gets its own error back.
  module Relayed
    attr_accessor :error_id
  end

  # Ends a call in a way that a plugin's `rescue` does not see: a time-out, or a jump such as break().
  class Unwind < Exception # rubocop:disable Lint/InheritException
  end

  # Answers calls, and makes its own while it does. Either side waits for the other, so they nest like a stack.
  class Worker
    class << self
      attr_accessor :current
    end

    attr_reader :lib_dirs, :settings
    attr_accessor :wire

    def initialize(settings)
      @settings = settings
      @lib_dirs = settings['lib_dirs']
      @limit = settings['limit']
      @wire = Wire.new
      @operations = {}
      # Plugins may print, or start programs that read: neither may touch the conversation.
      @input = $stdin.dup
      @output = $stdout.dup.tap { |output| output.sync = true }
      $stdin.reopen(File::NULL)
      $stdout.reopen($stderr)
      $LOAD_PATH.concat(@lib_dirs)
    end

    # Makes the public methods of an object the operations of this worker.
    def serve(service)
      service.public_methods(false).each { |name| @operations[name.to_s] = service.method(name) }
    end

    def run
      Thread.new { watch }
      converse
    end

    # Calls the Go side.
    def call(operation, *arguments)
      send_message('call', operation, @wire.encode(arguments))
      converse
    end

    # Has the block run once, before the arguments of the next call are read.
    def before_next_call(&block)
      @before_next_call = block
    end

    # Has the block run after each operation, even one that fails, and before its answer is sent.
    def after_each_call(&block)
      @after_each_call = block
    end

    private

    # This cannot be a `loop`, which would swallow the StopIteration of a break().
    def converse
      while true
        kind, subject, arguments = receive
        case kind
        when 'call' then answer(subject, arguments)
        when 'return' then return @wire.decode(subject)
        else raise relayed(subject)
        end
      end
    end

    def answer(operation, arguments)
      @before_next_call&.call
      @before_next_call = nil
      send_message('return', @wire.encode(perform(operation, arguments)))
    rescue Exception => e # rubocop:disable Lint/RescueException
      send_message('raise', describe(e))
    end

    def perform(operation, arguments)
      @operations.fetch(operation).call(*@wire.decode(arguments))
    ensure
      @after_each_call&.call
    end

    def relayed(details)
      message = @wire.decode(details['message'])
      error = details['class'] ? Bunraku.exception(details['class'], message) : (details['unwinds'] ? Unwind : Puppet::ParseError).new(message)
      error.extend(Relayed).error_id = details['id']
      error
    end

    def describe(error)
      return { 'id' => error.error_id } if error.is_a?(Relayed)

      message = error.is_a?(SystemExit) ? 'it called exit' : without_receiver(error).dup.force_encoding(Encoding::UTF_8).scrub
      file, _, line = place_of(error).to_s.rpartition(':')
      { 'class' => error.class.name, 'message' => message, 'file' => file, 'line' => line.to_i,
        'standard' => error.is_a?(StandardError) || error.is_a?(ScriptError), 'broken' => error.is_a?(Unwind) }
    end

    # Ruby quotes the object that lacks a method, and that may hold a secret.
    def without_receiver(error)
      return error.message unless error.is_a?(NameError) && [Module, NilClass, TrueClass, FalseClass].none? { |kind| kind === error.receiver }

      error.message.sub(/ for .*/m) { " for an instance of #{error.receiver.class}" }
    rescue ArgumentError
      error.message
    end

    # Finds the innermost line of a plugin or a template.
    def place_of(error)
      places = error.backtrace.to_a.map { |frame| frame[/\A.*?:\d+/] }.compact
      places.find { |place| place.start_with?(*@lib_dirs) } ||
        places.find { |place| !place.start_with?('bunraku/', '-e:', '<internal', RbConfig::CONFIG['rubylibprefix']) }
    end

    def send_message(*message)
      line = JSON.generate(message, max_nesting: false)
      @deadline = nil
      @output.puts(line)
    end

    def receive
      line = @input.gets or exit!(0)
      @deadline = Process.clock_gettime(Process::CLOCK_MONOTONIC) + @limit
      JSON.parse(line.force_encoding(Encoding::UTF_8), max_nesting: false)
    end

    # Interrupts a plugin that hangs, so that the error can say where.
    def watch
      loop do
        sleep([@limit / 4.0, 1].min)
        deadline = @deadline
        next unless deadline && deadline < Process.clock_gettime(Process::CLOCK_MONOTONIC)

        @deadline = nil
        Thread.main.raise(Unwind, "it was still running after #{@limit} seconds")
      end
    end
  end

  def self.call(operation, *arguments)
    Worker.current.call(operation, *arguments)
  end
end
