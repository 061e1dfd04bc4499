package collections

import (
	"slices"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// stage transforms one sequence into another, for the call of a method such as select.
type stage func(c vm.Call, elements sequence) sequence

// pipeline is the work that a lazy enumerator has put off.
type pipeline struct {
	// start is the lazy enumerator that has no stages yet.
	start  vm.Value
	stages int
	apply  func(elements sequence) sequence
}

func lazyDefinition() vm.Definition {
	methods := vm.Methods{
		"lazy":  vm.Func(0, 0, returnsSelf),
		"force": sequenceMethod(byEachWithArguments, 0, vm.Many, toArray),
		"eager": vm.Func(0, 0, func(c vm.Call) vm.Value { return viewAs(c, "Enumerator", c.Self) }),

		"map collect":             lazilyWithBlock(mapped),
		"select filter find_all":  lazilyWithBlock(selected),
		"reject":                  lazilyWithBlock(rejected),
		"filter_map":              lazilyWithBlock(filterMapped),
		"flat_map collect_concat": lazilyWithBlock(lazilyFlattened),
		"take_while":              lazilyWithBlock(takenWhile),
		"drop_while":              lazilyWithBlock(ofSingleValues(droppedWhile)),
		"take":                    lazily(1, 1, lazilyTaken),
		"drop":                    lazily(1, 1, dropped),
		"grep":                    lazily(1, 1, lazilyGrepped),
		"grep_v":                  lazily(1, 1, lazilyGrepped),
		"uniq":                    lazily(0, 0, ofSingleValues(distinct)),
		"compact":                 lazily(0, 0, compacted),
		"with_index":              lazily(0, 1, indexed),
	}
	groups := groupMethods()
	for _, names := range []string{"chunk", "chunk_while slice_when", "slice_before slice_after"} {
		methods[names] = groups[names]
	}
	return vm.Definition{Name: "Enumerator::Lazy", Superclass: "Enumerator", Methods: methods}
}

func lazilyGrepped(c vm.Call, elements sequence) sequence {
	if _, isRegexp := c.Args[0].(*vm.Regexp); isRegexp && c.Block == nil {
		// Ruby hands each match on to the blocks of the later stages.
		c.Refuse("lazy %s with a regular expression and no block", c.Name)
	}
	return grepped(c, elements)
}

// viewAs returns an enumerator of the given class that walks a collection.
func viewAs(c vm.Call, class string, collection vm.Value) vm.Value {
	return vm.NewObject(c.Class(class), &enumerator{
		size: func() vm.Value { return receiverSize(c) },
		generate: func(block *vm.Proc) vm.Value {
			return c.SendWith(collection, "each", vm.Arguments{Block: block})
		},
	})
}

func lazy(c vm.Call) vm.Value { return viewAs(c, "Enumerator::Lazy", c.Self) }

func lazilyWithBlock(next stage) vm.Builtin {
	method := lazily(0, 0, next)
	return vm.Func(0, 0, func(c vm.Call) vm.Value {
		if c.Block == nil {
			c.Raise("ArgumentError", "tried to call lazy %s without a block", c.Name)
		}
		return method.Run(c)
	})
}

// lazily makes a method that adds a stage to the pipeline of its receiver.
func lazily(least, most int, next stage) vm.Builtin {
	return vm.Method(least, most, func(c vm.Call, e *enumerator) vm.Value {
		c.Args = slices.Clone(c.Args)
		if c.Block != nil && needsSeveral(c.Block) {
			c.Refuse("lazy %s with a lambda that takes several values", c.Name)
		}
		before := e.pipeline
		if before == nil {
			before = &pipeline{start: c.Self, apply: func(elements sequence) sequence { return elements }}
		}
		if before.stages >= vm.MaxNesting {
			c.Refuse("a lazy enumerator of more than %d stages", vm.MaxNesting)
		}
		// Making the stage once checks its arguments. It is made again for each walk, since it may keep count.
		next(c, nil)
		after := &pipeline{
			start:  before.start,
			stages: before.stages + 1,
			apply:  func(elements sequence) sequence { return next(c, before.apply(elements)) },
		}
		return newEnumeratorObject(c, &enumerator{
			pipeline: after,
			size:     func() vm.Value { return unknownSize(c) },
			generate: func(block *vm.Proc) vm.Value { return after.run(c, block) },
		})
	})
}

// run passes each element of the pipeline to block. It returns the result of calling each on the pipeline's start.
func (p *pipeline) run(c vm.Call, block *vm.Proc) vm.Value {
	var result vm.Value
	elements := func(yield func(element) bool) { result = walk(c, p.start, "each", vm.Arguments{}, yield) }
	for e := range p.apply(elements) {
		c.Yield(block, e.value)
	}
	return result
}

// ofSingleValues wraps a stage so that it refuses an element of several values if there is a block. Ruby's lazy form of such
// a stage passes those values to the block differently from the eager form.
func ofSingleValues(next stage) stage {
	return func(c vm.Call, elements sequence) sequence {
		return next(c, filterSequence(elements, func(e element) bool {
			if e.isPacked && c.Block != nil {
				c.Refuse("lazy %s of several values at a time", c.Name)
			}
			return true
		}))
	}
}

func lazilyTaken(c vm.Call, elements sequence) sequence {
	if c.ToInt(c.Args[0]) == 0 {
		// Ruby 3.1 may still run the earlier stages once.
		c.Refuse("lazy take of no elements")
	}
	return taken(c, elements)
}

func lazilyFlattened(c vm.Call, elements sequence) sequence {
	return func(yield func(element) bool) {
		for e := range mapped(c, elements) {
			if c.RespondsTo(e.value, "force") {
				c.Refuse("lazy %s of lazy enumerators", c.Name)
			}
			inner := c.TryArray(e.value)
			if inner == nil {
				inner = vm.NewArray(e.value)
			}
			for item := range itemsOf(c.Machine, inner) {
				if !yield(item) {
					return
				}
			}
		}
	}
}

func indexed(c vm.Call, elements sequence) sequence {
	if c.Arg(0) != nil && !isInteger(c.Args[0]) {
		c.Refuse("lazy with_index from anything but an integer")
	}
	index := counter(c)
	return func(yield func(element) bool) {
		for e := range elements {
			next := pack(c, []vm.Value{e.value, index()})
			if c.Block != nil {
				yieldSpread(c, next)
				next = element{value: e.value}
			}
			if !yield(next) {
				return
			}
		}
	}
}
