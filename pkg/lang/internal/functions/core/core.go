// Package core holds Puppet's built-in functions that need no catalog: those on
// strings, numbers, collections and types, and the ones that iterate.
package core

import (
	"slices"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Functions returns every function of the package.
func Functions() []function.Function {
	return slices.Concat(
		stringFunctions(), patternFunctions(), formatFunctions(), numberFunctions(), orderFunctions(),
		collectionFunctions(), iterationFunctions(), sequenceFunctions(), typeFunctions(), digestFunctions(),
	)
}

// run is the body of a function.
type run = func(c *function.Call) (value.Value, error)

func overloaded(name, doc string, overloads ...function.Overload) function.Function {
	return function.Function{Name: name, Doc: doc, Overloads: overloads}
}

func overload(signature string, run run) function.Overload {
	return function.Overload{Signature: signature, Run: run}
}

// arg returns argument i, or the zero value if it was left out or is of another type.
func arg[T value.Value](c *function.Call, i int) T {
	v, _ := c.Arg(i).(T)
	return v
}

// applyLambda passes v to the lambda of the call, if it has one.
func applyLambda(c *function.Call, v value.Value) (value.Value, error) {
	if c.Block == nil {
		return v, nil
	}
	return c.Block.Call(v)
}

// mapArray returns the result of f for each element.
func mapArray(array value.Array, f func(value.Value) (value.Value, error)) (_ value.Array, err error) {
	mapped := make(value.Array, len(array))
	for i, element := range array {
		if mapped[i], err = f(element); err != nil {
			return nil, err
		}
	}
	return mapped, nil
}

// oneOrEach applies f to a string, or to each string of an array.
func oneOrEach(v value.Value, f func(text string) (value.Value, error)) (value.Value, error) {
	if array, ok := v.(value.Array); ok {
		return mapArray(array, func(element value.Value) (value.Value, error) { return f(element.String()) })
	}
	return f(v.String())
}
