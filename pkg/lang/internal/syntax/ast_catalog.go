package syntax

import "github.com/bunraku-project/bunraku/pkg/value"

// Form says whether a declared resource is real, virtual or exported.
type Form uint8

// The forms of a declaration.
const (
	Regular Form = iota
	Virtual
	Exported
)

// Resource declares resources, or classes: type { title: attributes; ... }.
type Resource struct {
	At
	Form   Form
	Type   Node
	Bodies []ResourceBody
}

// ResourceBody is one title and its attributes.
type ResourceBody struct {
	Title      Node
	Attributes []Attribute
}

// Attribute is name => value, name +> value, or * => hash.
type Attribute struct {
	At
	// Name is "*" for a hash of attributes.
	Name string
	// Key is Name as a value, made once for all compiles.
	Key    value.Value
	Append bool
	Value  Node
}

// Defaults is Type { attributes }.
type Defaults struct {
	At
	Type       Node
	Attributes []Attribute
}

// Override is Type[title] { attributes }.
type Override struct {
	At
	Targets    Node
	Attributes []Attribute
}

// Collector is Type <| query |> { attributes }, or <<| |>> for exports.
type Collector struct {
	At
	Type     string
	Exported bool
	// Query is nil if it is empty. It holds only ==, !=, and, or, and parentheses.
	Query      Node
	Attributes []Attribute
}

// Definition defines a class or a resource type.
type Definition struct {
	At
	IsClass bool
	// Name is the full name, in lower case.
	Name       string
	Parent     string
	Parameters []*Parameter
	Body       Block
}

// NodeDefinition is node names { body }.
type NodeDefinition struct {
	At
	// Matches are strings in lower case, "default" among them, and regular expressions.
	Matches []*Literal
	// Parent is set only with legacy syntax.
	Parent string
	Body   Block
}

// FunctionDefinition defines a function in Puppet.
type FunctionDefinition struct {
	Lambda
	Name string
}

// TypeAlias is type Name = Type.
type TypeAlias struct {
	At
	Name string
	Type Node
	// Text is the whole definition as it is written.
	Text string
}
