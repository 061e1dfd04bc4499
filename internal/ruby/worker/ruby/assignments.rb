# frozen_string_literal: true

module Bunraku
  # Notes what modules' code does to resources, in the words that a manifest would use, so that the run can do the same.
  class Assignments
    SETTERS = %w[value= should= []= delete sensitive=].freeze
    LIBRARY = File.dirname(Puppet::Type.instance_method(:[]=).source_location.first)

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

    # What the library sets as it works, such as the checksum of a source in the place of a content, is not a module's wish.
    def note(resource, name, value)
      return unless @made.key?(resource)

      origin = caller_locations(1, 20).find { |frame| !SETTERS.include?(frame.base_label) && frame.path != __FILE__ }
      set(resource, name, value) unless origin&.path&.start_with?(LIBRARY)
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
      @lent.each { |value, (resource, name, before)| set(resource, name, value) if value.hash != before }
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
        removed = super
        Assignments.current.note(self, name.to_sym, nil)
        removed
      end
    end

    def self.install
      self.current = new
      Puppet::Parameter.prepend(OnParameter)
      Puppet::Property.prepend(OnProperty)
      Puppet::Type.prepend(OnResource)
    end

    private

    def set(resource, name, value)
      (@given[resource] ||= {})[name] = value
    end
  end
end
