package valuetree

import (
	"slices"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// Changes records the strings, arrays and hashes that Ruby code has changed in place during one compile.
//
// Values are immutable, and compiles share them. So a change makes a new value,
// and whatever holds the old one is brought up to date when it is next read.
// The zero value has no changes.
type Changes struct {
	// next maps the identity of a changed value to the value that replaced it.
	next map[Identity]value.Value
	// count is the number of changes so far. checked holds, for each collection, the count at which its parts were last
	// brought up to date.
	count   int
	checked map[Identity]int
	// hasStrings is set once a string has changed. Until then, no string needs to be looked up.
	hasStrings bool
	// isProtected, if set, picks the strings whose changes are not recorded.
	isProtected func(text value.Value) bool
}

// Protect ignores changes to the strings that pass a test, until restore is called. Ruby code that changes such a
// string has then changed only a copy.
func (c *Changes) Protect(test func(text value.Value) bool) (restore func()) {
	outer := c.isProtected
	c.isProtected = test
	return func() { c.isProtected = outer }
}

// Record notes that a string, an array or a hash now has other contents.
func (c *Changes) Record(old, changed value.Value) {
	from, identified := Identify(c.latest(old))
	to, _ := Identify(changed)
	if !identified || from == to {
		return
	}
	if _, isString := old.(value.String); isString {
		if c.isProtected != nil && c.isProtected(old) {
			return
		}
		c.hasStrings = true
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

// latest returns the newest version of v, without updating its parts. It shortens the chain of versions, so that the
// next call takes one step.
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
	if c.next == nil || !c.mayChange(v) {
		return v
	}
	if secret, ok := v.(value.Sensitive); ok {
		if inner := c.Current(secret.Unwrap()); !isSame(inner, secret.Unwrap()) {
			return value.NewSensitive(inner)
		}
		return v
	}
	v = c.latest(v)
	if _, isString := v.(value.String); isString {
		return v
	}
	id, identified := Identify(v)
	if !identified || c.isSmallAndFlat(v) || c.checked[id] == c.count {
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
func (c *Changes) isSmallAndFlat(v value.Value) bool {
	const small = 16
	if array, ok := v.(value.Array); ok {
		return len(array) <= small && !slices.ContainsFunc(array, c.mayChange)
	}
	hash := v.(*value.Hash)
	if hash.Len() > small {
		return false
	}
	for _, element := range hash.All() {
		if c.mayChange(element) {
			return false
		}
	}
	return true
}

func (c *Changes) mayChange(v value.Value) bool {
	switch v.(type) {
	case value.Array, *value.Hash, value.Sensitive:
		return true
	case value.String:
		return c.hasStrings
	}
	return false
}

// withCurrentParts brings the elements of an array or a hash up to date. It copies the collection only if one has changed.
func (c *Changes) withCurrentParts(v value.Value) value.Value {
	if array, ok := v.(value.Array); ok {
		updated := array
		for i, element := range array {
			current := c.Current(element)
			if isSame(current, element) {
				continue
			}
			// The array may be shared, so it is copied before the first change.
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

// isSame compares a value with the version that Current returned for it.
func isSame(a, b value.Value) bool {
	if secret, ok := a.(value.Sensitive); ok {
		return secret == b.(value.Sensitive)
	}
	first, _ := Identify(a)
	second, _ := Identify(b)
	return first == second
}
