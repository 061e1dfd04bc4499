package collections

import (
	"slices"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

func enumerableDefinition() vm.Definition {
	return vm.Definition{
		Name: "Enumerable", IsModule: true,
		Methods: merged(sharedMethods(byEach), searchMethods(), walkMethods(), groupMethods(), orderByMethods()),
	}
}

// sharedMethods are the methods that Array defines for itself but that behave like Enumerable's.
func sharedMethods(from source) vm.Methods {
	return vm.Methods{
		"all?":          sequenceMethod(from, 0, 1, hasAll),
		"any?":          sequenceMethod(from, 0, 1, hasAny),
		"none?":         sequenceMethod(from, 0, 1, hasNone),
		"one?":          sequenceMethod(from, 0, 1, hasOne),
		"count":         sequenceMethod(from, 0, 1, count),
		"select filter": orSizedEnumerator(sequenceMethod(from, 0, 0, selectElements)),
		"reject":        orSizedEnumerator(sequenceMethod(from, 0, 0, rejectElements)),
		"compact":       sequenceMethod(from, 0, 0, compact),
		"uniq":          sequenceMethod(from, 0, 0, uniq),
		"take":          sequenceMethod(from, 1, 1, take),
		"drop":          sequenceMethod(from, 1, 1, drop),
		"take_while":    orUnsizedEnumerator(sequenceMethod(from, 0, 0, takeWhile)),
		"drop_while":    orUnsizedEnumerator(sequenceMethod(from, 0, 0, dropWhile)),
		"find_index":    sequenceMethod(from, 0, 1, findIndex),
		"zip":           sequenceMethod(from, 0, vm.Many, zip),
		"sum":           sequenceMethod(from, 0, 1, sum),
		"sort":          sequenceMethod(from, 0, 0, func(c vm.Call, elements sequence) vm.Value { return sorted(c, gather(c, elements)) }),
		"min":           sequenceMethod(from, 0, 1, func(c vm.Call, elements sequence) vm.Value { return extreme(c, elements, lowest) }),
		"max":           sequenceMethod(from, 0, 1, func(c vm.Call, elements sequence) vm.Value { return extreme(c, elements, highest) }),
		"minmax":        sequenceMethod(from, 0, 0, minMax),
	}
}

func searchMethods() vm.Methods {
	return vm.Methods{
		"find detect":      orUnsizedEnumerator(sequenceMethod(byEach, 0, 1, find)),
		"find_all":         orSizedEnumerator(sequenceMethod(byEach, 0, 0, selectElements)),
		"include? member?": sequenceMethod(byEach, 1, 1, includes),
		"first":            sequenceMethod(byEach, 0, 1, first),
		"grep grep_v":      sequenceMethod(byEach, 1, 1, grep),
	}
}

func walkMethods() vm.Methods {
	return vm.Methods{
		"to_a entries":            sequenceMethod(byEachWithArguments, 0, vm.Many, toArray),
		"to_h":                    sequenceMethod(byEachWithArguments, 0, vm.Many, pairsToHash),
		"map collect":             orSizedEnumerator(sequenceMethod(byEach, 0, 0, mapElements)),
		"flat_map collect_concat": orSizedEnumerator(sequenceMethod(byEach, 0, 0, flatMap)),
		"filter_map":              orSizedEnumerator(sequenceMethod(byEach, 0, 0, filterMap)),
		"inject reduce":           sequenceMethod(byEach, 0, 2, inject),
		"each_with_index":         orSizedEnumerator(sequenceMethod(byEachWithArguments, 0, vm.Many, eachWithIndex)),
		"each_with_object":        orSizedEnumerator(sequenceMethod(byEach, 1, 1, eachWithObject)),
		"each_entry":              orSizedEnumerator(sequenceMethod(byEachWithArguments, 0, vm.Many, yieldEach)),
		"reverse_each": orSizedEnumerator(sequenceMethod(byEachWithArguments, 0, vm.Many, func(c vm.Call, elements sequence) vm.Value {
			return reverseEach(c, gather(c, elements))
		})),
		"lazy":   vm.Func(0, 0, lazy),
		"to_set": vm.Func(0, vm.Many, toSet),
		"cycle":  orEnumerator(unknownSize, sequenceMethod(byEach, 0, 1, cycleElements)),
	}
}

// These run a stage at once and collect its elements. Each names its stage, so that the compiler can inline it.

func rejectElements(c vm.Call, elements sequence) vm.Value { return gather(c, rejected(c, elements)) }

func compact(c vm.Call, elements sequence) vm.Value { return gather(c, compacted(c, elements)) }

func uniq(c vm.Call, elements sequence) vm.Value { return gather(c, distinct(c, elements)) }

func drop(c vm.Call, elements sequence) vm.Value { return gather(c, dropped(c, elements)) }

func takeWhile(c vm.Call, elements sequence) vm.Value { return gather(c, takenWhile(c, elements)) }

func dropWhile(c vm.Call, elements sequence) vm.Value { return gather(c, droppedWhile(c, elements)) }

func grep(c vm.Call, elements sequence) vm.Value { return gather(c, grepped(c, elements)) }

func filterMap(c vm.Call, elements sequence) vm.Value { return gather(c, filterMapped(c, elements)) }

func toArray(c vm.Call, elements sequence) vm.Value { return gather(c, elements) }

// passes tests one element for all?, any?, none? and one?.
func passes(c vm.Call, e element) bool {
	switch {
	case len(c.Args) > 0:
		return c.CaseEqual(c.Args[0], e.value)
	case c.Block != nil:
		return vm.Truthy(yieldSpread(c, e))
	}
	return vm.Truthy(e.value)
}

// countUpTo counts the elements whose test has the wanted outcome, and stops at the limit.
func countUpTo(c vm.Call, elements sequence, wanted bool, limit int) int {
	found := 0
	for e := range elements {
		if passes(c, e) == wanted {
			found++
		}
		if found == limit {
			break
		}
	}
	return found
}

func hasAll(c vm.Call, elements sequence) vm.Value  { return countUpTo(c, elements, false, 1) == 0 }
func hasAny(c vm.Call, elements sequence) vm.Value  { return countUpTo(c, elements, true, 1) == 1 }
func hasNone(c vm.Call, elements sequence) vm.Value { return countUpTo(c, elements, true, 1) == 0 }
func hasOne(c vm.Call, elements sequence) vm.Value  { return countUpTo(c, elements, true, 2) == 1 }

// isSought tests one element for count and index, which take a value or a block.
func isSought(c vm.Call, e element) bool {
	if len(c.Args) > 0 {
		return c.Equal(e.value, c.Args[0])
	}
	return c.Block == nil || vm.Truthy(yieldSpread(c, e))
}

func count(c vm.Call, elements sequence) vm.Value {
	if array, ok := c.Self.(*vm.Array); ok && len(c.Args) == 0 && c.Block == nil {
		return len(array.Items)
	}
	found := 0
	for e := range elements {
		if isSought(c, e) {
			found++
		}
	}
	return found
}

func findIndex(c vm.Call, elements sequence) vm.Value {
	if len(c.Args) == 0 && c.Block == nil {
		return enumeratorOf(c, nil)
	}
	index := 0
	for e := range elements {
		if isSought(c, e) {
			return index
		}
		index++
	}
	return nil
}

func find(c vm.Call, elements sequence) vm.Value {
	for e := range selected(c, elements) {
		return e.value
	}
	if c.Arg(0) == nil {
		return nil
	}
	return c.Send(c.Args[0], "call")
}

func includes(c vm.Call, elements sequence) vm.Value {
	for e := range elements {
		if c.Equal(e.value, c.Args[0]) {
			return true
		}
	}
	return false
}

func first(c vm.Call, elements sequence) vm.Value {
	if len(c.Args) > 0 {
		return take(c, elements)
	}
	for e := range elements {
		return e.value
	}
	return nil
}

func take(c vm.Call, elements sequence) vm.Value { return gather(c, taken(c, elements)) }

func selectElements(c vm.Call, elements sequence) vm.Value {
	return gather(c, selected(c, elements))
}

func mapElements(c vm.Call, elements sequence) vm.Value {
	_, isHash := c.Self.(*vm.Hash)
	if !needsSeveral(c.Block) {
		return gather(c, mapped(c, elements))
	}
	// Only map passes the arity of its block on to each. A hash goes by that arity to yield its key and value as two
	// arguments.
	if !isHash || c.Block.Arity() != 2 || !c.IsBuiltinMethod(c.Self, "each") {
		c.Refuse("%s with a lambda that takes several values", c.Name)
	}
	results := vm.NewArray()
	for e := range elements {
		push(c, results, c.Yield(c.Block, e.value.(*vm.Array).Items...))
	}
	return results
}

func flatMap(c vm.Call, elements sequence) vm.Value {
	results := vm.NewArray()
	for e := range elements {
		result := yieldSpread(c, e)
		if array := c.TryArray(result); array != nil {
			push(c, results, array.Items...)
		} else {
			push(c, results, result)
		}
	}
	return results
}

func pairsToHash(c vm.Call, elements sequence) vm.Value {
	if c.Block != nil {
		elements = mapped(c, elements)
	}
	hash := vm.NewHash()
	position := 0
	for e := range elements {
		setPair(c, hash, e.value, position)
		position++
	}
	return hash
}

// setPair adds an entry that to_h was given as an array. Only the messages of Array#to_h name its position.
func setPair(c vm.Call, hash *vm.Hash, v vm.Value, position int) {
	pair := c.TryArray(v)
	_, inArray := c.Self.(*vm.Array)
	switch {
	case pair == nil && inArray:
		c.Raise("TypeError", "wrong element type %s at %d (expected array)", className(c, v), position)
	case pair == nil:
		c.Raise("TypeError", "wrong element type %s (expected array)", className(c, v))
	case len(pair.Items) != 2 && inArray:
		c.Raise("ArgumentError", "wrong array length at %d (expected 2, was %d)", position, len(pair.Items))
	case len(pair.Items) != 2:
		c.Raise("ArgumentError", "element has wrong array length (expected 2, was %d)", len(pair.Items))
	}
	hash.Set(c.Machine, pair.Items[0], pair.Items[1])
}

func yieldEach(c vm.Call, elements sequence) vm.Value {
	for e := range elements {
		yieldPacked(c, e)
	}
	return c.Self
}

// eachWithIndex hands the block's result back to each, as an enumerator over map needs.
func eachWithIndex(c vm.Call, elements sequence) vm.Value {
	index := 0
	forEach(c, elements, c.Arguments, func(v vm.Value) vm.Value {
		index++
		return c.Yield(c.Block, v, index-1)
	})
	return c.Self
}

func eachWithObject(c vm.Call, elements sequence) vm.Value {
	memo := c.Args[0]
	forEach(c, elements, vm.Arguments{}, func(v vm.Value) vm.Value { return c.Yield(c.Block, v, memo) })
	return memo
}

// forEach visits every element. If each is written in Ruby, its yield returns the result of visit.
func forEach(c vm.Call, elements sequence, given vm.Arguments, visit func(v vm.Value) vm.Value) {
	if !c.IsBuiltinMethod(c.Self, "each") {
		given.Block = packingBlock(c, visit)
		c.SendWith(c.Self, "each", given)
		return
	}
	for e := range elements {
		visit(e.value)
	}
}

// packingBlock returns a block that takes several values as one array.
func packingBlock(c vm.Call, visit func(v vm.Value) vm.Value) *vm.Proc {
	return vm.NewBlock(func(given vm.Arguments) vm.Value { return visit(pack(c, given.Args).value) })
}

func reverseEach(c vm.Call, array *vm.Array) vm.Value {
	// The block may shorten the array, so the index is kept within it.
	for i := len(array.Items) - 1; i >= 0; i = min(i, len(array.Items)) - 1 {
		c.Yield(c.Block, array.Items[i])
	}
	return c.Self
}

// rounds returns how many times cycle repeats the elements.
func rounds(c vm.Call) int {
	if c.Arg(0) == nil {
		return vm.Many
	}
	return max(0, c.ToInt(c.Args[0]))
}

func cycleElements(c vm.Call, elements sequence) vm.Value {
	times := rounds(c)
	if times == 0 {
		return nil
	}
	seen := vm.NewArray()
	for e := range elements {
		push(c, seen, e.value)
		yieldPacked(c, e)
	}
	return repeat(c, seen, times-1)
}

func repeat(c vm.Call, array *vm.Array, times int) vm.Value {
	for ; times > 0 && len(array.Items) > 0; times-- {
		yieldEach(c, itemsOf(c.Machine, array))
	}
	return nil
}

func zip(c vm.Call, elements sequence) vm.Value {
	others := make([]*vm.Array, len(c.Args))
	for i, other := range c.Args {
		others[i] = zipPartner(c, other)
	}
	rows := vm.NewArray()
	index := 0
	for e := range elements {
		row := vm.NewArray(e.value)
		for _, other := range others {
			push(c, row, itemAt(other, index))
		}
		index++
		switch {
		case c.Block == nil:
			push(c, rows, row)
		case needsSeveral(c.Block):
			c.Refuse("zip with a lambda that takes several values")
		default:
			c.Yield(c.Block, row)
		}
	}
	return orNil(rows, c.Block == nil)
}

// zipPartner returns the values that an argument of zip contributes.
func zipPartner(c vm.Call, other vm.Value) *vm.Array {
	if array := c.TryArray(other); array != nil {
		return array
	}
	if !c.RespondsTo(other, "each") {
		c.Raise("TypeError", "wrong argument type %s (must respond to :each)", className(c, other))
	}
	array, ok := c.Self.(*vm.Array)
	if !ok {
		c.Refuse("Enumerable#zip with an argument that is not an array")
	}
	elements := elementsOf(c, other, vm.Arguments{})
	return gather(c, firstOf(elements, len(array.Items)))
}

func inject(c vm.Call, elements sequence) vm.Value {
	start := slices.Clone(c.Args)
	combine := func(total, v vm.Value) vm.Value { return c.Yield(c.Block, total, v) }
	if c.Block == nil && len(start) == 0 {
		c.Refuse("%s with neither a block nor the name of a method", c.Name)
	}
	if c.Block == nil || len(start) == 2 {
		name, ok := start[len(start)-1].(vm.Symbol)
		if text, isText := start[len(start)-1].(*vm.String); isText {
			name = vm.Symbol(text.Text())
		} else if !ok {
			c.Refuse("%s with a name that is neither a symbol nor a string", c.Name)
		}
		start = start[:len(start)-1]
		combine = func(total, v vm.Value) vm.Value {
			return c.SendPublic(total, string(name), vm.Arguments{Args: []vm.Value{v}})
		}
	}
	var total vm.Value
	started := len(start) > 0
	if started {
		total = start[0]
	}
	for e := range elements {
		if started {
			total = combine(total, e.value)
		} else {
			total = e.value
		}
		started = true
	}
	return total
}
