package collections

import (
	"slices"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

func arrayDefinition() vm.Definition {
	return vm.Definition{
		Name: "Array",
		ClassMethods: vm.Methods{
			"[]": vm.Method(0, vm.Many, func(c vm.Call, class *vm.Class) vm.Value {
				array := copyOf(c, c.Args)
				array.SetClass(class)
				return array
			}),
			"try_convert": vm.Func(1, 1, func(c vm.Call) vm.Value {
				array := c.TryArray(c.Args[0])
				return orNil(array, array != nil)
			}),
		},
		Methods: merged(
			sharedMethods(ownItems), arrayBasics(), arrayIndexing(), arrayChanges(), arraySetOperations(), arrayShapes(), arrayRandom(),
		),
	}
}

func arrayBasics() vm.Methods {
	return vm.Methods{
		"initialize":         vm.Method(0, 2, initializeArray),
		"size length":        vm.Method(0, 0, func(_ vm.Call, array *vm.Array) vm.Value { return len(array.Items) }),
		"empty?":             vm.Method(0, 0, func(_ vm.Call, array *vm.Array) vm.Value { return len(array.Items) == 0 }),
		"to_ary deconstruct": vm.Func(0, 0, returnsSelf),
		"to_a": vm.Method(0, 0, func(c vm.Call, array *vm.Array) vm.Value {
			if c.ClassOf(array) == c.Class("Array") {
				return array
			}
			return copyOf(c, array.Items)
		}),
		"to_h":         sequenceMethod(ownItems, 0, 0, pairsToHash),
		"inspect to_s": vm.Method(0, 0, inspectArray),
		"join":         vm.Method(0, 1, func(c vm.Call, array *vm.Array) vm.Value { return join(c, array, c.Arg(0)) }),
		"hash":         vm.Func(0, 0, hashCode),
		"==": vm.Method(1, 1, func(c vm.Call, array *vm.Array) vm.Value {
			if other, ok := c.Args[0].(*vm.Array); ok {
				return sameItems(c, array, other, (*vm.Machine).Equal)
			}
			return equalsByConversion(c, "to_ary")
		}),
		"eql?": vm.Method(1, 1, func(c vm.Call, array *vm.Array) vm.Value {
			other, ok := c.Args[0].(*vm.Array)
			return ok && sameItems(c, array, other, (*vm.Machine).Eql)
		}),
		"<=>": vm.Method(1, 1, compareArrays),

		"each": orSizedEnumerator(vm.Method(0, 0, func(c vm.Call, array *vm.Array) vm.Value {
			for i := 0; i < len(array.Items); i++ {
				c.Yield(c.Block, array.Items[i])
			}
			return array
		})),
		"each_index": orSizedEnumerator(vm.Method(0, 0, func(c vm.Call, array *vm.Array) vm.Value {
			for i := 0; i < len(array.Items); i++ {
				c.Yield(c.Block, i)
			}
			return array
		})),
		"reverse_each": orSizedEnumerator(vm.Method(0, 0, reverseEach)),
		"cycle": orEnumerator(unknownSize, vm.Method(0, 1, func(c vm.Call, array *vm.Array) vm.Value {
			return repeat(c, array, rounds(c))
		})),
		"map collect": orSizedEnumerator(vm.Method(0, 0, func(c vm.Call, array *vm.Array) vm.Value {
			results := make([]vm.Value, 0, len(array.Items))
			c.Spend(len(array.Items))
			for i := 0; i < len(array.Items); i++ {
				results = append(results, c.Yield(c.Block, array.Items[i]))
			}
			return vm.NewArray(results...)
		})),

		"include?": vm.Method(1, 1, func(c vm.Call, array *vm.Array) vm.Value {
			for i := 0; i < len(array.Items); i++ {
				if c.Equal(array.Items[i], c.Args[0]) {
					return true
				}
			}
			return false
		}),
		"index":         sequenceMethod(ownItems, 0, 1, findIndex),
		"rindex":        vm.Method(0, 1, lastIndex),
		"assoc":         vm.Method(1, 1, func(c vm.Call, array *vm.Array) vm.Value { return findRow(c, array, 0) }),
		"rassoc":        vm.Method(1, 1, func(c vm.Call, array *vm.Array) vm.Value { return findRow(c, array, 1) }),
		"bsearch_index": orUnsizedEnumerator(vm.Method(0, 0, binarySearch)),
		"bsearch": orUnsizedEnumerator(vm.Method(0, 0, func(c vm.Call, array *vm.Array) vm.Value {
			index, found := binarySearch(c, array).(int)
			return orNil(itemAt(array, index), found)
		})),
	}
}

func initializeArray(c vm.Call, array *vm.Array) vm.Value {
	c.Modify(array)
	if _, isSize := c.Arg(0).(int); len(c.Args) == 1 && !isSize {
		if other := c.TryArray(c.Args[0]); other != nil {
			return setItems(c, array, other.Items)
		}
	}
	size := 0
	if len(c.Args) > 0 {
		size = toCount(c, c.Args[0], "negative array size")
	}
	c.CheckLength(size)
	if c.Block == nil {
		return setItems(c, array, slices.Repeat([]vm.Value{c.Arg(1)}, size))
	}
	setItems(c, array, nil)
	for i := range size {
		setItem(c, array, i, c.Yield(c.Block, i))
	}
	return array
}

// sameItems compares two arrays. With recursive arrays, a pair that is already being compared counts as equal.
func sameItems(c vm.Call, a, b *vm.Array, same equality) bool {
	if a == b || len(a.Items) != len(b.Items) {
		return a == b
	}
	equal := true
	c.Visit(c.Name, a, b, func() {
		for i := 0; equal && i < len(a.Items); i++ {
			equal = same(c.Machine, a.Items[i], itemAt(b, i)) && len(a.Items) == len(b.Items)
		}
		c.Spend(len(a.Items))
	})
	return equal
}

func compareArrays(c vm.Call, array *vm.Array) vm.Value {
	other := c.TryArray(c.Args[0])
	if other == nil {
		return nil
	}
	order := vm.Value(0)
	if array == other {
		return order
	}
	c.Visit("<=>", array, other, func() {
		for i := 0; order == 0 && i < min(len(array.Items), len(other.Items)); i++ {
			order = c.Send(array.Items[i], "<=>", other.Items[i])
		}
	})
	if order != 0 {
		return order
	}
	return c.Compare(len(array.Items), len(other.Items))
}

func lastIndex(c vm.Call, array *vm.Array) vm.Value {
	if len(c.Args) == 0 && c.Block == nil {
		return enumeratorOf(c, nil)
	}
	// The block may shorten the array, so the index is kept within it.
	for i := len(array.Items) - 1; i >= 0; i = min(i, len(array.Items)) - 1 {
		if isSought(c, element{value: array.Items[i]}) {
			return i
		}
	}
	return nil
}

// findRow implements assoc (column 0) and rassoc (column 1). Only assoc converts the rows with to_ary.
func findRow(c vm.Call, array *vm.Array, column int) vm.Value {
	for e := range itemsOf(c.Machine, array) {
		row, _ := e.value.(*vm.Array)
		if column == 0 {
			row = c.TryArray(e.value)
		}
		if row != nil && len(row.Items) > column && c.Equal(row.Items[column], c.Args[0]) {
			return row
		}
	}
	return nil
}

// binarySearch is bsearch_index. The block returns either true or false, or a number that says which half to search next.
func binarySearch(c vm.Call, array *vm.Array) vm.Value {
	var found vm.Value
	for low, high := 0, len(array.Items); low < high; {
		middle := low + (high-low)/2
		verdict := c.Yield(c.Block, itemAt(array, middle))
		switch {
		case verdict == true:
			found = middle
			high = middle
		case !vm.Truthy(verdict):
			low = middle + 1
		case !isNumber(verdict):
			c.Raise("TypeError", "wrong argument type %s (must be numeric, true, false or nil)", className(c, verdict))
		case c.Compare(verdict, 0) == 0:
			return middle
		case c.Compare(verdict, 0) < 0:
			high = middle
		default:
			low = middle + 1
		}
	}
	return found
}
