// Package parse reads ERB templates. It first turns a template into one Ruby
// script, line for line as ERB does, because tags may open and close anything.
// It then parses that script with no separate lexer, since in Ruby what a
// character means depends on where the parser is. Local variables are resolved
// to slots, and the tree is never changed afterwards.
package parse

import "github.com/bunraku-project/bunraku/internal/rubyregexp"

// Node is an expression.
type Node interface{ Offset() int }

// At is the byte of the template where a node is written.
type At int

// Offset implements [Node].
func (a At) Offset() int { return int(a) }

// Symbol is the value of a symbol literal.
type Symbol string

type (
	// Literal is nil, a bool, an int, a *big.Int, a float64, a Symbol or a *rubyregexp.Regexp.
	Literal struct {
		At
		Value any
	}
	// Text is a string with no interpolation.
	Text struct {
		At
		Text string
	}
	// Interpolation is a string, symbol or regexp made of parts.
	Interpolation struct {
		At
		Parts          []Node
		Symbol, Regexp bool
		Flags          rubyregexp.Flags
	}
	// Output appends template text, or the value of a <%= tag, to the buffer.
	Output struct {
		At
		Buffer, Value Node
	}
	// Sequence is statements, or an expression in parentheses.
	Sequence struct {
		At
		Body []Node
	}
	// Array is a list; as a target it takes a list apart.
	Array struct {
		At
		Elements []Node
	}
	// Hash is a hash literal, or without braces a call's keywords.
	Hash struct {
		At
		Pairs    []Pair
		Keywords bool
	}
	// Splat is *value. As a target its value may be nil.
	Splat struct {
		At
		Value Node
	}
	// Range is a..b or a...b; either end may be nil.
	Range struct {
		At
		From, To  Node
		Exclusive bool
	}
	// Local is a variable, so many blocks out.
	Local struct {
		At
		Depth, Slot int
	}
	// Instance is @name.
	Instance struct {
		At
		Name string
	}
	// Global is $name.
	Global struct {
		At
		Name string
	}
	// Constant is a name such as Digest::MD5.
	Constant struct {
		At
		Name string
	}
	// Self is self.
	Self struct{ At }
	// Assign is target = value, or with an operator target += value.
	Assign struct {
		At
		Target, Value Node
		Operator      string
	}
	// Call calls a method or operator. Bare means that it could have been a variable.
	Call struct {
		At
		Receiver   Node
		Name       string
		Args       []Node
		Block      *Function
		BlockArg   Node
		Safe, Bare bool
	}
	// Capture is /(?<name>…)/ =~ text, which assigns each named group.
	Capture struct {
		At
		Match   Node
		Names   []string
		Targets []Node
	}
	// Logic is && or ||.
	Logic struct {
		At
		Left, Right Node
		And         bool
	}
	// Not is !value.
	Not struct {
		At
		Value Node
	}
	// Defined is defined?(value).
	Defined struct {
		At
		Value Node
	}
	// If is any two-way choice; either branch may be nil.
	If struct {
		At
		Condition, Then, Else Node
	}
	// Case is case/when; its subject may be nil.
	Case struct {
		At
		Subject, Else Node
		Clauses       []Clause
	}
	// While is a while or until loop.
	While struct {
		At
		Condition, Body Node
		BodyFirst       bool
	}
	// For is for target in list.
	For struct {
		At
		Target, List, Body Node
	}
	// Begin is a body with its rescue, else and ensure clauses.
	Begin struct {
		At
		Body, Else, Ensure Node
		Rescues            []Clause
	}
	// Jump is next, break or return.
	Jump struct {
		At
		Keyword string
		Value   Node
	}
	// Yield calls the block of the enclosing method.
	Yield struct {
		At
		Args []Node
	}
	// Def defines a method, or with no name makes a lambda.
	Def struct {
		At
		Name     string
		Function *Function
	}
	// Unsupported is valid Ruby that fails when it is reached.
	Unsupported struct {
		At
		What string
	}
)

// Pair is an entry of a hash literal. With no key it is **value.
type Pair struct{ Key, Value Node }

// Clause is a when or a rescue.
type Clause struct {
	Patterns     []Node
	Target, Body Node
}

// Function is the code of a template, method, block or lambda.
type Function struct {
	// Positional and Keywords are parameters; RestKeywords and Block may be nil.
	Positional, Keywords []Parameter
	RestKeywords, Block  Node
	// Required counts the positional parameters that need an argument.
	Required int
	HasRest  bool
	// Spreads says that as a block it takes a lone array apart.
	Spreads bool
	// Jumps says that the body holds a next, break or return.
	Jumps bool
	Slots int
	Body  Node
}

// Parameter is bound by assigning to its target.
type Parameter struct {
	Name            string
	Target, Default Node
	Rest            bool
}
