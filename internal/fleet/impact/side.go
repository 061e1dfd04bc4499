package impact

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/model/valuetree"
	"github.com/bunraku-project/bunraku/pkg/apply"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// side is the old or the new outcome. The environment's folder is replaced by [anyFolder] throughout, so that it does
// not show as a difference.
type side struct {
	Outcome
	byRef   map[catalog.Ref]*catalog.Resource
	schemas map[string]*resource.Schema
	// files holds the File resources by path. It and the rest are set by rehearse.
	files map[string]*catalog.Resource
	// rehearsal is nil if the catalog is refused before it has a graph.
	rehearsal *apply.Rehearsal
	refusals  []error
	// rubyTypes are the catalog's types that have no provider in Go.
	rubyTypes []string
}

func newSide(o Outcome, f folders) *side {
	s := &side{Outcome: o, schemas: map[string]*resource.Schema{}}
	s.Error = strings.ReplaceAll(f.replace(o.Error), anyFolder+string(filepath.Separator), "")
	s.Catalog = &catalog.Catalog{}
	if o.Catalog != nil {
		*s.Catalog = *o.Catalog
	}
	s.Catalog.Resources = f.resources(s.Catalog.Resources)
	s.Exports = f.resources(o.Exports)
	s.Catalog.Edges = slices.Clone(s.Catalog.Edges)
	for i := range s.Catalog.Edges {
		edge := &s.Catalog.Edges[i]
		edge.Source.Title = f.replace(edge.Source.Title)
		edge.Target.Title = f.replace(edge.Target.Title)
	}
	s.byRef = make(map[catalog.Ref]*catalog.Resource, len(s.Catalog.Resources))
	for _, r := range slices.Concat(s.Exports, s.Catalog.Resources) {
		s.byRef[r.Ref] = r
	}
	return s
}

// schema gives nil for a container, and for a type that this side does not use.
func (s *side) schema(typeName string) *resource.Schema {
	schema, known := s.schemas[typeName]
	if !known && s.Schema != nil {
		schema = s.Schema(typeName)
		s.schemas[typeName] = schema
	}
	return schema
}

func (s *side) isSecret(typeName, parameter string) bool {
	schema := s.schema(typeName)
	if schema == nil {
		return false
	}
	attribute, _ := schema.Attribute(parameter)
	return attribute.Secret
}

// rehearse builds the graph as an agent would, without applying anything, and notes why the agent would refuse the
// catalog.
func (s *side) rehearse(ctx context.Context, facts *value.Hash) {
	c := *s.Catalog
	c.Resources = slices.Clone(c.Resources)
	s.files = map[string]*catalog.Resource{}
	for i, r := range c.Resources {
		if r.Type == "File" {
			s.files[pathOf(r)] = r
		}
		// The node's service manager is not known here, so systemd is assumed, since it accepts the most parameters.
		if r.Type == "Service" && parameter(r, "provider") == nil {
			service := *r
			service.Parameters = r.Parameters.Clone().Put("provider", value.String("systemd"))
			c.Resources[i] = &service
		}
	}
	findType := func(_ context.Context, name string) (*resource.Type, error) {
		schema := s.schema(value.Capitalize(name))
		if schema == nil {
			return nil, nil
		}
		s.rubyTypes = append(s.rubyTypes, name)
		return &resource.Type{Schema: schema}, nil
	}
	var err error
	options := apply.Options{Types: s.Types, FindType: findType, Facts: facts}
	if s.rehearsal, err = apply.Rehearse(ctx, &c, options); err != nil {
		s.refusals = []error{err}
	} else {
		s.refusals = s.rehearsal.Refusals
	}
}

// pieces lists the fragments of a concat_file, in their order.
func (s *side) pieces(r *catalog.Resource) []catalog.Ref {
	if s.rehearsal == nil || r == nil {
		return nil
	}
	return s.rehearsal.Pieces(r.Ref)
}

// parameter returns a parameter with any secret unwrapped, or nil if it is not set.
func parameter(r *catalog.Resource, name string) value.Value {
	if r == nil {
		return nil
	}
	v, isSet := r.Parameters.Lookup(name)
	if !isSet {
		return nil
	}
	return reveal(v)
}

