# frozen_string_literal: true

module Bunraku
  # An object of the language, such as a Deferred or an Error, whose attributes are its methods.
  class PuppetObject < Handle
    def method_missing(method, *arguments)
      found = arguments.empty? && Bunraku.call(:attribute, self, method.to_s)
      found ? found.first : super
    end

    def respond_to_missing?(method, _private = false)
      !Bunraku.call(:attribute, self, method.to_s).nil?
    end
  end

  # Orders the values of a handle as Puppet code does.
  module Ordered
    include Comparable

    def <=>(other)
      Bunraku.call(:compare, self, other)
    end
  end
end

# Versions, as SemVer and SemVerRange are in the language.
module SemanticPuppet
  extend Bunraku::Partial

  # A version such as 1.2.3-rc1.
  class Version < Bunraku::Handle
    include Bunraku::Ordered

    class ValidationFailure < ArgumentError; end

    PARTS = /\A(\d+)\.(\d+)\.(\d+)(?:-([^+]+))?(?:\+(.+))?\z/.freeze

    def self.parse(text)
      Bunraku.call(:new, Bunraku.call(:parse_type, 'SemVer'), text)
    rescue Puppet::ParseError
      raise ValidationFailure, "Unable to parse '#{text}' as a semantic version identifier"
    end

    def self.valid?(text)
      parse(text)
      true
    rescue ValidationFailure
      false
    end

    def self.new(major, minor, patch)
      parse("#{major}.#{minor}.#{patch}")
    end

    %i[major minor patch].each_with_index do |name, position|
      define_method(name) { to_s[PARTS, position + 1].to_i }
    end

    def prerelease
      to_s[PARTS, 4]
    end

    def build
      to_s[PARTS, 5]
    end

    def stable?
      prerelease.nil?
    end

    def next(part)
      case part
      when :major then Version.new(major + 1, 0, 0)
      when :minor then Version.new(major, minor + 1, 0)
      when :patch then Version.new(major, minor, patch + 1)
      end
    end
  end

  # A range such as ">= 1.2.0 < 2.0.0".
  class VersionRange < Bunraku::Handle
    def self.parse(text)
      Bunraku.call(:new, Bunraku.call(:parse_type, 'SemVerRange'), text)
    rescue Puppet::ParseError
      raise ArgumentError, "Unparsable version range: \"#{text}\""
    end

    def include?(version)
      Bunraku.call(:in_range?, self, version)
    end
    alias member? include?
    alias cover? include?
    alias === include?
  end
end

module Puppet
  module Pops
    # The values Timestamp and Timespan.
    module Time
      extend Bunraku::Partial

      # What the two have in common: a number of nanoseconds.
      class TimeData < Bunraku::Handle
        include Bunraku::Ordered

        def nsecs
          Bunraku.call(:nanoseconds, self)
        end

        def to_i
          nsecs / 1_000_000_000
        end

        def to_f
          nsecs.fdiv(1_000_000_000)
        end

        def format(pattern, *zone)
          Bunraku.call(:function!, Bunraku.call(:top_scope), 'strftime', [self, pattern, *zone.compact])
        end
      end

      # An instant.
      class Timestamp < TimeData
        def to_time
          ::Time.at(to_i, nsecs % 1_000_000_000, :nsec).utc
        end
      end

      # A length of time.
      class Timespan < TimeData
        alias total_seconds to_i
      end
    end

    # Turns values into data, as a catalog carries them.
    module Serialization
      extend Bunraku::Partial

      # Gives rich values their form with "__ptype".
      class ToDataConverter
        extend Bunraku::Partial

        def self.convert(value, options = {})
          others = options.reject { |name, given| name == :rich_data && given }
          Bunraku.unimplemented("ToDataConverter.convert with #{others}") unless others.empty?
          Bunraku.call(:to_data, value)
        end
      end
    end
  end
end
