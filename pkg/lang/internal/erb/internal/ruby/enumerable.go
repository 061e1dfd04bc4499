package ruby

import "slices"

// enumerableMethod holds Enumerable's methods. It lists the elements only for one that it knows.
func (c *call) enumerableMethod(list func() []object) object {
	switch c.name {
	case "map", "collect", "flat_map", "collect_concat", "filter_map", "select", "filter", "find_all", "reject", "find", "detect",
		"partition", "group_by", "sort_by", "min_by", "max_by", "minmax_by", "take_while", "drop_while", "each_with_index", "each_entry",
		"reverse_each", "each_with_object", "each_slice", "each_cons":
		if !c.hasBlock() {
			return c.enumerator()
		}
		if result := c.iteration(list); result != missing {
			return result
		}
		items := list()
		result := c.transformation(items)
		if a, ok := c.self.(*array); ok && len(a.items) != len(items) {
			c.refuse("%s with a block that changes the array's length", c.title())
		}
		return result
	case "to_a", "entries":
		return c.copyOf(list())
	case "to_set":
		return c.newSet(list())
	case "to_h":
		if c.hasBlock() {
			return c.hashOfPairs(c.yieldEach(list()))
		}
		return c.hashOfPairs(list())
	case "first", "take":
		items := list()
		if !c.has(0) && c.name == "first" {
			return itemAt(items, 0)
		}
		return c.copyOf(items[:min(c.count(0), len(items))])
	case "drop":
		items := list()
		return c.copyOf(items[min(c.count(0), len(items)):])
	case "include?", "member?":
		return c.indexOf(list(), c.arg(0)) >= 0
	case "find_index":
		if !c.has(0) && !c.hasBlock() {
			return c.enumerator()
		}
		return orNil(slices.IndexFunc(list(), c.predicate(c.equal)))
	case "count":
		if !c.has(0) && !c.hasBlock() {
			return len(list())
		}
		return len(c.selected(list(), c.predicate(c.equal)).items)
	case "any?":
		return slices.ContainsFunc(list(), c.predicate(c.matches))
	case "none?":
		return !slices.ContainsFunc(list(), c.predicate(c.matches))
	case "all?":
		test := c.predicate(c.matches)
		return !slices.ContainsFunc(list(), func(item object) bool { return !test(item) })
	case "one?":
		return len(c.selected(list(), c.predicate(c.matches)).items) == 1
	case "grep", "grep_v":
		found, pattern := c.array(), c.arg(0)
		block := c.optionalBlock()
		for _, item := range list() {
			if c.matches(pattern, item) == (c.name == "grep") {
				c.push(found, c.through(block, item))
			}
		}
		return found
	case "compact":
		return c.selected(list(), func(item object) bool { return item != nil })
	case "uniq":
		return c.unique(list(), c.optionalBlock())
	case "tally":
		counts := &hash{fallback: 0}
		for _, item := range list() {
			c.store(counts, item, c.fetch(counts, item).(int)+1)
		}
		counts.fallback = nil
		return counts
	case "sort":
		return c.array(sorted(list(), c.comparator())...)
	case "min", "max", "minmax":
		return c.extreme(list(), c.comparator(), func(item object) object { return item })
	case "sum":
		return c.sum(list())
	case "inject", "reduce":
		return c.inject(list())
	case "zip":
		return c.zip(list())
	case "chunk_while", "slice_when":
		return c.runs(list())
	}
	return missing
}

// orNil turns Go's -1 for "not found" into Ruby's nil.
func orNil(index int) object {
	if index < 0 {
		return nil
	}
	return index
}

func (in *interp) through(block *proc, item object) object {
	if block == nil {
		return item
	}
	return in.run(block, item)
}

func (c *call) yieldEach(items []object) []object {
	return mapped(items, func(item object) object { return c.yield(item) })
}

// predicate tests by the argument if there is one, else by the block, else by truth.
func (c *call) predicate(fits func(pattern, item object) bool) func(object) bool {
	if c.has(0) {
		pattern := c.arg(0)
		return func(item object) bool { return fits(pattern, item) }
	}
	in, block := c.interp, c.optionalBlock()
	return func(item object) bool {
		in.spend(1)
		return truthy(in.through(block, item))
	}
}

// iteration holds the methods that run a block for its effects.
func (c *call) iteration(list func() []object) object {
	switch c.name {
	case "each_entry":
		c.yieldEach(list())
	case "each_with_index":
		if a, ok := c.self.(*array); ok {
			// The block may change the array.
			for i := 0; i < len(a.items); i++ {
				c.yield(a.items[i], i)
			}
			break
		}
		for i, item := range list() {
			c.yield(item, i)
		}
	case "reverse_each":
		for _, item := range slices.Backward(list()) {
			c.yield(item)
		}
	case "each_with_object":
		memo := c.arg(0)
		for _, item := range list() {
			c.yield(item, memo)
		}
		return memo
	case "each_slice", "each_cons":
		items, n := list(), c.count(0)
		if n == 0 {
			c.raise("ArgumentError", "%s needs a size above 0", c.title())
		}
		if c.name == "each_slice" {
			for part := range slices.Chunk(items, n) {
				c.yield(c.copyOf(part))
			}
			break
		}
		for i := 0; i <= len(items)-n; i++ {
			c.yield(c.copyOf(items[i : i+n]))
		}
	default:
		return missing
	}
	return c.self
}

