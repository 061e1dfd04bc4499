package types

import (
	"errors"
	"fmt"
	"slices"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// objectType is Object, or a type defined as Object[{...}].
type objectType struct {
	name string
	// spec is the definition. It is nil for a built-in type.
	spec *value.Hash
	// inline is set for a type that an expression has made, and not a type definition.
	inline bool
	parent *objectType
	// attributes lists the inherited ones first.
	attributes []attribute
	// equality names the attributes that == compares.
	equality []string
	// parameters names the attributes that the type's parameters constrain.
	parameters []string
}

type attribute struct {
	name string
	of   value.Type
	// fallback is the default. It is nil if a value must be given.
	fallback value.Value
	// fixed is set for a constant or a derived attribute, which is never given.
	fixed bool
	final bool
}

var (
	nonEmptyString = &stringType{size: bounds{min: 1, max: unbounded.max}}

	errorDetails   = &hashType{key: nonEmptyString, element: Data, size: unbounded}
	annotationType = &objectType{name: "Annotation"}
	deferredType   = &objectType{name: "Deferred", attributes: []attribute{
		{name: "name", of: nonEmptyString},
		{name: "arguments", of: &wrapperType{kind: optional, inner: Array}, fallback: value.Undef{}},
	}}
	errorType = &objectType{
		name: "Error",
		attributes: []attribute{
			{name: "msg", of: nonEmptyString},
			{name: "kind", of: &wrapperType{kind: optional, inner: nonEmptyString}, fallback: value.Undef{}},
			{name: "details", of: &wrapperType{kind: optional, inner: errorDetails}, fallback: value.Undef{}},
			{name: "issue_code", of: &wrapperType{kind: optional, inner: nonEmptyString}, fallback: value.Undef{}},
		},
		equality:   []string{"msg", "kind", "details", "issue_code"},
		parameters: []string{"kind", "issue_code"},
	}
)

const objectSpec = `Struct[{
	Optional[name] => String[1], Optional[parent] => Type, Optional[constants] => Hash[String[1], Any],
	Optional[attributes] => Hash[String[1], Variant[Type, Struct[{
		type => Type, value => Any, Optional[final] => Boolean, Optional[override] => Boolean,
		Optional[kind] => Enum[constant, derived, given_or_derived, reference], Optional[annotations] => Hash,
	}]]],
	Optional[functions] => Hash, Optional[type_parameters] => Hash, Optional[annotations] => Hash, checks => Any,
	Optional[equality] => Variant[String, Array[String]], Optional[equality_include_type] => Boolean,
}]`

// NewObject defines an Object type. Functions and derived attributes need an
// implementation, which the language cannot give them, so they cannot be read.
func NewObject(name string, spec *value.Hash) (value.Type, error) {
	if valid := MustParse(objectSpec); !valid.IsInstance(spec) {
		return nil, errors.New("the definition of an object type " + DescribeMismatch(valid, spec))
	}
	t := &objectType{name: name, spec: spec, inline: name == ""}
	own, _ := spec.Lookup("name")
	if name == "" {
		t.name = own.String()
	}
	if parent, ok := field[value.Type](spec, "parent"); ok {
		t.parent, ok = Unalias(parent).(*objectType)
		if !ok {
			return nil, expected("an Object type as the parent", parent)
		}
		t.attributes = slices.Clone(t.parent.attributes)
		t.equality = t.parent.equality
		t.parameters = t.parent.parameters
	}
	inherited := len(t.attributes)
	if err := t.defineAttributes(); err != nil {
		return nil, err
	}
	parameters, _ := field[*value.Hash](spec, "type_parameters")
	for parameter := range parameters.All() {
		t.parameters = append(slices.Clip(t.parameters), parameter.String())
	}
	return t, t.defineEquality(t.attributes[inherited:])
}

func field[T value.Value](hash *value.Hash, key string) (T, bool) {
	v, _ := hash.Lookup(key)
	typed, ok := v.(T)
	return typed, ok
}

func (t *objectType) defineAttributes() error {
	attributes, _ := field[*value.Hash](t.spec, "attributes")
	for name, v := range attributes.All() {
		spec, detailed := v.(*value.Hash)
		if !detailed {
			spec = value.NewHash(2).Put("type", v)
			if w, ok := v.(*wrapperType); ok && w.kind == optional {
				spec.Put("value", value.Undef{})
			}
		}
		if err := t.defineAttribute(name.String(), spec); err != nil {
			return fmt.Errorf("the attribute '%s' %w", name, err)
		}
	}
	constants, _ := field[*value.Hash](t.spec, "constants")
	for name, v := range constants.All() {
		if _, twice := attributes.Get(name); twice {
			return fmt.Errorf("'%s' is both a constant and an attribute", name)
		}
		constant := attribute{name: name.String(), of: Generalize(InferReduced(v)), fallback: v, fixed: true, final: true}
		if i := t.position(constant.name); i >= 0 {
			t.attributes[i] = constant
		} else {
			t.attributes = append(t.attributes, constant)
		}
	}
	return nil
}

func (t *objectType) defineAttribute(name string, spec *value.Hash) error {
	of, _ := field[value.Type](spec, "type")
	kind, _ := field[value.String](spec, "kind")
	final, _ := field[value.Boolean](spec, "final")
	override, _ := field[value.Boolean](spec, "override")
	a := attribute{name: name, of: of, fixed: kind == "constant" || kind == "derived", final: bool(final)}
	if fallback, ok := spec.Lookup("value"); ok {
		if !of.IsInstance(fallback) && !is[value.Default](fallback) {
			return errors.New(DescribeMismatch(of, fallback))
		}
		a.fallback = fallback
	}
	switch i := t.position(name); {
	case kind == "constant" && a.fallback == nil:
		return errors.New("is a constant without a value")
	case i < 0 && bool(override):
		return errors.New("overrides nothing")
	case i < 0:
		t.attributes = append(t.attributes, a)
	case !bool(override):
		return errors.New("is inherited, so it needs override => true")
	case t.attributes[i].final || !Assignable(t.attributes[i].of, of):
		return errors.New("overrides one that is final or has a narrower type")
	default:
		t.attributes[i] = a
	}
	return nil
}

// defineEquality adds the attributes that == compares: those that the definition lists, or else all of the type's own.
func (t *objectType) defineEquality(own []attribute) error {
	t.equality = slices.Clone(t.equality)
	names, listed := t.spec.Lookup("equality")
	if !listed {
		for _, a := range own {
			t.equality = append(t.equality, a.name)
		}
		return nil
	}
	for _, name := range value.Flatten(names) {
		if t.position(name.String()) < 0 {
			return fmt.Errorf("equality names '%s', which is not an attribute", name)
		}
		t.equality = append(t.equality, name.String())
	}
	return nil
}

func (t *objectType) position(name string) int {
	return slices.IndexFunc(t.attributes, func(a attribute) bool { return a.name == name })
}

// arguments returns the attributes that new() takes, in order: the required ones first.
func (t *objectType) arguments() (members []member, required int) {
	for _, a := range t.attributes {
		m := member{name: a.name, optional: a.fallback != nil, element: a.of}
		switch {
		case a.fixed:
		case m.optional:
			members = append(members, m)
		default:
			members = slices.Insert(members, required, m)
			required++
		}
	}
	return members, required
}

// constructors returns the two ways to make an object: from one hash of attributes, or from the attributes in order.
func (t *objectType) constructors() []*tupleType {
	if t == Object {
		return nil
	}
	members, required := t.arguments()
	positional := &tupleType{size: bounds{min: int64(required), max: int64(len(members))}}
	for _, m := range members {
		positional.elements = append(positional.elements, m.element)
	}
	byName := &tupleType{elements: []value.Type{&structType{members}}, size: unbounded}
	return []*tupleType{byName, positional}
}

func (t *objectType) expression() (string, value.Array) {
	if t.name == "" {
		return "Object", nil
	}
	return t.name, nil
}

func (t *objectType) IsInstance(v value.Value) bool {
	switch v := v.(type) {
	case *Instance:
		return t.accepts(v.of, nil)
	case value.Deferred:
		return t.accepts(deferredType, nil)
	case value.Type:
		return t == Object
	}
	return false
}

func (t *objectType) accepts(from value.Type, _ *comparison) bool {
	if extension, ok := from.(*extensionType); ok {
		from = extension.base
	}
	isPlainObject := t.name == "" && t.spec == nil
	for other, _ := from.(*objectType); other != nil; other = other.parent {
		if t == other || isPlainObject {
			return true
		}
		// Two definitions that are written alike make the same type.
		if t.spec != nil && t.name == other.name && value.Identical(t.spec, other.spec) {
			return true
		}
	}
	return false
}

func (t *objectType) parameterize(args value.Array) (value.Type, error) {
	if t.name == "" {
		spec, err := single[*value.Hash](args, "a hash")
		if err != nil {
			return nil, err
		}
		return NewObject("", spec)
	}
	matchers, named := args[0].(*value.Hash)
	if len(args) > len(t.parameters) {
		return nil, fmt.Errorf("it takes at most %d", len(t.parameters))
	}
	if !named {
		matchers = value.NewHash(len(args))
		for i, arg := range args {
			if !is[value.Default](arg) {
				matchers.Put(t.parameters[i], arg)
			}
		}
	}
	for name := range matchers.All() {
		if !slices.Contains(t.parameters, name.String()) {
			return nil, expected("the name of one of its parameters", name)
		}
	}
	return &extensionType{base: t, matchers: matchers}, nil
}

// extensionType is an Object type with parameters, such as Error['kind'].
type extensionType struct {
	base     *objectType
	matchers *value.Hash
}

func (t *extensionType) expression() (string, value.Array) {
	if len(t.base.parameters) > 2 {
		return t.base.name, value.Array{t.matchers}
	}
	var parameters value.Array
	for i, name := range t.base.parameters {
		if matcher, ok := t.matchers.Lookup(name); ok {
			for len(parameters) < i {
				parameters = append(parameters, value.Default{})
			}
			parameters = append(parameters, matcher)
		}
	}
	return t.base.name, parameters
}

func (t *extensionType) IsInstance(v value.Value) bool {
	instance, ok := v.(*Instance)
	return ok && t.base.IsInstance(v) && attributesMatch(t.matchers, instance)
}

func (t *extensionType) accepts(from value.Type, c *comparison) bool {
	other, ok := from.(*extensionType)
	return ok && t.base.accepts(other.base, c) && matchersAccept(t.matchers, other.matchers, c)
}
