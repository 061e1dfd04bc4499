// Package syntax reads Ruby 3.1 scripts and ERB templates into trees.
//
// There is no separate lexer, since in Ruby what a character means depends on
// where the parser is. Local variables are resolved to slots. A tree is never
// changed once it is returned, so any number of goroutines may run it.
package syntax

import (
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/value/rubyregexp"
)

// Program is a parsed script or template.
type Program struct {
	Source *diag.Source
	Main   *Function
	// FrozenStrings is set by the comment "frozen_string_literal: true".
	FrozenStrings bool
	// Encoding is that of its string literals.
	Encoding Encoding
	// Unsupported lists the constructs that are refused if they are reached.
	Unsupported []*Unsupported
	// Constants lists the constants that the code names.
	Constants []*Constant
	// CallSites and ConstantSites count the nodes [Call] and [Constant], each of which has a Site below that count.
	CallSites, ConstantSites int
}

// Encoding is the encoding of a script, which a magic comment can set.
type Encoding uint8

// The encodings that the interpreter has.
const (
	UTF8 Encoding = iota
	Binary
	ASCII
)

// BufferSlot is a template's local variable _erbout, which collects its output.
const BufferSlot = 0

// UnsupportedError is the cause of an error about Ruby that may well be valid, but that the interpreter does not run.
type UnsupportedError struct{ What string }

func (e *UnsupportedError) Error() string {
	return "the built-in Ruby interpreter does not support " + e.What
}

// Node is an expression.
type Node interface{ Offset() int }

// At is the byte of the source where a node is written.
type At int

// Offset implements [Node].
func (a At) Offset() int { return int(a) }

// Symbol is the value of a symbol literal.
type Symbol string

// Nodes that make a value.
type (
	// Literal is nil, a bool, an int, a float64, a Symbol, or a *big.Int that does not fit an int.
	Literal struct {
		At
		Value any
	}
	// Text is a string with no interpolation.
	Text struct {
		At
		Text string
	}
	// Regexp is a regular expression with no interpolation.
	Regexp struct {
		At
		Compiled *rubyregexp.Regexp
	}
	// Interpolation is a string, symbol or regular expression that is made of parts.
	Interpolation struct {
		At
		Parts          []Node
		Symbol, Regexp bool
		Flags          rubyregexp.Flags
	}
	// Output appends a template's text, or the value of a <%= tag, to the buffer.
	Output struct {
		At
		Buffer, Value Node
	}
	// Array is a list. As a target it takes a list apart.
	Array struct {
		At
		Elements []Node
	}
	// Hash is a hash literal. With Keywords set it had no braces, and is the last argument of a call or the last element of an array.
	Hash struct {
		At
		Pairs    []Pair
		Keywords bool
	}
	// Splat is *value, in a list of arguments, elements, patterns or targets. As a target its value may be nil.
	Splat struct {
		At
		Value Node
	}
	// Range is a..b or a...b. Either end may be nil.
	Range struct {
		At
		From, To  Node
		Exclusive bool
	}
	// Lambda is ->(parameters) { body }.
	Lambda struct {
		At
		Function *Function
	}
	// Unsupported is valid Ruby that is refused when it is reached.
	Unsupported struct {
		At
		What string
	}
)

// Nodes that name something.
type (
	// Self is self.
	Self struct{ At }
	// Local is a local variable of the function that is Depth blocks further out.
	Local struct {
		At
		Depth, Slot int
	}
	// InstanceVariable is @name. Its Name includes the "@".
	InstanceVariable struct {
		At
		Name string
	}
	// ClassVariable is @@name. Its Name includes the "@@".
	ClassVariable struct {
		At
		Name string
	}
	// Global is $name, $1 or the like. Its Name includes the "$".
	Global struct {
		At
		Name string
	}
	// Constant is Name, Scope::Name, or with Top set ::Name.
	Constant struct {
		At
		Scope Node
		Top   bool
		Name  string
		// Site numbers the constants of a program, so that a machine can cache the value of each.
		Site int
	}
	// Assign is target = value, or with an operator such as "+" or "||" target += value.
	// A target is a variable, a Constant, an Array of targets, or a Call of "[]" or of an attribute, named without its "=".
	Assign struct {
		At
		Target, Value Node
		Operator      string
	}
	// Capture is /(?<name>…)/ =~ text, which assigns each named group to a local variable.
	Capture struct {
		At
		Match   Node
		Names   []string
		Targets []Node
	}
	// Defined is defined?(value).
	Defined struct {
		At
		Value Node
	}
)

