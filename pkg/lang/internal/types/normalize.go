package types

import (
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// withNested returns t with f applied to each type directly inside it.
func withNested(t value.Type, f func(value.Type) value.Type) value.Type {
	switch t := t.(type) {
	case *arrayType:
		return newArray(f(t.element), t.size)
	case *hashType:
		return newHash(f(t.key), f(t.element), t.size)
	case *tupleType:
		return &tupleType{elements: mapTypes(t.elements, f), size: t.size}
	case *variantType:
		return variantOf(mapTypes(t.choices, f)...)
	case *structType:
		members := slices.Clone(t.members)
		for i := range members {
			members[i].element = f(members[i].element)
		}
		return &structType{members}
	case *wrapperType:
		if t.inner != nil {
			return wrap(t.kind, f(t.inner))
		}
	}
	return t
}

// normalize simplifies the definition of an alias. As in Puppet, that also drops
// the size of a Collection and of an Array of Any, which modules unknowingly rely on.
func normalize(t value.Type) value.Type {
	switch t := withNested(t, normalize).(type) {
	case *collectionType:
		return &collectionType{unbounded}
	case *arrayType:
		if t.element == Any {
			return Array
		}
		return t
	case *wrapperType:
		return normalizeWrapper(t)
	case *variantType:
		return normalizeVariant(t.choices)
	default:
		return t
	}
}

func normalizeWrapper(t *wrapperType) value.Type {
	if t.inner == nil || t.kind != optional && t.kind != notUndef {
		return t
	}
	// In Optional[NotUndef[T]] and NotUndef[Optional[T]], the outer type decides.
	nested, isWrapper := t.inner.(*wrapperType)
	if isWrapper && nested.kind != t.kind && (nested.kind == optional || nested.kind == notUndef) {
		return normalizeWrapper(wrap(t.kind, nested.inner))
	}
	// Nothing can be said yet of an alias that is still being defined.
	if alias, ok := Unalias(t.inner).(*Alias); ok && alias.target == nil {
		return t
	}
	// The wrapper is dropped if the inner type already treats undef as the wrapper would.
	takesUndef := Assignable(t.inner, Undef)
	if takesUndef == (t.kind == optional) {
		return t.inner
	}
	return t
}

// normalizeVariant turns a Variant that takes undef into an Optional, and merges its Enums, Patterns and Integers.
func normalizeVariant(choices []value.Type) value.Type {
	var defined []value.Type
	takesUndef := false
	for _, choice := range choices {
		inner, isOptional := unwrap(choice, optional)
		switch {
		case inner != nil:
			defined = append(defined, inner)
		case !isOptional && choice != Undef:
			defined = append(defined, choice)
		}
		takesUndef = takesUndef || isOptional || choice == Undef
	}
	if takesUndef {
		rest := normalize(variantOf(defined...))
		return normalizeWrapper(wrap(optional, rest))
	}
	// Enums that ignore case are merged apart from those that do not.
	choices = mergeEnums(choices, false)
	choices = mergeEnums(choices, true)
	if patterns, others := partition(choices, func(*patternType) bool { return true }); len(patterns) > 1 {
		// Pattern types are always valid parameters, so this cannot fail.
		merged, _ := newPattern(asValues(patterns))
		choices = slices.Concat(others, []value.Type{merged})
	}
	if integers, others := partition(choices, func(*integerType) bool { return true }); len(integers) > 1 {
		choices = append(mergeIntegers(integers), others...)
	}
	return variantOf(choices...)
}

func partition[T value.Type](choices []value.Type, wanted func(T) bool) (found []T, others []value.Type) {
	for _, choice := range choices {
		if t, ok := choice.(T); ok && wanted(t) {
			found = append(found, t)
		} else {
			others = append(others, choice)
		}
	}
	return found, others
}

func mergeEnums(choices []value.Type, ignoreCase bool) []value.Type {
	enums, others := partition(choices, func(t *enumType) bool { return len(t.texts) > 0 && t.ignoreCase == ignoreCase })
	if len(enums) < 2 {
		return choices
	}
	var texts []string
	for _, enum := range enums {
		for _, text := range enum.texts {
			if ignoreCase {
				text = strings.ToLower(text)
			}
			texts = append(texts, text)
		}
	}
	return append(others, newEnum(texts, ignoreCase))
}

// mergeIntegers joins ranges that touch, from the last to the first.
func mergeIntegers(ranges []*integerType) []value.Type {
	var merged []value.Type
	for len(ranges) > 0 {
		last := len(ranges) - 1
		joined := ranges[last].bounds
		ranges = slices.DeleteFunc(ranges[:last], func(other *integerType) bool {
			low := max(joined.min, other.min)
			high := min(joined.max, other.max)
			if low > high && low-1 != high {
				return false
			}
			joined = bounds{min: min(joined.min, other.min), max: max(joined.max, other.max)}
			return true
		})
		merged = append(merged, &integerType{joined})
	}
	return merged
}
