# frozen_string_literal: true

module BunrakuRSpec
  # Finds stubs. They live in the suite's process, so a compile in Bunraku's would not see them, and the example could pass by accident.
  module Stubs
    # These libraries take part in no compile.
    HARMLESS = %w[Selinux].freeze

    def self.refuse_any
      stubs = (of_rspec + of_mocha + Redefinitions.in_force).reject { |object, method| harmless?(object, method) }
      stubbed = stubs.map { |object, method| "#{name_of(object)}.#{method}" }
      stubbed += stubbed_constants.map { |name| "the constant #{name}" }
      stubbed += BunrakuRSpec.mocked_functions.map { |name| "the function #{name}" }
      BunrakuRSpec.unsupported("this example stubs #{stubbed.uniq.join(', ')}, which Bunraku's compiler would not see") if stubbed.any?
    end

    # Types and providers still run in the suite's process, where the matchers check a catalog.
    def self.harmless?(object, method)
      # Vox Pupuli's helper stubs this for all examples, for the sake of types such as exec.
      return true if object.equal?(Puppet.features) && method.to_sym == :root?

      owner = object.is_a?(Module) ? object : object.class
      HARMLESS.include?(owner.name.to_s) || owner <= Puppet::Provider || owner <= Puppet::Type
    end

    def self.name_of(object)
      return 'ENV' if object.equal?(ENV)

      object.is_a?(Module) ? object.name : "an object of #{object.class}"
    end

    # Returns each stubbed object with a method's name. A test double stands for nothing in a compile, and is left out.
    def self.of_rspec
      return [] unless rspec_mocks?

      space = RSpec::Mocks.space
      partial = space.proxies.values.grep(RSpec::Mocks::PartialDoubleProxy)
      partial.flat_map { |proxy| stubbed_methods(proxy).map { |method| [proxy.object, method] } } +
        space.any_instance_recorders.values.map { |recorder| [recorder.klass, 'any_instance'] }
    end

    def self.stubbed_methods(proxy)
      proxy.instance_variable_get(:@method_doubles).select { |_, double| double.stubs.any? || double.expectations.any? }.keys
    end

    def self.stubbed_constants
      return [] unless rspec_mocks?

      names = RSpec::Mocks.space.instance_variable_get(:@constant_mutators).map(&:full_constant_name)
      names.reject { |name| HARMLESS.include?(name.delete_prefix('::').split('::').first) }
    end

    def self.rspec_mocks?
      defined?(RSpec::Mocks::Space) && RSpec::Mocks.space.is_a?(RSpec::Mocks::Space)
    end

    def self.of_mocha
      return [] unless defined?(Mocha::Mockery)

      Mocha::Mockery.instance.stubba.stubba_methods.map { |stub| [stub.stubbee, stub.method_name] }
    rescue Mocha::NotInitializedError
      []
    end

    # Notes the functions that a test defines in Ruby, as opposed to those that Puppet loads from a module.
    module LegacyFunctions
      def newfunction(name, *)
        BunrakuRSpec.mocked_functions << name unless caller(1, 1).to_s.include?('/puppet/parser/functions')
        super
      end
    end

    # The same for the functions that a test hands to a loader.
    module Loader
      def add_entry(type, name, *)
        BunrakuRSpec.mocked_functions << name if type == :function && !caller(1, 1).to_s.include?('/puppet/')
        super
      end
    end
  end
end
