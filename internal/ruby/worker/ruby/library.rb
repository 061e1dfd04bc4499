# frozen_string_literal: true

require 'rubygems'
begin
  require 'puppet'
rescue LoadError
  abort("Puppet's Ruby library, which providers are written against, is not installed; " \
        'install the package puppet-agent (Debian, Ubuntu), puppet (Fedora, EPEL) or openvox-agent')
end

# Under Puppet, its own types have loaded these by the time a module's type is loaded, so modules use them without a require.
{
  Puppet => { Coercion: 'coercion' },
  Puppet::Parameter => { Boolean: 'parameter/boolean', PackageOptions: 'parameter/package_options' },
  Puppet::Property => { List: 'property/list', OrderedList: 'property/ordered_list', KeyValue: 'property/keyvalue' },
  Puppet::Provider => { Exec: 'provider/exec', NameService: 'provider/nameservice', Package: 'provider/package' },
  Puppet::Util => { Backups: 'util/backups', Diff: 'util/diff', SELinux: 'util/selinux' }
}.each do |owner, files|
  files.each { |constant, file| owner.autoload(constant, "puppet/#{file}") }
end

# Stands for Facter until code wants more than the value of a fact, since Facter takes a third as long to load as Puppet.
module Facter
  class << self
    def method_missing(name, *arguments, &block)
      require('facter') ? public_send(name, *arguments, &block) : super
    end

    def respond_to_missing?(name, include_private = false)
      require('facter') && respond_to?(name, include_private)
    end

    def const_missing(name)
      require('facter') ? const_get(name) : super
    end
  end
end

# What makes Puppet's library quick to load.
module Bunraku
  # Confines providers by the facts that the catalog was compiled with, so that Facter gathers none of its own.
  module KnownFacts
    attr_writer :known

    def value(query)
      query.to_s.split('.').reduce(@known) { |found, key| found[key] if found.is_a?(Hash) }
    end
  end

  # Is to Puppet's library what Facter would be.
  class FactSource
    def value(query)
      Facter.value(query)
    end

    # The library tells Facter where facts are and how to log, which does not matter here.
    %i[search debugging trace].each { |setting| define_method(setting) { |*| nil } }

    %i[add clear reset resolve search_external to_hash load_external].each do |name|
      define_method(name) { |*arguments, &block| Facter.public_send(name, *arguments, &block) }
    end
  end

  # Requires the files that Puppet would load and then add to $LOADED_FEATURES by hand.
  # After each such addition, Ruby 3.1 resolves the path of every loaded file again, which takes most of the time of a run.
  module QuickAutoload
    def load_file(name, environment)
      file = get_file(name.to_s, environment)
      return false unless file

      loaded[cleanpath(name).chomp('.rb')] = [file, File.mtime(file)]
      require File.expand_path(file)
      true
    rescue StandardError, ScriptError => e
      raise Puppet::Error, "cannot load #{name}: #{e.message}", e.backtrace
    end
  end

  Puppet::Util::Autoload.singleton_class.prepend(QuickAutoload)
end
