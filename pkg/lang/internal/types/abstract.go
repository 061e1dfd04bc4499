package types

import (
	"slices"

	"github.com/bunraku-project/bunraku/pkg/value"
)

type variantType struct {
	choices []value.Type
}

// variantOf makes a Variant of the choices, flattened and without duplicates. A single choice is returned as it is.
func variantOf(choices ...value.Type) value.Type {
	var flat []value.Type
	seen := value.NewHash(len(choices))
	for _, choice := range flattenVariants(choices) {
		seen.Set(choice, choice)
		if seen.Len() > len(flat) {
			flat = append(flat, choice)
		}
	}
	if len(flat) == 1 {
		return flat[0]
	}
	return &variantType{flat}
}

func flattenVariants(choices []value.Type) []value.Type {
	flat := make([]value.Type, 0, len(choices))
	for _, choice := range choices {
		if nested, ok := choice.(*variantType); ok {
			flat = append(flat, nested.choices...)
		} else {
			flat = append(flat, choice)
		}
	}
	return flat
}

func (t *variantType) expression() (string, value.Array) { return "Variant", asValues(t.choices) }

func (t *variantType) IsInstance(v value.Value) bool {
	for _, choice := range t.choices {
		if choice.IsInstance(v) {
			return true
		}
	}
	return false
}

func (t *variantType) accepts(from value.Type, c *comparison) bool {
	return slices.ContainsFunc(t.choices, func(choice value.Type) bool { return c.assignable(choice, from) })
}

// The kinds of wrapperType.
const (
	optional  = "Optional"
	notUndef  = "NotUndef"
	typeOf    = "Type"
	sensitive = "Sensitive"
	iterable  = "Iterable"
	iterator  = "Iterator"
)

// wrapperType is a type whose one parameter is a type.
type wrapperType struct {
	kind string
	// inner is nil if it was not given.
	inner value.Type
}

func wrap(kind string, inner value.Type) *wrapperType {
	if kind == sensitive && inner != nil {
		inner = Generalize(inner)
	}
	if inner == Any && (kind == sensitive || kind == notUndef) {
		inner = nil
	}
	return &wrapperType{kind, inner}
}

func unwrap(t value.Type, kind string) (inner value.Type, ok bool) {
	if w, ok := t.(*wrapperType); ok && w.kind == kind {
		return w.inner, true
	}
	return nil, false
}

func orAny(t value.Type) value.Type {
	if t == nil {
		return Any
	}
	return t
}

func (t *wrapperType) expression() (string, value.Array) {
	// Optional and NotUndef show the type of one string as that string, as in Optional['name'].
	if text, ok := t.inner.(*stringType); ok && text.only != nil && (t.kind == optional || t.kind == notUndef) {
		return t.kind, optionalParameter(text.only)
	}
	return t.kind, optionalParameter(t.inner)
}

func (t *wrapperType) IsInstance(v value.Value) bool {
	switch t.kind {
	case optional:
		return value.IsUndef(v) || t.inner != nil && t.inner.IsInstance(v)
	case notUndef:
		return !value.IsUndef(v) && (t.inner == nil || t.inner.IsInstance(v))
	case typeOf:
		other, ok := v.(value.Type)
		return ok && (t.inner == nil || Assignable(t.inner, other))
	case sensitive:
		secret, ok := v.(value.Sensitive)
		return ok && (t.inner == nil || t.inner.IsInstance(secret.Unwrap()))
	case iterable:
		if t.inner == nil || t.inner == Any {
			return isIterable(v)
		}
	case iterator:
		if t.inner == nil || !is[*Iterator](v) {
			return is[*Iterator](v)
		}
	}
	return Assignable(t, InferReduced(v))
}

func (t *wrapperType) accepts(from value.Type, c *comparison) bool {
	switch t.kind {
	case optional:
		return from == Undef || c.assignable(orAny(t.inner), from)
	case notUndef:
		if inner, ok := unwrap(from, notUndef); ok {
			return c.assignable(orAny(t.inner), orAny(inner))
		}
		return !c.assignable(from, Undef) && c.assignable(orAny(t.inner), from)
	case iterable:
		element, ok := elementOf(from)
		return ok && c.assignable(orAny(t.inner), element)
	}
	inner, ok := unwrap(from, t.kind)
	return ok && c.assignable(orAny(t.inner), orAny(inner))
}

// character is the type of a one-character string. It is shared, since a comparison recognises a repeated type by its
// pointer.
var character = &stringType{size: exactly(1)}

// elementOf returns the type of the elements that iterating over an instance of t yields.
func elementOf(t value.Type) (value.Type, bool) {
	switch t := t.(type) {
	case *integerType:
		return Integer, true
	case *stringType, *enumType:
		return character, true
	case *collectionType:
		return Any, true
	case *arrayType:
		return t.element, true
	case *tupleType:
		return variantOf(t.elements...), true
	case *hashType:
		return &tupleType{elements: []value.Type{t.key, t.element}, size: exactly(2)}, true
	case *structType:
		var keys, elements []value.Type
		for _, m := range t.members {
			keys = append(keys, literalString(value.String(m.name)))
			elements = append(elements, m.element)
		}
		return &tupleType{elements: []value.Type{variantOf(keys...), variantOf(elements...)}, size: exactly(2)}, true
	case *wrapperType:
		isIterableType := t.kind == typeOf && t.inner != nil && isIterable(t.inner)
		return orAny(t.inner), t.kind == iterable || t.kind == iterator || isIterableType
	}
	return nil, false
}

// callableType describes a lambda or a function. Neither is a value, so it has no instances.
type callableType struct {
	// Each of these is nil if it was not given.
	parameters *tupleType
	block      value.Type
	result     value.Type
}

func (t *callableType) expression() (string, value.Array) {
	if t.parameters == nil {
		return "Callable", nil
	}
	parameters := slices.DeleteFunc(asValues(t.parameters.elements), func(v value.Value) bool { return v == unit })
	parameters = slices.Concat(parameters, t.parameters.size.parameters(), optionalParameter(t.block))
	if t.result != nil {
		return "Callable", value.Array{parameters, t.result}
	}
	return "Callable", parameters
}

func (*callableType) IsInstance(value.Value) bool { return false }

func (t *callableType) accepts(from value.Type, c *comparison) bool {
	other, ok := from.(*callableType)
	if !ok || t.parameters == nil {
		return ok
	}
	block := func(t *callableType) value.Type {
		if t.block == nil {
			return Undef
		}
		return t.block
	}
	// The other Callable must take at least the parameters and the block that t takes, and its return type must fit t's.
	return other.parameters != nil &&
		c.assignable(other.parameters, t.parameters) &&
		c.assignable(block(other), block(t)) &&
		c.assignable(orAny(t.result), orAny(other.result))
}

// Alternatives returns the choices of a Variant, or the regular expressions of a Pattern or Regexp type.
func Alternatives(t value.Type) (value.Array, bool) {
	if variant, ok := Unalias(t).(*variantType); ok {
		return asValues(variant.choices), true
	}
	patterns, ok := Patterns(t)
	return asValues(patterns), ok
}

// Inner returns the T of Type[T], or nil.
func Inner(t value.Type) value.Type {
	if wrapper, ok := Unalias(t).(*wrapperType); ok && wrapper.kind == "Type" {
		return wrapper.inner
	}
	return nil
}
