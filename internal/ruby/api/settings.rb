# frozen_string_literal: true

module Puppet
  # The settings of this process. One that Bunraku has no value for fails by name.
  class Settings
    extend Bunraku::Partial
    include Bunraku::PartialObject

    # The settings in the environment.conf of a folder.
    class EnvironmentConf
      extend Bunraku::Partial
      include Bunraku::PartialObject

      def self.load_from(folder, base_folders)
        new(File.expand_path(folder), base_folders)
      end

      def initialize(folder, base_folders)
        @folder = folder
        written = Bunraku.call(:written_module_path, folder)
        @entries = written ? written.split(File::PATH_SEPARATOR) : ['modules', *base_folders]
      end

      # An entry that starts with a variable, such as $basemodulepath, is left for the caller to replace.
      def modulepath
        paths = @entries.map { |entry| entry.start_with?('$') ? entry : File.expand_path(entry, @folder) }
        paths.flat_map { |path| path.match?(/[*?\[{]/) ? Dir.glob(path) : path }.join(File::PATH_SEPARATOR)
      end
    end

    SYMBOLIC = %w[strict].freeze

    # These are the settings of Puppet 7.23. Modules also ask for those that it has dropped, and get nil.
    NAMES = %w[
      agent_catalog_run_lockfile agent_disabled_lockfile allow_duplicate_certs always_retry_plugins autoflush autosign
      basemodulepath binder_config bucketdir ca_fingerprint ca_name ca_port ca_server ca_ttl cacert cacrl cadir cakey
      capub catalog_cache_terminus catalog_terminus cert_inventory certdir certificate_revocation certname ciphers
      classfile client_datadir clientbucketdir clientyamldir code codedir color confdir config config_file_name
      config_version configprint crl_refresh_interval csr_attributes csrdir daemonize data_binding_terminus
      default_file_terminus default_manifest default_schedules deviceconfdir deviceconfig devicedir diff diff_args
      digest_algorithm disable_i18n disable_per_environment_manifest disable_warnings dns_alt_names document_all
      environment environment_data_provider environment_timeout environmentpath evaltrace exclude_unchanged_resources
      external_nodes fact_name_length_soft_limit fact_value_length_soft_limit factpath facts_terminus fileserverconfig
      filetimeout forge_authorization freeze_main genconfig genmanifest graph graphdir group hiera_config hostcert
      hostcrl hostcsr hostprivkey hostpubkey http_connect_timeout http_debug http_extra_headers http_keepalive_timeout
      http_proxy_host http_proxy_password http_proxy_port http_proxy_user http_read_timeout http_user_agent
      ignore_plugin_errors ignoremissingtypes ignoreschedules include_legacy_facts key_type keylength lastrunfile
      lastrunreport ldapattrs ldapbase ldapclassattrs ldapparentattr ldappassword ldapport ldapserver ldapssl
      ldapstackedattrs ldapstring ldaptls ldapuser libdir localcacert localedest localesource location_trusted
      log_level logdest logdir manage_internal_file_permissions manifest masterport max_deprecations max_errors
      max_warnings maximum_uid maxwaitforcert maxwaitforlock merge_dependency_warnings mkusers module_groups
      module_repository module_working_dir modulepath name named_curve no_proxy node_cache_terminus node_name_fact
      node_name_value node_terminus noop number_of_facts_soft_limit onetime passfile path payload_soft_limit pidfile
      plugindest pluginfactdest pluginfactsource pluginsignore pluginsource pluginsync postrun_command
      preferred_serialization_format preprocess_deferred prerun_command preview_outputdir priority privatedir
      privatekeydir profile publicdir publickeydir puppet_trace puppetdlog report report_include_system_store
      report_port report_server reportdir reports reporturl requestdir resourcefile resubmit_facts rich_data
      route_file rundir runinterval runtimeout serial server server_datadir server_list serverport settings_catalog
      show_diff signeddir skip_tags sourceaddress splay splaylimit srv_domain ssl_client_header
      ssl_client_verify_header ssl_lockfile ssl_trust_store ssldir statedir statefile statettl static_catalogs
      storeconfigs storeconfigs_backend strict strict_environment_mode strict_variables summarize
      supported_checksum_types syslogfacility tags tasks top_level_facts_soft_limit trace transactionstorefile
      trusted_external_command trusted_oid_mapping_file use_cached_catalog use_last_environment use_srv_records
      usecacheonfailure user vardir vendormoduledir versioned_environment_dirs waitforcert waitforlock
      write_catalog_summary yamldir
    ].freeze

    def [](name)
      return unless NAMES.include?(name.to_s)

      return :off if name.to_s == 'strict' && relaxed?

      setting = Bunraku.call(:setting, name.to_s)
      SYMBOLIC.include?(name.to_s) ? setting.to_sym : setting
    end

    # A plugin turns strict off while it reads a variable that may not exist. That holds for Ruby code in this compile alone.
    def []=(name, wanted)
      Bunraku.unimplemented("changing the setting #{name}") unless name.to_s == 'strict'
      @relaxed_in = nil
      return if wanted.to_sym == self[name]

      Bunraku.unimplemented("changing the setting strict to #{wanted}") unless wanted.to_sym == :off
      @relaxed_in = Functions::Cache.current
    end

    def value(name, _environment = nil)
      self[name]
    end
    alias interpolate value

    # A plugin that can also run without Puppet asks this to learn whether it must load the settings itself.
    def global_defaults_initialized?
      true
    end
    alias app_defaults_initialized? global_defaults_initialized?

    # A process has one value for each setting, whichever section of puppet.conf is asked for.
    def values(_environment, _section)
      self
    end

    private

    # Each compile has its own cache, so that tells whether strict was turned off in this one.
    def relaxed?
      @relaxed_in ? @relaxed_in.equal?(Functions::Cache.current) : false
    end
  end

  # Says what this machine can do. Most features are a library that can be loaded.
  class Features
    LIBRARIES = {
      augeas: 'augeas', cfpropertylist: 'cfpropertylist', hiera_eyaml: 'hiera/backend/eyaml/parser/parser',
      hocon: 'hocon', ldap: 'ldap', libshadow: 'shadow', minitar: 'minitar', msgpack: 'msgpack', openssl: 'openssl',
      selinux: 'selinux', sqlite: 'sqlite3', ssh: 'net/ssh', syslog: 'syslog', telnet: 'net/telnet', zlib: 'zlib'
    }.freeze
    UNKNOWN = %i[bolt diff eventlog hiera libuser manages_symlinks pe_license puppetserver_ca usage].freeze

    def initialize
      @tests = {}
      add(:microsoft_windows) { Util::Platform.windows? }
      add(:posix) { !Util::Platform.windows? }
      add(:root) { Process.euid.zero? }
    end

    def add(name, options = {}, &test)
      @tests[name.to_sym] = test || -> { Array(options[:libs]).all? { |library| loads?(library) } }
    end

    def method_missing(method, *)
      return Bunraku.unimplemented("Puppet.features.#{method}") unless method.end_with?('?')

      name = method.to_s.chop.to_sym
      Bunraku.unimplemented("Puppet.features.#{method}") if UNKNOWN.include?(name)
      require "puppet/feature/#{name}" unless @tests.key?(name)
      return @tests[name].call ? true : false if @tests.key?(name)

      LIBRARIES.key?(name) && loads?(LIBRARIES[name])
    end

    def respond_to_missing?(method, _private = false)
      name = method.to_s.chop.to_sym
      method.end_with?('?') && (@tests.key?(name) || LIBRARIES.key?(name))
    end

    private

    def loads?(library)
      Kernel.require(library)
      true
    rescue LoadError
      false
    end
  end
end
