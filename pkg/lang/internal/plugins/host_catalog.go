package plugins

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func (h *host) answerCatalog(q *ruby.Question) (value.Value, error) {
	switch q.Operation {
	case "find_resource":
		typeName, title, err := typeAndTitle(q.Arg(0), q.Arg(1))
		found := h.scope.FindResource(value.NewReference(typeName, title))
		return orUndef(found), err
	case "type_and_title":
		typeName, title, err := typeAndTitle(q.Arg(0), q.Arg(1))
		return value.Strings(typeName, title), err
	case "capitalize":
		return value.String(value.Capitalize(q.Text(0))), nil
	case "resources":
		all := value.Array{}
		for _, r := range h.scope.Resources() {
			all = append(all, r)
		}
		return all, nil
	case "classes":
		return value.Strings(h.scope.Classes()...), nil
	case "catalog_tags":
		return value.Strings(h.scope.CatalogTags()...), nil
	case "node_name":
		return value.String(h.scope.Node().Name), nil
	case "class_scope":
		return orUndef(h.scope.ClassScope(q.Text(0))), nil
	case "reference":
		reference := value.NewReference(q.Text(0), q.Text(1))
		reference.Passed = true
		return reference, nil
	case "reference_parts":
		return referenceParts(q.Arg(0)), nil
	case "definition_kind":
		found, err := h.scope.FindDefinition(q.Text(0))
		return value.Array{textOrUndef(found.Kind), textOrUndef(found.Module)}, err
	case "resource_type":
		return h.resourceType(q.Text(0))
	case "provider_files":
		return h.bridge.describeProviders(q.Text(0))
	}
	return nil, nil
}

// typeAndTitle reads a reference that is given in two parts, or whole in either. With no type it is a class.
func typeAndTitle(first, second value.Value) (typeName, title string, err error) {
	typeName, title = first.String(), second.String()
	if value.IsUndef(first) || value.IsUndef(second) {
		before, inside, opened := strings.Cut(typeName+title, "[")
		inside, closed := strings.CutSuffix(inside, "]")
		if opened && closed && before != "" && inside != "" {
			typeName, title = before, inside
		} else if value.IsUndef(second) {
			err := fmt.Errorf("'%s' is no reference to a resource, since it has no title", typeName)
			return "", "", ruby.Raise{Class: "ArgumentError", Err: err}
		}
	}
	typeName = value.Capitalize(cmp.Or(typeName, "Class"))
	if typeName == "Class" {
		title = value.Capitalize(title)
	}
	return typeName, title, nil
}

// referenceParts gives the type and the title. The title of a class is capitalised, except in a data type.
func referenceParts(v value.Value) value.Value {
	reference, _ := v.(value.Reference)
	if r, ok := v.(function.Resource); ok {
		reference = r.Reference()
	}
	if reference.Passed && reference.Title != "" {
		reference.Title = catalog.NewRef(reference.Type, reference.Title).Title
	}
	return value.Array{textOrUndef(reference.Type), textOrUndef(reference.Title)}
}

// resourceType gives the file of a module's type, the attributes of a built-in one, or undef.
func (h *host) resourceType(name string) (value.Value, error) {
	found, err := h.scope.FindDefinition(name)
	switch {
	case err != nil || found.Kind != "type":
		return value.Undef{}, err
	case found.Schema == nil:
		return value.String(found.Path), nil
	}
	return describeAttributes(found.Schema), nil
}

func describeAttributes(schema *resource.Schema) value.Array {
	described := make(value.Array, len(schema.Attributes))
	for i, attribute := range schema.Attributes {
		described[i] = value.Array{value.String(attribute.Name), value.Boolean(attribute.Property), value.Boolean(attribute.Namevar)}
	}
	return described
}

// answerResource answers the questions whose first argument is a resource of the catalog.
func (h *host) answerResource(q *ruby.Question) (value.Value, error) {
	r, ok := q.Arg(0).(function.Resource)
	if !ok {
		return nil, nil
	}
	switch q.Operation {
	case "parameter":
		return r.Parameter(q.Text(1)), nil
	case "parameters":
		return r.Parameters(), nil
	case "parameter_names":
		return value.Strings(r.ParameterNames()...), nil
	case "set_parameter!":
		return value.Undef{}, r.SetParameter(h.pos, q.Text(1), q.Arg(2))
	case "resource_tags":
		return value.Strings(r.Tags()...), nil
	case "tag!":
		return value.Undef{}, r.AddTags(q.Arg(1))
	case "remove_resource!":
		h.scope.RemoveResource(r)
		return value.Undef{}, nil
	case "resource_details":
		details := r.Details()
		if details.Scope == nil {
			// No code declares the main stage, or the classes main and settings.
			details.Scope = h.scope.Top()
		}
		return describeDetails(details), nil
	}
	return nil, nil
}

func describeDetails(details function.Details) *value.Hash {
	defined := details.Definition
	described := value.NewHash(6).
		Put("virtual", value.Boolean(details.Virtual)).
		Put("exported", value.Boolean(details.Exported)).
		Put("scope", details.Scope).
		Put("definition", value.Array{textOrUndef(defined.Kind), value.String(defined.Name), textOrUndef(defined.Module)})
	if defined.Pos.Source != nil {
		described.Put("defined_at", value.Array{value.String(defined.Pos.File()), value.Integer(defined.Pos.Line())})
	}
	if defined.Kind == "hostclass" && defined.Name == "" {
		// The class main is defined nowhere.
		described.Put("defined_at", value.Array{value.Undef{}, value.Undef{}})
	}
	if details.Pos.Source != nil {
		described.Put("file", value.String(details.Pos.File())).Put("line", value.Integer(details.Pos.Line()))
	}
	return described
}
