package value

import (
	"iter"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/model/keyindex"
)

// Hash maps keys of any type to values, and keeps the order of insertion. Keys
// match by [Identical]. A nil *Hash reads as empty.
//
// Set and Delete are for building a hash: call them only before it is shared with other code.
type Hash struct {
	entries []entry
	// index has the position of each key, or is nil in a small hash.
	index *keyindex.Index
}

type entry struct{ key, value Value }

func (e entry) hasStringKey(key string) bool {
	text, ok := e.key.(String)
	return ok && string(text) == key
}

// indexKeyOf returns the text by which a key is indexed. A string, the usual kind, is used as it is. Any other key is encoded.
func indexKeyOf(key Value) string {
	if text, ok := key.(String); ok {
		return string(text)
	}
	return string(appendKey(nil, key))
}

// NewHash returns an empty hash with room for the given number of entries.
func NewHash(capacity int) *Hash {
	return &Hash{entries: make([]entry, 0, capacity)}
}

// TypeName implements [Value].
func (*Hash) TypeName() string { return "Hash" }

// Len returns the number of entries.
func (h *Hash) Len() int {
	if h == nil {
		return 0
	}
	return len(h.entries)
}

// At returns the entry at position i.
func (h *Hash) At(i int) (key, value Value) {
	return h.entries[i].key, h.entries[i].value
}

// Get returns the value of key, or undef and false.
func (h *Hash) Get(key Value) (Value, bool) { return h.valueAt(h.position(key)) }

// Lookup is Get for a string key.
func (h *Hash) Lookup(key string) (Value, bool) { return h.valueAt(h.stringPosition(key)) }

func (h *Hash) valueAt(i int) (Value, bool) {
	if i < 0 {
		return Undef{}, false
	}
	return h.entries[i].value, true
}

func (h *Hash) stringPosition(key string) int {
	if h == nil {
		return -1
	}
	if h.index != nil {
		for i := range h.index.Candidates(key) {
			if h.entries[i].hasStringKey(key) {
				return i
			}
		}
		return -1
	}
	for i := range h.entries {
		if h.entries[i].hasStringKey(key) {
			return i
		}
	}
	return -1
}

func (h *Hash) position(key Value) int {
	if text, ok := key.(String); ok || h == nil {
		return h.stringPosition(string(text))
	}
	if h.index == nil {
		return slices.IndexFunc(h.entries, func(e entry) bool { return Identical(e.key, key) })
	}
	for i := range h.index.Candidates(indexKeyOf(key)) {
		if Identical(h.entries[i].key, key) {
			return i
		}
	}
	return -1
}

// Set gives key a value. A key that is already there keeps its place.
func (h *Hash) Set(key, value Value) {
	if i := h.position(key); i >= 0 {
		h.entries[i].value = value
		return
	}
	h.entries = append(h.entries, entry{key, value})
	if h.index != nil {
		h.index.Add(indexKeyOf(key), len(h.entries)-1)
	} else {
		h.reindex()
	}
}

// Put is Set for a string key. It returns h, so that calls can be chained.
func (h *Hash) Put(key string, value Value) *Hash {
	h.Set(String(key), value)
	return h
}

// Delete removes key, in time proportional to the size of the hash.
func (h *Hash) Delete(key Value) {
	if i := h.position(key); i >= 0 {
		h.entries = slices.Delete(h.entries, i, i+1)
		h.reindex()
	}
}

func (h *Hash) reindex() {
	h.index = nil
	if len(h.entries) <= keyindex.MaxScanned {
		return
	}
	h.index = keyindex.New(cap(h.entries))
	for i, e := range h.entries {
		h.index.Add(indexKeyOf(e.key), i)
	}
}

// Clone returns a shallow copy, which the caller may go on building.
func (h *Hash) Clone() *Hash {
	if h == nil {
		return &Hash{}
	}
	return &Hash{entries: slices.Clone(h.entries), index: h.index.Clone()}
}

// MapValues returns a new hash with the same keys, and with each value replaced by the result of change.
func (h *Hash) MapValues(change func(Value) Value) *Hash {
	mapped := h.Clone()
	for i := range mapped.entries {
		mapped.entries[i].value = change(mapped.entries[i].value)
	}
	return mapped
}

// Merge returns a new hash with the entries of both, in which the values of other win.
func (h *Hash) Merge(other *Hash) *Hash {
	merged := NewHash(h.Len() + other.Len())
	if h != nil {
		merged.entries = append(merged.entries, h.entries...)
		merged.index = h.index.Clone()
	}
	for key, value := range other.All() {
		merged.Set(key, value)
	}
	return merged
}

// All yields the entries in order.
func (h *Hash) All() iter.Seq2[Value, Value] {
	return func(yield func(key, value Value) bool) {
		for i := range h.Len() {
			if !yield(h.At(i)) {
				return
			}
		}
	}
}

// Keys returns the keys in order.
func (h *Hash) Keys() Array {
	keys := make(Array, h.Len())
	for i := range keys {
		keys[i] = h.entries[i].key
	}
	return keys
}

// Values returns the values in order.
func (h *Hash) Values() Array {
	values := make(Array, h.Len())
	for i := range values {
		values[i] = h.entries[i].value
	}
	return values
}

// Pairs returns a [key, value] array for each entry, in order.
func (h *Hash) Pairs() Array {
	pairs := make(Array, h.Len())
	for i := range pairs {
		pairs[i] = Array{h.entries[i].key, h.entries[i].value}
	}
	return pairs
}

func (h *Hash) String() string {
	var text strings.Builder
	text.WriteByte('{')
	for i := range h.Len() {
		if i > 0 {
			text.WriteString(", ")
		}
		text.WriteString(h.entries[i].key.String())
		text.WriteString(" => ")
		text.WriteString(h.entries[i].value.String())
	}
	text.WriteByte('}')
	return text.String()
}
