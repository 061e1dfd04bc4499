package collections

import (
	"iter"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// element holds the values that a method such as each yields in one step.
type element struct {
	// value is an array if several values were yielded, and nil if none was.
	value vm.Value
	// isPacked is set unless exactly one value was yielded.
	isPacked bool
}

// sequence is the elements of a collection.
type sequence = iter.Seq[element]

// source says how a method finds the elements of its receiver.
type source func(c vm.Call) sequence

func pack(c vm.Call, args []vm.Value) element {
	switch len(args) {
	case 0:
		return element{isPacked: true}
	case 1:
		return element{value: args[0]}
	}
	return element{value: copyOf(c, args), isPacked: true}
}

// values returns the values as they were yielded.
func (e element) values() []vm.Value {
	if !e.isPacked {
		return []vm.Value{e.value}
	}
	if e.value == nil {
		return nil
	}
	return e.value.(*vm.Array).Items
}

// yieldSpread gives the block the values as they were yielded, as map does.
func yieldSpread(c vm.Call, e element) vm.Value { return c.Yield(c.Block, e.values()...) }

// yieldPacked gives the block several values as one array, as select does.
func yieldPacked(c vm.Call, e element) vm.Value {
	if e.isPacked && needsSeveral(c.Block) {
		c.Refuse("%s with a lambda that takes several values", c.Name)
	}
	if e.isPacked && e.value == nil {
		return c.Yield(c.Block)
	}
	return c.Yield(c.Block, e.value)
}

// needsSeveral reports whether a block is a lambda that rejects a single argument.
func needsSeveral(block *vm.Proc) bool {
	// A negative arity, -n-1, stands for n or more arguments.
	return block.IsLambda && (block.Arity() > 1 || block.Arity() < -2)
}

// itemsOf walks an array, and sees the changes that are made to it meanwhile.
func itemsOf(m *vm.Machine, array *vm.Array) sequence {
	return func(yield func(element) bool) {
		for i := 0; i < len(array.Items); i++ {
			m.Spend(1)
			if !yield(element{value: array.Items[i]}) {
				return
			}
		}
	}
}

// ownItems is the source of Array's own methods, which never call each.
func ownItems(c vm.Call) sequence { return itemsOf(c.Machine, c.Self.(*vm.Array)) }

// byEach is the source of Enumerable's methods.
func byEach(c vm.Call) sequence { return elementsOf(c, c.Self, vm.Arguments{}) }

// byEachWithArguments is the source for the methods of Enumerable that pass their arguments on to each.
func byEachWithArguments(c vm.Call) sequence {
	return elementsOf(c, c.Self, vm.Arguments{Args: c.Args, Keywords: c.Keywords})
}

// elementsOf returns the sequence of elements that the collection's method each yields.
func elementsOf(c vm.Call, collection vm.Value, given vm.Arguments) sequence {
	if len(given.Args) == 0 && c.IsBuiltinMethod(collection, "each") {
		switch collection := collection.(type) {
		case *vm.Array:
			return itemsOf(c.Machine, collection)
		case *vm.Hash:
			return pairsOf(c.Machine, collection)
		}
	}
	return yieldedBy(c, collection, "each", given)
}

func pairsOf(m *vm.Machine, hash *vm.Hash) sequence {
	return func(yield func(element) bool) {
		for key, v := range hash.All(m) {
			if !yield(element{value: vm.NewArray(key, v)}) {
				return
			}
		}
	}
}

// yieldedBy returns the sequence of elements that the named method yields.
func yieldedBy(c vm.Call, receiver vm.Value, name string, given vm.Arguments) sequence {
	return func(yield func(element) bool) { walk(c, receiver, name, given, yield) }
}

// walk runs the body of a Go loop as the block of a method. The result is the method's, or nil if the loop ended it.
func walk(c vm.Call, receiver vm.Value, name string, given vm.Arguments, yield func(element) bool) vm.Value {
	// Go does not let a loop go on once its body has panicked or ended it.
	mayGoOn := true
	stopped := false
	result := c.Each(receiver, name, given, func(args []vm.Value) bool {
		if !mayGoOn {
			c.Refuse("a method %s that yields again after its block was left", name)
		}
		mayGoOn = false
		stopped = !yield(pack(c, args))
		mayGoOn = !stopped
		return mayGoOn
	})
	if !mayGoOn && !stopped {
		c.Refuse("a method %s that rescues what its block raises", name)
	}
	return result
}

// sequenceMethod returns a method that calls run with the elements that the source finds in the receiver. Least and
// most bound the number of arguments.
func sequenceMethod(from source, least, most int, run func(c vm.Call, elements sequence) vm.Value) vm.Builtin {
	return vm.Func(least, most, func(c vm.Call) vm.Value { return run(c, from(c)) })
}

// gather returns a new array of the elements.
func gather(c vm.Call, elements sequence) *vm.Array {
	array := vm.NewArray()
	for e := range elements {
		push(c, array, e.value)
	}
	return array
}

// firstOf returns a sequence that ends after count elements, without asking for one more.
func firstOf(elements sequence, count int) sequence {
	return func(yield func(element) bool) {
		left := count
		if left == 0 {
			return
		}
		for e := range elements {
			left--
			if !yield(e) || left == 0 {
				return
			}
		}
	}
}
