package eval

import (
	"slices"

	"github.com/bunraku-project/bunraku/internal/model/valuetree"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// mapReferences replaces the references in v, at any depth. It copies v only if v holds a reference.
func mapReferences(v value.Value, replace func(value.Reference) value.Value) value.Value {
	if !hasReference(v) {
		return v
	}
	return valuetree.Map(v, func(v value.Value) value.Value {
		if reference, ok := v.(value.Reference); ok {
			return replace(reference)
		}
		return v
	})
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

// isUnpassedReference reports whether v is a reference that has yet to be given the form of a parameter.
func isUnpassedReference(v value.Value) bool {
	reference, ok := v.(value.Reference)
	return ok && !reference.Passed
}
