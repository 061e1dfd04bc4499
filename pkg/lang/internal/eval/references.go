package eval

import (
	"slices"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// mapReferences replaces the references in v, at any depth. It copies only the collections that hold one.
func mapReferences(v value.Value, replace func(value.Reference) value.Value) value.Value {
	if !hasReference(v) {
		return v
	}
	switch v := v.(type) {
	case value.Reference:
		return replace(v)
	case value.Array:
		mapped := make(value.Array, len(v))
		for i, element := range v {
			mapped[i] = mapReferences(element, replace)
		}
		return mapped
	case *value.Hash:
		mapped := value.NewHash(v.Len())
		for key, element := range v.All() {
			mapped.Set(mapReferences(key, replace), mapReferences(element, replace))
		}
		return mapped
	}
	return v
}

func hasReference(v value.Value) bool {
	switch v := v.(type) {
	case value.Reference:
		return true
	case value.Array:
		return slices.ContainsFunc(v, hasReference)
	case *value.Hash:
		for key, element := range v.All() {
			if hasReference(key) || hasReference(element) {
				return true
			}
		}
	}
	return false
}
