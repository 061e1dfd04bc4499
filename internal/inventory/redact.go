package inventory

import (
	"slices"

	"github.com/bunraku-project/bunraku/internal/valuetree"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Redact returns a catalog without the secrets of c, with which it shares the rest.
func Redact(c *catalog.Catalog, isSecret func(typeName, parameter string) bool) *catalog.Catalog {
	result := *c
	result.Resources = slices.Clone(c.Resources)
	for i, r := range c.Resources {
		for name, v := range r.Parameters.All() {
			switch {
			case isSecret(r.Type, name.String()):
				v = placeholder()
			case holdsSecret(v):
				v = valuetree.Map(v, redactLeaf)
			default:
				continue
			}
			if result.Resources[i] == r {
				own := *r
				own.Parameters = r.Parameters.Clone()
				result.Resources[i] = &own
			}
			result.Resources[i].Parameters.Set(name, v)
		}
	}
	return &result
}

func placeholder() value.Value { return value.NewSensitive(value.String("[redacted]")) }

func redactLeaf(v value.Value) value.Value {
	if call, ok := v.(value.Deferred); ok {
		call.Arguments = valuetree.Map(call.Arguments, redactLeaf).(value.Array)
		return call
	}
	if holdsSecret(v) {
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
