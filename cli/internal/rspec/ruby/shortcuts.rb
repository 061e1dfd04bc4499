# frozen_string_literal: true

module BunrakuRSpec
  # With the compile gone, most of an example's time is work that rspec-puppet does again and again for Puppet's compiler.
  # These modules leave that out, and give the same answers.
  module Shortcuts
    class << self
      # These are the facts that rspec-puppet has handed to Facter for the running example, or nil.
      attr_accessor :facts

      # Returns what the block gave the first time for a key.
      def remember(key)
        @remembered ||= {}
        @remembered.fetch(key) { @remembered[key] = yield }
      end

      def empty_vardir
        vardir = remember('vardir') { Dir.mktmpdir.tap { |dir| at_exit { FileUtils.rm_rf(dir) } } }
        FileUtils.rm_rf(Dir.children(vardir).map { |name| File.join(vardir, name) })
        vardir
      end
    end

    # Puppet's catalog terminus would gather this machine's facts for each example, and then not use them.
    module Adapter
      def catalog(node, exported)
        Puppet::Parser::Compiler.compile(node).filter { |resource| exported ? !resource.exported? : resource.virtual? }
      end
    end

    # Nothing is compiled in an environment, so examples can share one, and read the modules' metadata once.
    module Environment
      def create(*arguments)
        BunrakuRSpec.in_example? ? Shortcuts.remember("environment #{arguments}") { super } : super
      end
    end

    # The same goes for the loaders of an environment.
    module Loaders
      def new(environment, *rest)
        BunrakuRSpec.in_example? && rest.empty? ? Shortcuts.remember("loaders #{environment.object_id}") { super } : super
      end
    end

    # Notes the facts of an example, and gives it an empty vardir without making a new one.
    module Examples
      def with_vardir
        vardir = Shortcuts.empty_vardir
        Puppet[:vardir] = vardir
        libs = Shortcuts.remember("libs #{adapter.modulepath}") { adapter.modulepath.flat_map { |dir| Dir["#{dir}/*/lib"] } }
        $LOAD_PATH.concat(libs) unless $LOAD_PATH.include?(libs.first)
        yield vardir if block_given?
      end

      def stub_facts!(facts)
        Shortcuts.facts = facts
        super
      end
    end

    # Facter would load the custom facts of all modules again, before it answered with the example's own value.
    module Facts
      def value(query)
        given = query.to_s.downcase.split('.').reduce(Shortcuts.facts) { |found, name| found[name] if found.is_a?(Hash) }
        given.nil? ? super : given
      end
    end
  end
end
