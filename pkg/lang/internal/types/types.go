// Package types is Puppet's data type system: the types, what is an instance of
// each, which is assignable to which, inference, and a parser of type expressions.
//
// Every type is a [value.Type], immutable and safe to share between compiles.
// Resource and class references are [value.Reference].
//
// IsInstance and [Assignable] cannot return an error, yet a pattern that times
// out is not a mismatch. They then panic with a *rubyregexp.TimeoutError, which
// the evaluator turns into a located error. The same goes for a [ComparisonTooDeepError].
package types

import (
	"strings"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// Types without parameters.
var (
	Any        value.Type = basicType("Any")
	Undef      value.Type = basicType("Undef")
	Scalar     value.Type = basicType("Scalar")
	ScalarData value.Type = basicType("ScalarData")
	Numeric    value.Type = basicType("Numeric")
	Binary     value.Type = basicType("Binary")
	Boolean    value.Type = &booleanType{}
	Integer    value.Type = &integerType{unbounded}
	Float      value.Type = anyFloat()
	String     value.Type = &stringType{size: unbounded}
	Array      value.Type = &arrayType{element: Any, size: unbounded}
	Hash       value.Type = &hashType{key: Any, element: Any, size: unbounded}
	Object     value.Type = &objectType{}

	// Data is the type of the values that JSON can hold. RichData is the type of the values that a catalog can hold.
	Data     value.Type = dataAlias()
	RichData value.Type = richDataAlias()
)

const (
	// unit is the element type of an empty collection: assignable to and from everything.
	unit         = basicType("Unit")
	defaultType  = basicType("Default")
	rangeType    = basicType("SemVerRange")
	catalogEntry = basicType("CatalogEntry")
	typeSet      = basicType("TypeSet")
)

var (
	richDataKey = &Alias{name: "RichDataKey", builtin: true, target: &variantType{[]value.Type{String, Numeric}}}

	builtins = map[string]value.Type{
		"annotation":          annotationType,
		"any":                 Any,
		"array":               Array,
		"binary":              Binary,
		"boolean":             Boolean,
		"callable":            &callableType{},
		"catalogentry":        catalogEntry,
		"class":               value.Reference{Type: "Class"},
		"collection":          &collectionType{unbounded},
		"data":                Data,
		"default":             defaultType,
		"deferred":            deferredType,
		"enum":                &enumType{},
		"error":               errorType,
		"float":               Float,
		"hash":                Hash,
		"init":                &initType{},
		"integer":             Integer,
		"iterable":            &wrapperType{kind: iterable},
		"iterator":            &wrapperType{kind: iterator},
		"notundef":            &wrapperType{kind: notUndef},
		"numeric":             Numeric,
		"object":              Object,
		"optional":            &wrapperType{kind: optional},
		"pattern":             &patternType{},
		"puppet::lookupkey":   &Alias{name: "Puppet::LookupKey", builtin: true, target: richDataKey},
		"puppet::lookupvalue": &Alias{name: "Puppet::LookupValue", builtin: true, target: RichData},
		"regexp":              &regexpType{},
		"resource":            value.Reference{},
		"richdata":            RichData,
		"richdatakey":         richDataKey,
		"runtime":             &runtimeType{},
		"scalar":              Scalar,
		"scalardata":          ScalarData,
		"semver":              &semVerType{},
		"semverrange":         rangeType,
		"sensitive":           &wrapperType{kind: sensitive},
		"string":              String,
		"struct":              &structType{},
		"timespan":            &timeType{name: "Timespan"},
		"timestamp":           &timeType{name: "Timestamp"},
		"tuple":               &tupleType{size: unbounded},
		"type":                &wrapperType{kind: typeOf},
		"typeset":             typeSet,
		"undef":               Undef,
		"unit":                unit,
		"uri":                 &uriType{},
		"variant":             &variantType{},
	}
)

// Builtin returns the type of that name that needs no definition. Case does not count.
func Builtin(name string) (value.Type, bool) {
	name = strings.TrimPrefix(name, "::")
	// The buffer fits the longest built-in name. Using it saves the allocation that strings.ToLower would make.
	var lower [len("puppet::lookupvalue")]byte
	if len(name) > len(lower) {
		return nil, false
	}
	for i, c := range []byte(name) {
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		lower[i] = c
	}
	t, ok := builtins[string(lower[:len(name)])]
	return t, ok
}

// dataType is every type of this package.
type dataType interface {
	value.Type
	// expression returns the name and the parameters that spell the type.
	expression() (name string, parameters value.Array)
	// accepts reports whether every instance of from is an instance of this type. The caller has already taken apart any
	// alias, Variant or Optional in from. Nested types are compared through c.
	accepts(from value.Type, c *comparison) bool
}

// Name returns the name of t without its parameters.
func Name(t value.Type) string {
	if t, ok := t.(dataType); ok {
		name, _ := t.expression()
		return name
	}
	name, _, _ := strings.Cut(t.String(), "[")
	return name
}

func is[T any](v value.Value) bool {
	_, ok := v.(T)
	return ok
}

func mapTypes(ts []value.Type, f func(value.Type) value.Type) []value.Type {
	mapped := make([]value.Type, len(ts))
	for i, t := range ts {
		mapped[i] = f(t)
	}
	return mapped
}

func all[T any](items []T, test func(T) bool) bool {
	for _, item := range items {
		if !test(item) {
			return false
		}
	}
	return true
}

func asValues[T value.Value](items []T) value.Array {
	values := make(value.Array, len(items))
	for i, item := range items {
		values[i] = item
	}
	return values
}
