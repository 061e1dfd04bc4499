// Package mistake keeps the facts behind the commonest errors of a compile, beside their messages. Test suites match
// Puppet's wording of these errors, and the support for rspec-puppet rebuilds that wording from the facts.
package mistake

import (
	"fmt"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// Kind says what went wrong.
type Kind string

// The kinds. Each comment says what [Error.Subject] is.
const (
	// WrongParameters is about a class, a defined resource or a template. Parameters lists the parameters that are missing
	// or of the wrong type.
	WrongParameters Kind = "wrong_parameters"
	// UnknownParameter is about a resource. The one entry of Parameters is the parameter that its type lacks.
	UnknownParameter Kind = "unknown_parameter"
	// WrongArguments is about a function. Arguments holds the arguments of the call, which fit none of its signatures.
	WrongArguments Kind = "wrong_arguments"
	// FailedAssertion has no subject. Its one entry of Parameters holds the type and the value that assert_type() was given.
	FailedAssertion Kind = "failed_assertion"
	// Duplicate is about a resource that is declared twice.
	Duplicate Kind = "duplicate"
	// Syntax has no subject. It is any mistake that the parser finds.
	Syntax Kind = "syntax"
	// For these kinds, the subject is the name that nothing defines.
	UnknownClass    Kind = "unknown_class"
	UnknownFunction Kind = "unknown_function"
	UnknownType     Kind = "unknown_type"
	UnknownVariable Kind = "unknown_variable"
	UnknownKey      Kind = "unknown_key"
)

// Error is a mistake in Puppet code. Its values may be secrets, and its message shows none.
type Error struct {
	Kind       Kind
	Subject    string
	Parameters []Parameter
	Arguments  value.Array
	message    string
}

// Parameter describes a parameter that is missing, unknown or of the wrong type.
type Parameter struct {
	Name string
	// Type is the declared type, as Puppet code would write it, and Value is nil if the parameter has none.
	Type  string
	Value value.Value
}

// New returns a mistake with a formatted message.
func New(kind Kind, subject, format string, args ...any) *Error {
	return &Error{Kind: kind, Subject: subject, message: fmt.Sprintf(format, args...)}
}

// WithParameters sets the parameters, and returns the same mistake.
func (e *Error) WithParameters(parameters ...Parameter) *Error {
	e.Parameters = parameters
	return e
}

// InCall returns the mistake of calling a function with the wrong arguments. It keeps the message of the cause.
func InCall(function string, arguments value.Array, cause error) *Error {
	return &Error{Kind: WrongArguments, Subject: function, Arguments: arguments, message: cause.Error()}
}

func (e *Error) Error() string { return e.message }

// FromFunction marks an error that a function itself returned, as opposed to an error in its lambda or its arguments.
type FromFunction struct{ Cause error }

func (e FromFunction) Error() string { return e.Cause.Error() }

// Unwrap returns the function's error.
func (e FromFunction) Unwrap() error { return e.Cause }
