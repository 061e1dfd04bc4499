// Package catalog defines the catalog that a compile produces and an agent applies: resources, and the edges that say which contains which.
// It reads and writes Puppet's JSON form, rich data included.
package catalog

import (
	"strings"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// Catalog is the declared state of one node.
type Catalog struct {
	// Name is the node's name.
	Name        string
	Environment string
	// Version lets people tell compiles apart. It is a time, or the output of config_version.
	Version string
	// UUID is unique to one compile.
	UUID string
	Tags []string
	// Classes lists the classes that were evaluated, and the node definition.
	Classes []string
	// Resources are in the order of declaration, which breaks ties when they are applied.
	Resources []*Resource
	// Edges are containment only. Order and refresh stand in the metaparameters
	// before, require, notify and subscribe.
	Edges []Edge
	// Decrypted lists, sorted, the plaintexts from eyaml or unwrap that appear in the resources. They must be hidden like
	// Sensitive values.
	Decrypted []string
}

// Edge says that Source, a stage, class, node or defined resource, contains Target.
type Edge struct {
	Source Ref
	Target Ref
}

// Kind says what implements a resource's type.
type Kind string

// The kinds of resource, under Puppet's names.
const (
	// KindNative is a type that a provider applies.
	KindNative Kind = "compilable_type"
	// KindDefined is a type written in Puppet. Such a resource only contains others.
	KindDefined Kind = "defined_type"
	// KindClass is a class.
	KindClass Kind = "class"
	// KindUnknown is the kind that Puppet gives to nodes, and is assumed when a catalog does not say.
	KindUnknown Kind = "unknown"
)

// Resource is one declared resource.
type Resource struct {
	Ref
	Kind     Kind
	Tags     []string
	Exported bool
	// File and Line say where it was declared, if that is known.
	File string
	Line int
	// Parameters has string keys and no undef value. A secret is a
	// [value.Sensitive], and a reference to a resource is a string: see [ParseRef].
	Parameters *value.Hash
}

// Ref names a resource.
type Ref struct {
	// Type has each segment capitalised: "File", "Apache::Vhost".
	Type string
	// Title is capitalised likewise for a class, except for "main".
	Title string
}

// NewRef returns the name of a resource, however its type, or its title if it is a class, is spelled.
func NewRef(typeName, title string) Ref {
	typeName = value.Capitalize(typeName)
	if typeName == "Class" {
		title = value.Capitalize(title)
		if title == "" || title == "Main" {
			title = "main"
		}
	}
	return Ref{Type: typeName, Title: title}
}

// ParseRef reads a name of the form Type[title].
func ParseRef(text string) (Ref, bool) {
	typeName, rest, _ := strings.Cut(text, "[")
	title, closed := strings.CutSuffix(rest, "]")
	if !closed || typeName == "" || strings.Contains(typeName, "]") {
		return Ref{}, false
	}
	return NewRef(typeName, title), true
}

// String gives Type[title].
func (r Ref) String() string { return r.Type + "[" + r.Title + "]" }
