package valuetree

import (
	"reflect"
	"unsafe"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// Identity tells one string, array or hash from another with the same contents, as Ruby's object_id does.
type Identity struct {
	address unsafe.Pointer
	// length tells an array from a shorter one that starts at the same address.
	length int
}

// noLength is the length in the identity of a string or a hash.
const noLength = -1

// Identify returns the identity of a string, an array or a hash.
//
// A string is identified by the address at which its [value.Value] stores it. Passing the Value on keeps that address,
// and making a new Value makes a new one, which matches how Puppet's strings are shared. Go stores all empty strings
// at one address, so they have no identity unless [NewString] made them. An array with zero capacity has none either.
func Identify(v value.Value) (Identity, bool) {
	switch contents := v.(type) {
	case value.String:
		address := addressIn(v)
		hasIdentity := contents != "" || address != addressIn(toValue(contents))
		return Identity{address: address, length: noLength}, hasIdentity
	case value.Array:
		address := unsafe.Pointer(unsafe.SliceData(contents))
		return Identity{address: address, length: len(contents)}, cap(contents) > 0
	case *value.Hash:
		return Identity{address: unsafe.Pointer(contents), length: noLength}, contents != nil
	}
	return Identity{}, false
}

// addressIn returns the second word of an interface, which points to the string that it holds.
func addressIn(v value.Value) unsafe.Pointer {
	return (*[2]unsafe.Pointer)(unsafe.Pointer(&v))[1]
}

// toValue makes a Value of a string that is only known at run time. Inlining could put that Value on the caller's stack.
//
//go:noinline
func toValue(text value.String) value.Value { return text }

// NewString returns a string with an identity of its own, even if it is empty.
func NewString(text string) value.Value {
	if text != "" {
		return value.String(text)
	}
	// Unlike a conversion, reflection copies an empty string to a new place.
	empty := reflect.ValueOf(new(value.String)).Elem()
	return empty.Interface().(value.Value)
}

// IdentifyBytes returns the identity of a string's bytes, which outlasts conversions to and from a Go string.
// An empty string has none.
func IdentifyBytes(text string) (Identity, bool) {
	return Identity{address: unsafe.Pointer(unsafe.StringData(text)), length: len(text)}, text != ""
}

// IsOneObject reports whether two strings, arrays or hashes are the very same, and not merely equal.
func IsOneObject(a, b value.Value) bool {
	first, identified := Identify(a)
	second, _ := Identify(b)
	return identified && first == second
}
