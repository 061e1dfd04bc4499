package collections

import (
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// The functions of this file each transform one sequence into another. Enumerable gathers the result, and a lazy enumerator keeps it.

func filterSequence(elements sequence, keep func(e element) bool) sequence {
	return func(yield func(element) bool) {
		for e := range elements {
			if keep(e) && !yield(e) {
				return
			}
		}
	}
}

func mapSequence(elements sequence, change func(e element) vm.Value) sequence {
	return func(yield func(element) bool) {
		for e := range elements {
			if !yield(element{value: change(e)}) {
				return
			}
		}
	}
}

func mapped(c vm.Call, elements sequence) sequence {
	return mapSequence(elements, func(e element) vm.Value { return yieldSpread(c, e) })
}

func selected(c vm.Call, elements sequence) sequence { return filtered(c, elements, true) }
func rejected(c vm.Call, elements sequence) sequence { return filtered(c, elements, false) }

// filtered keeps the elements for which the block's truthiness equals wanted.
func filtered(c vm.Call, elements sequence, wanted bool) sequence {
	return filterSequence(elements, func(e element) bool { return vm.Truthy(yieldPacked(c, e)) == wanted })
}

func filterMapped(c vm.Call, elements sequence) sequence {
	return filterSequence(mapped(c, elements), func(e element) bool { return vm.Truthy(e.value) })
}

func compacted(_ vm.Call, elements sequence) sequence {
	return filterSequence(elements, func(e element) bool { return e.value != nil })
}

func distinct(c vm.Call, elements sequence) sequence {
	if array, ok := c.Self.(*vm.Array); ok && len(array.Items) <= 1 {
		// Ruby does not call the block for so short an array.
		return elements
	}
	seen := vm.NewHash()
	return filterSequence(elements, func(e element) bool {
		key := e.value
		if c.Block != nil {
			key = yieldSpread(c, e)
		}
		return addKey(c, seen, key)
	})
}

// addKey adds a key to a hash that serves as a set, and reports whether it is new.
func addKey(c vm.Call, seen *vm.Hash, key vm.Value) bool {
	before := seen.Len()
	seen.Set(c.Machine, key, true)
	return seen.Len() > before
}

func taken(c vm.Call, elements sequence) sequence {
	return firstOf(elements, toCount(c, c.Args[0], "attempt to take negative size"))
}

func dropped(c vm.Call, elements sequence) sequence {
	left := toCount(c, c.Args[0], "attempt to drop negative size")
	return filterSequence(elements, func(element) bool {
		left--
		return left < 0
	})
}

func takenWhile(c vm.Call, elements sequence) sequence {
	return func(yield func(element) bool) {
		for e := range elements {
			if !vm.Truthy(yieldSpread(c, e)) || !yield(e) {
				return
			}
		}
	}
}

func droppedWhile(c vm.Call, elements sequence) sequence {
	dropping := true
	return filterSequence(elements, func(e element) bool {
		dropping = dropping && vm.Truthy(yieldPacked(c, e))
		return !dropping
	})
}

// grepped is grep, which keeps the elements that match a pattern, and grep_v, which keeps the others.
func grepped(c vm.Call, elements sequence) sequence {
	wanted := c.Name == "grep"
	pattern := c.Args[0]
	_, isRegexp := pattern.(*vm.Regexp)
	matching := filterSequence(elements, func(e element) bool {
		before := c.LastMatch()
		matches := c.CaseEqual(pattern, e.value)
		if isRegexp && c.Block == nil {
			// Without a block, grep leaves $~ as it was.
			c.SetLastMatch(before)
		} else if isRegexp {
			c.SetMatchForBlock(c.LastMatch(), c.Block)
		}
		return matches == wanted
	})
	if c.Block == nil {
		return matching
	}
	return mapSequence(matching, func(e element) vm.Value { return yieldPacked(c, e) })
}
