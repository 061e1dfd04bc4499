# frozen_string_literal: true

# This file connects the parts to rspec-puppet.
module BunrakuRSpec
  # Takes the place of Puppet's compiler.
  module Compiler
    def compile(node, *)
      return super unless BunrakuRSpec.in_example?

      BunrakuRSpec.close_session
      reply = BunrakuRSpec.server.compile('compile', node)
      raise Wording.of_compile(reply['error'], node) if reply['error']

      Catalog.build(reply['catalog'], node)
    end
  end

  # Looks for stubs whenever an example asks for a catalog, even one that rspec-puppet has cached.
  module ManifestExamples
    def load_catalogue(*)
      Stubs.refuse_any
      super
    end
  end

  class << self
    attr_accessor :session
    attr_reader :server, :mocked_functions

    # The command starts Bunraku's side. Nothing is replaced until the suite's own helpers have been loaded.
    def install(command)
      return if @server

      @server = Server.new(command)
      @mocked_functions = []
      RSpec.configure do |config|
        config.before(:suite) { BunrakuRSpec.replace_compiler }
        config.after(:suite) { BunrakuRSpec.server.stop }
        config.append_after(:each) { BunrakuRSpec.end_example }
      end
    end

    def replace_compiler
      return unless defined?(RSpec::Puppet::Support)

      Puppet::Parser::Compiler.singleton_class.prepend(Compiler)
      Puppet::Resource.singleton_class.prepend(Catalog::WithoutManifests)
      Puppet::Parser::Functions.singleton_class.prepend(Stubs::LegacyFunctions)
      Puppet::Pops::Loader::BaseLoader.prepend(Stubs::Loader)
      take_shortcuts
      Redefinitions.watch
      RSpec.world.all_example_groups.each { |group| extend_group(group) }
    end

    def take_shortcuts
      RSpec::Puppet::Adapters::Base.prepend(Shortcuts::Adapter)
      Puppet::Node::Environment.singleton_class.prepend(Shortcuts::Environment)
      Puppet::Pops::Loaders.singleton_class.prepend(Shortcuts::Loaders)
      require 'facter'
      Facter.singleton_class.prepend(Shortcuts::Facts)
    end

    def extend_group(group)
      group.prepend(ManifestExamples, Shortcuts::Examples) if group.include?(RSpec::Puppet::Support)
      group.prepend(FunctionExamples) if group.include?(RSpec::Puppet::FunctionExampleGroup)
    end

    def in_example?
      RSpec::Puppet.rspec_puppet_example?
    end

    # Raises, and remembers the reason. A matcher may swallow any exception, so the example fails again at its end.
    def unsupported(reason)
      @unsupported = "not supported on Bunraku: #{reason}"
      raise Unsupported, @unsupported
    end

    def close_session
      session&.close
    rescue Unsupported
      # Bunraku's process has ended. That fails this example, and the next one starts another process.
      nil
    ensure
      self.session = nil
    end

    def end_example
      close_session
      mocked_functions.clear
      Shortcuts.facts = nil
      reason = @unsupported
      @unsupported = nil
      raise Unsupported, reason if reason && !RSpec.current_example.exception.is_a?(Unsupported)
    end
  end
end
