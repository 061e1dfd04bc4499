# frozen_string_literal: true

module BunrakuRSpec
  # The process of Bunraku that compiles for the whole suite.
  class Server
    # Code reads these as $settings::name.
    SETTINGS = %w[certname codedir confdir config environment environmentpath ssldir vardir libdir statedir
                  logdir rundir noop server storeconfigs].freeze

    def initialize(command)
      @command = command
      @pipe = nil
      @started_in = nil
    end

    # Compiles Puppet[:code] for a node, and returns the reply. After the operation "open", the compile stays open for calls.
    def compile(operation, node)
      restart unless @started_in == surroundings
      ask(operation: operation, environment: environment(node.environment), code: Puppet[:code].to_s, node: node.name, inputs: inputs(node))
    end

    def ask(**request)
      @pipe.puts(JSON.generate(request, max_nesting: false))
      reply = JSON.parse(@pipe.readline, max_nesting: false)
      reply['logs'].each { |level, text| Puppet::Util::Log.create(level: level.to_sym, message: text) }
      reply
    rescue EOFError, Errno::EPIPE
      @started_in = nil
      BunrakuRSpec.unsupported("Bunraku's process has ended")
    end

    def stop
      @pipe&.close
      @pipe = nil
      @started_in = nil
    end

    private

    # Functions see the environment variables and the working folder, so an example that changes them needs a new process.
    def surroundings
      [Process.pid, Dir.pwd, ENV.to_hash]
    end

    def restart
      stop
      @pipe = IO.popen(@command, 'r+:utf-8')
      @started_in = surroundings
    end

    def environment(puppets)
      hiera_config = File.file?(Puppet[:hiera_config].to_s) ? Puppet[:hiera_config] : ''
      {
        name: puppets.name.to_s, module_path: puppets.modulepath, hiera_config: hiera_config,
        module_hiera_configs: module_hiera_configs(puppets), strict: Puppet[:strict].to_s, strict_variables: Puppet[:strict_variables],
        pretend_windows: Puppet::Util::Platform.windows?, types: type_names(puppets)
      }
    end

    def type_names(puppets)
      Shortcuts.remember("types #{puppets.modulepath}") do
        RSpec::Puppet::Consts.without_stubs { Puppet::Type.typeloader.files_to_load(puppets).map { |file| File.basename(file, '.rb') } }
      end
    end

    def module_hiera_configs(puppets)
      config = RSpec.configuration
      return {} unless config.disable_module_hiera || config.use_fixture_spec_hiera || config.fixture_hiera_configs.any?

      puppets.modules.to_h { |mod| [mod.name, mod.hiera_conf_file.to_s] }
    end

    def inputs(node)
      facts = node.facts&.values || {}
      {
        facts: facts, parameters: node.parameters.reject { |name, value| facts[name].equal?(value) }, server_facts: node.server_facts,
        trusted: Puppet.lookup(:trusted_information).to_h, settings: SETTINGS.to_h { |name| [name, Puppet[name]] }
      }.transform_values { |values| Values.encode(values) }
    end
  end
end
