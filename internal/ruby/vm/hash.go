package vm

import (
	"fmt"
	"iter"
	"math"
	"math/big"
	"slices"
	"strings"
)

// Up to this size, scanning the entries beats keeping an index.
const unindexedEntries = 8

// Hash is a Ruby hash. Call [Machine.Modify] before changing it.
type Hash struct {
	Header
	Default     Value
	DefaultProc *Proc

	entries []entry
	index   map[hashKey]int
	deleted int
	// first is the position before which all entries are deleted.
	first     int
	iterators int
	source    HashSource
	// unloaded is set until the keys have been read from the source.
	unloaded bool
	// earlyValues holds the values that were read from the source one by one while the hash was unloaded, by their keys.
	earlyValues *variables
}

// HashSource supplies the entries of a hash as they are needed, so that passing a large hash to Ruby code costs
// little.
type HashSource interface {
	Len() int
	Key(position int) Value
	Value(position int) Value
	// Find returns the value of a key that is a string.
	Find(key string) (Value, bool)
}

type entry struct {
	key, value Value
	identity   hashKey
	// position is the value's index in the source, counted from 1. It is 0 once the value has been loaded.
	position int32
}

// hashKey is the comparable form of a key. It is equal for two keys that are eql?. The zero hashKey marks a deleted
// entry. The kind is a character that stands for the key's class, such as 's' for a string; [Machine.hashKey] assigns
// them.
type hashKey struct {
	kind   byte
	number int
	text   string
}

// NewHash returns an empty hash.
func NewHash() *Hash { return &Hash{} }

// NewSizedHash returns an empty hash with room for a number of entries.
func NewSizedHash(capacity int) *Hash { return &Hash{entries: make([]entry, 0, capacity)} }

// NewLazyHash returns a hash of the entries of a source.
func NewLazyHash(source HashSource) *Hash { return &Hash{source: source, unloaded: true} }

func (h *Hash) load(m *Machine) {
	if !h.unloaded {
		return
	}
	h.unloaded = false
	h.entries = make([]entry, h.source.Len())
	m.Spend(len(h.entries))
	for i := range h.entries {
		key := h.source.Key(i)
		if text, ok := key.(*String); ok {
			text.Frozen = true
		}
		h.entries[i] = entry{key: key, identity: m.hashKey(key, 0), position: int32(i + 1)}
		identity := h.entries[i].identity
		if v, read := h.earlyValues.get(identity.text); read && identity.kind == 's' {
			h.entries[i].value = v
			h.entries[i].position = 0
		}
	}
	h.earlyValues = nil
	h.reindex()
}

func (h *Hash) reindex() {
	h.index = nil
	if len(h.entries) <= unindexedEntries {
		return
	}
	h.index = make(map[hashKey]int, cap(h.entries))
	for i := range h.entries {
		h.index[h.entries[i].identity] = i
	}
}

// Len returns the number of entries.
func (h *Hash) Len() int {
	if h.unloaded {
		return h.source.Len()
	}
	return len(h.entries) - h.deleted
}

func (h *Hash) find(m *Machine, key Value) (position int, identity hashKey) {
	h.load(m)
	identity = m.hashKey(key, 0)
	position = h.position(identity)
	if position >= 0 && identity.kind == 'h' && !m.Eql(key, h.entries[position].key) {
		m.Refuse("two keys that have the same hash but are not eql?")
	}
	return position, identity
}

func (h *Hash) position(identity hashKey) int {
	if h.index != nil {
		if i, found := h.index[identity]; found {
			return i
		}
		return -1
	}
	for i := range h.entries {
		if h.entries[i].identity == identity {
			return i
		}
	}
	return -1
}

func (h *Hash) valueAt(i int) Value {
	e := &h.entries[i]
	if e.position != 0 {
		e.value = h.source.Value(int(e.position - 1))
		e.position = 0
	}
	return e.value
}

// Get returns the value of a key, and never the default.
func (h *Hash) Get(m *Machine, key Value) (Value, bool) {
	if text, ok := key.(*String); ok && h.unloaded && text.Encoding != Binary {
		return h.getEarly(text.text)
	}
	i, _ := h.find(m, key)
	if i < 0 {
		return nil, false
	}
	return h.valueAt(i), true
}

