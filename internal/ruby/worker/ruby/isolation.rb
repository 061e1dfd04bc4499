# frozen_string_literal: true

require 'puppet/file_serving/content'
require 'puppet/file_serving/metadata'

module Bunraku
  # Leads to the run what Puppet's library would do with a server, a manifest or the process itself.
  module Isolation
    # Serves puppet:/// addresses from a local copy that the run makes, whichever terminus a module has chosen.
    module ModuleFiles
      %i[find search head].each do |method|
        define_method(method) do |key, options = {}|
          next super(key, options) unless key.to_s.start_with?('puppet:', 'modules/')

          copy = Bunraku.call('copy', Puppet::Util.uri_unescape(key.to_s))
          next !copy.nil? if method == :head

          copy && terminus(:file).public_send(method, request(method, copy, nil, options))
        end
      end
    end

    # Keeps providers from looking for a Puppet server.
    module NoServer
      def route_to(service, *)
        raise Puppet::Error, "Puppet's #{service} service is not implemented: there is no Puppet server to ask"
      end
    end

    # Gives a type that only Bunraku has, such as cron without its module, a stand-in that holds attributes.
    module NativeTypes
      def type(name)
        super || Isolation.stand_in(name.to_s.downcase)
      end
    end

    # Keeps the whole catalog, secrets and all, out of an error that quotes an object.
    module ShortInspect
      def inspect
        "#<#{self.class}>"
      end
    end

    # What a stand-in for a built-in type can do.
    module StandIn
      def title_patterns
        [[/(.*)/m, [[key_attributes.first]]]]
      end

      def instances
        Bunraku.call('instances', name.to_s).map { |title, parameters| new(parameters.merge(title: title)) }
      end
    end

    class << self
      def install
        Puppet[:default_file_terminus] = :file_server
        [Puppet::FileServing::Content, Puppet::FileServing::Metadata].each { |served| served.indirection.extend(ModuleFiles) }
        Puppet::HTTP::Session.prepend(NoServer)
        Puppet::Type.extend(NativeTypes)
        [Puppet::Type, Puppet::Parameter, Puppet::Resource::Catalog].each { |holder| holder.prepend(ShortInspect) }
        hold_exit_handlers
      end

      # Gives an environment whose plugins are those on the load path, and whose manifests are never read.
      def environment
        Puppet::Node::Environment.create(:bunraku, Worker.current.lib_dirs.map { |dir| File.dirname(dir, 2) }.uniq).tap do |made|
          nothing = Puppet::Resource::TypeCollection.new(made)
          %i[find_hostclass find_definition].each { |search| nothing.define_singleton_method(search) { |*| nil } }
          made.define_singleton_method(:known_resource_types) { nothing }
        end
      end

      def stand_in(name)
        attributes = Bunraku.call('native_type', name)
        return unless attributes

        # The library wants a real file behind a block that is given to newtype.
        type = Puppet::Type.newtype(name.to_sym).extend(StandIn)
        attributes.each { |attribute, is_namevar| type.newparam(attribute.to_sym, namevar: is_namevar) }
        type
      end

      # Runs the blocks that were given to at_exit, the last first, and gives the messages of those that failed.
      def run_exit_handlers
        failures = []
        while (handler = @exit_handlers.pop)
          failures << failure_of(handler)
        end
        failures.compact
      end

      private

      def hold_exit_handlers
        handlers = @exit_handlers = []
        worker_pid = Process.pid
        Kernel.define_method(:at_exit) do |&handler|
          handlers << handler
          Bunraku.call('at_exit') if Thread.current == Thread.main && Process.pid == worker_pid
          handler
        end
        Kernel.send(:module_function, :at_exit)
      end

      def failure_of(handler)
        handler.call
        nil
      rescue SystemExit
        nil
      rescue StandardError => e
        "#{e.message} (#{handler.source_location&.join(':')})"
      end
    end
  end
end
