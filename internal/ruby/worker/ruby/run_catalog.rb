# frozen_string_literal: true

module Bunraku
  # The run's catalog, as modules' types see it. A resource is made only when code asks for it, since most types look at few.
  class RunCatalog < Puppet::Resource::Catalog
    # The methods that need every resource.
    WHOLE = %i[vertices edges each_edge resource_keys container_of dependents dependencies].freeze
    # The methods of a graph that would change the order of the run.
    REORDERING = %i[add_edge add_relationship remove_edge! remove_vertex!].freeze

    def initialize(name, environment)
      super
      self.host_config = false
      @order = []
      @contained = 0
      @fetched = []
      @by_key = {}
      @keys = {}.compare_by_identity
      @types = Set.new
      @unmade = Set.new
      @parameters = {}.compare_by_identity
    end

    alias add_to_table add_resource
    alias remove_from_table remove_resource
    private :add_to_table, :remove_from_table

    # Adds a resource under the type and title that the run knows it by. A few types give themselves another title.
    def enter(resource, key = title_key_for_ref(resource.ref))
      remove_from_table(@by_key[key]) if @by_key.key?(key)
      add_to_table(resource)
      @by_key[key] = resource
      @keys[resource] = key
      @types << key.first
    end

    # Makes a resource in place of any that has its name. As in Puppet, its validation is shown only the resources before it.
    def remake(member)
      key = member.values_at('type', 'title')
      @unmade << key
      @remaking = key
      Declarations.build(member, self).tap { |resource| enter(resource, key) }
    ensure
      @remaking = nil
      @unmade.delete(key)
    end

    def made_so_far
      @by_key.values
    end

    def made_any?(type)
      @types.include?(type)
    end

    # Tells whether a name is Class, Node or a defined type that the run has resources of.
    def container_type?(name)
      @container_types ||= Bunraku.call('container_types')
      @container_types.include?(name.to_s.downcase)
    end

    # Gives the run's type and title for a resource, or nil if it is not in the catalog.
    def key_of(resource)
      key = @keys[resource]
      key if @by_key[key].equal?(resource)
    end

    def resource(type, title = nil)
      key = Puppet::Resource.type_and_title(type.respond_to?(:name) && title ? type.name : type, title).map(&:to_s)
      @by_key[key] || @resource_table[key] || made(Bunraku.call('member', *key)) || super
    end

    # Gives a resource only if it has been made.
    def known(type, title)
      @by_key[[type, title]]
    end

    # Gives the parameters that a resource had when code asked for it.
    def parameters_of(resource)
      @parameters[resource]
    end

    def resources
      make_all
      (@order | @by_key.keys).take_while { |key| key != @remaking }.filter_map { |key| @by_key[key] }
    end

    WHOLE.each do |name|
      define_method(name) do |*arguments, &block|
        make_all
        super(*arguments, &block)
      end
    end

    # Gives Puppet's own graph of the run, to be read.
    def relationship_graph(*)
      return @view if @view

      make_all
      @view = Puppet::Graph::RelationshipGraph.new(Puppet::Graph::SequentialPrioritizer.new)
      @view.populate_from(self)
      REORDERING.each { |name| @view.define_singleton_method(name) { |*| RunCatalog.refuse("relationship_graph.#{name}") } }
      @view
    end

    def self.refuse(what)
      raise Puppet::Error, "catalog.#{what} is not implemented: the resources of the run, and their order, are settled by now"
    end

    # Gives what the block returns, with the resources that it added by itself.
    def with_additions
      @added = []
      [yield, @added].flatten.compact.uniq
    ensure
      @added = nil
    end

    def add_resource(*resources)
      RunCatalog.refuse('add_resource') unless @added
      @added.concat(resources)
      resources.each { |resource| enter(resource) unless self.resource(resource.ref) }
    end

    def add_resource_before(_other, *resources)
      add_resource(*resources)
    end
    alias add_resource_after add_resource_before

    def remove_resource(*)
      RunCatalog.refuse('remove_resource')
    end

    private

    def make_all
      return make_earlier if @remaking

      # The run works out what contains what only after it has validated its resources, so those fetched then are fetched again.
      @fetched = []
      members = Bunraku.call('members', @contained)
      make_in_order(members.drop(@order.size - @contained))
      @contained += members.size
      members.each { |member| contain(member) }
    end

    # Makes the resources that come before the one that is being validated.
    def make_earlier
      return if @order.include?(@remaking)

      @fetched.concat(Bunraku.call('members', @order.size + @fetched.size))
      earlier = @fetched.take_while { |member| member.values_at('type', 'title') != @remaking }
      @fetched = @fetched.drop(earlier.size)
      make_in_order(earlier)
    end

    def make_in_order(members)
      @order.concat(members.map { |member| member.values_at('type', 'title') })
      members.each { |member| made(member) }
    end

    def contain(member)
      content = known(member['type'], member['title'])
      member['containers'].each do |type, title|
        container = known(type, title)
        add_edge(container, content) if container && content
      end
    end

    # One that the library cannot make is left out, and so is one that is being made.
    def made(member)
      key = member&.values_at('type', 'title')
      return @by_key[key] if key.nil? || @by_key.key?(key) || !@unmade.add?(key)

      resource = Declarations.build(member, self)
      enter(resource, key)
      @unmade.delete(key)
      @parameters[resource] = member['parameters']
      resource
    rescue Puppet::Error, ArgumentError => e
      Puppet.debug("#{member['type']}[#{member['title']}] is not shown to modules' types: #{e.class}")
      nil
    end
  end
end
