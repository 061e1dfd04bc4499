// Package singletons stores one value of each type in a set. Several packages can thus keep their own state in a
// shared object, such as a compile, without that object importing any of them.
package singletons

// Set holds at most one value of each type. Its zero value is empty.
type Set struct {
	// There are only a few, so a search is faster than a map by type.
	pointers []any
}

// Get returns the one T of a set, which starts as its zero value.
func Get[T any](s *Set) *T {
	for _, pointer := range s.pointers {
		if known, ok := pointer.(*T); ok {
			return known
		}
	}
	added := new(T)
	s.pointers = append(s.pointers, added)
	return added
}