// GetText is Get for a key that is a string in UTF-8.
func (h *Hash) GetText(key string) (Value, bool) {
	if h.unloaded {
		return h.getEarly(key)
	}
	i := h.position(hashKey{kind: 's', text: key})
	if i < 0 {
		return nil, false
	}
	return h.valueAt(i), true
}

// Has reports whether there is such a key.
func (h *Hash) Has(m *Machine, key Value) bool {
	if text, ok := key.(*String); ok && h.unloaded && text.Encoding != Binary {
		_, found := h.getEarly(text.text)
		return found
	}
	i, _ := h.find(m, key)
	return i >= 0
}

// Iterating reports whether a walk by All is under way.
func (h *Hash) Iterating() bool { return h.iterators > 0 }

// getEarly reads one entry of the source, and leaves the other keys unread.
func (h *Hash) getEarly(key string) (Value, bool) {
	if v, read := h.earlyValues.get(key); read {
		return v, true
	}
	v, found := h.source.Find(key)
	if HeaderOf(v) != nil {
		h.earlyValues = h.earlyValues.with(key, v)
	}
	return v, found
}

// Set gives a key a value. As in Ruby, a new key that is a string is copied and frozen.
func (h *Hash) Set(m *Machine, key, v Value) {
	i, identity := h.find(m, key)
	if i >= 0 {
		h.entries[i].value = v
		h.entries[i].position = 0
		return
	}
	if h.iterators > 0 {
		m.Raise("RuntimeError", "can't add a new key into hash during iteration")
	}
	m.CheckLength(h.Len() + 1)
	m.Spend(stepsPerEntry)
	if text, ok := key.(*String); ok && !text.Frozen && (text.class == nil || m.ClassOf(text) == m.core.str) {
		key = &String{Header: Header{Frozen: true}, text: text.text, Encoding: text.Encoding}
	}
	h.compact()
	h.entries = append(h.entries, entry{key: key, value: v, identity: identity})
	if h.index != nil {
		h.index[identity] = len(h.entries) - 1
	} else {
		h.reindex()
	}
}

// compact drops the deleted entries, once they are the majority.
func (h *Hash) compact() {
	if h.deleted*2 <= len(h.entries) {
		return
	}
	h.entries = slices.DeleteFunc(h.entries, func(e entry) bool { return e.identity.kind == 0 })
	h.deleted = 0
	h.first = 0
	h.reindex()
}

// Delete removes a key, and returns the value that it had.
func (h *Hash) Delete(m *Machine, key Value) (Value, bool) {
	i, identity := h.find(m, key)
	if i < 0 {
		return nil, false
	}
	v := h.valueAt(i)
	delete(h.index, identity)
	h.entries[i] = entry{}
	h.deleted++
	for h.first < len(h.entries) && h.entries[h.first].identity.kind == 0 {
		h.first++
	}
	return v, true
}

// Clear removes all entries.
func (h *Hash) Clear() {
	h.entries = nil
	h.index = nil
	h.deleted = 0
	h.first = 0
	h.unloaded = false
}

// All yields the entries in order. Meanwhile keys may be deleted, but adding one raises, as in Ruby.
func (h *Hash) All(m *Machine) iter.Seq2[Value, Value] {
	return func(yield func(key, v Value) bool) {
		h.walk(m, func(i int) bool { return yield(h.entries[i].key, h.valueAt(i)) })
	}
}

// AllKeys is All without reading the values.
func (h *Hash) AllKeys(m *Machine) iter.Seq[Value] {
	return func(yield func(key Value) bool) {
		h.walk(m, func(i int) bool { return yield(h.entries[i].key) })
	}
}

func (h *Hash) walk(m *Machine, visit func(position int) bool) {
	h.load(m)
	h.iterators++
	defer func() { h.iterators-- }()
	for i := h.first; i < len(h.entries); i++ {
		m.Spend(1)
		if h.entries[i].identity.kind != 0 && !visit(i) {
			return
		}
	}
}

