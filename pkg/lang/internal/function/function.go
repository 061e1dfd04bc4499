// Package function declares Puppet functions that are written in Go. A [Function] has one or more signatures. A [Dispatcher] checks each
// [Call] against them and reports any mismatch, so a function need not check its arguments. [Scope] is a function's interface to the
// compile that calls it.
package function

import (
	"errors"

	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Function is a function written in Go.
type Function struct {
	Name string
	// Doc is a sentence for the reference.
	Doc string
	// Overloads are tried in order.
	Overloads []Overload
	// Resolve finds the types that the signatures name. Without it they are the built-in ones.
	Resolve func(name string) (value.Type, bool)
}

// Overload is one way to call a function.
type Overload struct {
	// Signature lists the parameters as Puppet code would, with "?" after an
	// optional one, and last the block, if any, with how many arguments it is given:
	//
	//	String $text, Integer[0] $width?, Any *$rest, &block(1, 2)?
	//
	// A repeated parameter takes any number of arguments; written +$rest, at least one.
	Signature string
	// Run may assume that the arguments fit the signature. It must not change
	// them. An error that is not located yet is put at the call.
	Run func(c *Call) (value.Value, error)
}

// Define returns a function with a single signature.
func Define(name, signature, doc string, run func(c *Call) (value.Value, error)) Function {
	return Function{Name: name, Doc: doc, Overloads: []Overload{{signature, run}}}
}

// Call is one call of a function.
type Call struct {
	Name string
	Args value.Array
	// Receiver is set for a method of a [Receiver].
	Receiver value.Value
	// Block is nil if the call has no lambda.
	Block Block
	Scope Scope
	Pos   diag.Pos
	// Changed lists the positions of the arguments that Ruby code has changed in place, and that Args now holds.
	Changed []int
	// IsDirect is set if Ruby code calls the function as a method of its scope. Puppet then passes the arguments as they are,
	// where any other call of a legacy function gets copies.
	IsDirect bool
}

// Arg returns argument i, or undef if it was left out.
func (c *Call) Arg(i int) value.Value {
	if i >= len(c.Args) {
		return value.Undef{}
	}
	return c.Args[i]
}

// Text returns the text of argument i, which for a String is the string, and for undef is empty.
func (c *Call) Text(i int) string { return c.Arg(i).String() }

// Block is the lambda of a call.
type Block interface {
	// Call runs the lambda. next() ends it with a value; break() gives [ErrBreak]. Any other error must be returned as it is, since
	// return() travels as an error.
	Call(args ...value.Value) (value.Value, error)
	// Arity returns the least and the most arguments that it takes.
	Arity() (least, most int)
}

// Receiver is an object with methods of its own, which come before functions of the same name.
type Receiver interface {
	value.Value
	// Method returns a function whose call has the object as its Receiver, and not among its arguments.
	Method(name string) (*Dispatcher, bool)
}

// ErrBreak is the error, for errors.Is, that a block returns when it calls break(). A function that iterates then
// stops, and returns its results so far.
var ErrBreak = errors.New("break() was called where nothing is iterating")

// Limits on one value, which a function that builds a large one checks first.
const (
	// MaxElements bounds the elements of a collection, those of nested ones included.
	MaxElements = 10_000_000
	// MaxStringBytes bounds the text in a value.
	MaxStringBytes = 256 << 20
	// MaxNesting bounds how deep collections nest.
	MaxNesting = 1000
)

// ErrNotFound is how a Hiera back end says that it lacks a key. It ends the back end's call, and is an error only outside a lookup.
var ErrNotFound = errors.New("not_found() was called outside a lookup")

// ErrNotNative says that a class or a defined type was named where only a native type will do.
var ErrNotNative = errors.New("this is not a native type")
