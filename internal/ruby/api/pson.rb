# frozen_string_literal: true

# Puppet's old dialect of JSON. It differs only for text that is not ASCII, and in taking no lone scalar.
module PSON
  extend Bunraku::Partial

  class PSONError < StandardError; end
  class ParserError < PSONError; end

  class << self
    def parse(text)
      data = JSON.parse(text)
      raise ParserError, 'the text holds no array or object' unless data.is_a?(Array) || data.is_a?(Hash)

      data
    rescue JSON::ParserError => e
      raise ParserError, e.message
    end

    def load(source)
      parse(source.respond_to?(:read) ? source.read : source)
    end

    def generate(value)
      ascii(JSON.generate(value))
    end

    def pretty_generate(value)
      ascii(JSON.pretty_generate(value))
    end

    private

    def ascii(text)
      text.ascii_only? ? text : Bunraku.unimplemented('writing text that is not ASCII as PSON')
    end
  end
end
