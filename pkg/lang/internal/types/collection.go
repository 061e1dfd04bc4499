package types

import (
	"slices"

	"github.com/bunraku-project/bunraku/pkg/value"
)

type collectionType struct{ size bounds }

func (t *collectionType) expression() (string, value.Array) { return "Collection", t.size.parameters() }

func (t *collectionType) IsInstance(v value.Value) bool {
	switch v := v.(type) {
	case value.Array:
		return t.size.holds(len(v))
	case *value.Hash:
		return t.size.holds(v.Len())
	}
	return false
}

func (t *collectionType) accepts(from value.Type, _ *comparison) bool {
	size, ok := sizeOf(from)
	return ok && t.size.coversSize(size)
}

// sizeOf returns the sizes that a type of collection allows, as assignability sees them.
func sizeOf(t value.Type) (bounds, bool) {
	switch t := t.(type) {
	case *collectionType:
		return t.size, true
	case *arrayType:
		return t.size, true
	case *hashType:
		return t.size, true
	case *tupleType:
		return t.sizes(), true
	case *structType:
		return exactly(len(t.members)), true
	}
	return unbounded, false
}

type arrayType struct {
	element value.Type
	size    bounds
}

func newArray(element value.Type, size bounds) *arrayType {
	if size == exactly(0) {
		element = unit
	}
	return &arrayType{element, size}
}

func (t *arrayType) expression() (string, value.Array) {
	if t.size == exactly(0) || t.element == Any && t.size == unbounded {
		return "Array", t.size.parameters()
	}
	return "Array", append(value.Array{t.element}, t.size.parameters()...)
}

func (t *arrayType) IsInstance(v value.Value) bool {
	array, ok := v.(value.Array)
	return ok && t.size.holds(len(array)) && (t.element == Any || all(array, t.element.IsInstance))
}

func (t *arrayType) accepts(from value.Type, c *comparison) bool {
	switch from := from.(type) {
	case *arrayType:
		return t.size.coversSize(from.size) && c.assignable(t.element, from.element)
	case *tupleType:
		return t.size.coversSize(from.sizes()) && c.allAssignable(t.element, from.elements)
	}
	return false
}

type tupleType struct {
	// The last of the elements repeats, if the size allows more.
	elements []value.Type
	// size is unbounded if it was not given.
	size bounds
}

// sizes returns the lengths that the tuple allows. If none was given, that is the number of its types.
func (t *tupleType) sizes() bounds {
	if t.size == unbounded && len(t.elements) > 0 {
		return exactly(len(t.elements))
	}
	return t.size
}

// at returns the type of the element at a position.
func (t *tupleType) at(i int) value.Type {
	if len(t.elements) == 0 {
		return Any
	}
	return t.elements[min(i, len(t.elements)-1)]
}

func (t *tupleType) expression() (string, value.Array) {
	return "Tuple", append(asValues(t.elements), t.size.parameters()...)
}

func (t *tupleType) IsInstance(v value.Value) bool {
	array, ok := v.(value.Array)
	if !ok || !t.sizes().holds(len(array)) {
		return false
	}
	for i, element := range array {
		if !t.at(i).IsInstance(element) {
			return false
		}
	}
	return true
}

func (t *tupleType) accepts(from value.Type, c *comparison) bool {
	switch from := from.(type) {
	case *arrayType:
		// Only the positions that the array can reach have to accept its elements.
		reached := t.elements[:min(int64(len(t.elements)), from.size.max)]
		acceptsElement := func(e value.Type) bool { return c.assignable(e, from.element) }
		return t.sizes().coversSize(from.size) && all(reached, acceptsElement)
	case *tupleType:
		for i, element := range from.elements {
			if !c.assignable(t.at(i), element) {
				return false
			}
		}
		return t.sizes().coversSize(from.sizes())
	}
	return false
}

type hashType struct {
	key, element value.Type
	size         bounds
}

func newHash(key, element value.Type, size bounds) *hashType {
	if size == exactly(0) {
		key, element = unit, unit
	}
	return &hashType{key, element, size}
}

func (t *hashType) expression() (string, value.Array) {
	if t.size == exactly(0) || t.key == Any && t.element == Any && t.size == unbounded {
		return "Hash", t.size.parameters()
	}
	return "Hash", append(value.Array{t.key, t.element}, t.size.parameters()...)
}

func (t *hashType) IsInstance(v value.Value) bool {
	hash, ok := v.(*value.Hash)
	if !ok || !t.size.holds(hash.Len()) {
		return false
	}
	if t.key == Any && t.element == Any {
		return true
	}
	for i := range hash.Len() {
		if key, element := hash.At(i); !t.key.IsInstance(key) || !t.element.IsInstance(element) {
			return false
		}
	}
	return true
}

func (t *hashType) accepts(from value.Type, c *comparison) bool {
	switch from := from.(type) {
	case *hashType:
		return t.size.coversSize(from.size) && c.assignable(t.key, from.key) && c.assignable(t.element, from.element)
	case *structType:
		acceptsMember := func(m member) bool {
			return t.key.IsInstance(value.String(m.name)) && c.assignable(t.element, m.element)
		}
		return t.size.holds(len(from.members)) && all(from.members, acceptsMember)
	}
	return false
}

type structType struct {
	members []member
}

type member struct {
	name string
	// optional is set if the key may be missing.
	optional bool
	element  value.Type
}

func (t *structType) member(name string) (member, bool) {
	i := slices.IndexFunc(t.members, func(m member) bool { return m.name == name })
	if i < 0 {
		return member{}, false
	}
	return t.members[i], true
}

func (t *structType) expression() (string, value.Array) {
	if len(t.members) == 0 {
		return "Struct", nil
	}
	members := value.NewHash(len(t.members))
	for _, m := range t.members {
		var key value.Value = value.String(m.name)
		// A key is optional by default if its type takes undef. Only a departure from that is written out.
		implied := Assignable(m.element, Undef)
		switch {
		case m.optional && !implied:
			key = &wrapperType{kind: optional, inner: literalString(value.String(m.name))}
		case !m.optional && implied:
			key = &wrapperType{kind: notUndef, inner: literalString(value.String(m.name))}
		}
		members.Set(key, m.element)
	}
	return "Struct", value.Array{members}
}

func (t *structType) IsInstance(v value.Value) bool {
	hash, ok := v.(*value.Hash)
	if !ok {
		return false
	}
	matched := 0
	for _, m := range t.members {
		element, present := hash.Lookup(m.name)
		if present {
			matched++
		}
		if present && !m.element.IsInstance(element) || !present && !m.optional {
			return false
		}
	}
	return matched == hash.Len()
}

func (t *structType) accepts(from value.Type, c *comparison) bool {
	switch from := from.(type) {
	case *structType:
		isKnown := func(m member) bool {
			_, ok := t.member(m.name)
			return ok
		}
		isSatisfied := func(m member) bool {
			other, present := from.member(m.name)
			if !present {
				return m.optional
			}
			return (m.optional || !other.optional) && c.assignable(m.element, other.element)
		}
		return all(from.members, isKnown) && all(t.members, isSatisfied)
	case *hashType:
		isOptional := func(m member) bool { return m.optional }
		required := slices.DeleteFunc(slices.Clone(t.members), isOptional)
		size := bounds{min: int64(len(required)), max: int64(len(t.members))}
		isSatisfied := func(m member) bool {
			return c.assignable(String, from.key) && c.assignable(m.element, from.element)
		}
		return size.coversSize(from.size) && all(required, isSatisfied)
	}
	return false
}
