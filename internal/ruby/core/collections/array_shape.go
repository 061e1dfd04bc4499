package collections

import (
	"slices"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

func arrayShapes() vm.Methods {
	// These predicates say whether the index next may be added after the indexes in chosen.
	later := func(chosen []int, next int) bool { return len(chosen) == 0 || next > chosen[len(chosen)-1] }
	notEarlier := func(chosen []int, next int) bool { return len(chosen) == 0 || next >= chosen[len(chosen)-1] }
	unused := func(chosen []int, next int) bool { return !slices.Contains(chosen, next) }
	always := func([]int, int) bool { return true }
	const withRepeats, withoutRepeats = true, false
	return vm.Methods{
		"+": vm.Method(1, 1, func(c vm.Call, array *vm.Array) vm.Value {
			other := c.ToArray(c.Args[0])
			c.CheckLength(len(array.Items) + len(other.Items))
			c.Spend(len(array.Items) + len(other.Items))
			return vm.NewArray(slices.Concat(array.Items, other.Items)...)
		}),
		"*": vm.Method(1, 1, multiply),
		"flatten": vm.Method(0, 1, func(c vm.Call, array *vm.Array) vm.Value {
			flat, _ := flatten(c, array, flattenDepth(c))
			return flat
		}),
		"flatten!": vm.Method(0, 1, func(c vm.Call, array *vm.Array) vm.Value {
			c.Modify(array)
			flat, changed := flatten(c, array, flattenDepth(c))
			if !changed {
				return nil
			}
			return setItems(c, array, flat.Items)
		}),
		"transpose":            vm.Method(0, 0, transpose),
		"product":              vm.Method(0, vm.Many, product),
		"combination":          choosing(1, later, withoutRepeats),
		"permutation":          choosing(0, unused, withoutRepeats),
		"repeated_combination": choosing(1, notEarlier, withRepeats),
		"repeated_permutation": choosing(1, always, withRepeats),
	}
}

func multiply(c vm.Call, array *vm.Array) vm.Value {
	if separator := c.TryString(c.Args[0]); separator != nil {
		return join(c, array, separator)
	}
	times := toCount(c, c.Args[0], "argument must be non-negative")
	// The bound keeps the product from overflowing, and still lets it exceed the limit.
	length := len(array.Items) * min(times, vm.MaxLength+1)
	c.CheckLength(length)
	c.Spend(length)
	return vm.NewArray(slices.Repeat(array.Items, min(times, length))...)
}

func flattenDepth(c vm.Call) int {
	if c.Arg(0) == nil {
		return -1
	}
	return c.ToInt(c.Args[0])
}

// flatten returns a flat copy, and whether there was anything to flatten. A negative depth means any.
func flatten(c vm.Call, array *vm.Array, depth int) (flat *vm.Array, changed bool) {
	flat = vm.NewArray()
	var path []*vm.Array
	var descend func(outer *vm.Array)
	descend = func(outer *vm.Array) {
		if depth < 0 && slices.Contains(path, outer) {
			c.Raise("ArgumentError", "tried to flatten recursive array")
		}
		if len(path) > vm.MaxNesting {
			c.Refuse("flattening arrays that nest more than %d deep", vm.MaxNesting)
		}
		path = append(path, outer)
		c.Spend(len(path))
		for i := 0; i < len(outer.Items); i++ {
			item := outer.Items[i]
			var inner *vm.Array
			if depth < 0 || len(path) <= depth {
				inner = c.TryArray(item)
			}
			if inner == nil {
				push(c, flat, item)
				continue
			}
			changed = true
			descend(inner)
		}
		path = path[:len(path)-1]
	}
	descend(array)
	return flat, changed
}

func transpose(c vm.Call, array *vm.Array) vm.Value {
	var columns *vm.Array
	for e := range ownItems(c) {
		row := c.ToArray(e.value)
		if columns == nil {
			columns = vm.NewArray()
			for range row.Items {
				push(c, columns, vm.NewArray())
			}
		}
		if len(row.Items) != len(columns.Items) {
			c.Raise("IndexError", "element size differs (%d should be %d)", len(row.Items), len(columns.Items))
		}
		for i, item := range row.Items {
			push(c, columns.Items[i].(*vm.Array), item)
		}
	}
	if columns == nil {
		return copyOf(c, array.Items)
	}
	return columns
}

func product(c vm.Call, array *vm.Array) vm.Value {
	factors := []*vm.Array{copyOf(c, array.Items)}
	for _, other := range c.Args {
		factors = append(factors, copyOf(c, c.ToArray(other).Items))
	}
	total := 1
	for _, factor := range factors {
		total = min(total*len(factor.Items), vm.MaxLength+1)
	}
	c.CheckLength(total)
	rows := vm.NewArray()
	for number := range total {
		c.Spend(len(factors))
		// The digits of the row's number choose its items.
		row := make([]vm.Value, len(factors))
		for i, factor := range slices.Backward(factors) {
			row[i] = factor.Items[number%len(factor.Items)]
			number /= len(factor.Items)
		}
		if c.Block == nil {
			push(c, rows, vm.NewArray(row...))
		} else {
			c.Yield(c.Block, vm.NewArray(row...))
		}
	}
	if c.Block != nil {
		return array
	}
	return rows
}

// choosing returns a method such as combination or permutation. The method yields every selection of items in which
// each index is allowed to follow the indexes before it.
func choosing(least int, allowed func(chosen []int, next int) bool, repeats bool) vm.Builtin {
	return orEnumerator(unknownSize, vm.Method(least, 1, func(c vm.Call, array *vm.Array) vm.Value {
		wanted := len(array.Items)
		if least > 0 || c.Arg(0) != nil {
			wanted = c.ToInt(c.Args[0])
		}
		items := copyOf(c, array.Items).Items
		if wanted < 0 || wanted > len(items) && !repeats {
			return array
		}
		if wanted > vm.MaxNesting {
			c.Refuse("%s of more than %d items", c.Name, vm.MaxNesting)
		}
		var extend func(chosen []int)
		extend = func(chosen []int) {
			if len(chosen) == wanted {
				choice := vm.NewArray()
				for _, position := range chosen {
					push(c, choice, items[position])
				}
				c.Yield(c.Block, choice)
				return
			}
			c.Spend(len(items))
			for next := range items {
				if allowed(chosen, next) {
					extend(append(chosen, next))
				}
			}
		}
		extend(make([]int, 0, wanted))
		return array
	}))
}
