# frozen_string_literal: true

# The top of Puppet's library.
module Puppet
  extend Bunraku::Partial

  # The release of Puppet whose behaviour plugins get.
  PUPPETVERSION = '7.23.0'

  # Lets an object log at Puppet's levels.
  module Logging
    def debug(message = nil)
      send_log(:debug, block_given? ? yield(message) : message) if Bunraku.debug?
    end

    %i[info notice warning err alert emerg crit].each do |level|
      define_method(level) { |message| send_log(level, message) }
    end

    def send_log(level, message)
      Bunraku.call(:log, level.to_s, message.is_a?(Array) ? message.join(' ') : message.to_s)
      nil
    end

    def warn_once(kind, key, message, *_place)
      Bunraku.call(:warn_once, kind.to_s, key.to_s, message.to_s)
      nil
    end

    def deprecation_warning(message, key = nil)
      warn_once('deprecations', key || message, message)
    end

    def log_exception(exception, message = :default, _options = {})
      err(message == :default ? exception.message : message)
    end
  end
  extend Logging

  class << self
    def version
      PUPPETVERSION
    end

    def settings
      @settings ||= Settings.new
    end

    def [](name)
      settings[name]
    end

    def []=(name, value)
      settings[name] = value
    end

    def features
      @features ||= Features.new
    end

    def runtime
      @runtime ||= Runtime.new
    end

    def lookup(key)
      case key
      when :global_scope then Bunraku.call(:top_scope)
      when :current_environment then Node::Environment.current
      else Bunraku.unimplemented("Puppet.lookup(#{key.inspect})")
      end
    end
  end

  # The compiler's side of the library.
  module Parser
    extend Bunraku::Partial
  end

  # The language's side of the library.
  module Pops
    extend Bunraku::Partial
  end
end

# Modules keep their own code in here.
module PuppetX
end
