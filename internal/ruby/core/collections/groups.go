package collections

import (
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

func groupMethods() vm.Methods {
	return vm.Methods{
		"group_by":                 orSizedEnumerator(sequenceMethod(byEach, 0, 0, groupBy)),
		"partition":                orSizedEnumerator(sequenceMethod(byEach, 0, 0, partition)),
		"tally":                    sequenceMethod(byEach, 0, 1, tally),
		"each_slice":               sequenceMethod(byEach, 1, 1, eachSlice),
		"each_cons":                sequenceMethod(byEach, 1, 1, eachCons),
		"chunk":                    orSizedEnumerator(sequenceMethod(byEach, 0, 0, chunk)),
		"chunk_while slice_when":   sequenceMethod(byEach, 0, 0, sliceBetween),
		"slice_before slice_after": sequenceMethod(byEach, 0, 1, sliceAt),
	}
}

func groupBy(c vm.Call, elements sequence) vm.Value {
	groups := vm.NewHash()
	for e := range elements {
		key := yieldPacked(c, e)
		if group, found := groups.Get(c.Machine, key); found {
			push(c, group.(*vm.Array), e.value)
		} else {
			groups.Set(c.Machine, key, vm.NewArray(e.value))
		}
	}
	return groups
}

func partition(c vm.Call, elements sequence) vm.Value {
	chosen, others := vm.NewArray(), vm.NewArray()
	for e := range elements {
		if vm.Truthy(yieldPacked(c, e)) {
			push(c, chosen, e.value)
		} else {
			push(c, others, e.value)
		}
	}
	return vm.NewArray(chosen, others)
}

func tally(c vm.Call, elements sequence) vm.Value {
	counts := vm.NewHash()
	if len(c.Args) > 0 {
		counts = c.ToHash(c.Args[0])
		c.Modify(counts)
	}
	for e := range elements {
		seen, found := counts.Get(c.Machine, e.value)
		if !found {
			seen = 0
		}
		if !isInteger(seen) {
			c.Raise("TypeError", "wrong argument type %s (expected Integer)", c.TypeName(seen))
		}
		store(c, counts, e.value, c.Send(seen, "+", 1))
	}
	return counts
}

func groupSize(c vm.Call, message string) int {
	size := c.ToInt(c.Args[0])
	if size <= 0 {
		c.Raise("ArgumentError", "%s", message)
	}
	return size
}

// sizeFrom returns a sizer that computes an enumerator's size from the receiver's size, by calling derive.
func sizeFrom(derive func(size int) int) sizer {
	return func(c vm.Call) vm.Value {
		whole := receiverSize(c)
		size, ok := whole.(int)
		if !ok && whole != nil {
			unknownSize(c)
		}
		return orNil(derive(size), ok)
	}
}

func eachSlice(c vm.Call, elements sequence) vm.Value {
	width := groupSize(c, "invalid slice size")
	if c.Block == nil {
		countSlices := func(size int) int { return size/width + min(1, size%width) }
		return enumeratorOf(c, sizeFrom(countSlices))
	}
	slice := vm.NewArray()
	for e := range elements {
		push(c, slice, e.value)
		if len(slice.Items) == width {
			c.Yield(c.Block, slice)
			slice = vm.NewArray()
		}
	}
	if len(slice.Items) > 0 {
		c.Yield(c.Block, slice)
	}
	return c.Self
}

func eachCons(c vm.Call, elements sequence) vm.Value {
	width := groupSize(c, "invalid size")
	if c.Block == nil {
		countWindows := func(size int) int { return max(0, size-width+1) }
		return enumeratorOf(c, sizeFrom(countWindows))
	}
	window := vm.NewArray()
	for e := range elements {
		push(c, window, e.value)
		if len(window.Items) == width {
			c.Yield(c.Block, copyOf(c, window.Items))
			window.Items = window.Items[1:]
		}
	}
	return c.Self
}

// runCollector collects neighbouring elements, and yields them as an array when told to.
type runCollector struct {
	call  vm.Call
	block *vm.Proc
	items *vm.Array
}

func (r *runCollector) add(v vm.Value) {
	if r.items == nil {
		r.items = vm.NewArray()
	}
	push(r.call, r.items, v)
}

func (r *runCollector) finish() {
	if r.items != nil {
		r.call.Yield(r.block, r.items)
	}
	r.items = nil
}

// runsOf returns an enumerator of the runs that split makes.
func runsOf(c vm.Call, split func(r *runCollector)) vm.Value {
	return enumeratorFromFunc(c, func(block *vm.Proc) vm.Value {
		r := &runCollector{call: c, block: block}
		split(r)
		r.finish()
		return nil
	})
}

// sliceBetween is slice_when, which starts a new run where the block returns true, and chunk_while, which does so where the
// block returns false.
func sliceBetween(c vm.Call, elements sequence) vm.Value {
	splitsOn := c.Name == "slice_when"
	if c.Block == nil && splitsOn {
		c.Raise("ArgumentError", "tried to create Proc object without a block")
	} else if c.Block == nil {
		c.Raise("ArgumentError", "no block given")
	}
	return runsOf(c, func(r *runCollector) {
		var previous vm.Value
		for e := range elements {
			if r.items != nil && vm.Truthy(c.Yield(c.Block, previous, e.value)) == splitsOn {
				r.finish()
			}
			r.add(e.value)
			previous = e.value
		}
	})
}

// sliceAt is slice_before and slice_after.
func sliceAt(c vm.Call, elements sequence) vm.Value {
	before := c.Name == "slice_before"
	if c.Block == nil {
		c.CheckArity(len(c.Args), 1, 1)
	} else if len(c.Args) > 0 {
		c.Raise("ArgumentError", "both pattern and block are given")
	}
	if c.Block == nil && c.Args[0] == nil {
		c.Refuse("%s with nil as its pattern", c.Name)
	}
	// The enumerator runs after this call has returned, so it needs a copy of the arguments.
	c.Args = copyOf(c, c.Args).Items
	return runsOf(c, func(r *runCollector) {
		for e := range elements {
			isBorder := passes(c, element{value: e.value})
			if isBorder && before {
				r.finish()
			}
			r.add(e.value)
			if isBorder && !before {
				r.finish()
			}
		}
	})
}

func chunk(c vm.Call, elements sequence) vm.Value {
	return runsOf(c, func(r *runCollector) {
		var current vm.Value
		block := r.block
		// Each run is yielded in a pair with its key.
		r.block = packingBlock(c, func(run vm.Value) vm.Value { return c.Yield(block, vm.NewArray(current, run)) })
		for e := range elements {
			key := c.Yield(c.Block, e.value)
			name, _ := key.(vm.Symbol)
			if key == nil || name == "_separator" {
				r.finish()
				continue
			}
			if strings.HasPrefix(string(name), "_") && name != "_alone" {
				c.Raise("RuntimeError", "symbols beginning with an underscore are reserved")
			}
			if name == "_alone" || r.items != nil && !c.Equal(current, key) {
				r.finish()
			}
			if r.items == nil {
				current = key
			}
			r.add(e.value)
		}
	})
}
