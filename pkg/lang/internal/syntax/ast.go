// Package syntax parses Puppet manifests and EPP templates into trees.
//
// The parser is hand-written, by recursive descent, and checks the rules that
// need no evaluation as it goes. After a mistake it carries on at the next
// statement, so that one pass reports several. A tree is immutable, and may be
// shared between compiles.
package syntax

import (
	"sync/atomic"

	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Node is an expression. In Puppet every statement is one.
type Node interface {
	Position() diag.Pos
}

// At is where a node stands: its start, or its operator if it has one.
type At diag.Pos

// Position implements [Node].
func (a At) Position() diag.Pos { return diag.Pos(a) }

// Block is a list of statements, whose value is the value of the last statement.
type Block []Node

// Program is a parsed manifest.
type Program struct {
	Body Block
	// Definitions lists the classes, defined types, nodes, functions and type
	// aliases in the order in which they start, nested ones included.
	Definitions []Node
	Warnings    []*diag.Error
}

// Template is a parsed EPP template.
type Template struct {
	At
	// HasParameters tells an empty parameter list from none.
	HasParameters bool
	Parameters    []*Parameter
	Body          Block
}

// Literal is a constant: a number, a string, a regular expression, true, false, undef or default.
type Literal struct {
	At
	Value value.Value
}

// Word is a bare word, whose value is a string.
type Word struct {
	At
	Text  string
	Value value.Value
}

// TypeName is a capitalised name.
type TypeName struct {
	At
	Name string
	Memo Memo
}

// Memo remembers the type that a constant expression stands for. A tree belongs
// to one environment, in which that type is always the same.
type Memo = atomic.Pointer[value.Value]

// Variable reads a variable. Its name lacks the "$".
type Variable struct {
	At
	Name string
}

// MatchVariable reads a group of the last regular expression match: $0, $1 and so on.
type MatchVariable struct {
	At
	Group int
}

// Interpolation is a string put together from parts.
type Interpolation struct {
	At
	Parts []Node
}

// CheckedText is a heredoc that names the syntax of its text, as in @(END:json).
type CheckedText struct {
	At
	Syntax string
	Text   Node
}

// ArrayLiteral is [a, b].
type ArrayLiteral struct {
	At
	Elements []Node
}

// HashLiteral is {a => b}.
type HashLiteral struct {
	At
	Entries []Pair
}

// Pair is an entry of a hash or a selector.
type Pair struct{ Key, Value Node }

// Parenthesized is (a).
type Parenthesized struct {
	At
	Inner Node
}

// Unary is !a, -a or the splat *a.
type Unary struct {
	At
	Operator Operator
	Operand  Node
}

// Binary is an arithmetic, comparison, match or logical operation.
type Binary struct {
	At
	Operator    Operator
	Left, Right Node
}

// Assignment binds a variable, or an array of them.
type Assignment struct {
	At
	Target, Value Node
}

// Relationship is an arrow between resources.
type Relationship struct {
	At
	Operator    Operator
	Left, Right Node
}

// Access is target[keys].
type Access struct {
	At
	Target Node
	Keys   []Node
	// Constant is set if the target is a type's name and all the keys are constants, as in Integer[1, 5].
	Constant bool
	Memo     Memo
}

// Call is a function call in any of its three spellings. The receiver of a
// method call is its first argument.
type Call struct {
	At
	// Name is empty if Type is set.
	Name string
	// Type is set for a call that makes a value, as Integer('1') does.
	Type      Node
	Arguments []Node
	Lambda    *Lambda
	IsMethod  bool
}

// Lambda is |parameters| { body }.
type Lambda struct {
	At
	Parameters []*Parameter
	ReturnType Node
	// ReturnText is ReturnType as it is written.
	ReturnText string
	Body       Block
}

// Parameter belongs to a class, defined type, function, lambda or template.
type Parameter struct {
	At
	Name string
	// Key is Name as a value, made once for all compiles.
	Key value.Value
	// Type and Default may be nil.
	Type, Default Node
	CapturesRest  bool
	// Text is the whole parameter as it is written.
	Text string
}

// If is an if or an unless. An elsif is an If alone in an Else.
type If struct {
	At
	Negated    bool
	Condition  Node
	Then, Else Block
}

// Case is a case statement.
type Case struct {
	At
	Subject Node
	Options []CaseOption
}

// CaseOption is one branch of a Case.
type CaseOption struct {
	Patterns []Node
	Body     Block
}

// Selector is subject ? { pattern => value }.
type Selector struct {
	At
	Subject Node
	Options []Pair
}

// Text is the literal part of a template.
type Text struct {
	At
	Text string
}

// Render is <%= value %>.
type Render struct {
	At
	Value Block
}
