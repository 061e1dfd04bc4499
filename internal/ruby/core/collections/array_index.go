package collections

import (
	"slices"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

func arrayIndexing() vm.Methods {
	return vm.Methods{
		"[] slice": vm.Method(1, 2, readArray),
		"[]=":      vm.Method(2, 3, writeArray),
		"slice!":   vm.Method(1, 2, cutArray),
		"at":       vm.Method(1, 1, func(c vm.Call, array *vm.Array) vm.Value { return itemAt(array, c.ToInt(c.Args[0])) }),
		"dig": vm.Method(1, vm.Many, func(c vm.Call, array *vm.Array) vm.Value {
			item := itemAt(array, c.ToInt(c.Args[0]))
			return digInto(c, item)
		}),
		"fetch":     vm.Method(1, 2, fetchItem),
		"first":     vm.Method(0, 1, firstItems),
		"last":      vm.Method(0, 1, lastItems),
		"values_at": vm.Method(0, vm.Many, valuesAt),
		"insert":    vm.Method(1, vm.Many, insert),
		"delete_at": vm.Method(1, 1, func(c vm.Call, array *vm.Array) vm.Value { return deleteAt(c, array, c.ToInt(c.Args[0])) }),
		"fill":      vm.Method(0, 3, fill),
	}
}

// itemAt returns an item, or nil. A negative index counts from the end.
func itemAt(array *vm.Array, index int) vm.Value {
	index = fromEnd(array, index)
	if index < 0 || index >= len(array.Items) {
		return nil
	}
	return array.Items[index]
}

func fromEnd(array *vm.Array, index int) int {
	if index < 0 {
		return index + len(array.Items)
	}
	return index
}

// spanOf returns the part of an array that a range selects. The part may reach beyond either end.
func spanOf(c vm.Call, array *vm.Array, r *vm.Range) (start, length int) {
	last := -1
	if r.From != nil {
		start = c.ToInt(r.From)
	}
	if r.To != nil {
		last = c.ToInt(r.To)
	}
	start = fromEnd(array, start)
	// The bounds keep the arithmetic from overflowing.
	end := max(-1, min(fromEnd(array, last), vm.Many/2))
	if !r.Exclusive || r.To == nil {
		end++
	}
	return start, max(0, end-max(start, 0))
}

// writableSpan is spanOf for a method that raises if the range starts before the array.
func writableSpan(c vm.Call, array *vm.Array, r *vm.Range) (start, length int) {
	start, length = spanOf(c, array, r)
	if start < 0 {
		c.Raise("RangeError", "%s out of range", c.Inspect(r))
	}
	return start, length
}

// partOf returns the part that the arguments of [] select, cut off at the end of the array.
func partOf(c vm.Call, array *vm.Array) (start, length int, exists bool) {
	if len(c.Args) == 1 {
		start, length = spanOf(c, array, c.Args[0].(*vm.Range))
	} else {
		start = c.ToInt(c.Args[0])
		length = c.ToInt(c.Args[1])
		start = fromEnd(array, start)
	}
	if start < 0 || start > len(array.Items) || length < 0 {
		return 0, 0, false
	}
	return start, min(length, len(array.Items)-start), true
}

// selectsOne reports whether the arguments of [] are a single index.
func selectsOne(c vm.Call) bool {
	if _, isSequence := vm.As[*enumerator](c.Args[0]); isSequence {
		c.Refuse("an enumerator as the index of an array")
	}
	_, isRange := c.Args[0].(*vm.Range)
	return len(c.Args) == 1 && !isRange
}

func readArray(c vm.Call, array *vm.Array) vm.Value {
	if selectsOne(c) {
		return itemAt(array, c.ToInt(c.Args[0]))
	}
	start, length, exists := partOf(c, array)
	return orNil(copyOf(c, array.Items[start:start+length]), exists)
}

func cutArray(c vm.Call, array *vm.Array) vm.Value {
	c.Modify(array)
	if selectsOne(c) {
		return deleteAt(c, array, c.ToInt(c.Args[0]))
	}
	start, length, exists := partOf(c, array)
	part := copyOf(c, array.Items[start:start+length])
	splice(c, array, start, length, nil)
	return orNil(part, exists)
}

func deleteAt(c vm.Call, array *vm.Array, index int) vm.Value {
	index = fromEnd(array, index)
	if index < 0 || index >= len(array.Items) {
		return nil
	}
	item := array.Items[index]
	splice(c, array, index, 1, nil)
	return item
}

func writeArray(c vm.Call, array *vm.Array) vm.Value {
	v := c.Args[len(c.Args)-1]
	if index, ok := c.Args[0].(int); ok && len(c.Args) == 2 {
		// Here Ruby checks the index before it looks whether the array is frozen.
		setItem(c, array, writableIndex(c, array, index), v)
		return v
	}
	c.Modify(array)
	var start, length int
	if r, isRange := c.Args[0].(*vm.Range); isRange && len(c.Args) == 2 {
		start, length = writableSpan(c, array, r)
	} else if len(c.Args) == 2 {
		index := writableIndex(c, array, c.ToInt(c.Args[0]))
		setItem(c, array, index, v)
		return v
	} else {
		start = c.ToInt(c.Args[0])
		length = c.ToInt(c.Args[1])
	}
	replacement := []vm.Value{v}
	if other := c.TryArray(v); other != nil {
		replacement = other.Items
	}
	if length < 0 {
		c.Raise("IndexError", "negative length (%d)", length)
	}
	splice(c, array, writableIndex(c, array, start), length, replacement)
	return v
}

func writableIndex(c vm.Call, array *vm.Array, index int) int {
	if index < -len(array.Items) {
		c.Raise("IndexError", "index %d too small for array; minimum: -%d", index, len(array.Items))
	}
	return fromEnd(array, index)
}

// padTo fills an array up with nil.
func padTo(c vm.Call, array *vm.Array, length int) {
	c.CheckLength(length)
	if length > len(array.Items) {
		c.Spend(length - len(array.Items))
		array.Items = append(array.Items, make([]vm.Value, length-len(array.Items))...)
	}
}

func setItem(c vm.Call, array *vm.Array, index int, v vm.Value) {
	c.Modify(array)
	padTo(c, array, index+1)
	array.Items[index] = v
}

// splice replaces a part of an array, which may reach beyond its end.
func splice(c vm.Call, array *vm.Array, start, length int, replacement []vm.Value) {
	c.Modify(array)
	replacement = slices.Clone(replacement)
	padTo(c, array, start)
	length = min(length, len(array.Items)-start)
	c.CheckLength(len(array.Items) - length + len(replacement))
	c.Spend(len(replacement))
	switch {
	case length == len(replacement):
		copy(array.Items[start:], replacement)
	case start == 0 && len(replacement) == 0:
		array.Items = array.Items[length:]
	default:
		// Moving items is about as cheap as copying text.
		c.SpendBytes(len(array.Items) - start)
		array.Items = slices.Replace(array.Items, start, start+length, replacement...)
	}
}

func fetchItem(c vm.Call, array *vm.Array) vm.Value {
	index := c.ToInt(c.Args[0])
	length := len(array.Items)
	switch {
	case -length <= index && index < length:
		return itemAt(array, index)
	case c.Block != nil:
		return c.Yield(c.Block, c.Args[0])
	case len(c.Args) == 1:
		c.Raise("IndexError", "index %d outside of array bounds: %d...%d", index, -length, length)
	}
	return c.Args[1]
}

// endCount converts the argument of first, last, shift and pop.
func endCount(c vm.Call, array *vm.Array) int {
	wanted := toCount(c, c.Args[0], "negative array size")
	return min(wanted, len(array.Items))
}

func firstItems(c vm.Call, array *vm.Array) vm.Value {
	if len(c.Args) == 0 {
		return itemAt(array, 0)
	}
	length := endCount(c, array)
	return copyOf(c, array.Items[:length])
}

func lastItems(c vm.Call, array *vm.Array) vm.Value {
	if len(c.Args) == 0 {
		return itemAt(array, -1)
	}
	length := endCount(c, array)
	return copyOf(c, array.Items[len(array.Items)-length:])
}

func valuesAt(c vm.Call, array *vm.Array) vm.Value {
	values := vm.NewArray()
	for _, index := range c.Args {
		r, isRange := index.(*vm.Range)
		if !isRange {
			push(c, values, itemAt(array, c.ToInt(index)))
			continue
		}
		start, length := writableSpan(c, array, r)
		c.CheckLength(length)
		for i := range length {
			push(c, values, itemAt(array, start+i))
		}
	}
	return values
}

func insert(c vm.Call, array *vm.Array) vm.Value {
	c.Modify(array)
	index := c.ToInt(c.Args[0])
	if len(c.Args) == 1 {
		return array
	}
	if index < 0 {
		// A negative index means the place after that item.
		places := len(array.Items) + 1
		if index < -places {
			c.Raise("IndexError", "index %d too small for array; minimum: -%d", index, places)
		}
		index += places
	}
	splice(c, array, index, 0, c.Args[1:])
	return array
}

func fill(c vm.Call, array *vm.Array) vm.Value {
	bounds := c.Arguments
	if c.Block == nil {
		c.CheckArity(len(c.Args), 1, 3)
		bounds.Args = c.Args[1:]
	}
	c.CheckArity(len(bounds.Args), 0, 2)
	var start, length int
	if r, isRange := bounds.Arg(0).(*vm.Range); isRange && len(bounds.Args) == 1 {
		start, length = writableSpan(c, array, r)
	} else {
		if bounds.Arg(0) != nil {
			index := c.ToInt(bounds.Args[0])
			start = max(0, fromEnd(array, index))
		}
		length = len(array.Items) - start
		if bounds.Arg(1) != nil {
			length = c.ToInt(bounds.Args[1])
		}
	}
	c.Modify(array)
	if length < 0 {
		return array
	}
	padTo(c, array, start+length)
	c.Spend(length)
	for i := start; i < start+length; i++ {
		v := c.Arg(0)
		if c.Block != nil {
			v = c.Yield(c.Block, i)
		}
		if i >= len(array.Items) {
			break
		}
		setItem(c, array, i, v)
	}
	return array
}
