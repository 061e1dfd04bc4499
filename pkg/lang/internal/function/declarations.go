package function

import (
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Declarations gives a function access to the catalog that is being built, and to its scope's part in that catalog.
type Declarations interface {
	// Container is the class, defined resource or node whose body is being evaluated.
	Container() Resource
	// Parent is the scope that resource defaults come from next. It is nil for the top.
	Parent() Scope
	// ClassScope returns the scope of a class that has been evaluated, or nil.
	ClassScope(name string) Scope

	// FindResource finds a resource by its title, an alias or its identity, or returns nil.
	FindResource(ref value.Reference) Resource
	// Resources lists all resources, virtual ones too.
	Resources() []Resource
	// AddUncontained declares a resource of a native type, with the scope's defaults, but in no container.
	// For a class or a defined type it returns [ErrNotNative].
	AddUncontained(pos diag.Pos, typeName, title string, parameters *value.Hash) error
	// RemoveResource takes a resource out of the catalog, if it is still there.
	RemoveResource(r Resource)
	// Classes lists the classes evaluated so far, and CatalogTags the tags of the whole catalog.
	Classes() []string
	CatalogTags() []string

	// Defaults returns the resource defaults that this scope itself has for a type, whose name is capitalised.
	Defaults(typeName string) *value.Hash
	SetDefault(pos diag.Pos, typeName, name string, v value.Value) error
	OverrideDefaults(override DefaultsOverride)

	// FindDefinition returns the definition of a class or a resource type, by its name in lower case.
	FindDefinition(name string) (Definition, error)
	// LegacyFunctionPath returns the file of a module's function of the older API, or "".
	LegacyFunctionPath(name string) string
}

// DefaultsOverride gives all the resource defaults that a scope sees for a type, in place of its own and those further out.
type DefaultsOverride func(typeName string) (*value.Hash, error)

// Resource is a resource, class or node that the compile can still change.
type Resource interface {
	value.Value
	Reference() value.Reference
	// Parameter returns a parameter's value, or undef if it is not set.
	Parameter(name string) value.Value
	// Parameters returns the parameters that the title implies, and then those that are set.
	Parameters() *value.Hash
	// ParameterNames returns the names of the parameters that have been given a value, even if that is undef.
	ParameterNames() []string
	SetParameter(pos diag.Pos, name string, v value.Value) error
	Tags() []string
	AddTags(tags value.Value) error
	Details() Details
}

// Details holds the remaining facts about a resource.
type Details struct {
	Virtual, Exported bool
	Pos               diag.Pos
	// Scope is where the resource was declared. It is nil for the main stage, and for the classes main and settings.
	Scope      Scope
	Definition Definition
}

// Definition describes the class or resource type that a name refers to.
type Definition struct {
	// Kind is Puppet's word: "hostclass", "definition", "node", or "type" for a resource type. It is empty if there is none.
	Kind         string
	Name, Module string
	// Pos is where a class, a defined type or a node is defined.
	Pos diag.Pos
	// A resource type has either a Schema, or the Path of its Ruby file.
	Schema *resource.Schema
	Path   string
}
