package eval

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/model/mistake"
	"github.com/bunraku-project/bunraku/internal/model/valuetree"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/syntax"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// body is a resource body with its titles and attributes evaluated.
type body struct {
	pos        diag.Pos
	titles     []string
	attributes []attribute
}

func (s *scope) resourceExpression(node *syntax.Resource) (value.Value, error) {
	typeName, err := s.evaluate(node.Type)
	if err != nil {
		return nil, err
	}
	kind, err := s.resourceTypeOf(typeName)
	if err != nil {
		return nil, err
	}
	bodies := make([]body, len(node.Bodies))
	// shared is the body whose title is default. Its attributes apply to all the other bodies.
	var shared *body
	for i, source := range node.Bodies {
		isDefault, err := s.evaluateBody(source, &bodies[i])
		if err != nil {
			return nil, err
		}
		if isDefault && shared != nil {
			return nil, diag.Errorf(bodies[i].pos, "this declaration already has a default body, on line %d", shared.pos.Line())
		}
		if isDefault {
			shared = &bodies[i]
		}
	}
	references := make(value.Array, 0, len(bodies))
	for _, b := range bodies {
		if shared != nil {
			b.attributes = overlay(shared.attributes, b.attributes)
		}
		for _, title := range b.titles {
			r, err := s.declare(node.Position(), kind, title, b.attributes, node.Form)
			if err != nil {
				return nil, err
			}
			references = append(references, r.reference())
		}
	}
	return references, nil
}

// evaluateBody fills b with the titles and attributes of a body, and reports whether one of the titles is default.
func (s *scope) evaluateBody(source syntax.ResourceBody, b *body) (isDefault bool, err error) {
	b.pos = source.Title.Position()
	titles, err := s.evaluate(source.Title)
	if err != nil {
		return false, err
	}
	for _, title := range value.Flatten(titles) {
		if _, ok := title.(value.Default); ok {
			isDefault = true
		} else if err := checkTitle(title); err != nil {
			return false, locate(b.pos, err)
		} else {
			b.titles = append(b.titles, title.String())
		}
	}
	b.attributes, err = s.attributes(source.Attributes)
	return isDefault, err
}

func checkTitle(title value.Value) error {
	text, ok := title.(value.String)
	switch {
	case !ok:
		return fmt.Errorf("a resource's title is a String, not %s", describe(title))
	case text == "":
		return errors.New("a resource's title cannot be empty")
	}
	return nil
}

// overlay merges two lists of attributes. Where both have a name, the attribute in over is used.
func overlay(under, over []attribute) []attribute {
	merged := slices.Clone(under)
	for _, a := range over {
		if i := indexOfAttribute(merged, a.name()); i >= 0 {
			merged[i] = a
		} else {
			merged = append(merged, a)
		}
	}
	return merged
}

func indexOfAttribute(attributes []attribute, name string) int {
	return slices.IndexFunc(attributes, func(a attribute) bool { return a.name() == name })
}

// resourceTypeOf resolves a type's name, or a reference without a title.
func (s *scope) resourceTypeOf(v value.Value) (*resourceType, error) {
	var name string
	switch v := v.(type) {
	case value.String:
		name = string(v)
	case value.Reference:
		if v.Title == "" {
			name = v.Type
		}
	}
	if name == "" {
		return nil, fmt.Errorf("a resource type is needed here, and this is %s '%.80s'", describe(v), v.String())
	}
	if known := s.resourceTypes.Find(name); known != nil {
		return *known, nil
	}
	kind, err := s.resourceTypeNamed(plainName(name))
	if err == nil {
		s.resourceTypes.Set(name, kind)
	}
	return kind, err
}

func (s *scope) resourceTypeNamed(name string) (*resourceType, error) {
	if name == "class" {
		return &resourceType{name: "Class", tag: name}, nil
	}
	kind, err := s.resourceType(name)
	if kind == nil && err == nil {
		err = mistake.New(mistake.UnknownType, name, "there is no resource type '%s'%s", name, s.resourceTypeHint(name))
	}
	return kind, err
}

func (s *scope) attributes(nodes []syntax.Attribute) ([]attribute, error) {
	attributes := make([]attribute, 0, len(nodes))
	splatted := false
	for _, node := range nodes {
		v, err := s.evaluate(node.Value)
		if err == nil {
			err = locate(node.Position(), s.checkFullyKnown(v))
		}
		switch {
		case err != nil:
		case node.Name == "*":
			splatted = true
			attributes, err = s.splatAttributes(node.Position(), v, attributes)
		case splatted && indexOfAttribute(attributes, node.Name) >= 0:
			err = repeatedAttribute(node.Position(), node.Name)
		default:
			attributes = append(attributes, attribute{
				key: node.Key, value: asParameter(v), pos: node.Position(), setBy: s.container.kind.definition, appends: node.Append,
			})
		}
		if err != nil {
			return nil, err
		}
	}
	return attributes, nil
}

