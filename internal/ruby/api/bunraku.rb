# frozen_string_literal: true

# What the API is built on. The interpreter and the worker each add call, debug?, time_left and note_exit.
module Bunraku
  # Stops the plugin, whatever it rescues.
  def self.unimplemented(what)
    call(:unimplemented, what)
  end

  # Makes the exception that stands for an error of the host.
  def self.exception(class_name, message)
    Object.const_get(class_name).new(message)
  rescue NameError, ArgumentError
    Puppet::ParseError.new(message)
  end

  # Loads a part of the API that no constant leads to. A worker has all parts already.
  def self.part(name)
    require "bunraku/#{name}"
  end

  # Marks a class on whose instances plugins keep state for each other. Only the interpreter has to notice that, so that
  # it can move all such state to a worker, and it has defined this method already.
  def self.share_instances(_class); end unless respond_to?(:share_instances)

  # Extends a module of which Puppet has more than is here, so that the rest fails by name and is not taken for absent.
  module Partial
    def const_missing(constant)
      Bunraku.unimplemented("#{name}::#{constant}")
    end

    def method_missing(method, *)
      Bunraku.unimplemented("#{name}.#{method}")
    end

    # Ruby itself probes for conversions such as to_ary, which Puppet's modules do not have.
    def respond_to_missing?(method, _private = false)
      !method.start_with?('to_') && Bunraku.unimplemented("#{name}.#{method}")
    end
  end

  # The same for the instances of a class.
  module PartialObject
    def method_missing(method, *)
      Bunraku.unimplemented("#{self.class.name}##{method}")
    end

    def respond_to_missing?(_method, _private = false)
      false
    end
  end

  # Stands for a value that stays with the host, such as a data type or a scope. Only the host makes one.
  class Handle
    extend Partial
    include PartialObject

    def self.new(*)
      Bunraku.unimplemented("#{name}.new")
    end

    def to_s
      Bunraku.call(:text, self)
    end

    def inspect
      to_s
    end

    def ==(other)
      equal?(other) || (other.instance_of?(self.class) && Bunraku.call(:same?, self, other))
    end

    def eql?(other)
      self == other
    end

    def hash
      to_s.hash
    end
  end
end

# What Puppet adds to every object.
class Object
  def to_pson
    PSON.generate(self)
  end

  private

  # The API stands in for the files of Puppet's and Facter's libraries. A module may have files among those.
  def require(name)
    path = name.to_s
    return false if path == 'puppet_x'
    return super unless %w[puppet facter hiera semantic_puppet hocon].include?(path.split('/').first)

    file = Bunraku.call(:module_file, $LOAD_PATH.map(&:to_s), "#{path.delete_suffix('.rb')}.rb")
    file ? super(file) : false
  end

  def _(text)
    text
  end

  def n_(singular, plural, count)
    count == 1 ? singular : plural
  end
end
