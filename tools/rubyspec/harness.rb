# frozen_string_literal: true

# Runs one spec file with mspec's own runner, guards, matchers and mocks.
# The interpreter and real Ruby both load this file. Each first defines Host,
# with the methods isolate, report and skip?.

# The specs count on Ruby 3.2, which loads this by itself.
require 'set'
require 'mspec/utils/format'
require 'mspec/matchers'
require 'mspec/expectations'
require 'mspec/mocks'
require 'mspec/guards'
%w[mspec context example exception object shared evaluate].each { |name| require "mspec/runner/#{name}" }
%w[flunk mock_to_path numeric scratch warning].each { |name| require "mspec/helpers/#{name}" }

# Follows mspec from example to example, and tells the host how each ended.
module Harness
  class << self
    def run(path)
      @seen = Hash.new(0)
      MSpec.register :before, self
      MSpec.register :after, self
      MSpec.protect('loading') { Kernel.load(path) }
    end

    def before(state)
      @name = unique_name(state)
      @outcome = nil
      @verbose = $VERBOSE
    end

    def after(_state)
      Host.report(@name, *(@outcome || ['passed', '']))
      @name = nil
      # A refusal may have cut short the code that was to turn warnings on again.
      $VERBOSE = @verbose
    end

    # Runs one step, such as a "before" block, and returns whether mspec should go on to the next.
    def step(place, &block)
      return false if place.nil? && @name && Host.skip?(@name)

      outcome = Host.isolate(&block)
      note(place, outcome) if outcome
      outcome.nil?
    end

    private

    def unique_name(state)
      "#{state.description} (#{@seen[state.description] += 1})"
    end

    def note(place, outcome)
      if @name
        @outcome ||= outcome
      elsif place == 'before :all'
        MSpec.current.examples.each { |state| Host.report(unique_name(state), *outcome) }
      else
        Host.report("outside examples: #{place}", *outcome)
      end
    end
  end
end

def MSpec.protect(place, &block)
  Harness.step(place) { @env.instance_exec(&block) }
end

# A refusal while a failure is being worded must not hide that failure.
def MSpec.format(object)
  text = '(an object)'
  Host.isolate { text = object.inspect }
  text
end

# mspec's own version of this resolves symbolic links, which the interpreter need not have.
def fixture(file, *names)
  File.join(File.dirname(file).delete_suffix('/shared').delete_suffix('/fixtures'), 'fixtures', *names)
end
