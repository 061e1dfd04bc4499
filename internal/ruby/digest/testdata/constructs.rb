# This has each kind of node, in the spellings that the parser could come to treat differently.
require File.expand_path('../other', __FILE__)
require_relative "#{__dir__}/other"

module Outer::Inner
  LIMIT = 0x10 | 2**70 - -1.5

  class Thing < ::Object
    @doc = 'Words.'
    @@count = 0
    attr_reader :name, :'odd-name'
    alias title name
    undef title

    class << self
      def make(*rest, key: 1, **others, &block)
        new(*rest, **others, &block)
      end
    end

    def initialize(name, size = nil)
      super
      super(name)
      @name ||= name
      first, (second, *others) = name, [size, true, false]
      self.size += 1
      others[0] = { first => second, key: %w[a b], 'other': %i[c d], size: }
      $stderr.puts("a\t#{first} #{$1}" 'b', :"c#{second}", %q(d), ?e)
    end

    def self.each(list)
      return unless defined?(list) && !list.nil? or not list

      list.each_with_index do |(a, b), i|
        next if a =~ %r{^\s*#{b}$}i
        break i if /(?<word>\w+)/m =~ a
        yield word, (1..i), (1...)
      end
      list&.map(&:to_s)&.select { |x| x != '' ? x : nil }
      for item in list do item end
      list.pop while list.any?
      begin list.pop end until list.empty?
      ->(x) { -x }
    rescue ArgumentError, TypeError => e
      retry if e
    else
      list.first rescue nil
    ensure
      desc 'Words.'
    end

    def kind(value)
      case value
      when 1, 2 then <<-ONE
        kept
      ONE
      when String then <<~TWO
        stripped #{value}
      TWO
      else
        if value then () elsif name then 2 else 3 end
      end
    end
  end
end
