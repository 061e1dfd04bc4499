package function

import (
	"github.com/bunraku-project/bunraku/internal/valuetree"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// ByteStrings is the [State] that holds the strings to which Ruby gives no
// encoding, such as crypt's. They are Strings to the code, and Binary in the catalog.
type ByteStrings struct{ known map[value.String]bool }

// Add marks a string, which must be too distinctive to turn up by chance.
func (b *ByteStrings) Add(text value.String) {
	if b.known == nil {
		b.known = map[value.String]bool{}
	}
	b.known[text] = true
}

// InCatalog returns v with the marked strings as Binary.
func (b *ByteStrings) InCatalog(v value.Value) value.Value {
	if b.known == nil {
		return v
	}
	return valuetree.Map(v, func(v value.Value) value.Value {
		if secret, ok := v.(value.Sensitive); ok {
			return value.NewSensitive(b.InCatalog(secret.Unwrap()))
		}
		if text, ok := v.(value.String); ok && b.known[text] {
			return value.Binary(text)
		}
		return v
	})
}
