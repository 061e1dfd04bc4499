package lang

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/doccomment"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/rubydoc"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/syntax"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// Description documents a resource type, a class, a function or a type alias.
type Description struct {
	// Kind is "resource type", "defined type", "class", "function" or "type alias".
	Kind string `json:"kind"`
	Name string `json:"name"`
	// File is empty for anything that is built in.
	File string `json:"file,omitempty"`
	Doc  string `json:"doc,omitempty"`
	// Signatures are the ways to call a function.
	Signatures []Signature `json:"signatures,omitempty"`
	Parameters []Parameter `json:"parameters,omitempty"`
	Providers  []string    `json:"providers,omitempty"`
}

// Signature is one way to call a function.
type Signature struct {
	// Text has the form "join(Array $values, String $separator?) >> String".
	Text string `json:"text"`
	Doc  string `json:"doc,omitempty"`
}

// Parameter is a parameter of a class or function, or an attribute of a resource type.
type Parameter struct {
	Name string `json:"name"`
	// Declaration is the parameter as Puppet code declares it, with its type and default. An attribute has none.
	Declaration string `json:"declaration,omitempty"`
	// Notes are short remarks such as "namevar", "property" and "default: 80".
	Notes []string `json:"notes,omitempty"`
	Doc   string   `json:"doc,omitempty"`
}

const kindResourceType = "resource type"

// definitionName keeps a name from reaching files outside the module path.
var definitionName = regexp.MustCompile(`^\w[\w-]*(::\w[\w-]*)*$`)

// Describe documents everything that has the given name, since a class, a resource type and a function may share one.
// It fails if nothing has that name.
// It runs the declaration of a type that is written in Ruby, and no other code.
func (e *Environment) Describe(ctx context.Context, name string) ([]Description, error) {
	name = strings.ToLower(strings.TrimPrefix(name, "::"))
	if !definitionName.MatchString(name) {
		return nil, fmt.Errorf("'%s' is not the name of a type, a class or a function", name)
	}
	var found []Description
	describers := []func(context.Context, string) (*Description, error){
		e.describeType, e.describeDefinition, e.describeFunction, e.describeAlias,
	}
	for _, describe := range describers {
		description, err := describe(ctx, name)
		if err != nil {
			return nil, err
		}
		if description != nil {
			found = append(found, *description)
		}
	}
	if len(found) > 0 {
		return found, nil
	}
	for _, schema := range e.program.NativeSchemas() {
		if schema.Name == name {
			return nil, fmt.Errorf("the type %s comes with the module %s, which is not on the module path", name, schema.Module)
		}
	}
	files := e.program.Loader()
	near := slices.Concat(e.typeNames(), files.NamesNear(name), files.RubyFunctionNames())
	return nil, fmt.Errorf("there is no type, class or function '%s'%s", name, diag.Suggest(name, near))
}

// ResourceTypes describes the built-in types and those in modules' Ruby, by name and without their attributes. It runs no code.
func (e *Environment) ResourceTypes() []Description {
	var listed []Description
	for _, name := range e.typeNames() {
		// A type whose file is faulty is listed all the same, and [Environment.Describe] shows the fault.
		found, _ := e.program.FindType(name)
		switch {
		case found.Schema != nil:
			listed = append(listed, Description{Kind: kindResourceType, Name: name, Doc: found.Schema.Doc})
		case found.Ruby != "":
			declared, _ := rubydoc.ReadType(found.Ruby)
			listed = append(listed, Description{Kind: kindResourceType, Name: name, File: found.Ruby, Doc: declared.Doc})
		}
	}
	return listed
}

