package value

import (
	"fmt"
	"io"
	"slices"
)

const redacted = "Sensitive [value redacted]"

// Sensitive wraps a secret. It redacts itself in interpolation, fmt and JSON;
// only [Sensitive.Unwrap] gives the secret away.
type Sensitive struct {
	// secret is a pointer so that fmt prints only an address when a Sensitive is in an unexported field, where fmt cannot
	// call Format.
	secret *Value
}

// NewSensitive wraps v. A value that is already sensitive is returned as it is.
func NewSensitive(v Value) Sensitive {
	if wrapped, ok := v.(Sensitive); ok {
		return wrapped
	}
	return Sensitive{&v}
}

// Unwrap returns the secret.
func (s Sensitive) Unwrap() Value {
	if s.secret == nil {
		return Undef{}
	}
	return *s.secret
}

// TypeName implements [Value].
func (Sensitive) TypeName() string { return "Sensitive" }

func (Sensitive) String() string { return redacted }

// Format redacts the value under every verb.
func (Sensitive) Format(out fmt.State, _ rune) { _, _ = io.WriteString(out, redacted) }

// MarshalText redacts the value in JSON and other encodings.
func (Sensitive) MarshalText() ([]byte, error) { return []byte(redacted), nil }

// HasSensitive reports whether v is sensitive or holds such a value at any depth.
func HasSensitive(v Value) bool {
	switch v := v.(type) {
	case Sensitive:
		return true
	case Deferred:
		return HasSensitive(v.Arguments)
	case Array:
		return slices.ContainsFunc(v, HasSensitive)
	case *Hash:
		for key, element := range v.All() {
			if HasSensitive(key) || HasSensitive(element) {
				return true
			}
		}
	}
	return false
}
