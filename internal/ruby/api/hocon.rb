# frozen_string_literal: true

# As much of the library hocon, which comes with Puppet, as it takes to read a text.
module Hocon
  extend Bunraku::Partial

  # The library's errors.
  class ConfigError < StandardError
    extend Bunraku::Partial

    class ConfigParseError < ConfigError; end
  end

  # A text that has been read. Its substitutions are resolved already.
  class Config
    include Bunraku::PartialObject

    attr_reader :unwrapped

    def initialize(data)
      @unwrapped = data
    end

    def resolve
      self
    end
    alias root resolve
  end

  # Reads texts.
  module ConfigFactory
    extend Bunraku::Partial

    def self.parse_string(text)
      Config.new(Bunraku.call(:parse_hocon, text))
    end
  end
end