// transformation holds the methods that make something of a block's results.
func (c *call) transformation(items []object) object {
	switch c.name {
	case "map", "collect":
		return c.array(c.yieldEach(items)...)
	case "flat_map", "collect_concat":
		return c.array(c.flatten(c.yieldEach(items), 1)...)
	case "filter_map":
		return c.selected(c.yieldEach(items), truthy)
	case "select", "filter", "find_all", "reject":
		return c.selected(items, func(item object) bool { return c.test(item) != (c.name == "reject") })
	case "find", "detect":
		if i := slices.IndexFunc(items, c.test); i >= 0 {
			return items[i]
		}
		return nil
	case "take_while", "drop_while":
		n := 0
		for n < len(items) && c.test(items[n]) {
			n++
		}
		if c.name == "take_while" {
			return c.copyOf(items[:n])
		}
		return c.copyOf(items[n:])
	case "partition":
		others := c.array()
		return c.array(c.selected(items, func(item object) bool {
			passed := c.test(item)
			if !passed {
				c.push(others, item)
			}
			return passed
		}), others)
	case "group_by":
		groups := &hash{}
		for _, item := range items {
			key := c.yield(item)
			if group, found := c.get(groups, key); found {
				c.push(group.(*array), item)
			} else {
				c.store(groups, key, c.array(item))
			}
		}
		return groups
	}
	keyed := mapped(items, func(item object) object { return entry{key: c.yield(item), value: item} })
	byKey := func(a, b object) int { return c.order(a.(entry).key, b.(entry).key) }
	element := func(item object) object { return item.(entry).value }
	if c.name == "sort_by" {
		return c.array(mapped(sorted(keyed, byKey), element)...)
	}
	return c.extreme(keyed, byKey, element)
}

// sorted is a merge sort that keeps ties in order. It is the one that Ruby
// gets from the GNU C library, so even an inconsistent block gives the same.
func sorted(items []object, compare func(a, b object) int) []object {
	items, spare := slices.Clone(items), make([]object, len(items))
	var sort func(items []object)
	sort = func(items []object) {
		if len(items) < 2 {
			return
		}
		left, right := items[:len(items)/2], items[len(items)/2:]
		sort(left)
		sort(right)
		merged := spare[:0]
		for len(left) > 0 && len(right) > 0 {
			if compare(left[0], right[0]) <= 0 {
				merged, left = append(merged, left[0]), left[1:]
			} else {
				merged, right = append(merged, right[0]), right[1:]
			}
		}
		copy(items, append(merged, left...))
	}
	sort(items)
	return items
}

func (c *call) comparator() func(a, b object) int {
	in, block := c.interp, c.optionalBlock()
	if block == nil {
		return in.order
	}
	return func(a, b object) int { return in.order(in.run(block, a, b), 0) }
}

// extreme is min, max and minmax, with or without _by.
func (c *call) extreme(items []object, compare func(a, b object) int, element func(object) object) object {
	best := func(sign int) object {
		if len(items) == 0 {
			return nil
		}
		found := items[0]
		for _, item := range items[1:] {
			if compare(item, found)*sign > 0 {
				found = item
			}
		}
		return element(found)
	}
	switch least := c.name[:3] == "min"; {
	case c.name == "minmax" || c.name == "minmax_by":
		return c.array(best(-1), best(1))
	case c.has(0):
		ordered := sorted(items, compare)
		for i := 1; i < len(ordered); i++ {
			if compare(ordered[i-1], ordered[i]) == 0 && c.identity(element(ordered[i-1]), 0) != c.identity(element(ordered[i]), 0) {
				c.refuse("%s(n) where different elements tie", c.title())
			}
		}
		if !least {
			slices.Reverse(ordered)
		}
		return c.array(mapped(ordered[:min(c.count(0), len(ordered))], element)...)
	case least:
		return best(-1)
	}
	return best(1)
}

func (in *interp) unique(items []object, key *proc) *array {
	seen := map[any]bool{}
	return in.selected(items, func(item object) bool {
		id := in.identity(in.through(key, item), 0)
		fresh := !seen[id]
		seen[id] = true
		return fresh
	})
}

func (c *call) inject(items []object) object {
	combine := c.optionalBlock()
	seeds := len(c.args)
	if combine == nil || seeds > 1 {
		seeds = max(min(seeds, 2)-1, 0)
		combine = c.toProc(symbol(c.word(seeds)))
	}
	var total object
	if seeds > 0 {
		total = c.arg(0)
	} else if len(items) > 0 {
		total, items = items[0], items[1:]
	}
	for _, item := range items {
		total = c.run(combine, total, item)
	}
	return total
}

func (c *call) zip(items []object) object {
	others := mapped(c.rest(0), func(other object) []object {
		if !inherits(classOf(other), "Enumerable") {
			c.raise("TypeError", "%s cannot be zipped", describe(other))
		}
		return need[*array](c.interp, c.send(other, "first", []object{len(items)}, nil)).items
	})
	rows := c.array()
	for i, item := range items {
		c.push(rows, c.push(c.array(item), mapped(others, func(other []object) object { return itemAt(other, i) })...))
	}
	if c.hasBlock() {
		c.yieldEach(rows.items)
		return nil
	}
	return rows
}

// runs is chunk_while and slice_when.
func (c *call) runs(items []object) object {
	runs := c.array()
	c.optionalBlock()
	for i, item := range items {
		if i == 0 || truthy(c.yield(items[i-1], item)) == (c.name == "slice_when") {
			c.push(runs, c.array())
		}
		c.push(itemAt(runs.items, -1).(*array), item)
	}
	return &enumerator{self: runs, name: "each"}
}
