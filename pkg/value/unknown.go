package value

import (
	"fmt"
	"strings"
)

// Unknown stands among a node's facts, at any depth, in place of a value that could not be gathered. It is not undef: the
// fact may well exist, so any code that reads it fails with [Unknown.Err].
type Unknown struct {
	// Fact is the name of the fact, or the dotted path of a value inside one.
	Fact string
	// Cause says why it could not be gathered.
	Cause string
}

// TypeName implements [Value].
func (Unknown) TypeName() string { return "Unknown" }

// String is for people to read. Code never gets to interpolate it.
func (u Unknown) String() string { return "unknown (" + u.Cause + ")" }

// Err returns the error of reading the fact, which is an [UnknownError].
func (u Unknown) Err() error { return UnknownError(u) }

// UnknownError says that code has read a fact or a setting that is unknown.
type UnknownError Unknown

func (e UnknownError) Error() string {
	if name, isSetting := strings.CutPrefix(e.Fact, settingPrefix); isSetting {
		return fmt.Sprintf("the setting '%s' is unknown: %s", name, e.Cause)
	}
	return fmt.Sprintf("the fact '%s' is unknown: %s", e.Fact, e.Cause)
}

const settingPrefix = "settings::"

// MissingSetting returns the Unknown for one of Puppet's settings that this process has no value for.
func MissingSetting(name string) Unknown {
	cause := "this command of Bunraku has nothing that answers to it"
	if name == "vardir" {
		cause = "give a server with --nats a shared folder as --function-data-dir, or another command --vardir"
	}
	return Unknown{Fact: settingPrefix + name, Cause: cause}
}

// The keys of the hash that stands for an Unknown in JSON and YAML.
const (
	unknownFactKey  = "__unknown_fact"
	unknownCauseKey = "cause"
)

// Encoded returns the hash that stands for u in JSON and YAML. [DecodeUnknowns] undoes it.
func (u Unknown) Encoded() *Hash {
	return NewHash(2).Put(unknownFactKey, String(u.Fact)).Put(unknownCauseKey, String(u.Cause))
}

// Unknowns lists, in order, the Unknown values that v is or holds at any depth.
func Unknowns(v Value) []Unknown { return appendUnknowns(nil, v) }

func appendUnknowns(found []Unknown, v Value) []Unknown {
	switch v := v.(type) {
	case Unknown:
		return append(found, v)
	case Array:
		for _, element := range v {
			found = appendUnknowns(found, element)
		}
	case *Hash:
		for i := range v.Len() {
			found = appendUnknowns(found, v.entries[i].value)
		}
	}
	return found
}

// CheckKnown returns the error of the first Unknown that v is or holds, or nil.
func CheckKnown(v Value) error {
	if found := Unknowns(v); len(found) > 0 {
		return found[0].Err()
	}
	return nil
}

// DecodeUnknowns replaces each hash that [Unknown.Encoded] made with its Unknown. An Unknown that has no name yet is
// named after its path. The facts are changed in place, so they must not be shared yet.
func DecodeUnknowns(facts Value) Value { return decodeUnknowns(facts, make(Array, 0, 8)) }

func decodeUnknowns(v Value, path Array) Value {
	switch typed := v.(type) {
	case Unknown:
		if typed.Fact == "" {
			typed.Fact = dottedPath(path)
		}
		return typed
	case Array:
		for i, element := range typed {
			typed[i] = decodeUnknowns(element, append(path, Integer(i)))
		}
	case *Hash:
		// The facts as a whole are never replaced, only the values inside them.
		if unknown, ok := decodeUnknown(typed); ok && len(path) > 0 {
			return unknown
		}
		for i := range typed.Len() {
			e := &typed.entries[i]
			e.value = decodeUnknowns(e.value, append(path, e.key))
		}
	}
	return v
}

func decodeUnknown(hash *Hash) (Unknown, bool) {
	if hash.Len() != 2 {
		return Unknown{}, false
	}
	fact, hasFact := hash.Lookup(unknownFactKey)
	cause, hasCause := hash.Lookup(unknownCauseKey)
	if !hasFact || !hasCause {
		return Unknown{}, false
	}
	return Unknown{Fact: fact.String(), Cause: cause.String()}, true
}

func dottedPath(path Array) string {
	parts := make([]string, len(path))
	for i, part := range path {
		parts[i] = part.String()
	}
	return strings.Join(parts, ".")
}
