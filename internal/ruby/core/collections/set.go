package collections

import (
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// table is the hash behind a Set or an OpenStruct.
type table struct {
	machine *vm.Machine
	entries *vm.Hash
}

func newTable(m *vm.Machine) table { return table{machine: m, entries: vm.NewHash()} }

func (t table) copied() table { return table{machine: t.machine, entries: t.entries.Copy(t.machine)} }

// writable returns the hash behind the receiver, for the caller to change. As in Ruby, the FrozenError of a frozen
// receiver is about that hash.
func (t table) writable(c vm.Call) *vm.Hash {
	t.entries.Frozen = vm.HeaderOf(c.Self).Frozen
	c.Modify(t.entries)
	c.Modify(c.Self)
	return t.entries
}

// set is the Native of a Set.
type set struct{ table }

// Copy lets dup and clone copy a set.
func (s set) Copy() any { return set{s.copied()} }

func setDefinition() vm.Definition {
	return vm.Definition{
		Name: "Set", Includes: []string{"Enumerable"},
		ClassMethods: vm.Methods{
			"[]": vm.Func(0, vm.Many, func(c vm.Call) vm.Value { return c.Send(c.Self, "new", copyOf(c, c.Args)) }),
		},
		Methods: merged(setBasics(), setChanges(), setAlgebra()),
	}
}

func setBasics() vm.Methods {
	return vm.Methods{
		"initialize":           vm.Func(0, 1, initializeSet),
		"size length":          vm.Method(0, 0, func(_ vm.Call, s set) vm.Value { return s.entries.Len() }),
		"empty?":               vm.Method(0, 0, func(_ vm.Call, s set) vm.Value { return s.entries.Len() == 0 }),
		"include? member? ===": vm.Method(1, 1, func(c vm.Call, s set) vm.Value { return s.has(c.Args[0]) }),
		"each":                 orSizedEnumerator(vm.Method(0, 0, func(c vm.Call, s set) vm.Value { return eachKey(c, s.entries) })),
		"to_a":                 vm.Method(0, 0, func(_ vm.Call, s set) vm.Value { return s.toArray() }),
		"join":                 vm.Func(0, 1, func(c vm.Call) vm.Value { return c.Send(c.Send(c.Self, "to_a"), "join", c.Arg(0)) }),
		"freeze":               vm.Func(0, 0, func(c vm.Call) vm.Value { return c.Freeze(c.Self) }),
		"hash":                 vm.Method(0, 0, func(c vm.Call, s set) vm.Value { return contentHash(c, s.entries) }),
		"to_set": vm.Func(0, vm.Many, func(c vm.Call) vm.Value {
			if len(c.Args) == 0 && c.Block == nil {
				return c.Self
			}
			return toSet(c)
		}),
		"== eql?": vm.Method(1, 1, func(c vm.Call, s set) vm.Value {
			other, ok := asSet(c, c.Args[0])
			return ok && s.entries.Len() == other.entries.Len() && s.isWithin(other)
		}),
		"inspect to_s": vm.Method(0, 0, func(c vm.Call, s set) vm.Value {
			text := inspectWithin(c, "#<Set: {", "}>", func(w *writer) {
				for member := range s.entries.AllKeys(c.Machine) {
					w.inspect(", ", member)
				}
			})
			return vm.NewString(text.Text())
		}),
	}
}

func setChanges() vm.Methods {
	add := func(c vm.Call, s set) { addKey(c, s.writable(c), c.Args[0]) }
	remove := func(c vm.Call, s set) { s.writable(c).Delete(c.Machine, c.Args[0]) }
	keep := func(c vm.Call, s set) { s.filter(c, true) }
	reject := func(c vm.Call, s set) { s.filter(c, false) }
	const ifMember, ifNotMember = true, false
	return vm.Methods{
		"add <<":          changingSet(1, add),
		"delete":          changingSet(1, remove),
		"add?":            changingSetIf(ifNotMember, add),
		"delete?":         changingSetIf(ifMember, remove),
		"clear":           changingSet(0, func(c vm.Call, s set) { s.writable(c).Clear() }),
		"merge":           changingSet(1, mergeIntoSet),
		"subtract":        changingSet(1, subtractFromSet),
		"keep_if":         orSizedEnumerator(changingSet(0, keep)),
		"delete_if":       orSizedEnumerator(changingSet(0, reject)),
		"select! filter!": orSizedEnumerator(shrinkingSet(keep)),
		"reject!":         orSizedEnumerator(shrinkingSet(reject)),
		"replace": changingSet(1, func(c vm.Call, s set) {
			members := membersOf(c, c.Args[0])
			s.replace(c, setOf(c, members))
		}),
		"map! collect!": orSizedEnumerator(changingSet(0, func(c vm.Call, s set) {
			members := mapped(c, s.all())
			s.replace(c, setOf(c, members))
		})),
	}
}

func setAlgebra() vm.Methods {
	return vm.Methods{
		"| + union":      onSetCopy(mergeIntoSet),
		"- difference":   onSetCopy(subtractFromSet),
		"& intersection": vm.Method(1, 1, func(c vm.Call, s set) vm.Value { return commonMembers(c, s).object() }),
		"^": vm.Method(1, 1, func(c vm.Call, s set) vm.Value {
			result := setOf(c, membersOrNone(c, c.Args[0]))
			for e := range s.all() {
				_, found := result.entries.Delete(c.Machine, e.value)
				if !found {
					addKey(c, result.entries, e.value)
				}
			}
			return result.object()
		}),
		"intersect?":         vm.Method(1, 1, func(c vm.Call, s set) vm.Value { return intersects(c, s) }),
		"disjoint?":          vm.Method(1, 1, func(c vm.Call, s set) vm.Value { return !intersects(c, s) }),
		"<= subset?":         comparingSets(func(a, b set) bool { return a.isWithin(b) }),
		">= superset?":       comparingSets(func(a, b set) bool { return b.isWithin(a) }),
		"< proper_subset?":   comparingSets(func(a, b set) bool { return a.entries.Len() < b.entries.Len() && a.isWithin(b) }),
		"> proper_superset?": comparingSets(func(a, b set) bool { return b.entries.Len() < a.entries.Len() && b.isWithin(a) }),
		"<=>": vm.Method(1, 1, func(c vm.Call, s set) vm.Value {
			other, ok := vm.As[set](c.Args[0])
			if !ok || !s.isWithin(other) && !other.isWithin(s) {
				return nil
			}
			return c.Compare(s.entries.Len(), other.entries.Len())
		}),
	}
}

func (s set) has(v vm.Value) bool { return s.entries.Has(s.machine, v) }

func (s set) toArray() *vm.Array { return vm.NewArray(s.entries.Keys(s.machine)...) }

func (s set) object() vm.Value { return vm.NewObject(s.machine.Class("Set"), s) }

func (s set) all() sequence {
	return func(yield func(element) bool) {
		for member := range s.entries.AllKeys(s.machine) {
			if !yield(element{value: member}) {
				return
			}
		}
	}
}

func (s set) isWithin(other set) bool {
	for e := range s.all() {
		if !other.has(e.value) {
			return false
		}
	}
	return true
}

func (s set) replace(c vm.Call, other set) {
	if s.entries.Iterating() {
		c.Refuse("replacing a set during iteration")
	}
	s.writable(c).Replace(c.Machine, other.entries)
}

// filter calls the block for every member before it deletes any of them.
func (s set) filter(c vm.Call, wanted bool) {
	unwanted := gather(c, filtered(c, s.all(), !wanted))
	for _, member := range unwanted.Items {
		s.writable(c).Delete(c.Machine, member)
	}
}

func setOf(c vm.Call, members sequence) set {
	s := set{newTable(c.Machine)}
	for e := range members {
		addKey(c, s.entries, e.value)
	}
	return s
}

// membersOf walks an argument that must be enumerable.
func membersOf(c vm.Call, collection vm.Value) sequence {
	if c.RespondsTo(collection, "each_entry") {
		return yieldedBy(c, collection, "each_entry", vm.Arguments{})
	}
	if c.RespondsTo(collection, "each") {
		c.Refuse("making a set of an object that is not Enumerable")
	}
	c.Raise("ArgumentError", "value must be enumerable")
	return nil
}

func membersOrNone(c vm.Call, collection vm.Value) sequence {
	if collection == nil {
		collection = vm.NewArray()
	}
	return membersOf(c, collection)
}

func initializeSet(c vm.Call) vm.Value {
	object := c.Self.(*vm.Object)
	if c.ClassOf(object) != c.Class("Set") || object.Native != nil {
		// Ruby's Set is written in Ruby, and its methods call each other, so that a subclass could tell the difference.
		c.Refuse("a subclass of Set")
	}
	members := membersOrNone(c, c.Arg(0))
	if c.Block != nil {
		members = mapped(c, members)
	}
	c.Modify(object)
	object.Native = setOf(c, members)
	return nil
}

func toSet(c vm.Call) vm.Value {
	if len(c.Args) > 0 {
		c.Refuse("to_set with a class")
	}
	return c.SendWith(c.Class("Set"), "new", vm.Arguments{Args: []vm.Value{c.Self}, Block: c.Block})
}

func changingSet(arity int, change func(c vm.Call, s set)) vm.Builtin {
	return vm.Method(arity, arity, func(c vm.Call, s set) vm.Value {
		change(c, s)
		return c.Self
	})
}

// changingSetIf returns a method such as add? or delete?. The method changes the set only if the argument's membership
// is as required, and otherwise returns nil.
func changingSetIf(isMember bool, change func(c vm.Call, s set)) vm.Builtin {
	return vm.Method(1, 1, func(c vm.Call, s set) vm.Value {
		if s.has(c.Args[0]) != isMember {
			return nil
		}
		change(c, s)
		return c.Self
	})
}

// shrinkingSet returns a method such as reject!, which returns nil if it has removed nothing.
func shrinkingSet(change func(c vm.Call, s set)) vm.Builtin {
	return vm.Method(0, 0, func(c vm.Call, s set) vm.Value {
		before := s.entries.Len()
		change(c, s)
		return orNil(c.Self, s.entries.Len() != before)
	})
}

// onSetCopy returns a method that changes a copy of its receiver, and returns the copy.
func onSetCopy(change func(c vm.Call, s set)) vm.Builtin {
	return vm.Method(1, 1, func(c vm.Call, s set) vm.Value {
		copied := set{s.copied()}
		c.Self = copied.object()
		change(c, copied)
		return c.Self
	})
}

func mergeIntoSet(c vm.Call, s set) {
	if _, isSet := vm.As[set](c.Args[0]); isSet {
		// A frozen set raises even if the other is empty.
		s.writable(c)
	}
	for e := range membersOf(c, c.Args[0]) {
		addKey(c, s.writable(c), e.value)
	}
}

func subtractFromSet(c vm.Call, s set) {
	for e := range membersOf(c, c.Args[0]) {
		s.writable(c).Delete(c.Machine, e.value)
	}
}

// commonMembers returns the intersection. It keeps the argument's order, unless the argument is a set that is larger than the receiver.
func commonMembers(c vm.Call, s set) set {
	walked := membersOf(c, c.Args[0])
	searched := s
	if other, ok := vm.As[set](c.Args[0]); ok && other.entries.Len() > s.entries.Len() {
		walked = s.all()
		searched = other
	}
	return setOf(c, filterSequence(walked, func(e element) bool { return searched.has(e.value) }))
}

func intersects(c vm.Call, s set) bool {
	if !c.IsA(c.Args[0], c.Class("Enumerable")) {
		c.Raise("ArgumentError", "value must be enumerable")
	}
	for e := range elementsOf(c, c.Args[0], vm.Arguments{}) {
		first := itemAt(vm.NewArray(e.values()...), 0)
		if s.has(first) {
			return true
		}
	}
	return false
}

// asSet returns the set that another is compared with. It refuses an object that may pose as a set, which Ruby would accept.
func asSet(c vm.Call, v vm.Value) (set, bool) {
	other, isSet := vm.As[set](v)
	if !isSet && !c.IsBuiltinMethod(v, "is_a?") {
		c.Refuse("comparing a Set with an object that has its own is_a?")
	}
	return other, isSet
}

func comparingSets(holds func(a, b set) bool) vm.Builtin {
	return vm.Method(1, 1, func(c vm.Call, s set) vm.Value {
		other, ok := asSet(c, c.Args[0])
		if !ok {
			c.Raise("ArgumentError", "value must be a set")
		}
		return holds(s, other)
	})
}