// Nodes that call.
type (
	// Call calls a method. Operators are calls too, "!=" and "!~" among them, and so is a command in backticks, of "`".
	Call struct {
		At
		// Receiver is nil if none is written.
		Receiver Node
		Name     string
		Args     []Node
		// Block is a block that is written out, and BlockArg one that is passed with "&".
		Block    *Function
		BlockArg Node
		// Safe is set for "&.". Bare means that the name could have been a variable.
		Safe, Bare bool
		// Site numbers the calls of a program, so that a machine can note the method that each has found.
		Site int
	}
	// Super calls the method that the running one overrides.
	// Without an argument list Implicit is set, and Args read the parameters of the enclosing def.
	Super struct {
		At
		Args     []Node
		Block    *Function
		BlockArg Node
		Implicit bool
	}
	// Yield calls the block of the enclosing method.
	Yield struct {
		At
		Args []Node
	}
)

// Nodes that choose what runs next.
type (
	// Sequence is statements, or an expression in parentheses.
	Sequence struct {
		At
		Body []Node
	}
	// Logic is &&, ||, "and" or "or".
	Logic struct {
		At
		Left, Right Node
		And         bool
	}
	// Not is !value or "not value".
	Not struct {
		At
		Value Node
	}
	// If is any two-way choice. Either branch may be nil.
	If struct {
		At
		Condition, Then, Else Node
	}
	// Case is case/when. Its Subject and its Else may be nil.
	Case struct {
		At
		Subject, Else Node
		Clauses       []Clause
	}
	// While is a while loop, or with Until set an until loop.
	While struct {
		At
		Condition, Body  Node
		Until, BodyFirst bool
	}
	// For is "for target in list". Its body has no variables of its own.
	For struct {
		At
		Target, List, Body Node
	}
	// Begin is a body with its rescue, else and ensure clauses. Else and Ensure may be nil.
	Begin struct {
		At
		Body, Else, Ensure Node
		Rescues            []Clause
	}
	// Jump leaves a loop, a block, a method or a rescue clause. Its Value may be nil.
	Jump struct {
		At
		Kind  JumpKind
		Value Node
	}
)

// JumpKind says which keyword a [Jump] is.
type JumpKind uint8

// The kinds of jump. The zero kind is none.
const (
	Next JumpKind = iota + 1
	Break
	Return
	Retry
)

// Nodes that define.
type (
	// Def defines a method, on the singleton class of Receiver if that is not nil.
	Def struct {
		At
		Receiver Node
		Name     string
		Function *Function
	}
	// Class opens a class, or with IsModule set a module. Superclass may be nil.
	Class struct {
		At
		Name       *Constant
		Superclass Node
		IsModule   bool
		Body       *Function
	}
	// SingletonClass is "class << object".
	SingletonClass struct {
		At
		Object Node
		Body   *Function
	}
	// Alias gives a method a second name.
	Alias struct {
		At
		New, Old string
	}
	// Undef takes methods away.
	Undef struct {
		At
		Names []string
	}
)

// Pair is an entry of a hash literal. With no key it is **value.
type Pair struct{ Key, Value Node }

// Clause is a when or a rescue. Target is the variable of a rescue, or nil.
type Clause struct {
	Patterns     []Node
	Target, Body Node
}

// Function is the code of a script, template, class body, method, block or lambda.
type Function struct {
	At
	Positional, Keywords []Parameter
	// RestKeywords is the parameter **name and Block is &name. Either may be nil.
	RestKeywords, Block *Parameter
	// Required counts the positional parameters that need an argument.
	Required int
	HasRest  bool
	// Simple says that all parameters are required, positional and plain names, and that they fill the first slots in order.
	Simple bool
	// Spreads says that as a block it takes a lone array apart.
	Spreads bool
	// Breaks says that a break appears in the body.
	Breaks bool
	// Unwinds says that a jump may end it from within an expression or a block, and not only as one of its statements.
	Unwinds bool
	// Slots counts the local variables, parameters included.
	Slots int
	// Variables gives the slot of each named variable, for eval.
	Variables map[string]int
	Body      Node
}

// Parameter is bound by assigning to its target, which is a *Local or an *Array of targets.
type Parameter struct {
	// Name is empty for a parameter that has none.
	Name            string
	Target, Default Node
	Rest            bool
}
