package collections

import (
	"slices"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// Up to this length Ruby searches an array by eql? alone, without asking its items for their hash.
const shortArray = 16

func arraySetOperations() vm.Methods {
	return vm.Methods{
		"-":            folding(1, 1, difference),
		"difference":   folding(0, vm.Many, difference),
		"&":            folding(1, 1, intersection),
		"intersection": folding(0, vm.Many, intersection),
		"|":            vm.Method(1, 1, union),
		"union":        vm.Method(0, vm.Many, union),
		"intersect?": vm.Method(1, 1, func(c vm.Call, array *vm.Array) vm.Value {
			other := c.ToArray(c.Args[0])
			return len(intersection(c, array, other).Items) > 0
		}),
	}
}

// folding makes a method that applies an operation with each argument in turn.
func folding(least, most int, operation func(c vm.Call, a, b *vm.Array) *vm.Array) vm.Builtin {
	return vm.Method(least, most, func(c vm.Call, array *vm.Array) vm.Value {
		if len(c.Args) == 0 {
			return copyOf(c, array.Items)
		}
		for _, other := range c.Args {
			array = operation(c, array, c.ToArray(other))
		}
		return array
	})
}

// valueSet is a set of values. It is a list if there are few, and a hash otherwise.
type valueSet struct {
	list []vm.Value
	hash *vm.Hash
}

func newValueSet(c vm.Call, items []vm.Value, few bool) *valueSet {
	if few {
		return &valueSet{list: slices.Clone(items)}
	}
	set := &valueSet{hash: vm.NewHash()}
	for _, item := range items {
		set.add(c, item)
	}
	return set
}

func (s *valueSet) has(c vm.Call, v vm.Value) bool {
	if s.hash != nil {
		return s.hash.Has(c.Machine, v)
	}
	c.Spend(len(s.list))
	return slices.ContainsFunc(s.list, func(item vm.Value) bool { return c.Eql(v, item) })
}

// add reports whether the value is new.
func (s *valueSet) add(c vm.Call, v vm.Value) bool {
	if s.hash != nil {
		return addKey(c, s.hash, v)
	}
	if s.has(c, v) {
		return false
	}
	s.list = append(s.list, v)
	return true
}

func difference(c vm.Call, a, b *vm.Array) *vm.Array {
	few := min(len(a.Items), len(b.Items)) <= shortArray
	unwanted := newValueSet(c, b.Items, few)
	isKept := func(e element) bool { return !unwanted.has(c, e.value) }
	return gather(c, filterSequence(itemsOf(c.Machine, a), isKept))
}

func intersection(c vm.Call, a, b *vm.Array) *vm.Array {
	few := max(len(a.Items), len(b.Items)) <= shortArray
	wanted := newValueSet(c, b.Items, few)
	seen := newValueSet(c, nil, few)
	isKept := func(e element) bool { return wanted.has(c, e.value) && seen.add(c, e.value) }
	return gather(c, filterSequence(itemsOf(c.Machine, a), isKept))
}

func union(c vm.Call, array *vm.Array) vm.Value {
	all := copyOf(c, array.Items)
	for _, other := range c.Args {
		push(c, all, c.ToArray(other).Items...)
	}
	few := len(all.Items) <= shortArray
	seen := newValueSet(c, nil, few)
	isNew := func(e element) bool { return seen.add(c, e.value) }
	return gather(c, filterSequence(itemsOf(c.Machine, all), isNew))
}
