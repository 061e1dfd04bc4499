# frozen_string_literal: true

module Puppet
  # Puppet's helpers.
  module Util
    extend Bunraku::Partial

    WINDOWS_PATH = %r{\A([A-Z]:[\\/]|[\\/]{2}[^\\/]+[\\/][^\\/]+)}i.freeze

    module_function

    def absolute_path?(path, platform = nil)
      return false unless path.is_a?(String)

      platform ||= Platform.windows? ? :windows : :posix
      raise DevError, "unknown platform #{platform} in absolute_path" unless %i[posix windows].include?(platform)

      (platform == :windows ? WINDOWS_PATH : %r{^/}).match?(path)
    end

    def which(program)
      Bunraku.call(:which, program.to_s, ENV.fetch('PATH', '').split(File::PATH_SEPARATOR))
    end

    def get_env(name, _mode = nil)
      ENV.fetch(name, nil)
    end

    def withenv(settings, _mode = nil)
      before = ENV.to_h
      settings.each { |name, setting| ENV[name.to_s] = setting }
      yield
    ensure
      ENV.replace(before)
    end

    def symbolizehash(hash)
      hash.transform_keys { |key| key.is_a?(String) ? key.to_sym : key }
    end

    def deterministic_rand_int(seed, limit)
      Random.new(seed).rand(limit)
    end

    def deterministic_rand(seed, limit)
      Util.deterministic_rand_int(seed, limit).to_s
    end

    # Compares versions as the function versioncmp does.
    module Package
      module_function

      def versioncmp(left, right, *ignore_trailing_zeroes)
        # Puppet scans both, which fails like this for anything but text.
        [left, right].each { |version| version.scan('') unless version.is_a?(String) }
        Bunraku.call(:versioncmp, left, right, *ignore_trailing_zeroes)
      end
    end

    # Says what this process runs on.
    module Platform
      extend Bunraku::Partial

      def self.windows?
        !File::ALT_SEPARATOR.nil?
      end

      def self.solaris?
        RUBY_PLATFORM.include?('solaris')
      end

      def self.jruby?
        false
      end
    end

    # JSON, with Puppet's error.
    module Json
      extend Bunraku::Partial

      class ParseError < StandardError; end

      def self.load(text, options = {})
        JSON.parse(text.respond_to?(:read) ? text.read : text, symbolize_names: options[:symbolize_keys] ? true : false)
      rescue JSON::ParserError => e
        raise ParseError, e.message
      end

      def self.dump(value, options = {})
        options[:pretty] ? JSON.pretty_generate(value) : value.to_json
      end
    end

    # YAML, with Puppet's error.
    module Yaml
      extend Bunraku::Partial

      class YamlLoadError < Error; end

      def self.safe_load(text, classes = [], path = nil)
        data = YAML.safe_load(text, permitted_classes: classes, aliases: true, filename: path)
        data.nil? ? false : data
      rescue Psych::Exception => e
        raise YamlLoadError.new(e.message, e)
      end

      def self.safe_load_file(path, classes = [])
        safe_load(File.read(path, encoding: 'bom|utf-8'), classes, path)
      end
    end

    # Works out the modes of files.
    module SymbolicFileMode
      extend Bunraku::Partial
      include Bunraku::PartialObject

      def symbolic_mode_to_int(mode, current = 0, is_directory = nil)
        return mode.to_i(8) if mode.to_s.match?(/\A[0-7]+\z/)

        Bunraku.call(:symbolic_mode, mode.to_s, current, is_directory ? true : false)
      end
    end

    # Lets an object log.
    module Logging
      extend Bunraku::Partial
      include Puppet::Logging
    end

    # Types mix these in for their providers. A compile seldom calls their methods, and one that does fails by name.
    %i[Backups Checksums Diff Docs Errors POSIX SELinux Tagging Warnings].each do |name|
      const_set(name, ::Module.new.extend(Bunraku::Partial).include(Bunraku::PartialObject))
    end

    autoload :Execution, 'bunraku/execution' unless Bunraku.const_defined?(:Worker)
  end
end