func reveal(v value.Value) value.Value {
	return valuetree.Map(v, func(leaf value.Value) value.Value {
		if secret, ok := leaf.(value.Sensitive); ok {
			return reveal(secret.Unwrap())
		}
		return leaf
	})
}

// text returns a parameter as text, or "" if it is not set.
func text(r *catalog.Resource, name string) string {
	if v := parameter(r, name); v != nil {
		return v.String()
	}
	return ""
}

// parameterIs reports whether a parameter's text is one of some words.
func parameterIs(r *catalog.Resource, name string, words ...string) bool {
	return slices.Contains(words, text(r, name))
}

func pathOf(r *catalog.Resource) string {
	path := attributes.Read(r.Parameters).Text("path", r.Title)
	return filepath.ToSlash(filepath.Clean(path))
}

// anyFolder stands for the folder of either side. It is absolute, like the paths that it replaces.
const anyFolder = "/<environment>"

// folders are the paths of both sides, longest first. Both are replaced on both sides, since code may have either
// written in it.
type folders []string

func newFolders(dirs ...string) folders {
	// An empty path, or the root, would match everywhere.
	f := slices.DeleteFunc(dirs, func(dir string) bool { return len(dir) < 2 })
	slices.SortFunc(f, func(a, b string) int { return len(b) - len(a) })
	return f
}

func (f folders) replace(text string) string {
	for _, dir := range f {
		text = replaceWord(text, dir, anyFolder, "_-.")
	}
	return text
}

// resources returns the resources with the folders replaced. Those that mention no folder are not copied.
func (f folders) resources(resources []*catalog.Resource) []*catalog.Resource {
	resources = slices.Clone(resources)
	for i, r := range resources {
		mentions := f.replace(r.Title) != r.Title
		eachLeaf(r.Parameters, func(leaf value.Value) {
			if text, isText := leaf.(value.String); isText && !mentions {
				mentions = f.replace(string(text)) != string(text)
			}
		})
		if mentions {
			own := *r
			own.Title = f.replace(r.Title)
			own.Parameters = valuetree.Map(r.Parameters, f.leaf).(*value.Hash)
			resources[i] = &own
		}
	}
	return resources
}

func (f folders) leaf(v value.Value) value.Value {
	switch v := v.(type) {
	case value.String:
		return value.String(f.replace(string(v)))
	case value.Sensitive:
		return value.NewSensitive(valuetree.Map(v.Unwrap(), f.leaf))
	case value.Deferred:
		return value.Deferred{Function: v.Function, Arguments: valuetree.Map(v.Arguments, f.leaf).(value.Array)}
	}
	return v
}

// eachLeaf visits the scalars of a value: keys too, and those inside secrets and calls.
func eachLeaf(v value.Value, visit func(value.Value)) {
	switch v := v.(type) {
	case nil:
	case value.Sensitive:
		eachLeaf(v.Unwrap(), visit)
	case value.Deferred:
		eachLeaf(v.Arguments, visit)
	case value.Array:
		for _, element := range v {
			eachLeaf(element, visit)
		}
	case *value.Hash:
		for key, element := range v.All() {
			eachLeaf(key, visit)
			eachLeaf(element, visit)
		}
	default:
		visit(v)
	}
}

// replaceWord replaces a word where it is not part of a longer one. Letters, digits and the bytes in joiners continue a word.
func replaceWord(text, word, with, joiners string) string {
	if word == "" || !strings.Contains(text, word) {
		return text
	}
	joins := func(at int) bool {
		if at < 0 || at >= len(text) {
			return false
		}
		b := text[at]
		isLetter := ('a' <= b && b <= 'z') || ('A' <= b && b <= 'Z')
		isDigit := '0' <= b && b <= '9'
		return isLetter || isDigit || strings.IndexByte(joiners, b) >= 0
	}
	var out strings.Builder
	for at := 0; ; {
		skipped := strings.Index(text[at:], word)
		if skipped < 0 {
			return out.String() + text[at:]
		}
		start := at + skipped
		end := at + skipped + len(word)
		// A full stop that ends a sentence joins nothing.
		continues := joins(end) && (text[end] != '.' || joins(end+1))
		if joins(start-1) || continues {
			out.WriteString(text[at:end])
		} else {
			out.WriteString(text[at:start] + with)
		}
		at = end
	}
}
