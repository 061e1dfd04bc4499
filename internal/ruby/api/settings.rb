# frozen_string_literal: true

module Puppet
  # The settings of this process. One that Bunraku has no value for fails by name.
  class Settings
    include Bunraku::PartialObject

    SYMBOLIC = %w[strict].freeze

    def [](name)
      setting = Bunraku.call(:setting, name.to_s)
      SYMBOLIC.include?(name.to_s) ? setting.to_sym : setting
    end

    def value(name, _environment = nil)
      self[name]
    end
    alias interpolate value

    # A process has one value for each setting, whichever section of puppet.conf is asked for.
    def values(_environment, _section)
      self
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
