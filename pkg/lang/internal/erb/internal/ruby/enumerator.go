package ruby

// enumerator is a call that still lacks its block.
type enumerator struct {
	self object
	name string
	args []object
	// taken counts the calls of next.
	taken int
}

func (c *call) enumerator() object { return &enumerator{self: c.self, name: c.name, args: c.rest(0)} }

// drain lists up to so many elements, or all if that is negative, and says if they came as several values each.
func (in *interp) drain(e *enumerator, most int) (items []object, several bool) {
	enough := &label{}
	in.landing(enough, func() object {
		return in.send(e.self, e.name, e.args, native(func(args ...object) object {
			if len(items) != most {
				items, several = in.concat(items, []object{in.packed(args)}), len(args) > 1
			}
			if len(items) == most {
				in.throw(&jump{to: enough})
			}
			return nil
		}))
	})
	return items, several
}

func (c *call) enumeratorMethod(e *enumerator) object {
	switch c.name {
	case "each":
		if !c.hasBlock() {
			return e
		}
		return c.send(e.self, e.name, e.args, c.given)
	case "with_index", "each_with_index", "with_object", "each_with_object":
		if !c.hasBlock() {
			return c.enumerator()
		}
		return c.withExtra(e)
	case "size":
		return c.as(e, "count")
	case "next", "peek":
		items, _ := c.drain(e, e.taken+1)
		if len(items) <= e.taken {
			c.raise("StopIteration", "the enumerator has no more elements")
		}
		if c.name == "next" {
			e.taken++
		}
		return itemAt(items, -1)
	}
	return c.enumerableMethod(func() []object {
		most := -1
		if c.name == "first" || c.name == "take" {
			most = c.intOr(0, 1)
		}
		items, several := c.drain(e, most)
		if in, block := c.interp, c.given; several && block != nil && passesValuesApart(c.name) {
			c.given = native(func(args ...object) object { return in.run(block, args[0].(*array).items...) })
		}
		return items
	})
}

// passesValuesApart names the methods whose block gets several yielded values as such, and not as an array.
func passesValuesApart(name string) bool {
	switch name {
	case "map", "collect", "flat_map", "collect_concat", "filter_map", "any?", "all?", "none?", "one?", "count", "find_index", "take_while", "to_h", "uniq":
		return true
	}
	return false
}

func (c *call) withExtra(e *enumerator) object {
	in, block := c.interp, c.given
	if c.name == "with_object" || c.name == "each_with_object" {
		memo := c.arg(0)
		c.send(e.self, e.name, e.args, native(func(args ...object) object { return in.run(block, in.packed(args), memo) }))
		return memo
	}
	index := -1
	if c.name == "with_index" && c.optional(0) != nil {
		index += c.int(0)
	}
	return c.send(e.self, e.name, e.args, native(func(args ...object) object {
		index++
		return in.run(block, in.packed(args), index)
	}))
}

// set is a Set: a hash whose values are all true.
type set struct{ members *hash }

func (in *interp) newSet(items []object) set {
	s := set{&hash{}}
	for _, item := range items {
		in.store(s.members, item, true)
	}
	return s
}

func (c *call) setMethod(s set) object {
	switch c.name {
	case "include?", "member?", "size", "length", "empty?":
		return c.as(s.members, c.name)
	case "add", "<<", "add?":
		if c.name == "add?" && c.holds(s.members, c.arg(0)) {
			return nil
		}
		c.store(s.members, c.arg(0), true)
		return s
	case "delete":
		c.remove(s.members, c.arg(0))
		return s
	case "merge":
		c.merge(s.members, c.otherSet().members, nil)
		return s
	case "|", "+", "union":
		return c.as(c.duplicate(s), "merge")
	case "-", "difference":
		return set{c.without(s, c.otherSet())}
	case "subset?", "<=":
		return len(c.without(s, need[set](c.interp, c.arg(0))).entries) == 0
	case "superset?", ">=":
		return len(c.without(need[set](c.interp, c.arg(0)), s).entries) == 0
	case "join":
		return c.as(c.array(s.members.keys()...), c.name)
	case "each":
		if !c.hasBlock() {
			return c.enumerator()
		}
		c.as(s.members, "each_key")
		return s
	}
	return c.enumerableMethod(s.members.keys)
}

func (c *call) otherSet() set { return c.newSet(c.members(c.arg(0))) }

func (in *interp) members(v object) []object {
	if !inherits(classOf(v), "Enumerable") {
		in.raise("ArgumentError", "a set cannot be made of %s", describe(v))
	}
	return in.toArray(v).items
}

func (in *interp) without(s, other set) *hash {
	return in.filter(s.members, func(e entry) bool { return other.members.find(e.id) < 0 })
}
