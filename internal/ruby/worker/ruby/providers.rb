# frozen_string_literal: true

require 'rubygems'
begin
  require 'puppet'
rescue LoadError
  abort("Puppet's Ruby library, which providers are written against, is not installed; install puppet-agent or openvox-agent")
end

module Bunraku
  # Applies module types one step at a time, on Puppet's library. The Go side decides every step.
  class Applying
    WORKER_PID = Process.pid

    Puppet::Util::Log.newdesttype(:bunraku) do
      def handle(message)
        # Puppet also logs in the child that it forks for a command, which has no part in the conversation.
        return $stderr.puts(message.message) if Process.pid != WORKER_PID

        Bunraku.call('log', message.level, message.message) if Thread.current == Thread.main
      end
    end

    def start(var_dir, facts, around)
      Puppet.initialize_settings(var_dir.empty? ? [] : ["--vardir=#{var_dir}"])
      Puppet::Util::Log.newdestination(:bunraku)
      Puppet[:noop] = facts['clientnoop'] ? true : false
      Puppet.push_context(current_environment: environment, environments: Puppet::Environments::Static.new(environment))
      # Providers are confined by the facts that the catalog was compiled with, and Facter gathers none of its own.
      Facter.define_singleton_method(:value) { |query| query.to_s.split('.').reduce(facts) { |found, key| found[key] if found.is_a?(Hash) } }
      @catalog = Puppet::Resource::Catalog.new('bunraku', environment).tap { |catalog| catalog.host_config = false }
      @prefetched = {}
      around.each { |declaration| show(*declaration) }
      nil
    end

    def attributes(name)
      type = type_of(name)
      (type.key_attributes | type.validproperties | type.parameters).map do |attribute|
        [attribute, type.validproperty?(attribute) ? true : false, type.key_attributes.include?(attribute)]
      end
    end

    def declare(type, title, parameters)
      resource = @catalog.resource(type, title)
      if resource.nil? || resource.title != title || !made_here.include?(resource)
        @catalog.remove_resource(resource) if resource&.title == title
        @catalog.add_resource(resource = build(type, title, parameters))
      elsif parameters['ensure'] == 'absent'
        resource[:ensure] = :absent
        resource.purging
      end
      { 'identity' => resource.isomorphic? ? resource.uniqueness_key.join("\0") : title, 'refreshes' => resource.respond_to?(:refresh),
        'generates' => resource.respond_to?(:generate) }
    end

    def generate(type, title, how)
      resource = find(type, title)
      return [] unless resource.respond_to?(how)

      Array(resource.send(how)).compact.reject { |made| @catalog.resource(made.ref) }.map { |made| adopt(made) }
    end

    def list(type)
      type_of(type).instances.reject { |found| @catalog.resource(found.ref) }.map { |found| adopt(found).first(2) }
    end

    def relationships(type, title)
      resource = find(type, title)
      resource.finish
      resource.pre_run_check
      %w[require subscribe before notify].flat_map do |kind|
        resource.send("auto#{kind}", @catalog).map { |edge| edge.source.equal?(resource) ? edge.target : edge.source }
                .map { |other| [kind, other.type, other.title] }
      end
    end

    def unsuitable(type, title)
      resource = find(type, title)
      return if resource.suitable?

      providers = resource.provider ? [resource.provider.class] : resource.class.providers.map { |name| resource.class.provider(name) }
      reasons = providers.map { |provider| "#{provider.name} lacks #{provider.suitable?(false).values.map { |need| need.is_a?(Array) ? need.join(', ') : need }.join(', ')}" }
      "no provider of #{type} works here: #{reasons.join('; ')}"
    end

    def read(type, title)
      resource = find(type, title)
      prefetch(resource)
      current = resource.retrieve_resource.to_hash
      properties = resource.properties.select { |property| !property.should.nil? }
      first = properties.find { |property| property.name == :ensure }
      settled = first && !first.safe_insync?(current[:ensure])
      return [compare(first, current, false)] if settled
      return [] unless resource.present?(current)

      properties.map { |property| compare(property, current, property.equal?(first) || property.safe_insync?(current[property.name])) }
    end

    def change(type, title, name)
      find(type, title).parameter(name.to_sym).sync
      nil
    end

    def flush(type, title)
      find(type, title).flush
      nil
    end

    def refresh(type, title)
      find(type, title).refresh
      nil
    end

    def finish(type)
      used = @prefetched.keys.select { |provider| provider.resource_type == type_of(type) }
      used.each { |provider| provider.post_resource_eval if provider.respond_to?(:post_resource_eval) }
      nil
    end

    private

    # An environment whose plugins are those on the load path.
    def environment
      @environment ||= Puppet::Node::Environment.create(:bunraku, Worker.current.lib_dirs.map { |dir| File.dirname(dir, 2) }.uniq)
    end

    def type_of(name)
      Puppet::Type.type(name) or raise Puppet::Error, "no module has the resource type #{name}"
    end

    def find(type, title)
      @catalog.resource(type, title)
    end

    def build(type, title, parameters)
      secret = ->(value) { value.is_a?(Puppet::Pops::Types::PSensitiveType::Sensitive) }
      plain = parameters.transform_values { |value| secret.call(value) ? value.unwrap : value }
      # Order is the Go side's business, and Puppet would look for targets that it has not been given.
      declared = Puppet::Resource.new(type, title, parameters: plain.reject { |name, _| %w[require subscribe before notify schedule stage].include?(name) })
      declared.sensitive_parameters = parameters.select { |_, value| secret.call(value) }.keys.map(&:to_sym)
      declared.catalog = @catalog
      type_of(type).new(declared)
    end

    # Types look at the resources around them. One that Puppet's library cannot make is left out of that view.
    def show(type, title, parameters)
      @catalog.add_resource(build(type, title, parameters))
    rescue StandardError => e
      Puppet.debug("#{type}[#{title}] is not shown to module types: #{e.class}")
    end

    # Holds what was generated or listed, which keeps the provider that it came with.
    def made_here
      @made_here ||= Set.new.compare_by_identity
    end

    def adopt(resource)
      @catalog.add_resource(resource)
      made_here << resource
      given = resource.original_parameters.reject { |name, value| value.nil? || %i[provider title].include?(name) }
      [resource.type, resource.title, given.to_h { |name, value| [name.to_s, with_references(value)] }]
    end

    def with_references(value)
      return value.map { |element| with_references(element) } if value.is_a?(Array)

      value.is_a?(Puppet::Resource) || value.is_a?(Puppet::Type) ? value.ref : value
    end

    def prefetch(resource)
      provider = resource.provider&.class
      return if provider.nil? || @prefetched.key?(provider)

      @prefetched[provider] = true
      return unless provider.respond_to?(:prefetch)

      peers = @catalog.resources.select { |other| other.instance_of?(resource.class) && (other.provider || other.suitable? && other.provider).instance_of?(provider) }
      provider.prefetch(peers.to_h { |peer| [peer.name, peer] })
    end

    def compare(property, current, in_sync)
      found = current[property.name]
      desired = describe(property.should) { property.should_to_s(property.should) }
      previous = in_sync ? desired : describe(found) { property.is_to_s(found) }
      message = in_sync ? '' : describe('') { property.change_to_s(found, property.should) }
      [property.name, previous, desired, message, *[in_sync, property.sensitive, property.resource.self_refresh?].map { |flag| flag ? true : false }]
    end

    # A type that cannot put a value into words can still apply it.
    def describe(fallback)
      yield.to_s.then { |text| text[/\A'([^']*)'\z/, 1] || text }
    rescue StandardError
      fallback.to_s
    end
  end
end
