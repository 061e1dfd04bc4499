package value

import (
	"cmp"
	"reflect"
	"slices"
	"strconv"
)

// Equal is Puppet's ==. Strings ignore ASCII case, numbers compare by size,
// and the order of a hash does not count.
func Equal(a, b Value) bool {
	switch a := a.(type) {
	case String:
		b, ok := b.(String)
		return ok && len(a) == len(b) && compareFolded(a, b) == 0
	case Integer, Float:
		order, ok := compareNumbers(a, b)
		return ok && order == 0
	case Array:
		b, ok := b.(Array)
		return ok && slices.EqualFunc(a, b, Equal)
	case *Hash:
		return sameEntries(a, b, Equal)
	case Keyed:
		return Identical(a, b)
	case Ordered:
		order, ok := a.CompareTo(b)
		return ok && order == 0
	}
	return Identical(a, b)
}

// Identical is the stricter match of hash keys: case counts, and 1 is not 1.0.
func Identical(a, b Value) bool {
	switch a := a.(type) {
	case String, Integer, Float, Boolean, Undef, Default, Binary, Timespan:
		return a == b
	case Array:
		b, ok := b.(Array)
		return ok && slices.EqualFunc(a, b, Identical)
	case *Hash:
		return sameEntries(a, b, Identical)
	}
	return reflect.TypeOf(a) == reflect.TypeOf(b) && objectKey(a) == objectKey(b)
}

func sameEntries(a *Hash, other Value, same func(a, b Value) bool) bool {
	b, ok := other.(*Hash)
	if !ok || a.Len() != b.Len() {
		return false
	}
	for key, mine := range a.All() {
		if theirs, ok := b.Get(key); !ok || !same(mine, theirs) {
			return false
		}
	}
	return true
}

// Compare orders two values as < and > do, and reports false if they have no
// order. Strings ignore ASCII case.
func Compare(a, b Value) (int, bool) {
	switch a := a.(type) {
	case String:
		b, ok := b.(String)
		return compareFolded(a, b), ok
	case Integer, Float:
		return compareNumbers(a, b)
	case Ordered:
		return a.CompareTo(b)
	}
	return 0, false
}

func compareNumbers(a, b Value) (int, bool) {
	if b, ok := b.(Ordered); ok {
		order, ok := b.CompareTo(a)
		return -order, ok
	}
	i, aIsInteger := a.(Integer)
	j, bIsInteger := b.(Integer)
	if aIsInteger && bIsInteger {
		return cmp.Compare(i, j), true
	}
	x, aIsNumber := asFloat(a)
	y, bIsNumber := asFloat(b)
	return cmp.Compare(x, y), aIsNumber && bIsNumber
}

func asFloat(v Value) (float64, bool) {
	switch v := v.(type) {
	case Integer:
		return float64(v), true
	case Float:
		return float64(v), true
	}
	return 0, false
}

// compareFolded orders two strings by their bytes, ignoring ASCII case.
func compareFolded(a, b String) int {
	for i := range min(len(a), len(b)) {
		if order := cmp.Compare(lowerASCII(a[i]), lowerASCII(b[i])); order != 0 {
			return order
		}
	}
	return cmp.Compare(len(a), len(b))
}

func lowerASCII(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}

// Key returns a text that is the same for two values if they are identical. Secrets appear in it in the clear.
func Key(v Value) string { return string(appendKey(nil, v)) }

// appendKey encodes v so that two values get the same bytes if they are identical.
func appendKey(key []byte, v Value) []byte {
	switch v := v.(type) {
	case Array:
		key = append(key, '[')
		for _, element := range v {
			key = appendKey(key, element)
		}
		return append(key, ']')
	case *Hash:
		entries := make([]string, 0, v.Len())
		for k, element := range v.All() {
			entry := appendKey(nil, k)
			entry = appendKey(entry, element)
			entries = append(entries, string(entry))
		}
		// The entries are sorted because the order of a hash does not count.
		slices.Sort(entries)
		key = append(key, '{')
		for _, e := range entries {
			key = append(key, e...)
		}
		return append(key, '}')
	}
	// The length comes before the text, so that no text can be mistaken for the start of the next value.
	text := objectKey(v)
	key = append(key, v.TypeName()...)
	key = append(key, ' ')
	key = strconv.AppendInt(key, int64(len(text)), 10)
	key = append(key, ':')
	return append(key, text...)
}

// objectKey returns the text by which values of one Go type are told apart.
func objectKey(v Value) string {
	switch v := v.(type) {
	case Sensitive:
		return string(appendKey(nil, v.Unwrap()))
	case Deferred:
		return string(appendKey([]byte(v.Function), v.Arguments))
	case Float:
		// Adding zero makes -0.0 the same key as 0.0.
		return (v + 0).String()
	case Keyed:
		return v.Key()
	}
	return v.String()
}
