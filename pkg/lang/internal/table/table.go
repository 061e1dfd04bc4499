// Package table maps names to values, in the order of insertion. It holds variables and parameters, of which a compile
// has thousands of small sets.
package table

import "github.com/bunraku-project/bunraku/internal/model/keyindex"

// Of is a table of values of one type. Its zero value is empty.
// A copy can be read, and does not have the names that are added to the original later.
type Of[T any] struct {
	entries []Entry[T]
	// index has the position of each name, or is nil in a small table. Copies share it.
	index *keyindex.Index
}

// Entry is a name with its value.
type Entry[T any] struct {
	Name  string
	Value T
}

// Reserve makes room for a number of entries in a table that is still empty.
func (t *Of[T]) Reserve(size int) { t.entries = make([]Entry[T], 0, size) }

// Entries returns the table's own list.
func (t *Of[T]) Entries() []Entry[T] { return t.entries }

// Find returns a pointer to a name's value, or nil if the name is not there. The pointer is valid until the next Set.
func (t *Of[T]) Find(name string) *T {
	if t.index != nil {
		for i := range t.index.Candidates(name) {
			// A copy shares the index, which may have names that were added only to the original.
			if i < len(t.entries) && t.entries[i].Name == name {
				return &t.entries[i].Value
			}
		}
		return nil
	}
	for i := range t.entries {
		if t.entries[i].Name == name {
			return &t.entries[i].Value
		}
	}
	return nil
}

// Set gives a name a value. A name that is already there keeps its place.
func (t *Of[T]) Set(name string, value T) {
	if existing := t.Find(name); existing != nil {
		*existing = value
		return
	}
	t.Add(name, value)
}

// Add is Set for a name that is known not to be there.
func (t *Of[T]) Add(name string, value T) {
	t.entries = append(t.entries, Entry[T]{name, value})
	switch {
	case t.index != nil:
		t.index.Add(name, len(t.entries)-1)
	case len(t.entries) > keyindex.MaxScanned:
		t.index = keyindex.New(cap(t.entries))
		for i := range t.entries {
			t.index.Add(t.entries[i].Name, i)
		}
	}
}
