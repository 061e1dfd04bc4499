# frozen_string_literal: true

module Puppet
  # The base of Puppet's errors.
  class Error < RuntimeError
    attr_accessor :original

    def initialize(message, original = nil)
      super(message)
      @original = original
    end
  end

  # An error in Puppet code, which may have a place.
  class ParseError < Error
    attr_accessor :file, :line, :pos

    def initialize(message, file = nil, line = nil, pos = nil, original = nil)
      super(message, pos.is_a?(Exception) ? pos : original)
      @file = file
      @line = line
      @pos = pos unless pos.is_a?(Exception)
    end
  end

  # An error that Puppet makes from one of its issues, which are not here.
  class ParseErrorWithIssue < ParseError
    extend Bunraku::Partial
  end

  class PreformattedError < ParseErrorWithIssue; end
  class DevError < Error; end
  class ResourceError < Error; end
  class ExecutionFailure < Error; end

  # The errors of Hiera.
  module DataBinding
    extend Bunraku::Partial

    class LookupError < PreformattedError; end
  end
end
