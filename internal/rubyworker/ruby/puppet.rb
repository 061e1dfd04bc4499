# frozen_string_literal: true

# The little of Puppet's library that functions, facts and type definitions lean on.
module Puppet
  class Error < RuntimeError
    def initialize(message = nil, *_place)
      super(message)
    end
  end

  class ParseError < Error; end
  class DevError < Error; end
  class ResourceError < Error; end
  class ExecutionFailure < Error; end

  module DataBinding
    class LookupError < Error; end
  end

  # Lets a class log under Puppet's levels.
  module Logging
    %w[debug info notice warning err alert emerg crit].each do |level|
      define_method(level) { |message = nil, &block| Bunraku.call('log', level, (message || block.call).to_s) }
    end

    def deprecation_warning(message, _key = nil)
      warn_once('deprecations', message, message)
    end

    def warn_once(kind, key, message, *_place)
      warning(message) if (@warned ||= {}).then { |warned| !warned[[kind, key]] && (warned[[kind, key]] = true) }
    end
  end
  extend Logging

  # Says whether the library of a feature can be loaded.
  class Features
    def add(name, options = {}, &test)
      test ||= -> { Array(options[:libs]).all? { |library| loads?(library) } }
      define_singleton_method("#{name}?") { test.call }
    end

    def method_missing(name, *)
      case name
      when :posix? then !microsoft_windows?
      when :microsoft_windows? then !File::ALT_SEPARATOR.nil?
      when :root? then Process.euid.zero?
      else name.end_with?('?') ? loads?(name.to_s.chop) : super
      end
    end

    def respond_to_missing?(name, _private = false)
      name.end_with?('?') || super
    end

    private

    def loads?(library)
      require library
      true
    rescue LoadError
      false
    end
  end

  # Reads the compile's $settings.
  module Settings
    def self.[](name)
      Bunraku.call('variable', "settings::#{name}").first
    end

    def self.value(name)
      self[name]
    end
  end

  class << self
    def version
      '7.23.0'
    end

    def features
      @features ||= Features.new
    end

    def settings
      Settings
    end

    def [](name)
      Settings[name]
    end
  end

  module Util
    module_function

    def which(program)
      Facter::Core::Execution.which(program)
    end

    def absolute_path?(path, platform = :posix)
      path.to_s.match?(platform == :windows ? %r{\A([A-Za-z]:[/\\]|[/\\]{2})} : %r{\A/})
    end

    module Package
      module_function

      def versioncmp(left, right, *options)
        Bunraku.call('versioncmp', left, right, *options)
      end
    end

    module Json
      def self.load(text, options = {})
        JSON.parse(text, options)
      end

      def self.dump(value, options = {})
        options[:pretty] ? JSON.pretty_generate(value) : value.to_json
      end
    end

    module Yaml
      def self.safe_load(text, classes = [], path = nil)
        YAML.safe_load(text, permitted_classes: classes, aliases: true, filename: path) || false
      end
    end

    module Platform
      def self.windows?
        Puppet.features.microsoft_windows?
      end
    end

    module Execution
      def self.execute(command, options = {})
        output = IO.popen(command.is_a?(Array) ? command.map(&:to_s) : command, err: %i[child out], &:read)
        failed = !Process.last_status.success? && options.fetch(:failonfail, true)
        raise ExecutionFailure, "#{Array(command).first} failed: #{output.strip}" if failed

        output
      end
    end
  end

  module FileSystem
    def self.exist?(path)
      File.exist?(path)
    end

    def self.read(path, **options)
      File.read(path, **options)
    end
  end

  module Pops
    module Types
      class PAnyType < Bunraku::Handle
        def instance?(value)
          Bunraku.call('instance', self, value)
        end
      end

      class PSensitiveType < PAnyType
        class Sensitive
          def initialize(secret)
            @secret = secret
          end

          def unwrap
            @secret
          end

          def to_s
            'Sensitive [value redacted]'
          end

          def inspect
            "#<#{self}>"
          end
        end
      end

      class PBinaryType < PAnyType
        Binary = Struct.new(:binary_buffer) do
          def self.from_binary_string(bytes)
            new(bytes.b)
          end

          def to_s
            [binary_buffer].pack('m0')
          end
        end
      end

      class PResourceType < PAnyType
        def type_name
          @data['resource_type']
        end

        def title
          @data['title']
        end
      end

      def self.const_missing(name)
        name.match?(/\AP\w+Type\z/) ? const_set(name, Class.new(PAnyType)) : super
      end
    end

    module Time
      class Timestamp < Bunraku::Handle; end
      class Timespan < Bunraku::Handle; end
    end
  end
end

module SemanticPuppet
  class Version < Bunraku::Handle; end
  class VersionRange < Bunraku::Handle; end
end

module Kernel
  # Plugins ask for Puppet's and Facter's libraries, for which this file stands in.
  # Gems are loaded only when one is needed, since that slows the start.
  def require_with_stand_ins(name)
    name = name.to_s
    if name.match?(%r{\A(puppet|facter|hiera|semantic_puppet)(/|\z)})
      path = Bunraku::Worker.current.lib_dirs.map { |dir| "#{dir}/#{name.delete_suffix('.rb')}.rb" }.find { |file| File.file?(file) }
      return path ? require_without_stand_ins(path) : false
    end
    require_without_stand_ins(name)
  rescue LoadError => e
    raise unless e.path == name

    require_without_stand_ins('rubygems')
    Gem.try_activate(name) ? require_without_stand_ins(name) : raise
  end
  alias require_without_stand_ins require

  def _(text)
    text
  end
  private :require_with_stand_ins, :require_without_stand_ins, :_
end

# RubyGems replaces Kernel#require, and Object comes before Kernel.
class Object
  private

  def require(name)
    require_with_stand_ins(name)
  end
end

# Puppet has loaded these, so plugins use them without asking.
require 'English'
{
  YAML: 'yaml', Psych: 'yaml', Digest: 'digest', Base64: 'base64', ERB: 'erb', IPAddr: 'ipaddr', URI: 'uri', Pathname: 'pathname',
  Set: 'set', FileUtils: 'fileutils', Tempfile: 'tempfile', OpenSSL: 'openssl', SecureRandom: 'securerandom', Etc: 'etc', Date: 'date',
  Shellwords: 'shellwords', StringIO: 'stringio', Timeout: 'timeout', Socket: 'socket', CGI: 'cgi', OpenStruct: 'ostruct',
  Forwardable: 'forwardable', Gem: 'rubygems', RbConfig: 'rbconfig'
}.each { |constant, library| autoload(constant, library) unless Object.const_defined?(constant) }

# The library `time` adds to a class that is always there, so it cannot be autoloaded.
class Time
  %i[parse strptime iso8601 rfc2822 httpdate].each do |name|
    define_singleton_method(name) { |*arguments, &block| require('time') && send(name, *arguments, &block) } unless respond_to?(name)
  end
  %i[iso8601 rfc2822 httpdate].each do |name|
    define_method(name) { |*arguments| require('time') && send(name, *arguments) } unless method_defined?(name)
  end
end

class Object
  def to_yaml(*options)
    require 'yaml'
    Psych.dump(self, *options)
  end
end
