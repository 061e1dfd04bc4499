// Package richdata writes values in Puppet's rich data form, in which a value that JSON cannot hold becomes a hash that names its type.
package richdata

import (
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// The keys of a hash that stands for another value.
const (
	TypeKey  = "__ptype"
	ValueKey = "__pvalue"
)

// tagged returns the hash that stands for a value of the named type.
func tagged(typeName string, data value.Value) *value.Hash {
	return value.NewHash(2).Put(TypeKey, value.String(typeName)).Put(ValueKey, data)
}

// isPlain reports whether JSON holds v as it is. A hash that has the type key
// is not plain: read back, data from a fact could turn into a Deferred call.
func isPlain(v value.Value) bool {
	switch v := v.(type) {
	case value.Undef, value.Boolean, value.Integer, value.Float:
		return true
	case value.String:
		return utf8.ValidString(string(v))
	case value.Array:
		for _, element := range v {
			if !isPlain(element) {
				return false
			}
		}
		return true
	case *value.Hash:
		for key, element := range v.All() {
			if !isPlainKey(key) || !isPlain(element) {
				return false
			}
		}
		return true
	}
	return false
}

func isPlainKey(key value.Value) bool {
	text, ok := key.(value.String)
	return ok && text != TypeKey && isPlain(key)
}

// Encode returns v in a form that JSON can hold. As in Puppet, a string that is not UTF-8 becomes Binary.
func Encode(v value.Value) value.Value { return encoder{}.encode(v) }

// EncodeExactly is [Encode] for Bunraku's own readers. A string that is not UTF-8 stays a string.
func EncodeExactly(v value.Value) value.Value { return encoder{keepsStrings: true}.encode(v) }

type encoder struct{ keepsStrings bool }

func (e encoder) encode(v value.Value) value.Value {
	if isPlain(v) {
		return v
	}
	switch v := v.(type) {
	case value.String:
		if e.keepsStrings {
			return v
		}
		return value.Binary(v).RichData()
	case value.Default:
		return value.NewHash(1).Put(TypeKey, value.String("Default"))
	case value.Sensitive:
		return tagged("Sensitive", e.encode(v.Unwrap()))
	case value.Array:
		data := make(value.Array, len(v))
		for i, element := range v {
			data[i] = e.encode(element)
		}
		return data
	case *value.Hash:
		return e.hash(v)
	case value.Rich:
		return e.values(v.RichData())
	}
	return value.String(v.String())
}

// hash encodes a hash. If JSON cannot hold one of its keys, it becomes an array of keys and values in turn.
func (e encoder) hash(hash *value.Hash) value.Value {
	for key := range hash.All() {
		if !isPlainKey(key) {
			flat := make(value.Array, 0, 2*hash.Len())
			for key, element := range hash.All() {
				flat = append(flat, key, element)
			}
			return tagged("Hash", e.encode(flat))
		}
	}
	return e.values(hash)
}

// values encodes the values of a hash, and leaves its keys as they are.
func (e encoder) values(hash *value.Hash) *value.Hash {
	data := value.NewHash(hash.Len())
	for key, element := range hash.All() {
		data.Set(key, e.encode(element))
	}
	return data
}
