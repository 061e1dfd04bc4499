package valuetree

import (
	"slices"
	"unsafe"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// Identity tells one array or hash from another with the same contents.
type Identity struct {
	first  unsafe.Pointer
	length int
}

// Identify returns the identity of an array or a hash. An array with no room for an element has none.
func Identify(v value.Value) (Identity, bool) {
	switch v := v.(type) {
	case value.Array:
		return Identity{unsafe.Pointer(unsafe.SliceData(v)), len(v)}, cap(v) > 0
	case *value.Hash:
		return Identity{unsafe.Pointer(v), -1}, v != nil
	}
	return Identity{}, false
}

// IdentifyText returns the identity of a string's bytes, which its copies share. An empty string has none.
func IdentifyText(text string) (Identity, bool) {
	return Identity{unsafe.Pointer(unsafe.StringData(text)), len(text)}, text != ""
}

// IsOneObject reports whether two strings, arrays or hashes are the very same, and not merely equal.
func IsOneObject(a, b value.Value) bool {
	identify := func(v value.Value) (Identity, bool) {
		if text, ok := v.(value.String); ok {
			return IdentifyText(string(text))
		}
		return Identify(v)
	}
	first, identified := identify(a)
	second, _ := identify(b)
	return identified && first == second
}

// Changes records the arrays and hashes that Ruby code has changed in place during one compile.
//
// Values are immutable, and compiles share them. So a change makes a new value,
// and whatever holds the old one is brought up to date when it is next read.
// The zero value has no changes.
type Changes struct {
	next map[Identity]value.Value
	// count is the number of changes, and checked holds the count at which each collection last held nothing outdated.
	count   int
	checked map[Identity]int
}

// Record notes that a collection now has other contents.
func (c *Changes) Record(old, changed value.Value) {
	from, identified := Identify(c.latest(old))
	if to, _ := Identify(changed); !identified || from == to {
		return
	}
	if c.next == nil {
		c.next = map[Identity]value.Value{}
		c.checked = map[Identity]int{}
	}
	c.next[from] = changed
	c.count++
}

// Any reports whether anything has changed.
func (c *Changes) Any() bool { return c.next != nil }

// latest follows the changes of a collection itself, and shortens the way for the next time.
func (c *Changes) latest(v value.Value) value.Value {
	first, identified := Identify(v)
	for id := first; identified && c.next[id] != nil; {
		v = c.next[id]
		c.next[first] = v
		id, identified = Identify(v)
	}
	return v
}

// Current returns v with every change that was made to it, or to anything in it.
func (c *Changes) Current(v value.Value) value.Value {
	if c.next == nil || !mayChange(v) {
		return v
	}
	if secret, ok := v.(value.Sensitive); ok {
		if inner := c.Current(secret.Unwrap()); !isSame(inner, secret.Unwrap()) {
			return value.NewSensitive(inner)
		}
		return v
	}
	v = c.latest(v)
	id, identified := Identify(v)
	if !identified || isSmallAndFlat(v) || c.checked[id] == c.count {
		return v
	}
	c.checked[id] = c.count
	updated := c.withCurrentParts(v)
	if updatedID, _ := Identify(updated); updatedID != id {
		c.next[id] = updated
		c.checked[updatedID] = c.count
	}
	return updated
}

// isSmallAndFlat reports whether a collection plainly holds nothing that could have changed, and so is not worth remembering.
func isSmallAndFlat(v value.Value) bool {
	const small = 16
	if array, ok := v.(value.Array); ok {
		return len(array) <= small && !slices.ContainsFunc(array, mayChange)
	}
	hash := v.(*value.Hash)
	if hash.Len() > small {
		return false
	}
	for _, element := range hash.All() {
		if mayChange(element) {
			return false
		}
	}
	return true
}

func mayChange(v value.Value) bool {
	switch v.(type) {
	case value.Array, *value.Hash, value.Sensitive:
		return true
	}
	return false
}

func (c *Changes) withCurrentParts(v value.Value) value.Value {
	if array, ok := v.(value.Array); ok {
		updated := array
		for i, element := range array {
			current := c.Current(element)
			if isSame(current, element) {
				continue
			}
			if &updated[0] == &array[0] {
				updated = append(value.Array{}, array...)
			}
			updated[i] = current
		}
		return updated
	}
	hash := v.(*value.Hash)
	updated := hash
	for key, element := range hash.All() {
		current := c.Current(element)
		if isSame(current, element) {
			continue
		}
		if updated == hash {
			updated = hash.Clone()
		}
		updated.Set(key, current)
	}
	return updated
}

// isSame compares a value with what Current gave for it.
func isSame(a, b value.Value) bool {
	if secret, ok := a.(value.Sensitive); ok {
		return secret == b.(value.Sensitive)
	}
	first, _ := Identify(a)
	second, _ := Identify(b)
	return first == second
}
