package eval

// This file lets functions read and change the catalog that is being built.

import (
	"maps"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Container implements [function.Scope].
func (s *scope) Container() function.Resource { return s.container }

// Parent implements [function.Scope].
func (s *scope) Parent() function.Scope { return s.parent.orNone() }

// ClassScope implements [function.Scope].
func (c *compiler) ClassScope(name string) function.Scope { return c.classScopes[name].orNone() }

// orNone keeps a nil pointer from becoming an interface that is not nil.
func (s *scope) orNone() function.Scope {
	if s == nil {
		return nil
	}
	return s
}

// FindResource implements [function.Scope].
func (c *compiler) FindResource(ref value.Reference) function.Resource {
	if r := c.find(refOf(ref)); r != nil {
		return r
	}
	return nil
}

// Resources implements [function.Scope].
func (c *compiler) Resources() []function.Resource {
	all := make([]function.Resource, len(c.resources))
	for i, r := range c.resources {
		all[i] = r
	}
	return all
}

// AddUncontained implements [function.Scope].
func (s *scope) AddUncontained(pos diag.Pos, typeName, title string, parameters *value.Hash) error {
	kind, err := s.resourceTypeOf(value.String(typeName))
	if err != nil {
		return locate(pos, err)
	}
	if kind.schema == nil {
		return function.ErrNotNative
	}
	attributes, err := s.splatAttributes(pos, parameters, nil)
	if err != nil {
		return err
	}
	r, err := s.newResource(pos, kind, title, attributes)
	if err != nil {
		return locate(pos, err)
	}
	r.uncontained = true
	return s.add(r)
}

// RemoveResource implements [function.Scope].
func (c *compiler) RemoveResource(removed function.Resource) {
	r := removed.(*declaredResource)
	isRemoved := func(other *declaredResource) bool { return other == r }
	c.resources = slices.DeleteFunc(c.resources, isRemoved)
	c.queue = slices.DeleteFunc(c.queue, isRemoved)
	c.byType[r.ref.Type] = slices.DeleteFunc(c.byType[r.ref.Type], isRemoved)
	maps.DeleteFunc(c.byRef, func(_ catalog.Ref, other *declaredResource) bool { return other == r })
	for _, e := range c.edges {
		if e.target == r {
			e.source.contents = slices.DeleteFunc(e.source.contents, isRemoved)
		}
	}
	c.edges = slices.DeleteFunc(c.edges, func(e edge) bool {
		return e.source == r || e.target == r
	})
}

// Classes implements [function.Scope].
func (c *compiler) Classes() []string { return slices.Clone(c.classes) }

// CatalogTags implements [function.Scope].
func (c *compiler) CatalogTags() []string { return c.catalogTags.list() }

// FindDefinition implements [function.Scope].
func (c *compiler) FindDefinition(name string) (function.Definition, error) {
	found := function.Definition{Name: name}
	kind, err := c.findResourceType(name)
	switch {
	case err != nil:
		return found, err
	case kind != nil && kind.definition == nil:
		found.Kind = "type"
		found.Schema = kind.schema
		found.Path = kind.ruby
		return found, nil
	case kind != nil:
		found.Kind = "definition"
		found.Module = c.moduleOf(name)
		return found, nil
	}
	class, err := c.loader.Definition(name)
	if class != nil {
		found.Kind = "hostclass"
		found.Module = c.moduleOf(name)
	}
	return found, err
}

// moduleOf returns the module that a class or a defined type is named after, or "".
func (c *compiler) moduleOf(name string) string {
	first, _, _ := strings.Cut(name, "::")
	if c.env.Module(first) == nil {
		return ""
	}
	return first
}

// LegacyFunctionPath implements [function.Scope].
func (c *compiler) LegacyFunctionPath(name string) string {
	plugin, _ := c.loader.LegacyFunction(name)
	return plugin.Path
}

// TypeName implements [value.Value].
func (*declaredResource) TypeName() string { return "Runtime" }

func (r *declaredResource) String() string { return r.ref.String() }

// Reference implements [function.Resource].
func (r *declaredResource) Reference() value.Reference {
	return value.Reference{Type: r.ref.Type, Title: r.ref.Title}
}

// Parameter implements [function.Resource].
func (r *declaredResource) Parameter(name string) value.Value {
	if v := r.get(name); !value.IsUndef(v) {
		return v
	}
	if name == "title" {
		return r.title()
	}
	return r.get(r.kind.realName(name))
}

// Parameters implements [function.Resource].
func (r *declaredResource) Parameters() *value.Hash {
	implied := r.implied
	if implied == nil {
		namevar := r.kind.realName("name")
		implied = value.NewHash(1).Put(namevar, r.title())
	}
	return implied.Merge(r.parameterHash())
}

// ParameterNames implements [function.Resource].
func (r *declaredResource) ParameterNames() []string {
	var names []string
	for _, entry := range r.parameters.Entries() {
		names = append(names, entry.Name)
	}
	return names
}

// SetParameter implements [function.Resource].
func (r *declaredResource) SetParameter(pos diag.Pos, name string, v value.Value) error {
	return r.set(attribute{key: value.String(name), value: asParameter(v), pos: pos})
}

// Tags implements [function.Resource].
func (r *declaredResource) Tags() []string { return r.tags.list() }

// AddTags implements [function.Resource].
func (r *declaredResource) AddTags(tags value.Value) error { return r.tags.addValue(tags) }

// Details implements [function.Resource].
func (r *declaredResource) Details() function.Details {
	details := function.Details{Virtual: r.virtual, Exported: r.exported, Pos: r.pos, Scope: r.scope.orNone()}
	defined := &details.Definition
	switch {
	case r.isNode():
		defined.Kind = "node"
		defined.Name = r.ref.Title
	case r.isClass() && r.ref.Title == "main":
		defined.Kind = "hostclass"
	case r.isClass():
		defined.Kind = "hostclass"
		defined.Name = strings.ToLower(r.ref.Title)
	case r.kind.definition != nil:
		defined.Kind = "definition"
		defined.Name = r.kind.tag
	}
	if r.scope != nil && !r.isNode() {
		defined.Module = r.scope.moduleOf(defined.Name)
	}
	if r.scope != nil && !r.isNode() && defined.Name != "" {
		// It has been loaded already, so there is no error to report.
		if loaded, _ := r.scope.loader.Definition(defined.Name); loaded != nil {
			defined.Pos = loaded.Position()
		}
	}
	return details
}
