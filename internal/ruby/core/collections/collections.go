// Package collections holds Array, Hash, Range, Enumerable, Enumerator, Struct, Set and OpenStruct.
//
// Many methods are the same for several of these classes, so they are written once, as functions of a sequence. A sequence is a Go iterator
// of elements, and an element is what one step of "each" yields. A source makes the sequence of a receiver, and a stage, such as select or
// map, transforms one sequence into another (see walk.go and stages.go). Package vm explains Refuse, Raise, Spend and Native.
package collections

import (
	"maps"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// Definitions returns the classes of this package.
func Definitions() []vm.Definition {
	return []vm.Definition{
		enumerableDefinition(), arrayDefinition(), hashDefinition(), rangeDefinition(),
		enumeratorDefinition(), yielderDefinition(), sequenceDefinition(), lazyDefinition(),
		structDefinition(), setDefinition(), openStructDefinition(),
		{Name: "Kernel", IsModule: true, Methods: vm.Methods{"enum_for to_enum": vm.Func(0, vm.Many, enumFor)}},
	}
}

// merged combines several method tables into one.
func merged(tables ...vm.Methods) vm.Methods {
	all := vm.Methods{}
	for _, table := range tables {
		maps.Copy(all, table)
	}
	return all
}

func returnsSelf(c vm.Call) vm.Value { return c.Self }

// orNil returns v if the condition holds, and Ruby's nil otherwise.
func orNil(v vm.Value, condition bool) vm.Value {
	if !condition {
		return nil
	}
	return v
}

// push appends to an array that no Ruby code has seen yet, or that the caller may change.
func push(c vm.Call, array *vm.Array, values ...vm.Value) {
	c.CheckLength(len(array.Items) + len(values))
	c.Spend(len(values))
	array.Items = append(array.Items, values...)
}

// copyOf returns a new array of the given values.
func copyOf(c vm.Call, values []vm.Value) *vm.Array {
	array := vm.NewArray()
	push(c, array, values...)
	return array
}

// toCount converts an argument that must not be negative.
func toCount(c vm.Call, v vm.Value, message string) int {
	count := c.ToInt(v)
	if count < 0 {
		c.Raise("ArgumentError", "%s", message)
	}
	return count
}

func className(c vm.Call, v vm.Value) string { return c.ClassName(c.ClassOf(v)) }

// digInto continues dig with the remaining arguments. v is the value that the first argument selected.
func digInto(c vm.Call, v vm.Value) vm.Value {
	if v == nil || len(c.Args) == 1 {
		return v
	}
	result, found := c.TrySend(v, "dig", c.Args[1:]...)
	if !found {
		c.Raise("TypeError", "%s does not have #dig method", className(c, v))
	}
	return result
}

// equality is [vm.Machine.Equal] or [vm.Machine.Eql].
type equality func(m *vm.Machine, a, b vm.Value) bool

// equalsByConversion is == for an argument of another class. As in Ruby, if the argument has the conversion method,
// such as to_ary, its own == decides.
func equalsByConversion(c vm.Call, conversion string) bool {
	other := c.Args[0]
	return c.RespondsTo(other, conversion) && vm.Truthy(c.Send(other, c.Name, c.Self))
}

func hashCode(c vm.Call) vm.Value { return c.HashCode(c.Self) }
