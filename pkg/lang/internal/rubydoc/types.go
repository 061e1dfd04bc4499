package rubydoc

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/syntax"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/doccomment"
)

// Type is the documentation that a resource type's declaration provides.
type Type struct {
	Doc        string
	Attributes map[string]Attribute
}

// Attribute is a parameter or a property.
type Attribute struct {
	Doc        string
	IsProperty bool
	// Notes give its type, values and default.
	Notes []string
}

// ReadType reads a file that calls Puppet::Type.newtype or Puppet::ResourceApi.register_type.
func ReadType(path string) (Type, error) {
	program, err := parse(path)
	if err != nil {
		return Type{}, err
	}
	for _, call := range calls(statements(program.Main.Body)) {
		switch call.Name {
		case "newtype":
			declared := classicType(call)
			declared.Doc = cmp.Or(declared.Doc, commentAbove(program.Source, call.Offset()))
			return declared, nil
		case "register_type":
			return resourceAPIType(options(call)), nil
		}
	}
	return Type{}, nil
}

func classicType(declaration *syntax.Call) Type {
	body := blockOf(declaration)
	declared := Type{Doc: docOf(body), Attributes: map[string]Attribute{}}
	for _, call := range calls(body) {
		switch call.Name {
		case "ensurable":
			declared.Attributes["ensure"] = classicAttribute(call)
		case "newparam", "newproperty":
			declared.Attributes[argument(call, 0)] = classicAttribute(call)
		}
	}
	return declared
}

// docOf finds `desc "..."` or `@doc = "..."` in the body of a type or an attribute.
func docOf(body []syntax.Node) string {
	for _, statement := range body {
		switch statement := statement.(type) {
		case *syntax.Call:
			if statement.Name == "desc" {
				return doccomment.Tidy(argument(statement, 0))
			}
		case *syntax.Assign:
			if variable, isVariable := statement.Target.(*syntax.InstanceVariable); isVariable && variable.Name == "@doc" {
				return doccomment.Tidy(text(statement.Value))
			}
		}
	}
	return ""
}

func classicAttribute(declaration *syntax.Call) Attribute {
	body := blockOf(declaration)
	var values []string
	if declaration.Name == "ensurable" && declaration.Block == nil {
		values = []string{"present", "absent"}
	}
	preset := ""
	for _, call := range calls(body) {
		switch call.Name {
		case "defaultvalues":
			values = append(values, "present", "absent")
		case "newvalue", "aliasvalue":
			values = append(values, cmp.Or(argument(call, 0), "..."))
		case "newvalues":
			for _, value := range call.Args {
				values = append(values, textOr(value, "..."))
			}
		case "defaultto":
			preset = argument(call, 0)
		}
	}
	notes := slices.Concat(note("values", strings.Join(values, ", ")), note("default", preset))
	return Attribute{Doc: docOf(body), IsProperty: declaration.Name != "newparam", Notes: notes}
}

func resourceAPIType(definition map[string]syntax.Node) Type {
	declared := Type{Doc: resourceAPIDoc(definition), Attributes: map[string]Attribute{}}
	for name, node := range entries(definition["attributes"]) {
		attribute := entries(node)
		behaviour := cmp.Or(text(attribute["behaviour"]), text(attribute["behavior"]))
		typeNote := note("type", text(attribute["type"]))
		defaultNote := note("default", text(attribute["default"]))
		declared.Attributes[name] = Attribute{
			Doc:        resourceAPIDoc(attribute),
			IsProperty: behaviour != "namevar" && behaviour != "parameter",
			Notes:      slices.Concat(typeNote, defaultNote),
		}
	}
	return declared
}

func resourceAPIDoc(definition map[string]syntax.Node) string {
	doc := cmp.Or(text(definition["desc"]), text(definition["docs"]))
	return doccomment.Tidy(doc)
}

// note returns a labelled note, or none if there is nothing to say.
func note(label, content string) []string {
	if content == "" {
		return nil
	}
	return []string{label + ": " + content}
}

// Providers returns the names of a type's providers in some lib folders, sorted.
func Providers(libDirs []string, typeName string) []string {
	var names []string
	for _, lib := range libDirs {
		// Most modules have no such folder.
		files, _ := os.ReadDir(filepath.Join(lib, "puppet", "provider", typeName))
		for _, file := range files {
			if name, isRuby := strings.CutSuffix(file.Name(), ".rb"); isRuby {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
