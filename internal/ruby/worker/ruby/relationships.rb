# frozen_string_literal: true

module Bunraku
  # Lists the relationships that a resource implies, each as a kind, a type and a title.
  class Relationships
    def initialize(resource, catalog)
      @resource = resource
      @catalog = catalog
    end

    def all
      %w[require subscribe before notify].flat_map do |kind|
        overridden = ["auto#{kind}", 'autorelation'].any? { |name| @resource.method(name).owner != Puppet::Type }
        overridden ? @resource.send("auto#{kind}", @catalog).map { |edge| from_edge(edge) } : declared(kind)
      end
    end

    private

    # The library would load the type of each target, with all its providers, only to look for it.
    def declared(kind)
      found = []
      @resource.class.send("eachauto#{kind}") do |type, block|
        # Puppet passes over a class or a defined type here. With such a relationship, mysql_user would be in a cycle.
        next if @catalog.container_type?(type)

        targets = @resource.instance_eval(&block) || []
        found.concat([targets].flatten(1).compact.map { |target| [kind, *key_of(type, target)] })
      end
      found
    end

    def key_of(type, target)
      return @catalog.key_of(target) || @catalog.title_key_for_ref(target.ref) if target.is_a?(Puppet::Type)

      key = Puppet::Resource.type_and_title(type, target).map(&:to_s)
      return key unless @catalog.made_any?(key.first)

      # Only its own type knows the other names that such a resource has.
      @catalog.key_of(@catalog.resource(*key)) || key
    end

    # A type may give edges in either direction, whichever method it gives them from.
    def from_edge(edge)
      is_first = edge.source.equal?(@resource)
      RunCatalog.refuse("add_edge from #{edge.source} to #{edge.target}") unless is_first || edge.target.equal?(@resource)
      kinds = edge.callback ? %w[notify subscribe] : %w[before require]
      is_first ? [kinds.first, *key_of(nil, edge.target)] : [kinds.last, *key_of(nil, edge.source)]
    end
  end
end
