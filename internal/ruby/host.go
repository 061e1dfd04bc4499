package ruby

import (
	"context"
	"fmt"

	"github.com/bunraku-project/bunraku/internal/ruby/syntax"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Request is one call into Ruby.
type Request struct {
	// Plugin is the file whose code runs. Refusals are remembered, and usage is counted, for each plugin.
	Plugin string
	// What describes the plugin for people, as in "the function f()".
	What string
	// Operation names a method of Bunraku::Operations, which is given Args.
	Operation string
	Args      value.Array
	// Shortcut, if set, lets the interpreter do without the operation.
	Shortcut *Shortcut
	// Template is set, in place of an operation, to render one. Args then holds the scope.
	Template *Template
	// Variables are the instance variables of that template.
	Variables TemplateVariables
	// Uncounted keeps the call out of the plugin's [Usage]. It is set for a call that only describes the plugin.
	Uncounted bool
	// Shared says that other plugins may depend on what this call defines, so a worker repeats it before it runs any plugin.
	Shared bool
	Host   Host
}

// Shortcut speeds up a request whose operation only looks up one method and calls it with the request's last arguments. The interpreter
// looks the method up once in a session, and then calls it directly. Requests share a shortcut, and never modify it.
type Shortcut struct {
	// Operation is given Args, and returns a receiver and the name of its method, or nil if there is no such method.
	Operation string
	Args      value.Array
	// Skipped counts the request's leading arguments, which the method is not given.
	Skipped int
}

// For returns the request with its Plugin set to the plugin that made an object, so that it runs where the object lives.
func (r Request) For(object value.Value) Request {
	if made, ok := object.(*Object); ok {
		r.Plugin = made.plugin
	}
	return r
}

// Template is an ERB template.
type Template struct {
	Source *diag.Source
	// Program is nil if Refusal says why the interpreter cannot read the source.
	Program *syntax.Program
	Refusal error
	// IsInline is set if the template was given as a string, and has no file.
	IsInline bool
}

// Question is a request that Ruby code makes of its host, through Bunraku.call.
type Question struct {
	// Context ends when the compile is cancelled, or when a time-out of the Ruby code passes.
	Context   context.Context
	Operation string
	Args      value.Array
	// Block is nil if there is none. It must not be kept.
	Block Block
}

// Arg returns argument i, or undef if it was left out.
func (q *Question) Arg(i int) value.Value {
	if i >= len(q.Args) {
		return value.Undef{}
	}
	return q.Args[i]
}

// Text returns the text of argument i.
func (q *Question) Text(i int) string { return q.Arg(i).String() }

// Host answers the questions of Ruby code. An error is raised as a Puppet::ParseError, unless it is a [Raise], a [Jump] or a [Fatal].
type Host interface {
	Answer(q *Question) (value.Value, error)
}

// Block is a Ruby block that is lent to the host.
type Block interface {
	Call(args ...value.Value) (value.Value, error)
	Arity() (least, most int)
}

// Lent is a variable or an argument, as the host hands it to Ruby.
// An empty string or array may have no identity by which to track changes, so Replace is called when Ruby changes one
// in place.
type Lent struct {
	value.Value
	Replace func(changed value.Value)
	// Frozen makes the value, and everything in it, refuse changes.
	Frozen bool
}

// Copied is an array or a hash that Ruby gets a deep copy of, so that its changes do not reach Puppet. Only the
// strings are shared.
type Copied struct{ value.Value }

// LazyHash is a hash with string keys that is built only if Ruby code does more with it than look keys up.
type LazyHash struct{ Entries }

// Entries supplies the entries of a [LazyHash].
type Entries interface {
	// Lookup returns undef for a key that is not there.
	Lookup(key string) value.Value
	Hash() *value.Hash
}

// TypeName implements [value.Value].
func (LazyHash) TypeName() string { return "Hash" }

func (h LazyHash) String() string { return h.Hash().String() }

// Raise is an error of the host that Ruby sees as an exception of the given class.
type Raise struct {
	Class string
	Err   error
}

func (r Raise) Error() string { return r.Err.Error() }
func (r Raise) Unwrap() error { return r.Err }

// Jump is an error of the host that passes through Ruby, which cannot rescue it. Puppet's break() is one.
type Jump struct{ Err error }

func (j Jump) Error() string { return j.Err.Error() }
func (j Jump) Unwrap() error { return j.Err }

// IsJump reports whether an error is a break, a return or a throw that has left a [Block].
func IsJump(err error) bool { return vm.IsJump(err) }

// Fatal is an error that Ruby code cannot rescue, such as a missing part of the API or an unknown fact.
type Fatal struct{ Err error }

func (f Fatal) Error() string { return f.Err.Error() }
func (f Fatal) Unwrap() error { return f.Err }

// Unimplemented returns the error for a part of Puppet's or Facter's API that Bunraku lacks.
func Unimplemented(what string) error {
	return Fatal{fmt.Errorf("%s is not implemented in Bunraku", what)}
}

// Error is an exception that Ruby code did not rescue.
type Error struct {
	Class, Message string
	// Location is the innermost line of a plugin or a template, if one is known.
	Location diag.Location
	// IsStandard is set for a StandardError or a ScriptError, and IsNameError for a NameError.
	IsStandard, IsNameError bool
	// cause is the exception itself, if the interpreter raised it.
	cause error
}

func (e *Error) Error() string {
	if e.Location.File == "" {
		return e.Message
	}
	return fmt.Sprintf("%s (%s:%d)", e.Message, e.Location.File, e.Location.Line)
}

// Object is a Ruby object that Puppet has no value for. It can be handed back to where it came from.
type Object struct {
	text string
	// plugin is the plugin whose call made the object.
	plugin string
	// One of these is set: the object in the interpreter, or the handle of the object in the worker.
	local  any
	remote value.Value
}

// TypeName implements [value.Value].
func (*Object) TypeName() string { return "Runtime" }

func (o *Object) String() string { return o.text }

// Key implements [value.Keyed].
func (o *Object) Key() string {
	if keyed, ok := o.remote.(value.Keyed); ok {
		return keyed.Key()
	}
	return fmt.Sprintf("%p", o.local)
}
