package apply

import (
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/safefs"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// node is a resource of the run, and its place in the graph. It is not a machine.
type node struct {
	*catalog.Resource
	// name is the reference, as text.
	name string
	// resourceType is nil for a container.
	resourceType *resourceType
	// instance is the provider's object for the resource. It is nil if problem is set, and may be nil while lazy is set.
	instance resource.Instance
	meta     metaparameters
	// problem is an error that was found early. The resource fails with it when its turn comes.
	problem error
	// lazy is set while it has Deferred values that are to be resolved at its turn.
	lazy bool
	// batched is set once it is part of a batch, whose changes are made together.
	batched bool
	// admitted is set once it has been checked and declared, generated once it has been
	// asked to generate resources, and begun once its turn has begun.
	admitted, generated, begun bool
	// unfinished is set if work that it left for after the run has been lost.
	unfinished bool

	// containers are the containers that hold the resource directly.
	containers []*node
	// path names the containers down to this one. It is kept only for containers.
	path []string
	// generator is the resource that generated this one, or nil.
	generator *node
	// isBorrowed is set if its instance came from its generator, and not from the provider of its type.
	isBorrowed bool
	// parts are the generated resources that do its work.
	parts []*node
	// A container has two vertices, with its contents between them. Any other resource has one.
	entry, exit int
}

func (n *node) isContainer() bool { return n.resourceType == nil }

func (n *node) location() diag.Location { return diag.Location{File: n.File, Line: n.Line} }

// refusal returns an error that refuses the catalog, and points at the resource's
// declaration. It does not wrap err, whose text might hold a secret.
func (n *node) refusal(err error) error {
	return diag.ErrorAt(n.location(), "%s: %s", n.name, n.redact(err.Error()))
}

// describe names the resource and says where it is declared.
func (n *node) describe() string {
	if n.File == "" {
		return n.name
	}
	return fmt.Sprintf("%s (%s)", n.name, n.location())
}

// containerPath names the containers around n, outermost first. If several contain it directly, the first is used.
func (n *node) containerPath() []string {
	if len(n.containers) == 0 {
		return nil
	}
	container := n.containers[0]
	if container.path == nil {
		// Setting the path first ends the recursion if containers contain each other.
		container.path = []string{}
		container.path = append(slices.Clip(container.containerPath()), container.name)
	}
	return container.path
}

// resourceType is a type, with its provider and the state of its prefetch in this run.
type resourceType struct {
	resource.Type
	provider    resource.Provider
	prefetched  bool
	prefetchErr error
	// byProvider caches which type applies the resources that name a provider, with "" for those that name none. The answer is this type,
	// or a type written in Ruby. The map is nil unless this type is built in.
	byProvider map[string]*resourceType
}

// inventory holds the resources of a run, and is the providers' view of them.
type inventory struct {
	host  *resource.Host
	types map[string]*resourceType
	// started lists the types that have a provider, oldest first.
	started []*resourceType
	nodes   []*node
	// joined has the same nodes in the order in which they were added. In nodes,
	// generated resources are moved to follow their generator.
	joined []*node
	// byName finds a resource by its title, an alias or its identity.
	byName map[catalog.Ref]*node
	byType map[string][]*node
	// adaptType is [Options.AdaptType], and unadapted has the names of the types that it has yet to be given.
	adaptType func(resource.Type) (resource.Type, bool)
	unadapted map[string]bool
	// findType is asked for the types that are not known yet. It may be nil.
	findType func(name string) (*resource.Type, error)
	// findProvider is asked about the providers of built-in types. It may be nil.
	findProvider func(schema *resource.Schema, provider string) (*resource.Type, error)
}

func newInventory(options Options, host *resource.Host, size int) *inventory {
	in := &inventory{
		host:      host,
		types:     make(map[string]*resourceType, len(options.Types)),
		adaptType: options.AdaptType,
		unadapted: map[string]bool{},
		byName:    make(map[catalog.Ref]*node, size),
		byType:    map[string][]*node{},
	}
	host.Catalog = in
	for _, t := range options.Types {
		in.unadapted[t.Schema.Name] = options.AdaptType != nil
		in.types[t.Schema.Name] = &resourceType{Type: t, byProvider: map[string]*resourceType{}}
	}
	return in
}

// useFinders lets the inventory find the types and providers that are not built in.
func (in *inventory) useFinders(ctx context.Context, options Options) {
	if options.FindType != nil {
		in.findType = func(name string) (*resource.Type, error) { return options.FindType(ctx, name) }
	}
	if options.FindProvider != nil {
		in.findProvider = func(schema *resource.Schema, provider string) (*resource.Type, error) {
			return options.FindProvider(ctx, schema, provider)
		}
	}
}

// typeOf returns the type that applies a resource, which depends on the provider that it names.
func (in *inventory) typeOf(r *catalog.Resource) (*resourceType, error) {
	t, err := in.lookUpType(r.Type)
	named, _ := r.Parameters.Lookup("provider")
	provider, _ := named.(value.String)
	if err != nil || t.byProvider == nil || in.findProvider == nil {
		return t, err
	}
	if known := t.byProvider[string(provider)]; known != nil {
		return known, nil
	}
	other, err := in.findProvider(t.Schema, string(provider))
	if err != nil {
		return nil, err
	}
	t.byProvider[string(provider)] = t
	if other != nil {
		t.byProvider[string(provider)] = &resourceType{Type: *other}
	}
	return t.byProvider[string(provider)], nil
}

// adapt fits a built-in type to the run's modules, or drops it if one of them replaces it.
func (in *inventory) adapt(name string) {
	delete(in.unadapted, name)
	adapted, isKept := in.adaptType(in.types[name].Type)
	in.types[name].Type = adapted
	if !isKept {
		delete(in.types, name)
	}
}

func (in *inventory) lookUpType(name string) (*resourceType, error) {
	name = strings.ToLower(name)
	if in.unadapted[name] {
		in.adapt(name)
	}
	if t, found := in.types[name]; found {
		return t, nil
	}
	if in.findType != nil {
		t, err := in.findType(name)
		if err != nil {
			return nil, err
		}
		if t != nil {
			in.types[name] = &resourceType{Type: *t}
			return in.types[name], nil
		}
	}
	names := slices.Collect(maps.Keys(in.types))
	return nil, fmt.Errorf("there is no resource type '%s'%s", name, diag.Suggest(name, names))
}

// providerOf returns the run's provider for a type, and makes it on first use.
func (in *inventory) providerOf(t *resourceType) (resource.Provider, error) {
	if t.NewProvider == nil {
		return nil, fmt.Errorf("applying the type %s is not implemented", t.Schema.Name)
	}
	if t.provider == nil {
		t.provider = t.NewProvider(in.host)
		in.started = append(in.started, t)
	}
	return t.provider, nil
}

// newNode returns a node for r, with its type found and the names of its attributes checked.
func (in *inventory) newNode(r *catalog.Resource) (n *node, err error) {
	n = &node{Resource: r, name: r.String()}
	if r.Kind == catalog.KindDefined || r.Type == "Class" || r.Type == "Stage" || r.Type == "Node" {
		return n, nil
	}
	if n.resourceType, err = in.typeOf(r); err != nil {
		return n, err
	}
	schema := n.resourceType.Schema
	for key, given := range r.Parameters.All() {
		name := key.String()
		if _, found := schema.Attribute(name); found || resource.IsMetaparameter(name) {
			continue
		}
		if name != "name" {
			names := resource.Metaparameters()
			for _, attribute := range schema.Attributes {
				names = append(names, attribute.Name)
			}
			return n, fmt.Errorf("%s has no attribute '%s'%s", schema.Name, name, diag.Suggest(name, names))
		}
		// Every type takes "name" as another name for its namevar.
		renamed := *r
		renamed.Parameters = r.Parameters.Clone().Put(schema.Namevar(), given)
		renamed.Parameters.Delete(key)
		n.Resource = &renamed
	}
	return n, nil
}

// registerName lets references find n by a name. It fails if another resource of the type has that name.
func (in *inventory) registerName(n *node, name string) error {
	ref := catalog.Ref{Type: n.Type, Title: name}
	if other, taken := in.byName[ref]; taken && other != n {
		return fmt.Errorf("it is the same resource as %s", other.describe())
	}
	in.byName[ref] = n
	return nil
}

// identity returns the text that identifies what the resource manages, such as a
// file's path, and whether it must be unique within the type.
func (n *node) identity() (string, bool) {
	if n.isContainer() || n.resourceType.Schema.SharedIdentity {
		return "", false
	}
	if identified, ok := n.instance.(resource.Identified); ok {
		return identified.Identity(), true
	}
	return n.resourceType.Schema.Identity(n.Title, n.Parameters), true
}

// registerOtherNames lets references find n by its aliases and its identity.
func (in *inventory) registerOtherNames(n *node) error {
	for _, alias := range n.meta.aliases {
		if err := in.registerName(n, alias); err != nil {
			return err
		}
	}
	if identity, unique := n.identity(); unique && identity != n.Title {
		return in.registerName(n, identity)
	}
	return nil
}

func (in *inventory) add(n *node) {
	in.nodes = append(in.nodes, n)
	in.joined = append(in.joined, n)
	if !n.isContainer() {
		name := n.resourceType.Schema.Name
		in.byType[name] = append(in.byType[name], n)
	}
}

// find returns the resource that a reference names, or nil. A title that is not known as it stands is tried in its normal form.
func (in *inventory) find(ref catalog.Ref) *node {
	if n, found := in.byName[ref]; found {
		return n
	}
	if runtime.GOOS == "windows" && ref.Type == "File" {
		return in.byName[catalog.Ref{Type: ref.Type, Title: safefs.Key(ref.Title)}]
	}
	if t := in.types[strings.ToLower(ref.Type)]; t != nil && t.Schema.ParseTitle != nil {
		return in.byName[catalog.Ref{Type: ref.Type, Title: t.Schema.Identity(ref.Title, nil)}]
	}
	return nil
}

// Find implements [resource.Catalog].
func (in *inventory) Find(ref catalog.Ref) (*catalog.Resource, bool) {
	if n := in.find(ref); n != nil {
		return n.Resource, true
	}
	return nil, false
}

// OfType implements [resource.Catalog].
func (in *inventory) OfType(typeName string) []*catalog.Resource {
	nodes := in.byType[strings.ToLower(typeName)]
	resources := make([]*catalog.Resource, len(nodes))
	for i, n := range nodes {
		resources[i] = n.Resource
	}
	return resources
}

// Provider implements [resource.Catalog].
func (in *inventory) Provider(typeName string) (*resource.Schema, resource.Provider, error) {
	t, err := in.lookUpType(typeName)
	if err != nil {
		return nil, nil, err
	}
	provider, err := in.providerOf(t)
	return t.Schema, provider, err
}
