package function

import (
	"context"

	"github.com/bunraku-project/bunraku/internal/model/valuetree"
	"github.com/bunraku-project/bunraku/internal/ruby/singletons"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Scope is the place in a compile from which a function, a template or a Hiera
// lookup was called. It belongs to that compile's goroutine.
type Scope interface {
	// A scope is a value, so that it can be passed to Ruby code.
	value.Value
	Variables
	Declarations

	// Context ends when the compile is cancelled.
	Context() context.Context
	// Environment is the code on disk, with its settings and its cache of parsed files.
	Environment() *environment.Environment
	// Call calls any function by name, native or not.
	Call(pos diag.Pos, name string, args value.Array, block Block) (value.Value, error)
	// CallDirectly is Call with [Call.IsDirect] set.
	CallDirectly(pos diag.Pos, name string, args value.Array, block Block) (value.Value, error)
	// CallStack returns the places of the calls in Puppet code that are under way, innermost first.
	// As in Puppet, the main manifest comes last, with no line, if the outermost call was reached from it.
	CallStack() []diag.Location
	// Top is the top scope of the same compile.
	Top() Scope
	// HasFunction reports whether a function of that name exists, in any language.
	HasFunction(name string) bool
	// IsBuiltInFunction reports whether the function is one of Puppet's own.
	IsBuiltInFunction(name string) bool
	// Node is the node that is being compiled.
	Node() NodeDetails
	// ResolveType finds a data type, alias or resource type by name.
	ResolveType(name string) (value.Type, bool)
	// Log records a message at one of Puppet's levels, from "debug" to "crit".
	Log(pos diag.Pos, level, message string)
	// Spend counts steps of work against the compile's limit. It fails once the limit is passed or the compile is
	// cancelled. A loop that calls no lambda should call it.
	Spend(steps int) error
	// Shared holds the state that lasts for the compile; see [State].
	Shared() *singletons.Set
}

// Variables gives access to the variables that the caller sees.
type Variables interface {
	// Variable reads a plain or qualified name, given without its "$".
	Variable(name string) (value.Value, bool)
	// VisibleVariables returns every variable that a plain name reaches now. It costs little, however many there are.
	VisibleVariables() Visible
	// SetVariable assigns in the innermost scope, and fails if the name is taken there.
	SetVariable(name string, v value.Value) error
	// ReplaceVariable sets a variable, and the parameter behind it, to a new value. It is used when Ruby code changes an
	// empty string or array in place, since those have no identity by which Changes could track them.
	ReplaceVariable(name string, v value.Value)
	// Changes is where the values that Ruby code changes in place are recorded.
	Changes() *valuetree.Changes
	// IsFrozen reports whether Puppet would have frozen this very string: a fact, a title, a bare word or text in single quotes.
	// It searches the whole compile, so it is for rare occasions.
	IsFrozen(text value.Value) bool
}

// Visible is the variables that a scope saw at one moment.
type Visible interface {
	// Lookup returns undef for a name that is not there.
	Lookup(name string) value.Value
	// Hash returns them all, outermost first.
	Hash() *value.Hash
	// Own returns only the variables of the scope itself, and of the lambdas that are running in it.
	Own() Visible
}

// NodeDetails tells functions about the compile's node, and which log messages are wanted.
type NodeDetails struct {
	Name string
	// Facts may be nil.
	Facts *value.Hash
	// Debug and ExplainRuby say whether messages at those levels are wanted.
	Debug, ExplainRuby bool
}

// State returns the one T of this compile, which starts as its zero value.
func State[T any](scope Scope) *T { return singletons.Get[T](scope.Shared()) }
