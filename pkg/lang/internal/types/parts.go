package types

import (
	"slices"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// Held returns the contents of a value, if it is a container other than an array or a hash.
func Held(v value.Value) (value.Value, bool) {
	switch v := v.(type) {
	case value.Sensitive:
		return v.Unwrap(), true
	case value.Deferred:
		return v.Arguments, true
	case *Instance:
		return v.given, true
	case *Iterator:
		return v.source, v.source != nil
	}
	return nil, false
}

// partsOf returns the values and types that v is directly made of. An alias is made of its definition.
func partsOf(v value.Value) value.Array {
	switch v := v.(type) {
	case value.Array:
		return v
	case *value.Hash:
		return slices.Concat(v.Keys(), v.Values())
	case *Instance:
		return value.Array{v.of, v.given}
	case *Alias:
		return optionalParameter(v.target)
	case *objectType:
		return v.spec.Values()
	case *extensionType:
		return value.Array{v.base, v.matchers}
	case *structType:
		elements := make(value.Array, len(v.members))
		for i, m := range v.members {
			elements[i] = m.element
		}
		return elements
	case *enumType, *patternType:
		return nil
	case dataType:
		_, parameters := v.expression()
		return parameters
	}
	if held, ok := Held(v); ok {
		return value.Array{held}
	}
	return nil
}

// walk visits every part of a type, through aliases, and each type only once.
type walk struct {
	seen map[dataType]bool
	// depth is the greatest depth that was reached. The walk goes no deeper than maxAliasNesting.
	depth int
}

// walkParts visits the parts of t. That includes t itself only if t is recursive.
func walkParts(t value.Type) *walk {
	w := &walk{seen: map[dataType]bool{}}
	w.visitParts(t, 1)
	return w
}

func (w *walk) visitParts(v value.Value, depth int) {
	w.depth = max(w.depth, depth)
	if depth > maxAliasNesting {
		return
	}
	for _, part := range partsOf(v) {
		if t, ok := part.(dataType); ok {
			if w.seen[t] {
				continue
			}
			w.seen[t] = true
		}
		w.visitParts(part, depth+1)
	}
}

// found reports whether any of the visited types passes the test.
func (w *walk) found(test func(value.Type) bool) bool {
	for t := range w.seen {
		if test(t) {
			return true
		}
	}
	return false
}
