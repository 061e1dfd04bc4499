# frozen_string_literal: true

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

    # Does all that needs no facts, since this may run while the catalog is still being compiled.
    def boot(var_dir)
      Facter.singleton_class.prepend(KnownFacts)
      Puppet.runtime[:facter] = FactSource.new
      Puppet.initialize_settings(var_dir.empty? ? [] : ["--vardir=#{var_dir}"])
      environment = Isolation.environment
      Puppet.push_context(current_environment: environment, environments: Puppet::Environments::Static.new(environment))
      Assignments.install
      nil
    end

    def start(facts, noop, classes, changed_env)
      Puppet::Util::Log.newdestination(:bunraku)
      Puppet[:noop] = noop
      Facter.known = facts
      Isolation.install
      watch_env(changed_env)
      @catalog = RunCatalog.new(facts['clientcert'], Puppet.lookup(:current_environment))
      @catalog.add_class(*classes)
      @prefetched = {}
      # The parameters of each resource that Ruby applies, as they were declared.
      @declared = {}.compare_by_identity
      # What was generated or listed, which keeps the provider that it came with.
      @made_here = Set.new.compare_by_identity
      @listed = Set.new.compare_by_identity
      @unfetched = Set.new.compare_by_identity
      GC.enable
      nil
    end

    def attributes(name, provider)
      type = provider ? Puppet::Type.type(name) : Declarations.type(name)
      return if provider && (type.nil? || type.is_a?(Isolation::StandIn) || !type.provider(provider))

      (type.key_attributes | type.validproperties | type.parameters).map do |attribute|
        [attribute, type.validproperty?(attribute) ? true : false, type.key_attributes.include?(attribute)]
      end
    end

    def default_provider(name)
      Puppet::Type.type(name)&.defaultprovider&.name&.to_s
    end

    def declare(member)
      resource = step { own(member) }
      { 'identity' => resource.isomorphic? ? resource.uniqueness_key.join("\0") : member['title'], 'refreshes' => resource.respond_to?(:refresh),
        'generates' => resource.respond_to?(:generate) }
    end

    def generate(type, title, how)
      resource = find(type, title)
      return [] unless resource.respond_to?(how)

      step do
        made = @catalog.with_additions { resource.send(how) }.select { |other| new_to_run?(other) }
        # What a type fills in at its turn, as concat does its file, does that type's work.
        made.map { |other| [*adopt(other, resource), resource.respond_to?(:eval_generate)] }
      end
    end

    def list(type)
      Declarations.type(type).instances.reject { |found| @catalog.resource(found.ref) }.map { |found| adopt(found, nil).first(2) }
    end

    def inspect_resources(name, title)
      type = Declarations.type(name)
      found = title.empty? ? type.instances : [one_instance(type, title)]
      found.map do |resource|
        [resource.type, resource.title, Declarations.for_run(resource, state_of(resource))]
      end
    end

    def check(type, title)
      step do
        find(type, title).finish
        find(type, title).pre_run_check
      end
      nil
    end

    def relationships(type, title)
      resource = find(type, title)
      step { Relationships.new(resource, @catalog).all }
    end

    def unsuitable(type, title)
      resource = find(type, title)
      return if resource.suitable?

      providers = resource.provider ? [resource.provider.class] : resource.class.providers.map { |name| resource.class.provider(name) }
      reasons = providers.map { |provider| "#{provider.name} lacks #{needs_of(provider)}" }
      "no provider of #{type} works here: #{reasons.join('; ')}"
    end

    def read(type, title)
      step { properties_of(find(type, title)) }
    end

    def change(type, title, name)
      step { find(type, title).parameter(name.to_sym).sync }
      nil
    end

    def flush(type, title)
      step { find(type, title).flush }
      nil
    end

    def refresh(type, title)
      step { find(type, title).refresh }
      nil
    end

    def finish(type)
      used = @prefetched.keys.select { |provider| provider.resource_type == Declarations.type(type) }
      used.each { |provider| @prefetched.delete(provider) }
      used.each { |provider| provider.post_resource_eval if provider.respond_to?(:post_resource_eval) }
      nil
    end

    def leave
      Bunraku.bytecode&.save
      Isolation.run_exit_handlers
    end

    private

    # Tells the run how ENV differs from what the worker started with, so that the commands of built-in types get the same.
    # The changes that are given are those of an earlier worker of this run.
    def watch_env(changes)
      original = ENV.to_h
      changes.each { |name, text| ENV[name] = text }
      reported = ENV.to_h
      Worker.current.after_each_call do
        current = ENV.to_h
        next if current == reported

        reported = current
        names = (original.keys | current.keys).reject { |name| original[name] == current[name] }
        Bunraku.call('environment', names.to_h { |name| [name, current[name]] })
      end
    end

    # Runs a module's code, and then tells the run what that has done to it.
    def step
      yield
    ensure
      Bunraku.call('stop') if Puppet::Application.stop_requested?
      Assignments.current.changed.each { |resource| report_changes(resource) }
    end

    def report_changes(resource)
      key = @catalog.key_of(resource) or return
      given = Assignments.current.take(resource)
      # Ruby applies its own resources as they now are, so the run needs only what speaks to it.
      given.select! { |name, _| Puppet::Type.metaparam?(name) } if @declared.key?(resource)
      return if given.empty?

      secrets = resource.parameters.values.select(&:sensitive).map(&:name)
      Bunraku.call('change', *key, Declarations.for_run(resource, given), secrets)
    end

    def find(type, title)
      @catalog.known(type, title)
    end

    # Returns the resource that Ruby is to apply. One that code may already have seen is kept if it can be.
    def own(member)
      parameters = member['parameters']
      resource = @catalog.known(member['type'], member['title'])
      if @made_here.include?(resource)
        purge(resource) if @listed.delete?(resource) && parameters['ensure'] == 'absent'
      elsif resource.nil? || !same?(@declared.fetch(resource, @catalog.parameters_of(resource)), parameters)
        resource = replace(member)
      end
      @declared[resource] = parameters
      resource
    end

    def same?(first, second)
      Worker.current.wire.encode(first) == Worker.current.wire.encode(second)
    end

    def replace(member)
      resource = @catalog.remake(member)
      @unfetched << resource if @prefetched.key?(resource.provider&.class)
      resource
    end

    def purge(resource)
      resource[:ensure] = :absent
      resource.purging
    end

    def new_to_run?(resource)
      key = @catalog.title_key_for_ref(resource.ref)
      Bunraku.call('member', *key).nil? && [nil, resource].include?(@catalog.known(*key))
    end

    def adopt(resource, generator)
      @catalog.enter(resource) unless @catalog.key_of(resource)
      @made_here << resource
      @listed << resource unless generator
      parameters = Declarations.parameters_of(resource)
      parameters['before'] = [*parameters['before'], generator.ref] if generator&.depthfirst?
      [*@catalog.key_of(resource), parameters]
    end

    # The Resource API answers with an object of its own in the place of a hash.
    def state_of(resource)
      state = resource.to_resource.prune_parameters(parameters_to_include: [:provider])
      state.respond_to?(:filtered_keys) ? state.values.slice(*state.filtered_keys).compact : state
    end

    def needs_of(provider)
      needs = provider.suitable?(false).values.flat_map { |need| need.is_a?(Hash) ? need.map { |fact, wanted| "#{fact} #{Array(wanted).join(' or ')}" } : need }
      needs.join(', ')
    end

    def one_instance(type, title)
      listed = begin
        type.instances
      rescue Puppet::Error, NotImplementedError
        []
      end
      listed.find { |resource| [resource.name, resource.title].include?(title) } || type.new(title: title, audit: type.validproperties)
    end

    def properties_of(resource)
      prefetch(resource)
      current = resource.retrieve_resource.to_hash
      properties = resource.properties.select { |property| !property.should.nil? }
      first = properties.find { |property| property.name == :ensure }
      settled = first && !first.safe_insync?(current[:ensure])
      return [compare(first, current, false)] if settled
      return [] unless resource.present?(current)

      properties.map { |property| compare(property, current, property.equal?(first) || property.safe_insync?(current[property.name])) }
    end

    def prefetch(resource)
      provider = resource.provider&.class
      return if provider.nil? || @prefetched.key?(provider) && !@unfetched.delete?(resource)

      is_first = !@prefetched.key?(provider)
      @prefetched[provider] = true
      return unless provider.respond_to?(:prefetch)

      peers = is_first ? peers_of(resource, provider) : [resource]
      provider.prefetch(peers.to_h { |peer| [peer.name, peer] })
    end

    def peers_of(resource, provider)
      peers = @catalog.made_so_far.select { |other| other.instance_of?(resource.class) && @declared.key?(other) }
      peers = peers.filter_map { |peer| peer.equal?(resource) ? peer : resolved(peer) }
      peers.select { |peer| (peer.provider || peer.suitable? && peer.provider).instance_of?(provider) }
    end

    # A peer whose Deferred values cannot be resolved yet is prefetched alone, at its turn.
    def resolved(peer)
      waiting, member = Bunraku.call('preview', *@catalog.key_of(peer))
      return peer unless waiting
      return if member.nil?

      own(member).tap { |complete| @unfetched.delete(complete) }
    end

    def compare(property, current, in_sync)
      found = current[property.name]
      desired = describe(property.should) { property.should_to_s(property.should) }
      previous = in_sync ? desired : describe(found) { property.is_to_s(found) }
      message = in_sync ? '' : describe('') { property.change_to_s(found, property.should) }
      [property.name, previous, desired, message, *[in_sync, property.sensitive, property.resource.self_refresh?, absorbs_refresh?(property)].map { |flag| flag ? true : false }]
    end

    def absorbs_refresh?(property)
      property.class.value_collection.match?(property.should)&.invalidate_refreshes
    rescue StandardError
      false
    end

    # A type that cannot put a value into words can still apply it.
    def describe(fallback)
      yield.to_s.then { |text| text[/\A'([^']*)'\z/, 1] || text }
    rescue StandardError
      fallback.to_s
    end
  end
end
