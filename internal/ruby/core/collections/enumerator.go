package collections

import (
	"slices"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// enumerator is the Native of an Enumerator. It calls a method of a receiver, unless generate is set.
type enumerator struct {
	receiver vm.Value
	method   string
	given    vm.Arguments
	generate func(block *vm.Proc) vm.Value
	// size is nil for an enumerator whose method "size" returns nil.
	size func() vm.Value
	// isRepeatable says that generate runs no Ruby code, and gives the same values each time.
	isRepeatable bool
	cursor       cursor
	// pipeline is set for a lazy enumerator that has stages.
	pipeline *pipeline
}

// sizer finds the size of an enumerator from the call that made it.
type sizer func(c vm.Call) vm.Value

func receiverSize(c vm.Call) vm.Value {
	size, _ := c.TrySend(c.Self, "size")
	return size
}

func unknownSize(c vm.Call) vm.Value { return c.Refuse("the size of an enumerator of %s", c.Name) }

// orEnumerator wraps a method so that it returns an enumerator when it is called without a block.
func orEnumerator(size sizer, method vm.Builtin) vm.Builtin {
	return vm.Func(method.Least, method.Most, func(c vm.Call) vm.Value {
		if c.Block == nil {
			return enumeratorOf(c, size)
		}
		return method.Run(c)
	})
}

// orSizedEnumerator is orEnumerator for a method that yields once for each element of its receiver.
func orSizedEnumerator(method vm.Builtin) vm.Builtin { return orEnumerator(receiverSize, method) }

// orUnsizedEnumerator is orEnumerator for a method whose enumerator has the size nil.
func orUnsizedEnumerator(method vm.Builtin) vm.Builtin { return orEnumerator(nil, method) }

// enumeratorOf returns an enumerator that repeats a call with a block.
func enumeratorOf(c vm.Call, size sizer) vm.Value {
	c.Args = slices.Clone(c.Args)
	e := &enumerator{receiver: c.Self, method: c.Name, given: vm.Arguments{Args: c.Args, Keywords: c.Keywords}}
	if size != nil {
		e.size = func() vm.Value { return size(c) }
	}
	return newEnumeratorObject(c, e)
}

// enumeratorFromFunc returns an enumerator of the values that a Go function yields.
func enumeratorFromFunc(c vm.Call, generate func(block *vm.Proc) vm.Value) vm.Value {
	return newEnumeratorObject(c, &enumerator{generate: generate})
}

// newEnumeratorObject makes the object of an enumerator, which is lazy if the receiver is.
func newEnumeratorObject(c vm.Call, e *enumerator) vm.Value {
	if class := c.ClassOf(c.Self); class.Name() == "Enumerator::Lazy" {
		return vm.NewObject(class, e)
	}
	return vm.NewObject(c.Class("Enumerator"), e)
}

func enumFor(c vm.Call) vm.Value {
	c.Name = "each"
	if len(c.Args) > 0 {
		c.Name = c.ToName(c.Args[0])
		c.Args = c.Args[1:]
	}
	_, isText := c.Self.(*vm.String)
	switch {
	case c.Block != nil:
		return enumeratorOf(c, func(c vm.Call) vm.Value { return c.Yield(c.Block, c.Args...) })
	case isText || isNumber(c.Self):
		// The methods of strings and numbers make their enumerators here too, and in Ruby those have a size.
		return enumeratorOf(c, unknownSize)
	}
	return enumeratorOf(c, nil)
}

func enumeratorDefinition() vm.Definition {
	return vm.Definition{
		Name: "Enumerator", Includes: []string{"Enumerable"},
		Methods: merged(externalMethods(), vm.Methods{
			"initialize":                   vm.Func(0, 1, initializeEnumerator),
			"each":                         vm.Method(0, vm.Many, eachOfEnumerator),
			"size":                         vm.Method(0, 0, enumeratorSize),
			"inspect":                      vm.Method(0, 0, inspectEnumerator),
			"with_index":                   orSizedEnumerator(vm.Method(0, 1, withIndex)),
			"each_with_index":              orSizedEnumerator(vm.Method(0, 0, withIndex)),
			"with_object each_with_object": orSizedEnumerator(vm.Method(1, 1, withObject)),
		}),
	}
}

func yielderDefinition() vm.Definition {
	yield := func(c vm.Call, y yielder) vm.Value { return c.Yield(y.block, c.Args...) }
	return vm.Definition{
		Name: "Enumerator::Yielder",
		Methods: vm.Methods{
			"yield": vm.Method(0, vm.Many, yield),
			"<<":    returningSelf(vm.Method(1, 1, yield)),
			"to_proc": vm.Method(0, 0, func(c vm.Call, y yielder) vm.Value {
				return vm.NewLambda(-1, func(given vm.Arguments) vm.Value { return c.Yield(y.block, given.Args...) })
			}),
		},
	}
}

// yielder is the Native of an Enumerator::Yielder, the object that Enumerator.new passes to its block.
type yielder struct{ block *vm.Proc }

func initializeEnumerator(c vm.Call) vm.Value {
	c.Modify(c.Self)
	size := c.Arg(0)
	if c.Block == nil {
		c.Raise("ArgumentError", "no block given")
	}
	if _, isCount := size.(int); size != nil && !isCount {
		c.Refuse("Enumerator.new with a size that is not an integer")
	}
	c.Self.(*vm.Object).Native = &enumerator{
		size: func() vm.Value { return size },
		generate: func(block *vm.Proc) vm.Value {
			y := vm.NewObject(c.Class("Enumerator::Yielder"), yielder{block})
			return c.Yield(c.Block, y)
		},
	}
	return c.Self
}

func (e *enumerator) run(c vm.Call, block *vm.Proc) vm.Value {
	if e.generate != nil {
		return e.generate(block)
	}
	given := e.given
	given.Block = block
	return c.SendWith(e.receiver, e.method, given)
}

func eachOfEnumerator(c vm.Call, e *enumerator) vm.Value {
	if len(c.Args) > 0 {
		c.Refuse("Enumerator#each with arguments")
	}
	if c.Block == nil {
		return c.Self
	}
	return e.run(c, c.Block)
}

func enumeratorSize(_ vm.Call, e *enumerator) vm.Value {
	if e.size == nil {
		return nil
	}
	return e.size()
}

func inspectEnumerator(c vm.Call, e *enumerator) vm.Value {
	class := className(c, c.Self)
	isStep := isNumber(e.receiver) && e.method == "step"
	if e.generate != nil || e.given.Keywords || class != "Enumerator" || isStep {
		c.Refuse("inspecting this kind of enumerator")
	}
	return inspectWithin(c, "#<Enumerator: ", ">", func(w *writer) {
		w.inspect("", e.receiver)
		w.text.Append(":" + e.method)
		separator := "("
		for _, argument := range e.given.Args {
			if _, isHash := argument.(*vm.Hash); isHash {
				c.Refuse("inspecting an enumerator that has a hash as an argument")
			}
			w.inspect(separator, argument)
			separator = ", "
		}
		if len(e.given.Args) > 0 {
			w.text.Append(")")
		}
	})
}

// counter returns a function that gives the indexes of with_index, one after the other.
func counter(c vm.Call) func() vm.Value {
	next := 0
	if c.Arg(0) != nil {
		start, isSmall := c.Args[0].(int)
		isHuge := !isSmall || start > vm.Many/2
		if isInteger(c.Args[0]) && isHuge {
			c.Refuse("with_index from so large a number")
		}
		next = c.ToInt(c.Args[0])
	}
	return func() vm.Value {
		next++
		return next - 1
	}
}

func withIndex(c vm.Call, e *enumerator) vm.Value {
	index := counter(c)
	visit := func(v vm.Value) vm.Value { return c.Yield(c.Block, v, index()) }
	return e.run(c, packingBlock(c, visit))
}

func withObject(c vm.Call, e *enumerator) vm.Value {
	memo := c.Args[0]
	visit := func(v vm.Value) vm.Value { return c.Yield(c.Block, v, memo) }
	e.run(c, packingBlock(c, visit))
	return memo
}
