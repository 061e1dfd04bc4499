// Package valuetree copies nested values, and keeps track of those that Ruby code changes in place.
package valuetree

import (
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// Map returns a deep copy of v. Each key or element that is not an array or a hash is replaced by the result of
// change.
func Map(v value.Value, change func(value.Value) value.Value) value.Value {
	switch v := v.(type) {
	case value.Array:
		array := make(value.Array, len(v))
		for i, element := range v {
			array[i] = Map(element, change)
		}
		return array
	case *value.Hash:
		hash := value.NewHash(v.Len())
		for key, element := range v.All() {
			hash.Set(Map(key, change), Map(element, change))
		}
		return hash
	}
	return change(v)
}

// Contains reports whether v, or any key or element within it, passes a test.
func Contains(v value.Value, test func(value.Value) bool) bool {
	switch v := v.(type) {
	case value.Array:
		for _, element := range v {
			if Contains(element, test) {
				return true
			}
		}
	case *value.Hash:
		for key, element := range v.All() {
			if Contains(key, test) || Contains(element, test) {
				return true
			}
		}
	}
	return test(v)
}

// EncodeUnknowns returns a copy of v that any format can hold, for [value.DecodeUnknowns] to read back.
func EncodeUnknowns(v value.Value) value.Value {
	return Map(v, func(leaf value.Value) value.Value {
		if unknown, ok := leaf.(value.Unknown); ok {
			return unknown.Encoded()
		}
		return leaf
	})
}

// Copy returns a deep copy of v, in which each array and hash has an identity of its own.
func Copy(v value.Value) value.Value {
	switch v := v.(type) {
	case value.Array:
		// An array with no capacity would have no identity.
		array := make(value.Array, len(v), max(1, len(v)))
		for i, element := range v {
			array[i] = Copy(element)
		}
		return array
	case *value.Hash:
		return v.MapValues(Copy)
	}
	return v
}

// IsUTF8 reports whether every string in v is UTF-8, be it a key, a secret or an argument of a Deferred call.
func IsUTF8(v value.Value) bool {
	switch v := v.(type) {
	case value.String:
		return utf8.ValidString(string(v))
	case value.Sensitive:
		return IsUTF8(v.Unwrap())
	case value.Deferred:
		return IsUTF8(v.Arguments)
	case value.Array:
		for _, element := range v {
			if !IsUTF8(element) {
				return false
			}
		}
	case *value.Hash:
		for key, element := range v.All() {
			if !IsUTF8(key) || !IsUTF8(element) {
				return false
			}
		}
	}
	return true
}
