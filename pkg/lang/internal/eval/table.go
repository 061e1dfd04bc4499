package eval

// Up to this size, scanning the names beats keeping an index.
const unindexedNames = 32

// table maps names to values, in the order of insertion.
type table[T any] struct {
	entries []named[T]
	index   map[string]int
}

type named[T any] struct {
	name  string
	value T
}

// reserve makes room for a number of entries in a table that is still empty.
func (t *table[T]) reserve(size int) {
	t.entries = make([]named[T], 0, size)
}

// find returns nil if the name is not there. The pointer holds until the next set.
func (t *table[T]) find(name string) *T {
	if t.index != nil {
		if i, found := t.index[name]; found {
			return &t.entries[i].value
		}
		return nil
	}
	for i := range t.entries {
		if t.entries[i].name == name {
			return &t.entries[i].value
		}
	}
	return nil
}

func (t *table[T]) set(name string, value T) {
	if existing := t.find(name); existing != nil {
		*existing = value
		return
	}
	t.entries = append(t.entries, named[T]{name, value})
	switch {
	case t.index != nil:
		t.index[name] = len(t.entries) - 1
	case len(t.entries) > unindexedNames:
		t.index = make(map[string]int, cap(t.entries))
		for i := range t.entries {
			t.index[t.entries[i].name] = i
		}
	}
}
