package types

import (
	"fmt"
	"slices"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// Alias is a named type. It is made first and resolved afterwards, so that its
// definition can mention it. Share it only once it is resolved.
type Alias struct {
	name    string
	target  value.Type
	builtin bool
	// test is a faster equivalent of target.IsInstance, or nil.
	test func(value.Value) bool
}

// NewAlias returns an alias that has no instances until it is resolved.
func NewAlias(name string) *Alias { return &Alias{name: name} }

// Resolve gives the alias its meaning. An Object type without a name takes the alias's name.
func (a *Alias) Resolve(t value.Type) error {
	if object, ok := t.(*objectType); ok && object.name == "" && object.spec != nil {
		named := *object
		named.name = a.name
		named.inline = false
		t = &named
	}
	t = a.without(normalize(t))
	if t == nil {
		return fmt.Errorf("the type alias %s is defined only in terms of itself", a.name)
	}
	a.target = t
	return a.checkDefinition()
}

// without drops the choices of t that lead straight back to the alias a. They add no instance, and checking one would
// never end. It returns nil if nothing is left.
func (a *Alias) without(t value.Type) value.Type {
	switch t := t.(type) {
	case *Alias:
		if t == a {
			return nil
		}
		if t.target != nil && !t.builtin {
			if rest := a.without(t.target); rest != t.target {
				return rest
			}
		}
	case *variantType:
		if rest := mapTypes(t.choices, a.without); !slices.Equal(rest, t.choices) {
			rest = slices.DeleteFunc(rest, isNil)
			if len(rest) == 0 {
				return nil
			}
			return variantOf(rest...)
		}
	case *wrapperType:
		if t.inner == nil || t.kind != optional && t.kind != notUndef {
			break
		}
		switch rest := a.without(t.inner); {
		case rest == nil && t.kind == notUndef:
			return nil
		case rest != t.inner:
			return wrap(t.kind, rest)
		}
	case *initType:
		if t.target != nil && a.without(t.target) != t.target {
			return nil
		}
	}
	return t
}

func isNil(t value.Type) bool { return t == nil }

// Unalias returns the type that t stands for.
func Unalias(t value.Type) value.Type {
	for {
		alias, ok := t.(*Alias)
		if !ok || alias.target == nil {
			return t
		}
		t = alias.target
	}
}

// TypeName implements [value.Value].
func (*Alias) TypeName() string { return typeOf }

// String gives the name and the definition.
func (a *Alias) String() string { return format(a, expanded) }

// Key implements [value.Keyed].
func (a *Alias) Key() string { return a.name }

// IsInstance implements [value.Type].
func (a *Alias) IsInstance(v value.Value) bool {
	if a.test != nil {
		return a.test(v)
	}
	return a.target != nil && a.target.IsInstance(v)
}

func (a *Alias) expression() (string, value.Array) { return a.name, nil }

func (a *Alias) accepts(from value.Type, c *comparison) bool { return c.throughAliases(a, from) }

func dataAlias() *Alias {
	a := &Alias{name: "Data", builtin: true, test: isData}
	hash := &hashType{key: String, element: a, size: unbounded}
	array := &arrayType{element: a, size: unbounded}
	a.target = &variantType{[]value.Type{ScalarData, Undef, hash, array}}
	return a
}

func isData(v value.Value) bool {
	switch v := v.(type) {
	case value.String, value.Integer, value.Float, value.Boolean, value.Undef:
		return true
	case value.Array:
		return all(v, isData)
	case *value.Hash:
		for i := range v.Len() {
			if key, element := v.At(i); !is[value.String](key) || !isData(element) {
				return false
			}
		}
		return true
	}
	return false
}

func richDataAlias() *Alias {
	a := &Alias{name: "RichData", builtin: true}
	hash := &hashType{key: richDataKey, element: a, size: unbounded}
	array := &arrayType{element: a, size: unbounded}
	a.target = &variantType{[]value.Type{
		Scalar, Undef, hash, array, Binary, defaultType, &wrapperType{kind: sensitive}, &wrapperType{kind: typeOf}, typeSet, &uriType{}, Object,
	}}
	return a
}
