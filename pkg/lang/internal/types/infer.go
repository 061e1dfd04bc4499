package types

import (
	"slices"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/semver"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/uri"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Infer returns the most specific type of v: a Tuple for an array, and a Struct for a hash of names.
func Infer(v value.Value) value.Type {
	switch v := v.(type) {
	case value.Array:
		if len(v) > 0 {
			return &tupleType{elements: inferEach(v), size: unbounded}
		}
	case *value.Hash:
		if v.Len() > 0 {
			return inferHash(v)
		}
	case semver.Version:
		return &semVerType{[]*semver.Range{semver.Only(v)}}
	}
	return InferReduced(v)
}

func inferEach(values value.Array) []value.Type {
	ts := make([]value.Type, len(values))
	for i, v := range values {
		ts[i] = Infer(v)
	}
	return ts
}

func inferHash(hash *value.Hash) value.Type {
	var members []member
	for key, element := range hash.All() {
		name, _ := key.(value.String)
		if name == "" {
			// Only strings that are not empty can be the keys of a Struct.
			keys := variantOf(inferEach(hash.Keys())...)
			elements := variantOf(inferEach(hash.Values())...)
			return newHash(keys, elements, exactly(hash.Len()))
		}
		members = append(members, member{name: string(name), element: Infer(element)})
	}
	return &structType{members}
}

// InferReduced returns the type of v in which the elements of a collection share one type.
func InferReduced(v value.Value) value.Type {
	switch v := v.(type) {
	case value.Boolean:
		return &booleanType{v}
	case value.Integer:
		return &integerType{bounds{min: int64(v), max: int64(v)}}
	case value.Float:
		return &floatType{min: float64(v), max: float64(v)}
	case value.String:
		return literalString(v)
	case value.Regexp:
		return &regexpType{v}
	case value.Timestamp, value.Timespan:
		return &timeType{name: v.TypeName(), min: v, max: v}
	case value.Array:
		return newArray(inferCommon(v), exactly(len(v)))
	case *value.Hash:
		return newHash(inferCommon(v.Keys()), inferCommon(v.Values()), exactly(v.Len()))
	case value.Sensitive:
		return wrap(sensitive, InferReduced(v.Unwrap()))
	case value.Type:
		return wrap(typeOf, v)
	case *uri.URI:
		return &uriType{v.Parts()}
	case *Iterator:
		return wrap(iterator, v.element())
	case *Instance:
		return v.infer()
	}
	if t, ok := Builtin(v.TypeName()); ok {
		return t
	}
	return Any
}

// inferCommon returns one type that covers all the values.
func inferCommon(values value.Array) value.Type {
	// Folding a long list of strings one by one would take quadratic time.
	if len(values) > 2 && all(values, is[value.String]) {
		if enum := enumOf(values); len(enum.texts) > 1 {
			return enum
		}
	}
	var shared value.Type = unit
	for _, v := range values {
		shared = commonType(shared, InferReduced(v))
	}
	return shared
}

func enumOf(values value.Array) *enumType {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = v.String()
	}
	return newEnum(texts, false)
}

// commonType returns a narrow type that both a and b are assignable to, ignoring undef.
func commonType(a, b value.Type) value.Type {
	switch {
	case a == Undef, a == unit:
		return b
	case b == Undef, Assignable(a, b):
		return a
	case Assignable(b, a):
		return b
	}
	if t := commonOfKind(a, b); t != nil {
		return t
	}
	for _, t := range []value.Type{Numeric, ScalarData, Scalar, Data, RichData} {
		if Assignable(t, a) && Assignable(t, b) {
			return t
		}
	}
	return Any
}

// commonOfKind is commonType for two types of the same kind, and otherwise nil.
func commonOfKind(a, b value.Type) value.Type {
	if texts, ok := literalsOf(a); ok {
		if more, ok := literalsOf(b); ok {
			return enumOf(slices.Concat(texts, more))
		}
	}
	switch a := a.(type) {
	case *integerType:
		if b, ok := b.(*integerType); ok {
			return &integerType{bounds{min: min(a.min, b.min), max: max(a.max, b.max)}}
		}
	case *floatType:
		if b, ok := b.(*floatType); ok {
			return &floatType{min: min(a.min, b.min), max: max(a.max, b.max)}
		}
	case *regexpType:
		if is[*regexpType](b) {
			return &regexpType{}
		}
	case *arrayType:
		if b, ok := b.(*arrayType); ok {
			return newArray(commonType(a.element, b.element), unbounded)
		}
	case *hashType:
		if b, ok := b.(*hashType); ok {
			return newHash(commonType(a.key, b.key), commonType(a.element, b.element), unbounded)
		}
	case *wrapperType:
		if inner, ok := unwrap(b, typeOf); ok && a.kind == typeOf {
			common := commonType(orAny(a.inner), orAny(inner))
			return wrap(typeOf, common)
		}
	case value.Reference:
		if b, ok := b.(value.Reference); ok && a.Type == b.Type {
			return value.Reference{Type: a.Type}
		} else if ok && a.Type != "Class" && b.Type != "Class" {
			return value.Reference{}
		}
	}
	return nil
}

// Generalize drops the ranges, sizes and literal values from t.
func Generalize(t value.Type) value.Type {
	switch t := t.(type) {
	case *integerType:
		return Integer
	case *floatType:
		return Float
	case *booleanType:
		return Boolean
	case *stringType:
		return String
	case *enumType:
		if len(t.texts) == 0 {
			return String
		}
		size := exactly(utf8.RuneCountInString(t.texts[0]))
		for _, text := range t.texts {
			n := int64(utf8.RuneCountInString(text))
			size = bounds{min: min(size.min, n), max: max(size.max, n)}
		}
		return &stringType{size: size}
	case *timeType:
		return &timeType{name: t.name}
	case *uriType:
		return &uriType{}
	case *extensionType:
		return t.base
	case *collectionType:
		return &collectionType{unbounded}
	case *arrayType:
		return newArray(Generalize(t.element), unbounded)
	case *hashType:
		if t.size == exactly(0) {
			return t
		}
		return newHash(Generalize(t.key), Generalize(t.element), unbounded)
	}
	return withNested(t, Generalize)
}
