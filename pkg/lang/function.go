package lang

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/eval"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Function is a Puppet function that is written in Go.
type Function struct {
	// Name is in lower case, and may have a namespace, as "acme::port" does.
	Name string
	// Signature lists the parameters as Puppet code would, with "?" after an
	// optional one, and last the lambda, if any, with how many arguments it is given:
	//
	//	String $text, Integer[0] $width?, Any *$rest, &block(1, 2)?
	//
	// It can name the built-in data types, but no type alias.
	Signature string
	// Run is called only with arguments that fit the signature, and must not change them. Compiles call it
	// concurrently, and ctx ends when one is cancelled. An error fails the compile, at the place of the call.
	Run func(ctx context.Context, call Call) (value.Value, error)
}

// Call holds the arguments and the lambda that Puppet code has passed to a [Function].
type Call struct {
	Args value.Array
	// Block runs the call's lambda, and is nil if there is none. It may be called only from Run's own goroutine, before Run returns. Return
	// its error unchanged, since return() travels as an error.
	Block func(args ...value.Value) (value.Value, error)
}

// Arg returns argument i, or undef if it was left out.
func (c Call) Arg(i int) value.Value {
	if i >= len(c.Args) {
		return value.Undef{}
	}
	return c.Args[i]
}

var functionName = regexp.MustCompile(`^[a-z][a-z0-9_]*(::[a-z][a-z0-9_]*)*$`)

// CheckFunctions refuses a function that is malformed, or whose name is taken. [OpenEnvironment] does so too.
func CheckFunctions(functions []Function) error {
	if len(functions) == 0 {
		return nil
	}
	builtIn := slices.Concat(eval.Functions(), library(nil, nil).Functions)
	for i, f := range functions {
		hasSameName := func(other Function) bool { return other.Name == f.Name }
		isBuiltIn := slices.ContainsFunc(builtIn, func(other function.Function) bool { return other.Name == f.Name })
		switch {
		case !functionName.MatchString(f.Name):
			return fmt.Errorf("'%s' cannot name a function: use lower-case words, as in acme::port", f.Name)
		case isBuiltIn:
			return fmt.Errorf("the function %s() is built in: give yours another name", f.Name)
		case slices.ContainsFunc(functions[:i], hasSameName):
			return fmt.Errorf("the function %s() is given twice", f.Name)
		case f.Run == nil:
			return fmt.Errorf("the function %s() has no Run", f.Name)
		}
		if err := function.NewDispatcher(f.forEvaluator()).Check(); err != nil {
			return err
		}
	}
	return nil
}

// forEvaluator declares f as the built-in functions are declared, so that the same dispatcher checks its arguments.
func (f Function) forEvaluator() function.Function {
	return function.Define(f.Name, f.Signature, "", func(c *function.Call) (value.Value, error) {
		call := Call{Args: c.Args}
		if c.Block != nil {
			call.Block = c.Block.Call
		}
		result, err := f.Run(c.Scope.Context(), call)
		if result == nil && err == nil {
			// Go's nil is never a Puppet value.
			return value.Undef{}, nil
		}
		return result, err
	})
}
