package types

import (
	"slices"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// Assignable reports whether every instance of from is an instance of to, as from <= to does.
func Assignable(to, from value.Type) bool {
	return new(comparison).assignable(to, from)
}

// Equal is Puppet's ==, under which two types are equal if each is assignable to the other.
func Equal(a, b value.Value) bool {
	if a, ok := a.(value.Type); ok && !is[value.Reference](a) {
		b, ok := b.(value.Type)
		return ok && Assignable(a, b) && Assignable(b, a)
	}
	return value.Equal(a, b)
}

// comparison remembers the questions about aliases that are being answered.
// Meeting one again means that a recursive type has held up so far.
type comparison struct {
	open [][2]value.Type
}

func (c *comparison) assignable(to, from value.Type) bool {
	if to == from || to == Any || to == unit || from == unit {
		return true
	}
	if is[*Alias](to) || is[*Alias](from) {
		return c.throughAliases(to, from)
	}
	if variant, ok := from.(*variantType); ok {
		if other, ok := to.(*variantType); ok && len(other.choices) == 0 {
			return true
		}
		return len(variant.choices) > 0 && c.allAssignable(to, variant.choices)
	}
	if inner, ok := unwrap(from, optional); ok {
		return c.assignable(to, Undef) && (inner == nil || c.assignable(to, inner))
	}
	if inner, _ := unwrap(from, notUndef); inner != nil && !c.assignable(inner, Undef) {
		return c.assignable(to, inner)
	}
	switch to := to.(type) {
	case dataType:
		return to.accepts(from, c)
	case value.Reference:
		return referenceAccepts(to, from)
	}
	return false
}

func (c *comparison) throughAliases(to, from value.Type) bool {
	question := [2]value.Type{to, from}
	if slices.Contains(c.open, question) {
		return true
	}
	to, from = Unalias(to), Unalias(from)
	if is[*Alias](to) || is[*Alias](from) {
		return false // still being defined
	}
	c.open = append(c.open, question)
	defer func() { c.open = c.open[:len(c.open)-1] }()
	return c.assignable(to, from)
}

func (c *comparison) allAssignable(to value.Type, from []value.Type) bool {
	return all(from, func(t value.Type) bool { return c.assignable(to, t) })
}
