package collections

import (
	"slices"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

func arrayChanges() vm.Methods {
	return vm.Methods{
		"<<":          vm.Method(1, 1, appendItems),
		"push append": vm.Method(0, vm.Many, appendItems),
		"unshift prepend": vm.Method(0, vm.Many, func(c vm.Call, array *vm.Array) vm.Value {
			c.Modify(array)
			c.CheckLength(len(array.Items) + len(c.Args))
			c.Spend(len(c.Args))
			array.Prepend(c.Args)
			return array
		}),
		"pop":    vm.Method(0, 1, pop),
		"shift":  vm.Method(0, 1, shift),
		"concat": vm.Method(0, vm.Many, concat),
		"clear":  vm.Method(0, 0, func(c vm.Call, array *vm.Array) vm.Value { return setItems(c, array, nil) }),
		"replace initialize_copy": vm.Method(1, 1, func(c vm.Call, array *vm.Array) vm.Value {
			c.Modify(array)
			return setItems(c, array, c.ToArray(c.Args[0]).Items)
		}),
		"map! collect!": orSizedEnumerator(vm.Method(0, 0, func(c vm.Call, array *vm.Array) vm.Value {
			c.Modify(array)
			for i := 0; i < len(array.Items); i++ {
				setItem(c, array, i, c.Yield(c.Block, array.Items[i]))
			}
			return array
		})),
		"delete":          vm.Method(1, 1, deleteItem),
		"select! filter!": orSizedEnumerator(vm.Method(0, 0, selectItems)),
		"reject!":         orSizedEnumerator(vm.Method(0, 0, rejectItems)),
		"keep_if":         orSizedEnumerator(returningSelf(vm.Method(0, 0, selectItems))),
		"delete_if":       orSizedEnumerator(returningSelf(vm.Method(0, 0, rejectItems))),
		"compact!":        shortening(compacted),
		"uniq!":           shortening(distinct),
		"sort!":           inPlace(0, func(c vm.Call, array *vm.Array) *vm.Array { return sorted(c, copyOf(c, array.Items)) }),
		"sort_by!":        orSizedEnumerator(inPlace(0, func(c vm.Call, _ *vm.Array) *vm.Array { return sortBy(c, byEach(c)) })),
		"reverse":         copying(0, reversed),
		"reverse!":        inPlace(0, reversed),
		"rotate":          copying(1, rotated),
		"rotate!":         inPlace(1, rotated),
	}
}

// returningSelf wraps a function as a method that returns its receiver.
func returningSelf(method vm.Builtin) vm.Builtin {
	return vm.Func(method.Least, method.Most, func(c vm.Call) vm.Value {
		method.Run(c)
		return c.Self
	})
}

// copying wraps derive, a function that returns a new array, as a Ruby method.
func copying(most int, derive func(c vm.Call, array *vm.Array) *vm.Array) vm.Builtin {
	return vm.Method(0, most, func(c vm.Call, array *vm.Array) vm.Value { return derive(c, array) })
}

// inPlace wraps derive as a method such as sort!, which replaces the receiver's items with the result.
func inPlace(most int, derive func(c vm.Call, array *vm.Array) *vm.Array) vm.Builtin {
	return vm.Method(0, most, func(c vm.Call, array *vm.Array) vm.Value {
		c.Modify(array)
		return setItems(c, array, derive(c, array).Items)
	})
}

// shortening returns a method such as compact!, which removes items in place and returns nil if it has removed none.
func shortening(shorten stage) vm.Builtin {
	return vm.Method(0, 0, func(c vm.Call, array *vm.Array) vm.Value {
		c.Modify(array)
		kept := gather(c, shorten(c, ownItems(c)))
		if len(kept.Items) == len(array.Items) {
			return nil
		}
		return setItems(c, array, kept.Items)
	})
}

// setItems gives an array a copy of the items.
func setItems(c vm.Call, array *vm.Array, items []vm.Value) vm.Value {
	c.Modify(array)
	c.Spend(len(items))
	array.Items = slices.Clone(items)
	return array
}

func appendItems(c vm.Call, array *vm.Array) vm.Value {
	c.Modify(array)
	push(c, array, c.Args...)
	return array
}

// removedCount returns how many items pop or shift has taken to make its result.
func removedCount(c vm.Call, array *vm.Array, result vm.Value) int {
	if len(c.Args) == 0 {
		return min(1, len(array.Items))
	}
	return len(result.(*vm.Array).Items)
}

func pop(c vm.Call, array *vm.Array) vm.Value {
	c.Modify(array)
	result := lastItems(c, array)
	removed := removedCount(c, array, result)
	splice(c, array, len(array.Items)-removed, removed, nil)
	return result
}

func shift(c vm.Call, array *vm.Array) vm.Value {
	c.Modify(array)
	result := firstItems(c, array)
	splice(c, array, 0, removedCount(c, array, result), nil)
	return result
}

func concat(c vm.Call, array *vm.Array) vm.Value {
	c.Modify(array)
	added := vm.NewArray()
	for _, other := range c.Args {
		push(c, added, c.ToArray(other).Items...)
	}
	// Converting the arguments may have run Ruby code, which could have frozen the array.
	c.Modify(array)
	push(c, array, added.Items...)
	return array
}

// keepItems removes the items that fail a test, and reports whether it removed any. If the test breaks or raises, the items
// that it has not yet seen stay.
func keepItems(c vm.Call, array *vm.Array, keep func(item vm.Value) bool) bool {
	seen := 0
	kept := 0
	filter := func() {
		for ; seen < len(array.Items); seen++ {
			item := array.Items[seen]
			if !keep(item) {
				continue
			}
			if kept != seen {
				setItem(c, array, kept, item)
			}
			kept++
		}
	}
	closeGap := func() {
		if kept < seen && kept < len(array.Items) {
			splice(c, array, kept, seen-kept, nil)
		}
	}
	c.Ensure(filter, closeGap)
	return kept < seen
}

// selectItems is select!, which returns nil if it has removed nothing.
func selectItems(c vm.Call, array *vm.Array) vm.Value {
	changed := filterItems(c, array, true)
	return orNil(array, changed)
}

// rejectItems is reject!, which returns nil if it has removed nothing.
func rejectItems(c vm.Call, array *vm.Array) vm.Value {
	changed := filterItems(c, array, false)
	return orNil(array, changed)
}

// filterItems keeps the items for which the block's truthiness equals wanted, and reports whether it has removed any.
func filterItems(c vm.Call, array *vm.Array, wanted bool) bool {
	c.Modify(array)
	return keepItems(c, array, func(item vm.Value) bool { return vm.Truthy(c.Yield(c.Block, item)) == wanted })
}

func deleteItem(c vm.Call, array *vm.Array) vm.Value {
	unwanted := c.Args[0]
	var deleted vm.Value
	changed := keepItems(c, array, func(item vm.Value) bool {
		equal := c.Equal(item, unwanted)
		if equal {
			deleted = item
		}
		return !equal
	})
	if !changed && c.Block != nil {
		return c.Yield(c.Block, unwanted)
	}
	return deleted
}

func reversed(c vm.Call, array *vm.Array) *vm.Array {
	result := copyOf(c, array.Items)
	slices.Reverse(result.Items)
	return result
}

func rotated(c vm.Call, array *vm.Array) *vm.Array {
	by := 1
	if len(c.Args) > 0 {
		by = c.ToInt(c.Args[0])
	}
	start := fromEnd(array, by%max(1, len(array.Items)))
	result := copyOf(c, array.Items[start:])
	push(c, result, array.Items[:start]...)
	return result
}
