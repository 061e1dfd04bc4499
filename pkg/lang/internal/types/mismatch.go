package types

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/pkg/value"
)

const maxShownCharacters = 80

// DescribeMismatch says why v is not an instance of t, as a phrase that follows the name of
// what was checked: "expects Integer, got the string 'a', at ['www']['port']".
// It reveals nothing of a sensitive value.
func DescribeMismatch(t value.Type, v value.Value) string {
	problem, path := mismatch(t, v)
	if path != "" {
		return problem + ", at " + path
	}
	return problem
}

func mismatch(t value.Type, v value.Value) (problem, path string) {
	switch shape := shapeFor(t, v).(type) {
	case *arrayType:
		problem, path = elementMismatch(&tupleType{elements: []value.Type{shape.element}, size: bounds{min: 0, max: unbounded.max}}, v)
	case *tupleType:
		problem, path = elementMismatch(shape, v)
	case *hashType:
		problem, path = entryMismatch(shape, v)
	case *structType:
		problem, path = memberMismatch(shape, v)
	}
	if problem != "" {
		return problem, path
	}
	wanted := Literal(t)
	if definition := Literal(Unalias(t)); definition != wanted && len(definition) <= maxShownCharacters {
		wanted += " (" + definition + ")"
	}
	return "expects " + wanted + ", got " + Describe(v), ""
}

// shapeFor returns the only choice of t that is the same kind of collection as v, or nil.
func shapeFor(t value.Type, v value.Value) value.Type {
	switch t := Unalias(t).(type) {
	case *arrayType, *tupleType:
		if is[value.Array](v) {
			return t
		}
	case *hashType, *structType:
		if is[*value.Hash](v) {
			return t
		}
	case *wrapperType:
		if t.kind == optional || t.kind == notUndef {
			return shapeFor(t.inner, v)
		}
	case *variantType:
		shapes := mapTypes(t.choices, func(choice value.Type) value.Type { return shapeFor(choice, v) })
		if shapes = slices.DeleteFunc(shapes, func(t value.Type) bool { return t == nil }); len(shapes) == 1 {
			return shapes[0]
		}
	}
	return nil
}

func mismatchAt(key value.Value, t value.Type, v value.Value) (problem, path string) {
	problem, path = mismatch(t, v)
	return problem, "[" + Literal(key) + "]" + path
}

func elementMismatch(t *tupleType, v value.Value) (problem, path string) {
	array, _ := v.(value.Array)
	for i, element := range array {
		if t.sizes().holds(len(array)) && t.at(i) != unit && !t.at(i).IsInstance(element) {
			return mismatchAt(value.Integer(i), t.at(i), element)
		}
	}
	return "", ""
}

func entryMismatch(t *hashType, v value.Value) (problem, path string) {
	hash, _ := v.(*value.Hash)
	for key, element := range hash.All() {
		if !t.key.IsInstance(key) {
			return fmt.Sprintf("expects keys of type %s, got %s", Literal(t.key), Describe(key)), ""
		}
		if !t.element.IsInstance(element) {
			return mismatchAt(key, t.element, element)
		}
	}
	return "", ""
}

func memberMismatch(t *structType, v value.Value) (problem, path string) {
	hash, _ := v.(*value.Hash)
	for key, element := range hash.All() {
		name, _ := key.(value.String)
		m, known := t.member(string(name))
		if !known {
			names := make([]string, len(t.members))
			for i, m := range t.members {
				names[i] = m.name
			}
			return fmt.Sprintf("does not allow the key %s (the keys are: %s)", Literal(key), strings.Join(names, ", ")), ""
		}
		if !m.element.IsInstance(element) {
			return mismatchAt(key, m.element, element)
		}
	}
	for _, m := range t.members {
		if _, present := hash.Lookup(m.name); !present && !m.optional {
			return "needs the key " + Quote(m.name), ""
		}
	}
	return "", ""
}

// Describe names a value briefly, for a message. It reveals nothing of a sensitive one.
func Describe(v value.Value) string {
	switch v := v.(type) {
	case value.Undef, value.Default, value.Boolean:
		return Literal(v)
	case value.Integer:
		return "the integer " + v.String()
	case value.Float:
		return "the float " + v.String()
	case value.String:
		if length := utf8.RuneCountInString(string(v)); length > maxShownCharacters {
			return fmt.Sprintf("a string of %d characters", length)
		}
		return "the string " + Literal(v)
	case value.Array:
		return fmt.Sprintf("an array of size %d", len(v))
	case *value.Hash:
		return fmt.Sprintf("a hash of size %d", v.Len())
	case value.Reference:
		return "the reference " + v.String()
	case value.Type:
		return "the type " + Literal(v)
	}
	return "a value of type " + v.TypeName()
}
