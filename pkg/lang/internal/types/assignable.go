package types

import (
	"slices"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// Assignable reports whether every instance of from is an instance of to, as from <= to does.
func Assignable(to, from value.Type) bool {
	return new(comparison).assignable(to, from)
}

// FitsNamedParameter reports whether a class, a defined type or a template takes v for a parameter of type t.
// There, and only there, Puppet lets an Optional without a type stand for any value.
func FitsNamedParameter(t value.Type, v value.Value) bool {
	if t.IsInstance(v) {
		return true
	}
	lenient := isBareOptional(t) || walkParts(t).found(isBareOptional)
	return lenient && Assignable(t, Infer(v))
}

func isBareOptional(t value.Type) bool {
	inner, ok := unwrap(t, optional)
	return ok && inner == nil
}

// Equal is Puppet's ==, under which two types are equal if each is assignable to the other.
func Equal(a, b value.Value) bool {
	if a, ok := a.(value.Type); ok && !is[value.Reference](a) {
		b, ok := b.(value.Type)
		return ok && Assignable(a, b) && Assignable(b, a)
	}
	return value.Equal(a, b)
}

// comparison holds the pairs of types whose comparison is in progress, for aliases and Init types. Meeting a pair
// again means that the types are recursive. A recursive alias is then taken to be assignable, and an Init is not.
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

// throughAliases compares two types after replacing each alias with its definition.
func (c *comparison) throughAliases(to, from value.Type) bool {
	if !c.begin(to, from) {
		return true
	}
	defer c.end()
	to = Unalias(to)
	from = Unalias(from)
	if is[*Alias](to) || is[*Alias](from) {
		// A type that is still an alias here has not been resolved yet.
		return false
	}
	return c.assignable(to, from)
}

// begin records that a pair is being compared. It reports false if the pair is already in progress.
func (c *comparison) begin(to, from value.Type) bool {
	pair := [2]value.Type{to, from}
	if slices.Contains(c.open, pair) {
		return false
	}
	if len(c.open) == maxAliasNesting {
		panic(ComparisonTooDeepError{})
	}
	c.open = append(c.open, pair)
	return true
}

func (c *comparison) end() { c.open = c.open[:len(c.open)-1] }

func (c *comparison) allAssignable(to value.Type, from []value.Type) bool {
	return all(from, func(t value.Type) bool { return c.assignable(to, t) })
}
