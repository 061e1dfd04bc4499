package eval

import (
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// finish runs the steps that have to wait until all code has been evaluated, and checks the relationships.
func (c *compiler) finish() error {
	if err := c.applyRubyChanges(); err != nil {
		return err
	}
	if len(c.realizations) > 0 {
		request := c.realizations[0]
		missing := c.missingTarget("realize() names", request.target)
		return withContainers(diag.Errorf(request.pos, "%w", missing), request.scope.container)
	}
	if err := c.resolveArrows(); err != nil {
		return err
	}
	c.convertRubyValues()
	if err := c.applyEarlyOverrides(); err != nil {
		return err
	}
	for _, r := range c.resources {
		// A class, node or defined resource took its container's tags when its body began, and does not get later ones.
		if r.scope != nil && !r.evaluated && !r.uncontained {
			r.tags.addAll(&r.scope.container.tags)
		}
	}
	if err := c.passMetaparametersDown(); err != nil {
		return err
	}
	for _, r := range c.resources {
		if r.virtual {
			continue
		}
		if err := c.checkRelationships(r); err != nil {
			if r.scope != nil {
				err = withContainers(err, r.scope.container)
			}
			return err
		}
	}
	return c.checkParametersKnown()
}

// applyRubyChanges updates each parameter with the changes that Ruby code made in place.
func (c *compiler) applyRubyChanges() error {
	if !c.library.Ruby.HasRun(c.top) {
		return nil
	}
	c.changeParameters(c.changes.Current)
	return c.library.Ruby.CheckLateChanges(c.top)
}

// convertRubyValues gives the Ruby objects in parameters the form that a catalog carries. That copies arrays,
// so it has to wait until arrows have extended the arrays that resources share.
func (c *compiler) convertRubyValues() {
	if c.library.Ruby.HasRun(c.top) {
		c.changeParameters(func(v value.Value) value.Value { return c.library.Ruby.ForCatalog(c.top, v) })
	}
}

func (c *compiler) changeParameters(change func(value.Value) value.Value) {
	for _, r := range c.resources {
		entries := r.parameters.Entries()
		for i := range entries {
			a := &entries[i].Value
			a.value = change(a.value)
		}
	}
}

// passMetaparametersDown gives resources the tags and metaparameters of their containers. As in Puppet, it reaches only the resources that
// the class main contains, at any depth.
func (c *compiler) passMetaparametersDown() error {
	names := slices.DeleteFunc(resource.Metaparameters(), isRelationship)
	queue := []*declaredResource{c.top.container}
	queued := map[*declaredResource]bool{c.top.container: true}
	for ; len(queue) > 0; queue = queue[1:] {
		container := queue[0]
		var given []attribute
		for _, name := range names {
			if a := container.parameters.Find(name); a != nil && !value.IsUndef(a.value) {
				given = append(given, *a)
			}
		}
		for _, r := range container.contents {
			for _, a := range given {
				if !value.IsUndef(r.get(a.name())) {
					continue
				}
				if err := r.set(a); err != nil {
					return err
				}
			}
			r.tags.addAll(&container.tags)
			if len(r.contents) > 0 && !queued[r] {
				queue = append(queue, r)
				queued[r] = true
			}
		}
	}
	return nil
}

func (c *compiler) catalog() *catalog.Catalog {
	result := &catalog.Catalog{
		Name: c.node.Name, Environment: c.env.Name, Tags: c.catalogTags.list(), Classes: c.classes,
		Resources: make([]*catalog.Resource, 0, len(c.resources)), Edges: make([]catalog.Edge, 0, len(c.edges)),
	}
	for _, r := range c.resources {
		if !r.virtual {
			final := r.final()
			if r.kind.definition != nil {
				final.Parameters = withLowerCaseNames(final.Parameters)
			}
			result.Resources = append(result.Resources, final)
		}
	}
	for _, e := range c.edges {
		if !e.source.virtual && !e.target.virtual {
			result.Edges = append(result.Edges, catalog.Edge{Source: e.source.ref, Target: e.target.ref})
		}
	}
	return result
}

// withLowerCaseNames returns the parameters of a class or a defined resource as Puppet's catalog names them.
func withLowerCaseNames(parameters *value.Hash) *value.Hash {
	hasCapital := false
	for name := range parameters.All() {
		hasCapital = hasCapital || name.String() != strings.ToLower(name.String())
	}
	if !hasCapital {
		return parameters
	}
	renamed := value.NewHash(parameters.Len())
	for name, v := range parameters.All() {
		renamed.Put(strings.ToLower(name.String()), v)
	}
	return renamed
}

// final returns r as it appears in the catalog.
func (r *declaredResource) final() *catalog.Resource {
	final := &catalog.Resource{Ref: r.ref, Tags: slices.Clip(r.tags.names), Exported: r.exported, Parameters: r.finalParameters()}
	switch {
	case r.kind.schema != nil:
		final.Kind = catalog.KindNative
	case r.isClass() && !r.included && r.scope != nil:
		final.Kind = catalog.KindClass
	case r.isClass() || r.isNode():
		final.Kind = catalog.KindUnknown
	default:
		final.Kind = catalog.KindDefined
	}
	if !r.included {
		final.File = r.pos.File()
		final.Line = r.pos.Line()
	}
	return final
}

// finalParameters adds the parameters that the title implies, and leaves out undef and a namevar that only repeats the title.
func (r *declaredResource) finalParameters() *value.Hash {
	size := r.implied.Len()
	for _, entry := range r.parameters.Entries() {
		if !value.IsUndef(entry.Value.value) {
			size++
		}
	}
	parameters := value.NewHash(size)
	for key, v := range r.implied.All() {
		parameters.Set(key, v)
	}
	namevar := r.kind.realName("name")
	for _, entry := range r.parameters.Entries() {
		switch a := entry.Value; {
		case value.IsUndef(a.value):
		case entry.Name == "name":
			parameters.Put(namevar, r.finalValue(entry.Name, a.value))
		default:
			parameters.Set(a.key, r.finalValue(entry.Name, a.value))
		}
	}
	name, named := parameters.Lookup(namevar)
	switch {
	case r.typedTitle != nil && !named:
		parameters.Put(namevar, value.String(r.ref.Title))
	case r.typedTitle == nil && r.scope != nil && value.Identical(value.String(r.ref.Title), name):
		parameters.Delete(value.String(namevar))
	}
	return parameters
}

func (r *declaredResource) finalValue(name string, v value.Value) value.Value {
	if r.scope != nil && r.scope.node.KeepsReferences {
		return flattenReferences(name, v)
	}
	return finalValue(name, v)
}

// flattenReferences flattens an array that holds references, as Puppet does with a parameter.
func flattenReferences(name string, v value.Value) value.Value {
	if array, ok := v.(value.Array); ok && (isRelationship(name) || hasReference(array)) {
		flat := value.Flatten(array...)
		if isRelationship(name) {
			v = withoutUndef(flat)
		} else if slices.ContainsFunc(flat, isReference) {
			v = flat
		}
	}
	return v
}

// finalValue returns a parameter's value as a catalog holds it, with each reference turned into a string.
func finalValue(name string, v value.Value) value.Value {
	return mapReferences(flattenReferences(name, v), func(reference value.Reference) value.Value {
		reference.Passed = true
		return value.String(reference.String())
	})
}

func isReference(v value.Value) bool {
	_, ok := v.(value.Reference)
	return ok
}
