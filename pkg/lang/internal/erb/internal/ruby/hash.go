package ruby

import (
	"slices"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// smallHash is how many entries are searched without an index.
const smallHash = 8

type entry struct {
	// id is the identity of the key.
	id         any
	key, value object
}

type hash struct {
	state
	entries      []entry
	index        map[any]int
	fallback     object
	fallbackProc *proc
	// walkers counts the iterations in progress, during which no key may be added.
	walkers int
}

func (h *hash) find(id any) int {
	if len(h.entries) <= smallHash {
		return slices.IndexFunc(h.entries, func(e entry) bool { return e.id == id })
	}
	if h.index == nil {
		h.index = make(map[any]int, len(h.entries))
		for i, e := range h.entries {
			h.index[e.id] = i
		}
	}
	if i, found := h.index[id]; found {
		return i
	}
	return -1
}

func (in *interp) findKey(h *hash, key object) int {
	// Made here, the identity of the usual key needs no allocation.
	if s, ok := key.(*str); ok {
		in.spend(len(s.text) / scannedPerStep)
		return h.find(value.String(s.text))
	}
	return h.find(in.identity(key, 0))
}

func (h *hash) keys() []object   { return mapped(h.entries, func(e entry) object { return e.key }) }
func (h *hash) values() []object { return mapped(h.entries, func(e entry) object { return e.value }) }

func (in *interp) pairs(h *hash) []object {
	return mapped(h.entries, func(e entry) object { return in.array(append(in.objects.take(2)[:0], e.key, e.value)...) })
}

func (in *interp) get(h *hash, key object) (object, bool) {
	if i := in.findKey(h, key); i >= 0 {
		return h.entries[i].value, true
	}
	return nil, false
}

func (in *interp) holds(h *hash, key object) bool { return in.findKey(h, key) >= 0 }

// fetch is Hash#[].
func (in *interp) fetch(h *hash, key object) object {
	if v, found := in.get(h, key); found {
		return v
	}
	if h.fallbackProc != nil {
		return in.run(h.fallbackProc, h, key)
	}
	return h.fallback
}

func (in *interp) store(h *hash, key, v object) {
	in.change(&h.state)
	in.spend(stepsPerCall)
	id := in.identity(key, 0)
	if i := h.find(id); i >= 0 {
		h.entries[i].value = v
		return
	}
	if h.walkers > 0 {
		in.raise("RuntimeError", "a key cannot be added to a hash while it is being iterated")
	}
	if s, ok := key.(*str); ok && !s.frozen {
		key = &str{state: state{frozen: true}, text: s.text, binary: s.binary}
	}
	if h.index != nil {
		h.index[id] = len(h.entries)
	}
	h.entries = append(h.entries, entry{id, key, v})
}

func (in *interp) remove(h *hash, key object) (object, bool) {
	i := in.findKey(h, key)
	if i < 0 {
		return nil, false
	}
	v := h.entries[i].value
	in.setEntries(h, slices.Concat(h.entries[:i], h.entries[i+1:]))
	return v, true
}

func (in *interp) setEntries(h *hash, entries []entry) *hash {
	in.change(&h.state)
	in.spend(len(entries) / smallHash)
	h.entries, h.index = entries, nil
	return h
}

// walk visits the entries, as they are by the time that each is reached.
func (h *hash) walk(visit func(entry)) {
	h.walkers++
	defer func() { h.walkers-- }()
	entries := h.entries
	for _, e := range entries {
		if len(h.entries) == len(entries) {
			visit(e)
		} else if i := h.find(e.id); i >= 0 {
			visit(h.entries[i])
		}
	}
}

func (in *interp) filter(h *hash, keep func(entry) bool) *hash {
	kept := &hash{}
	in.spend(stepsPerCall * len(h.entries))
	h.walk(func(e entry) {
		if keep(e) {
			kept.entries = append(kept.entries, e)
		}
	})
	return kept
}

func (in *interp) merge(into, from *hash, resolve *proc) {
	for _, e := range from.entries {
		if old, found := in.get(into, e.key); found && resolve != nil {
			e.value = in.run(resolve, e.key, old, e.value)
		}
		in.store(into, e.key, e.value)
	}
}

func (in *interp) hashOfPairs(pairs []object) *hash {
	h := &hash{}
	for _, item := range pairs {
		pair := need[*array](in, item).items
		if len(pair) != 2 {
			in.raise("ArgumentError", "a hash is made of pairs, not of arrays of %d", len(pair))
		}
		in.store(h, pair[0], pair[1])
	}
	return h
}

func (c *call) hashMethod(h *hash) object {
	switch c.name {
	case "[]":
		return c.fetch(h, c.arg(0))
	case "fetch":
		otherwise := c.optional(1)
		if v, found := c.get(h, c.arg(0)); c.hasBlock() && !found {
			return c.yield(c.arg(0))
		} else if found {
			return v
		}
		if !c.has(1) {
			c.raise("KeyError", "the hash has no key %s", c.inspect(c.arg(0)))
		}
		return otherwise
	case "key?", "has_key?", "include?", "member?":
		return c.holds(h, c.arg(0))
	case "value?", "has_value?":
		return c.indexOf(h.values(), c.arg(0)) >= 0
	case "key":
		if i := c.indexOf(h.values(), c.arg(0)); i >= 0 {
			return h.entries[i].key
		}
		return nil
	case "keys":
		return c.array(h.keys()...)
	case "values":
		return c.array(h.values()...)
	case "values_at":
		return c.array(mapped(c.rest(0), func(key object) object { return c.fetch(h, key) })...)
	case "fetch_values":
		return c.array(mapped(c.rest(0), func(key object) object { return c.send(h, "fetch", []object{key}, c.optionalBlock()) })...)
	case "dig":
		return c.dig()
	case "length", "size":
		return len(h.entries)
	case "empty?":
		return len(h.entries) == 0
	case "default":
		return h.fallback
	case "to_hash":
		return h
	case "to_h":
		if !c.hasBlock() {
			return h
		}
		return c.hashOfPairs(mapped(h.entries, func(e entry) object { return c.yield(e.key, e.value) }))
	case "merge":
		return c.as(c.duplicate(h), "merge!")
	case "invert":
		return c.hashOfPairs(mapped(h.entries, func(e entry) object { return c.array(e.value, e.key) }))
	case "compact":
		return c.filter(h, func(e entry) bool { return e.value != nil })
	case "slice":
		sliced := &hash{}
		for _, key := range c.rest(0) {
			if v, found := c.get(h, key); found {
				c.store(sliced, key, v)
			}
		}
		return sliced
	case "except":
		unwanted := c.newSet(c.rest(0)).members
		return c.filter(h, func(e entry) bool { return unwanted.find(e.id) < 0 })
	case "flatten":
		return c.array(c.flatten(c.pairs(h), c.intOr(0, 1))...)
	case "assoc":
		if v, found := c.get(h, c.arg(0)); found {
			return c.array(c.arg(0), v)
		}
		return nil
	case "each", "each_pair", "each_key", "each_value", "select", "filter", "reject", "transform_values", "transform_keys":
		if !c.hasBlock() && !c.has(0) {
			return c.enumerator()
		}
		return c.hashIteration(h)
	}
	if result := c.hashMutation(h); result != missing {
		return result
	}
	return c.enumerableMethod(func() []object { return c.pairs(h) })
}

func (c *call) hashIteration(h *hash) object {
	result := &hash{}
	switch c.name {
	case "each", "each_pair":
		h.walk(func(e entry) { c.yield(c.array(e.key, e.value)) })
		return h
	case "each_key":
		h.walk(func(e entry) { c.yield(e.key) })
		return h
	case "each_value":
		h.walk(func(e entry) { c.yield(e.value) })
		return h
	case "transform_values":
		h.walk(func(e entry) { c.store(result, e.key, c.yield(e.value)) })
	case "transform_keys":
		renames := &hash{}
		if c.has(0) {
			renames = need[*hash](c.interp, c.arg(0))
		}
		h.walk(func(e entry) {
			if key, found := c.get(renames, e.key); found {
				e.key = key
			} else if c.hasBlock() {
				e.key = c.yield(e.key)
			}
			c.store(result, e.key, e.value)
		})
	default:
		return c.filter(h, func(e entry) bool { return truthy(c.yield(e.key, e.value)) != (c.name == "reject") })
	}
	return result
}

func (c *call) hashMutation(h *hash) object {
	switch c.name {
	case "[]=", "store":
		c.store(h, c.arg(0), c.arg(1))
		return c.arg(1)
	case "delete":
		if h.frozen {
			c.change(&h.state)
		}
		v, found := c.remove(h, c.arg(0))
		if c.hasBlock() && !found {
			return c.yield(c.arg(0))
		}
		return v
	case "shift":
		if len(h.entries) == 0 {
			return h.fallback
		}
		first := h.entries[0]
		c.setEntries(h, h.entries[1:])
		return c.array(first.key, first.value)
	case "merge!", "update":
		for _, other := range c.rest(0) {
			c.merge(h, need[*hash](c.interp, other), c.optionalBlock())
		}
		return h
	case "replace":
		other := c.duplicate(need[*hash](c.interp, c.arg(0))).(*hash)
		h.fallback, h.fallbackProc = other.fallback, other.fallbackProc
		return c.setEntries(h, other.entries)
	case "clear":
		return c.setEntries(h, nil)
	case "default=":
		c.change(&h.state)
		h.fallback, h.fallbackProc = c.arg(0), nil
		return h.fallback
	case "delete_if", "keep_if", "reject!", "select!", "filter!", "compact!", "transform_values!", "transform_keys!":
		if !c.hasBlock() && !c.has(0) && c.name != "compact!" {
			return c.enumerator()
		}
		name, nilIfSame := copyingName(c.name)
		entries := c.as(h, name).(*hash).entries
		if nilIfSame && len(entries) == len(h.entries) && !h.frozen {
			return nil
		}
		return c.setEntries(h, entries)
	}
	return missing
}

// copyingName gives, for a method that changes a collection, the one that returns
// a changed copy, and whether the former returns nil if the length stays the same.
func copyingName(name string) (copying string, nilIfSame bool) {
	switch name {
	case "delete_if":
		return "reject", false
	case "keep_if":
		return "select", false
	case "reject!", "select!", "filter!", "compact!", "uniq!":
		nilIfSame = true
	}
	return name[:len(name)-1], nilIfSame
}

func (c *call) dig() object {
	v := c.self
	c.arg(0)
	for _, key := range c.rest(0) {
		if v == nil {
			break
		}
		if !is[*hash](v) && !is[*array](v) {
			c.raise("TypeError", "dig cannot look inside %s", describe(v))
		}
		v = c.send(v, "[]", []object{key}, nil)
	}
	return v
}
