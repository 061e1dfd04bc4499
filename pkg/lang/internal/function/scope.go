package function

import (
	"context"
	"reflect"

	"github.com/bunraku-project/bunraku/internal/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Scope is the place in a compile from which a function, a template or a Hiera
// lookup was called. It belongs to that compile's goroutine.
type Scope interface {
	Variables
	Declarations

	// Context ends when the compile is cancelled.
	Context() context.Context
	// Environment is the code on disk, with its settings and its cache of parsed files.
	Environment() *environment.Environment
	// Call calls any function by name, native or not.
	Call(pos diag.Pos, name string, args value.Array, block Block) (value.Value, error)
	// Top is the top scope of the same compile.
	Top() Scope
	// HasFunction reports whether a function of that name exists, in any language.
	HasFunction(name string) bool
	// ResolveType finds a data type, alias or resource type by name.
	ResolveType(name string) (value.Type, bool)
	// Log records a message at one of Puppet's levels, from "debug" to "crit".
	Log(pos diag.Pos, level, message string)
	// Spend counts steps of work against the compile's limit. It fails once that
	// is passed or the compile is cancelled, so loops that run no block call it.
	Spend(steps int) error
	// Shared holds what lasts for the compile; see [State].
	Shared() map[reflect.Type]any
}

// Variables are those that the caller sees.
type Variables interface {
	// Variable reads a plain or qualified name, given without its "$".
	Variable(name string) (value.Value, bool)
	// VisibleVariables returns every variable that a plain name reaches, outermost first.
	VisibleVariables() *value.Hash
	// SetVariable assigns in the innermost scope, and fails if the name is taken there.
	SetVariable(name string, v value.Value) error
	// ReplaceVariable gives a variable, and the parameter behind it, the value that Ruby code has changed in place.
	ReplaceVariable(name string, v value.Value)
}

// Declarations is the catalog as far as it has been built.
type Declarations interface {
	// Container is the class, defined resource or node whose body is being evaluated.
	Container() value.Reference
	// Parameters returns those of a declared resource or class, defaults included.
	Parameters(ref value.Reference) (*value.Hash, bool)
	// Declared lists the resources of a type, whose name is capitalised.
	Declared(typeName string) []value.Reference
	// Classes lists the classes evaluated so far.
	Classes() []string
	// Tags returns the tags of the container, and of the whole catalog.
	Tags() (container, all []string)
}

// State returns the one T of this compile, which starts as its zero value.
func State[T any](scope Scope) *T {
	shared, key := scope.Shared(), reflect.TypeFor[T]()
	state, ok := shared[key].(*T)
	if !ok {
		state = new(T)
		shared[key] = state
	}
	return state
}
