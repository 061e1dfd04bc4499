package collections

import (
	"math"
	"slices"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// direction says whether the minimum or the maximum is wanted. It is the sign that comparing a better value with a
// worse one gives.
type direction int

const (
	lowest  direction = -1
	highest direction = 1
)

// sortEntry is a value with its sort key.
type sortEntry struct{ key, value vm.Value }

func orderByMethods() vm.Methods {
	return vm.Methods{
		"sort_by": orSizedEnumerator(sequenceMethod(byEach, 0, 0, func(c vm.Call, elements sequence) vm.Value { return sortBy(c, elements) })),
		"min_by": orSizedEnumerator(sequenceMethod(byEach, 0, 1, func(c vm.Call, elements sequence) vm.Value {
			return extremeBy(c, elements, lowest)
		})),
		"max_by": orSizedEnumerator(sequenceMethod(byEach, 0, 1, func(c vm.Call, elements sequence) vm.Value {
			return extremeBy(c, elements, highest)
		})),
		"minmax_by": orSizedEnumerator(sequenceMethod(byEach, 0, 0, func(c vm.Call, elements sequence) vm.Value {
			return bothExtremes(elements, byBlock(c), c.Compare)
		})),
	}
}

// mergeSort is a stable sort that compares the same pairs, in the same order, as Ruby does where it uses glibc's qsort_r.
// That matters for ties, for a block that is not a consistent order, and for which pair an error names.
func mergeSort[T any](items, scratch []T, compare func(a, b T) int) {
	if len(items) < 2 {
		return
	}
	middle := len(items) / 2
	mergeSort(items[:middle], scratch, compare)
	mergeSort(items[middle:], scratch, compare)
	left := scratch[:middle]
	right := items[middle:]
	copy(left, items)
	for i := 0; len(left) > 0; i++ {
		if len(right) == 0 || compare(left[0], right[0]) <= 0 {
			items[i] = left[0]
			left = left[1:]
		} else {
			items[i] = right[0]
			right = right[1:]
		}
	}
}

// comparison returns a function that compares by the block, or by <=> if there is no block.
func comparison(c vm.Call) func(a, b vm.Value) int {
	if c.Block == nil {
		return c.Compare
	}
	return func(a, b vm.Value) int { return c.Order(c.Yield(c.Block, a, b), a, b) }
}

// sorted sorts an array that no Ruby code has seen.
func sorted(c vm.Call, array *vm.Array) *vm.Array {
	mergeSort(array.Items, make([]vm.Value, len(array.Items)/2), comparison(c))
	return array
}

func sortByKeys(entries []sortEntry, compare func(a, b vm.Value) int) {
	scratch := make([]sortEntry, len(entries)/2)
	mergeSort(entries, scratch, func(a, b sortEntry) int { return compare(a.key, b.key) })
}

func byValue(e element) vm.Value { return e.value }

func byBlock(c vm.Call) func(e element) vm.Value {
	return func(e element) vm.Value { return yieldPacked(c, e) }
}

func withKeys(c vm.Call, elements sequence, keyOf func(e element) vm.Value) []sortEntry {
	var entries []sortEntry
	for e := range elements {
		c.CheckLength(len(entries) + 1)
		entries = append(entries, sortEntry{key: keyOf(e), value: e.value})
	}
	return entries
}

func withoutKeys(entries []sortEntry) *vm.Array {
	items := make([]vm.Value, len(entries))
	for i, entry := range entries {
		items[i] = entry.value
	}
	return vm.NewArray(items...)
}

func sortBy(c vm.Call, elements sequence) *vm.Array {
	entries := withKeys(c, elements, byBlock(c))
	sortByKeys(entries, c.Compare)
	return withoutKeys(entries)
}

func extreme(c vm.Call, elements sequence, toward direction) vm.Value {
	return best(c, elements, toward, byValue, comparison(c))
}

func extremeBy(c vm.Call, elements sequence, toward direction) vm.Value {
	return best(c, elements, toward, byBlock(c), c.Compare)
}

// best is min or max, with or without a count. Of equal values the first wins.
func best(c vm.Call, elements sequence, toward direction, keyOf func(e element) vm.Value, compare func(a, b vm.Value) int) vm.Value {
	if c.Arg(0) != nil {
		wanted := c.ToInt(c.Args[0])
		if wanted < 0 {
			c.Raise("ArgumentError", "negative size (%d)", wanted)
		}
		if wanted == 0 {
			return vm.NewArray()
		}
		c.CheckLength(wanted)
		return bestFew(c, withKeys(c, elements, keyOf), wanted, toward, compare)
	}
	var winner sortEntry
	found := false
	for e := range elements {
		key := keyOf(e)
		if isNaN(key) {
			c.Refuse("%s of values among which is NaN", c.Name)
		}
		if !found || direction(compare(key, winner.key)) == toward {
			winner = sortEntry{key, e.value}
		}
		found = true
	}
	return winner.value
}

func isNaN(v vm.Value) bool {
	x, ok := v.(float64)
	return ok && math.IsNaN(x)
}

// bestFew is min or max with a count.
func bestFew(c vm.Call, entries []sortEntry, wanted int, toward direction, compare func(a, b vm.Value) int) vm.Value {
	sortByKeys(entries, compare)
	if toward == highest {
		slices.Reverse(entries)
	}
	if len(entries) <= wanted {
		return withoutKeys(entries)
	}
	// When Ruby has to leave values out it shuffles the ties, in a way that follows from its algorithm alone.
	for i := 1; i < len(entries); i++ {
		isTie := compare(entries[i-1].key, entries[i].key) == 0
		if isTie && !c.Eql(entries[i-1].value, entries[i].value) {
			c.Refuse("%s with a count, where different values tie", c.Name)
		}
		if !isTie && i >= wanted {
			break
		}
	}
	return withoutKeys(entries[:wanted])
}

func minMax(c vm.Call, elements sequence) vm.Value {
	if _, isArray := c.Self.(*vm.Array); isArray && c.Block == nil {
		return vm.NewArray(extreme(c, elements, lowest), extreme(c, elements, highest))
	}
	return bothExtremes(elements, byValue, comparison(c))
}

// bothExtremes takes the values two at a time, which needs three comparisons for each two.
func bothExtremes(elements sequence, keyOf func(e element) vm.Value, compare func(a, b vm.Value) int) vm.Value {
	var least, most, waiting sortEntry
	seen := 0
	consider := func(low, high sortEntry) {
		isFirst := seen <= 2
		if isFirst || compare(low.key, least.key) < 0 {
			least = low
		}
		if isFirst || compare(high.key, most.key) > 0 {
			most = high
		}
	}
	for e := range elements {
		next := sortEntry{key: keyOf(e), value: e.value}
		seen++
		if seen%2 == 1 {
			waiting = next
			continue
		}
		switch compare(waiting.key, next.key) {
		case -1:
			consider(waiting, next)
		case 1:
			consider(next, waiting)
		default:
			consider(waiting, waiting)
		}
	}
	if seen%2 == 1 {
		consider(waiting, waiting)
	}
	return vm.NewArray(least.value, most.value)
}
