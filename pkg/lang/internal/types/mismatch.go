package types

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// maxShownCharacters bounds the length of a string, or of an alias's definition, that a message shows.
const maxShownCharacters = 80

// maxProblems is how many mistakes in one value are listed.
const maxProblems = 20

// problem is one way in which a value does not fit a type.
type problem struct {
	text string
	// path leads to the part that is wrong, as in ['www']['port']. It is empty for the value itself.
	path string
}

// DescribeMismatch says why v is not an instance of t, as a phrase that follows the name of what was checked: "expects Integer, got the
// string 'a', at ['www']['port']". For a Struct it lists every mistake, and for an Array or a Hash the mistakes in the first wrong element.
// It reveals nothing of a sensitive value.
func DescribeMismatch(t value.Type, v value.Value) string {
	problems := mismatch(t, v)
	var phrases []string
	for _, p := range problems[:min(len(problems), maxProblems)] {
		if p.path != "" {
			p.text += ", at " + p.path
		}
		phrases = append(phrases, p.text)
	}
	if more := len(problems) - maxProblems; more > 0 {
		phrases = append(phrases, fmt.Sprintf("has %d more mistakes", more))
	}
	return strings.Join(phrases, "; and ")
}

func mismatch(t value.Type, v value.Value) []problem {
	var problems []problem
	switch shape := shapeFor(t, v).(type) {
	case *arrayType:
		// An Array is checked like a Tuple of any length whose one type repeats.
		asTuple := &tupleType{elements: []value.Type{shape.element}, size: bounds{min: 0, max: unbounded.max}}
		problems = elementMismatch(asTuple, v)
	case *tupleType:
		problems = elementMismatch(shape, v)
	case *hashType:
		problems = entryMismatch(shape, v)
	case *structType:
		problems = memberMismatch(shape, v)
	}
	if problems != nil {
		return problems
	}
	wanted := Literal(t)
	if definition := Literal(Unalias(t)); definition != wanted && len(definition) <= maxShownCharacters {
		wanted += " (" + definition + ")"
	}
	return []problem{{text: "expects " + wanted + ", got " + Describe(v)}}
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
		shapes = slices.DeleteFunc(shapes, isNil)
		if len(shapes) == 1 {
			return shapes[0]
		}
	}
	return nil
}

func mismatchAt(key value.Value, t value.Type, v value.Value) []problem {
	problems := mismatch(t, v)
	for i := range problems {
		problems[i].path = "[" + Literal(key) + "]" + problems[i].path
	}
	return problems
}

func elementMismatch(t *tupleType, v value.Value) []problem {
	array, _ := v.(value.Array)
	for i, element := range array {
		if t.sizes().holds(len(array)) && t.at(i) != unit && !t.at(i).IsInstance(element) {
			return mismatchAt(value.Integer(i), t.at(i), element)
		}
	}
	return nil
}

func entryMismatch(t *hashType, v value.Value) []problem {
	hash, _ := v.(*value.Hash)
	for key, element := range hash.All() {
		if !t.key.IsInstance(key) {
			return []problem{{text: fmt.Sprintf("expects keys of type %s, got %s", Literal(t.key), Describe(key))}}
		}
		if !t.element.IsInstance(element) {
			return mismatchAt(key, t.element, element)
		}
	}
	return nil
}

func memberMismatch(t *structType, v value.Value) []problem {
	hash, _ := v.(*value.Hash)
	var problems []problem
	var unknown []string
	for key, element := range hash.All() {
		name, _ := key.(value.String)
		m, known := t.member(string(name))
		if !known {
			unknown = append(unknown, Literal(key))
		} else if !m.element.IsInstance(element) {
			problems = append(problems, mismatchAt(key, m.element, element)...)
		}
	}
	if unknown != nil {
		problems = append(problems, unknownKeys(t, unknown))
	}
	for _, m := range t.members {
		if _, present := hash.Lookup(m.name); !present && !m.optional {
			problems = append(problems, problem{text: "needs the key " + Quote(m.name)})
		}
	}
	return problems
}

func unknownKeys(t *structType, unknown []string) problem {
	names := make([]string, len(t.members))
	for i, m := range t.members {
		names[i] = m.name
	}
	shown := strings.Join(unknown[:min(len(unknown), maxProblems)], " or ")
	if more := len(unknown) - maxProblems; more > 0 {
		shown += fmt.Sprintf(" or %d others", more)
	}
	return problem{text: fmt.Sprintf("does not allow the key %s (the keys are: %s)", shown, strings.Join(names, ", "))}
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
