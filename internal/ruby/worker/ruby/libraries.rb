# frozen_string_literal: true

# Puppet has loaded much of Ruby's library, so plugins use that without asking. A worker loads each part when it is used.
require 'English'
{
  YAML: 'yaml', Psych: 'yaml', Digest: 'digest', Base64: 'base64', ERB: 'erb', IPAddr: 'ipaddr', URI: 'uri',
  Pathname: 'pathname', Set: 'set', FileUtils: 'fileutils', Tempfile: 'tempfile', OpenSSL: 'openssl',
  SecureRandom: 'securerandom', Etc: 'etc', Date: 'date', DateTime: 'date', Shellwords: 'shellwords', StringIO: 'stringio',
  Socket: 'socket', CGI: 'cgi', OpenStruct: 'ostruct', Forwardable: 'forwardable', Gem: 'rubygems', Open3: 'open3',
  Resolv: 'resolv', StringScanner: 'strscan', Zlib: 'zlib', Singleton: 'singleton', Net: 'net/http', Find: 'find',
  Benchmark: 'benchmark', Logger: 'logger', Delegator: 'delegate', SimpleDelegator: 'delegate', OptionParser: 'optparse',
  SingleForwardable: 'forwardable', SocketError: 'socket', Addrinfo: 'socket', BasicSocket: 'socket', IPSocket: 'socket',
  TCPSocket: 'socket', TCPServer: 'socket', UDPSocket: 'socket', UNIXSocket: 'socket', UNIXServer: 'socket'
}.each { |constant, library| autoload(constant, library) unless Object.const_defined?(constant) }

module Bunraku
  # Loads the libraries that add methods to Ruby's own classes, which no constant leads to.
  module LateMethods
    LIBRARIES = {
      'time' => { Time => %i[iso8601 xmlschema rfc2822 httpdate], Time.singleton_class => %i[parse strptime iso8601 rfc2822 httpdate] },
      'yaml' => { Object => %i[to_yaml] },
      'uri' => { Kernel => %i[URI] },
      'set' => { Enumerable => %i[to_set] },
      'tmpdir' => { Dir.singleton_class => %i[tmpdir mktmpdir] },
      'shellwords' => { String => %i[shellescape shellsplit], Array => %i[shelljoin] }
    }.freeze

    def self.stand_in(owner, name, library)
      owner.define_method(name) do |*arguments, **options, &block|
        LIBRARIES.fetch(library).each { |other, names| LateMethods.remove(other, names) }
        require library
        __send__(name, *arguments, **options, &block)
      end
    end

    def self.remove(owner, names)
      names.each { |name| owner.remove_method(name) if owner.instance_method(name).source_location&.first == __FILE__ }
    end

    LIBRARIES.each do |library, owners|
      owners.each { |owner, names| names.each { |name| stand_in(owner, name, library) unless owner.method_defined?(name) } }
    end
  end

  # Finds the parts of the API, which are all loaded, and gems, for which RubyGems is loaded only now since that is slow.
  module Requiring
    private

    def require(name)
      # A part of URI that is loaded first would set off the loading of the whole in the middle of itself.
      super('uri') if name.to_s.start_with?('uri/')
      name.to_s.start_with?('bunraku/') ? false : super
    rescue LoadError => e
      raise unless e.path == name.to_s

      super('rubygems')
      Gem.try_activate(name.to_s) ? super : raise
    end
  end
end

Object.include(Bunraku::Requiring)
Kernel.singleton_class.prepend(Bunraku::Requiring.dup.tap { |copy| copy.module_eval { public :require } })