// Keys returns the keys in order.
func (h *Hash) Keys(m *Machine) []Value {
	h.load(m)
	m.Spend(len(h.entries))
	keys := make([]Value, 0, h.Len())
	for i := range h.entries {
		if h.entries[i].identity.kind != 0 {
			keys = append(keys, h.entries[i].key)
		}
	}
	return keys
}

// Copy returns a plain hash with the same entries, and no default.
func (h *Hash) Copy(m *Machine) *Hash {
	copied := &Hash{}
	copied.Replace(m, h)
	return copied
}

// Replace gives h the entries of another hash.
func (h *Hash) Replace(m *Machine, other *Hash) {
	other.load(m)
	m.Spend(stepsPerEntry * other.Len())
	entries := make([]entry, 0, other.Len())
	for i := range other.entries {
		if other.entries[i].identity.kind != 0 {
			// The value is read now, since both hashes must hold the very same object.
			other.valueAt(i)
			entries = append(entries, other.entries[i])
		}
	}
	h.Clear()
	h.entries = entries
	h.reindex()
}

// hashKey returns the comparable form of a key. The depth counts the collections that the key is nested in.
func (m *Machine) hashKey(key Value, depth int) hashKey {
	switch key := key.(type) {
	case *String:
		m.SpendBytes(len(key.text))
		if key.Encoding == Binary && !IsASCII(key.text) {
			return hashKey{kind: 'b', text: key.text}
		}
		return hashKey{kind: 's', text: key.text}
	case Symbol:
		return hashKey{kind: ':', text: string(key)}
	case int:
		return hashKey{kind: 'i', number: key}
	case nil:
		return hashKey{kind: 'n'}
	case bool:
		if key {
			return hashKey{kind: 't'}
		}
		return hashKey{kind: 'f'}
	case float64:
		if math.IsNaN(key) {
			m.Refuse("NaN as the key of a hash")
		}
		// Adding zero makes -0.0 the same key as 0.0.
		return hashKey{kind: '.', text: fmt.Sprint(key + 0)}
	case *big.Int:
		return hashKey{kind: 'I', text: key.String()}
	case *Regexp:
		return hashKey{kind: '/', number: int(key.Compiled.Flags()), text: m.SourceOf(key.Compiled)}
	case *Array:
		if key.class != nil && !m.IsBuiltinMethod(key, "hash") {
			m.Refuse("an array that has its own method hash, as a key")
		}
		return hashKey{kind: '[', text: strings.Join(m.keyTexts(key.Items, depth), "")}
	case *Range:
		parts := []Value{key.From, key.To, key.Exclusive}
		return hashKey{kind: 'r', text: strings.Join(m.keyTexts(parts, depth), "")}
	case *Hash:
		var pairs []string
		for k, v := range key.All(m) {
			texts := m.keyTexts([]Value{k, v}, depth)
			pairs = append(pairs, strings.Join(texts, ""))
		}
		slices.Sort(pairs)
		return hashKey{kind: '{', text: strings.Join(pairs, "")}
	}
	if m.isKernelMethod(key, "hash") {
		return hashKey{kind: 'o', number: m.objectID(key)}
	}
	code := m.Send(key, "hash")
	if !m.IsA(code, m.core.integer) {
		m.Refuse("a method hash that gives no integer")
	}
	return hashKey{kind: 'h', text: m.Inspect(code)}
}

// keyTexts writes the parts of a compound key. Each has its length in front, so that different lists never join to the same text.
func (m *Machine) keyTexts(parts []Value, depth int) []string {
	if depth > MaxNesting {
		m.Refuse("a key that holds itself, or nests more than %d deep", MaxNesting)
	}
	texts := make([]string, len(parts))
	for i, part := range parts {
		key := m.hashKey(part, depth+1)
		texts[i] = fmt.Sprintf("%c%d,%d,%s", key.kind, key.number, len(key.text), key.text)
		m.SpendBytes(len(texts[i]))
	}
	return texts
}

// IsASCII reports whether text has only bytes below 128.
func IsASCII(text string) bool {
	for i := range len(text) {
		if text[i] >= 0x80 {
			return false
		}
	}
	return true
}
