package inventory

import (
	"slices"

	"github.com/bunraku-project/bunraku/internal/model/secrets"
	"github.com/bunraku-project/bunraku/internal/model/valuetree"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Redact returns a copy of c without its secrets. The copy shares all other values with c. A string that contains a
// secret is replaced as a whole, since a partly masked string could be mistaken for the real value.
func Redact(c *catalog.Catalog, isSecret func(typeName, parameter string) bool) *catalog.Catalog {
	r := redaction{isSecret: isSecret, secrets: secrets.OfCatalog(c), titles: secrets.NewTitles(c), hidden: hiddenContent(c)}
	result := *c
	result.Decrypted = nil
	result.Resources = make([]*catalog.Resource, len(c.Resources))
	for i, declared := range c.Resources {
		result.Resources[i] = r.resource(declared)
	}
	if len(c.Decrypted) > 0 {
		result.Edges = make([]catalog.Edge, len(c.Edges))
		for i, edge := range c.Edges {
			result.Edges[i] = catalog.Edge{Source: r.titles.Ref(edge.Source), Target: r.titles.Ref(edge.Target)}
		}
	}
	return &result
}

type redaction struct {
	isSecret func(typeName, parameter string) bool
	secrets  *secrets.Set
	titles   *secrets.Titles
	hidden   map[parameterOf]bool
}

func (r redaction) resource(declared *catalog.Resource) *catalog.Resource {
	own := *declared
	own.Ref = r.titles.Ref(declared.Ref)
	own.Tags = r.titles.Tags(declared.Tags)
	for name, v := range declared.Parameters.All() {
		switch {
		case r.isSecret(declared.Type, name.String()), r.hidden[parameterOf{resource: declared, name: name.String()}]:
			v = placeholder()
		case !holdsSecret(v) && !r.secrets.HeldBy(v):
			continue
		case isRelationship(name.String()):
			v = valuetree.Map(v, r.reference)
		default:
			v = valuetree.Map(v, r.leaf)
		}
		// The parameters are shared with the original until the first of them is replaced.
		if own.Parameters == declared.Parameters {
			own.Parameters = declared.Parameters.Clone()
		}
		own.Parameters.Set(name, v)
	}
	return &own
}

func isRelationship(parameter string) bool {
	return parameter == "before" || parameter == "require" || parameter == "notify" || parameter == "subscribe"
}

// reference redacts the target of a relationship in the same way as that resource's title, so that it still points to
// the resource.
func (r redaction) reference(v value.Value) value.Value {
	if name, isName := v.(value.String); isName {
		return value.String(r.titles.Name(string(name)))
	}
	return r.leaf(v)
}

func placeholder() value.Value { return value.NewSensitive(value.String(secrets.Mark)) }

func (r redaction) leaf(v value.Value) value.Value {
	if call, ok := v.(value.Deferred); ok {
		call.Arguments = valuetree.Map(call.Arguments, r.leaf).(value.Array)
		return call
	}
	if holdsSecret(v) || r.secrets.HeldBy(v) {
		return placeholder()
	}
	return v
}

// holdsSecret also looks into objects, as the catalog's JSON would.
func holdsSecret(v value.Value) bool {
	switch v := v.(type) {
	case value.Sensitive:
		return true
	case value.Array:
		return slices.ContainsFunc(v, holdsSecret)
	case *value.Hash:
		for key, element := range v.All() {
			if holdsSecret(key) || holdsSecret(element) {
				return true
			}
		}
	case value.Rich:
		return holdsSecret(v.RichData())
	}
	return false
}
