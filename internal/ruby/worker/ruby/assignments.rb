# frozen_string_literal: true

module Bunraku
  # Notes what modules' code does to resources, in the words that a manifest would use, so that the run can do the same.
  class Assignments
    class << self
      attr_accessor :current
    end

    def initialize
      @given = {}.compare_by_identity
      @lent = {}.compare_by_identity
      @made = ObjectSpace::WeakMap.new
    end

    # From now on, changes to the resource count.
    def watch(resource)
      @made[resource] = true
    end

    def note(resource, name, value)
      (@given[resource] ||= {})[name] = value if @made.key?(resource)
    end

    # Remembers a value that code has read, since it may change that in place.
    def lend(resource, name, value)
      return unless value.is_a?(Array) || value.is_a?(Hash) || value.is_a?(String)

      @lent[value] ||= [resource, name, value.hash]
    end

    # Gives, and forgets, what has been set on one resource.
    def take(resource)
      @given.delete(resource) || {}
    end

    # Gives the resources on which something has been set.
    def changed
      @lent.each { |value, (resource, name, before)| note(resource, name, value) if value.hash != before }
      @lent.clear
      @given.keys
    end

    # Catches a value before its parameter has converted it.
    module OnParameter
      def value=(given)
        super
        Assignments.current.note(resource, name, given)
      end

      def sensitive=(hidden)
        super
        Assignments.current.note(resource, :sensitive_parameters, true) if hidden
      end
    end

    # Does the same for a property.
    module OnProperty
      def should=(given)
        super
        Assignments.current.note(resource, name, given)
      end
    end

    # Catches what is done to a resource as a whole.
    module OnResource
      def initialize(*)
        super
        Assignments.current.watch(self)
      end

      def [](name)
        super.tap { |value| Assignments.current.lend(self, name.to_sym, value) }
      end

      def delete(name)
        super.tap { Assignments.current.note(self, name.to_sym, nil) }
      end
    end

    def self.install
      self.current = new
      Puppet::Parameter.prepend(OnParameter)
      Puppet::Property.prepend(OnProperty)
      Puppet::Type.prepend(OnResource)
    end
  end
end
