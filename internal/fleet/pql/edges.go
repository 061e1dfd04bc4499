package pql

import (
	"strings"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// edge is a relationship between two resources. Its source is the container, or the one that is applied first.
type edge struct {
	source, target catalog.Ref
	relationship   string
}

func (e edge) putFields(fields *value.Hash) {
	fields.Put("relationship", value.String(e.relationship)).
		Put("source_type", value.String(e.source.Type)).
		Put("source_title", value.String(e.source.Title)).
		Put("target_type", value.String(e.target.Type)).
		Put("target_title", value.String(e.target.Title))
}

// edgesOf lists each edge of a catalog once: containment, and the relationships from before, require, notify and subscribe.
// As in PuppetDB, there are none for automatic requirements, nor for the metaparameters of an export.
func edgesOf(c Catalog) []edge {
	var edges []edge
	listed := map[edge]bool{}
	add := func(e edge) {
		if !listed[e] {
			listed[e] = true
			edges = append(edges, e)
		}
	}
	for _, e := range c.Containment {
		add(edge{source: e.Source, target: e.Target, relationship: "contains"})
	}
	names := namesOf(c.Resources)
	for _, r := range c.Resources {
		if r.Exported {
			continue
		}
		for _, other := range names.targets(r, "before") {
			add(edge{source: r.ref(), target: other, relationship: "before"})
		}
		for _, other := range names.targets(r, "notify") {
			add(edge{source: r.ref(), target: other, relationship: "notifies"})
		}
		for _, other := range names.targets(r, "require") {
			add(edge{source: other, target: r.ref(), relationship: "required-by"})
		}
		for _, other := range names.targets(r, "subscribe") {
			add(edge{source: other, target: r.ref(), relationship: "subscription-of"})
		}
	}
	return edges
}

func (r Resource) ref() catalog.Ref { return catalog.Ref{Type: r.Type, Title: r.Title} }

// resourceNames maps each name by which code may refer to a resource to that resource.
type resourceNames map[catalog.Ref]catalog.Ref

// namesOf finds the names of some resources. A stored catalog does not say which parameter is a type's namevar. But the
// compiler has checked every reference, so a reference that matches no title, alias or usual namevar must match some other
// parameter. Where names clash, a title wins over an alias or namevar, and those win over other parameters.
func namesOf(resources []Resource) resourceNames {
	names := resourceNames{}
	add := func(r Resource, name value.Value) {
		if text, isText := name.(value.String); isText {
			names[catalog.Ref{Type: r.Type, Title: string(text)}] = r.ref()
		}
	}
	for _, r := range resources {
		for _, v := range r.Parameters.All() {
			add(r, v)
		}
	}
	for _, r := range resources {
		for _, parameter := range []string{"name", "path", "alias"} {
			v, _ := r.Parameters.Lookup(parameter)
			for _, name := range oneOrMany(v) {
				add(r, name)
			}
		}
		if r.Type == "File" {
			add(r, value.String(strings.TrimRight(r.Title, "/")))
		}
	}
	for _, r := range resources {
		names[r.ref()] = r.ref()
	}
	return names
}

// targets returns the resources that a metaparameter refers to. A resource that cannot be found keeps the name as written.
func (names resourceNames) targets(r Resource, metaparameter string) (refs []catalog.Ref) {
	written, isSet := r.Parameters.Lookup(metaparameter)
	if !isSet {
		return nil
	}
	for _, item := range value.Flatten(written) {
		ref, isRef := catalog.ParseRef(item.String())
		if !isRef {
			continue
		}
		found, isFound := names[ref]
		if !isFound && ref.Type == "File" {
			found, isFound = names[catalog.Ref{Type: ref.Type, Title: strings.TrimRight(ref.Title, "/")}]
		}
		if isFound {
			ref = found
		}
		refs = append(refs, ref)
	}
	return refs
}