func (e *Environment) typeNames() []string {
	names := e.program.Loader().RubyTypeNames()
	for _, schema := range e.program.NativeSchemas() {
		names = append(names, schema.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (e *Environment) describeType(ctx context.Context, name string) (*Description, error) {
	found, err := e.program.FindType(name)
	switch {
	case err != nil:
		return nil, err
	case found.Ruby != "":
		return e.describeRubyType(ctx, name, found.Ruby)
	case found.Schema == nil:
		return nil, nil
	}
	description := &Description{Kind: kindResourceType, Name: name, Doc: found.Schema.Doc, Providers: found.Schema.Providers}
	for _, attribute := range found.Schema.Attributes {
		description.Parameters = append(description.Parameters, describeAttribute(attribute))
	}
	return description, nil
}

func describeAttribute(attribute resource.Attribute) Parameter {
	parameter := Parameter{Name: attribute.Name, Doc: attribute.Doc}
	if attribute.Namevar {
		parameter.Notes = append(parameter.Notes, "namevar")
	}
	if attribute.Property {
		parameter.Notes = append(parameter.Notes, "property")
	}
	return parameter
}

// describeRubyType runs the type's declaration to learn its attributes, since it may make them in a loop. Their docs come
// from the text of the file.
func (e *Environment) describeRubyType(ctx context.Context, name, path string) (*Description, error) {
	declared, err := rubydoc.ReadType(path)
	if err != nil {
		return nil, err
	}
	if err := e.program.LoadType(ctx, name); err != nil {
		return nil, err
	}
	providers := rubydoc.Providers(e.LibDirs(), name)
	description := &Description{Kind: kindResourceType, Name: name, File: path, Doc: declared.Doc, Providers: providers}
	for _, attribute := range e.program.UsedSchema(name).Attributes {
		written := declared.Attributes[attribute.Name]
		attribute.Doc = written.Doc
		attribute.Property = written.IsProperty
		parameter := describeAttribute(attribute)
		parameter.Notes = append(parameter.Notes, written.Notes...)
		description.Parameters = append(description.Parameters, parameter)
	}
	return description, nil
}

func (e *Environment) describeDefinition(_ context.Context, name string) (*Description, error) {
	definition, err := e.program.Loader().Definition(name)
	if definition == nil || err != nil {
		return nil, err
	}
	kind := "defined type"
	if definition.IsClass {
		kind = "class"
	}
	return describeCode(kind, name, definition.Position(), definition.Parameters), nil
}

// describeCode describes a definition in Puppet code, using the comment above it.
func describeCode(kind, name string, at diag.Pos, parameters []*syntax.Parameter) *Description {
	doc, parameterDocs := doccomment.SplitParameters(doccomment.Above(at))
	description := &Description{Kind: kind, Name: name, File: at.File(), Doc: doc}
	for _, parameter := range parameters {
		described := Parameter{Name: parameter.Name, Declaration: parameter.Text, Doc: parameterDocs[parameter.Name]}
		description.Parameters = append(description.Parameters, described)
	}
	return description
}

func (e *Environment) describeFunction(_ context.Context, name string) (*Description, error) {
	if native, isNative := e.program.NativeFunction(name); isNative {
		description := &Description{Kind: "function", Name: name, Doc: native.Doc}
		for _, overload := range native.Overloads {
			description.Signatures = append(description.Signatures, Signature{Text: name + "(" + overload.Signature + ")"})
		}
		return description, nil
	}
	if plugin, isRuby := e.program.Loader().RubyFunction(name); isRuby {
		declared, err := rubydoc.ReadFunction(plugin.Path)
		description := &Description{Kind: "function", Name: name, File: plugin.Path, Doc: declared.Doc}
		for _, signature := range declared.Signatures {
			description.Signatures = append(description.Signatures, Signature{Text: name + signature.Text, Doc: signature.Doc})
		}
		return description, err
	}
	definition, err := e.program.Loader().Function(name)
	if definition == nil || err != nil {
		return nil, err
	}
	description := describeCode("function", name, definition.Position(), definition.Parameters)
	var declarations []string
	for _, parameter := range definition.Parameters {
		declarations = append(declarations, parameter.Text)
	}
	signature := name + "(" + strings.Join(declarations, ", ") + ")"
	if definition.ReturnText != "" {
		signature += " >> " + definition.ReturnText
	}
	description.Signatures = []Signature{{Text: signature}}
	return description, nil
}

func (e *Environment) describeAlias(_ context.Context, name string) (*Description, error) {
	alias, err := e.program.Loader().TypeAlias(name)
	if alias == nil || err != nil {
		return nil, err
	}
	description := describeCode("type alias", alias.Name, alias.Position(), nil)
	description.Signatures = []Signature{{Text: alias.Text}}
	return description, nil
}