// splatAttributes appends the attributes in a hash, as `* => $hash` does. It refuses a name that is already there.
func (s *scope) splatAttributes(pos diag.Pos, v value.Value, attributes []attribute) ([]attribute, error) {
	hash, ok := v.(*value.Hash)
	if !ok {
		return nil, diag.Errorf(pos, "attributes come in a Hash, and this is %s", describe(v))
	}
	earlier := attributes
	for key, v := range hash.All() {
		name, ok := key.(value.String)
		if !ok {
			return nil, diag.Errorf(pos, "an attribute's name is a String, not %s", describe(key))
		}
		if indexOfAttribute(earlier, string(name)) >= 0 {
			return nil, repeatedAttribute(pos, string(name))
		}
		attributes = append(attributes, attribute{key: key, value: asParameter(v), pos: pos, setBy: s.container.kind.definition})
	}
	return attributes, nil
}

func repeatedAttribute(pos diag.Pos, name string) error {
	return diag.Errorf(pos, "the attribute '%s' is set twice: by name, and in the hash after *", name)
}

// asParameter returns the value that a parameter gets. As in Puppet it is a copy, so Ruby code that changes the original in
// place does not change the parameter.
func asParameter(v value.Value) value.Value {
	if !hasReference(v) {
		return valuetree.Copy(v)
	}
	return mapReferences(v, func(reference value.Reference) value.Value {
		reference.Passed = true
		return reference
	})
}

// declare adds one resource to the catalog. A class is evaluated at once.
func (s *scope) declare(
	pos diag.Pos, kind *resourceType, title string, attributes []attribute, form syntax.Form,
) (*declaredResource, error) {
	if kind.name == "Class" {
		if form != syntax.Regular {
			return nil, diag.Errorf(pos, "a class cannot be virtual or exported")
		}
		class, err := s.declareClass(pos, title, attributes)
		if err != nil {
			return nil, err
		}
		return class, s.evaluateDefinition(class)
	}
	r, err := s.newResource(pos, kind, title, attributes)
	if err != nil {
		return nil, err
	}
	r.virtual = form != syntax.Regular
	r.exported = form == syntax.Exported
	if r.exported && s.node.Exports == nil {
		s.warnOnceAt(pos, "there is no store of exports here, so exported resources are dropped")
	}
	return r, s.add(r)
}

// newResource makes a resource with its tags, attributes and defaults. It does not add it to the catalog.
func (s *scope) newResource(pos diag.Pos, kind *resourceType, title string, attributes []attribute) (*declaredResource, error) {
	r := &declaredResource{ref: catalog.NewRef(kind.name, title), kind: kind, pos: pos, scope: s}
	if kind.schema != nil && kind.schema.ParseTitle != nil {
		r.implied = kind.schema.ParseTitle(title)
		if r.implied == nil {
			return nil, diag.Errorf(pos, "the title of %s fits none of the patterns of its type", r.ref)
		}
	}
	r.tags.reserve(len(s.container.tags.names))
	r.tags.addName(kind.tag)
	// The title is a tag too, if it is a valid one. Only a class's title may have a "::" before it.
	title = strings.TrimPrefix(title, "::")
	if isValidTag(title) && (r.isClass() || title == r.ref.Title) {
		r.tags.addName(title)
	}
	size := len(attributes) + s.countDefaults(r.ref.Type)
	if kind.definition != nil {
		// A defined resource gets each parameter of its type, and often a metaparameter or two.
		const usualMetaparameters = 2
		size = max(len(attributes), len(kind.definition.Parameters)+usualMetaparameters)
	}
	r.parameters.Reserve(size)
	for _, a := range attributes {
		if err := r.set(a); err != nil {
			return nil, withDeclaration(err, r, a)
		}
	}
	if err := s.applyDefaults(r); err != nil {
		return nil, err
	}
	return r, s.Spend(resourceSteps)
}

// withDeclaration names the declaration too, if the error points at one of its later lines.
func withDeclaration(err error, r *declaredResource, a attribute) error {
	if a.pos.Source == r.pos.Source && a.pos.Line() == r.pos.Line() {
		return err
	}
	return within(err, r.ref.String(), r.pos)
}
