package types

import (
	"errors"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// Instance is a value of an Object type, such as an Error.
type Instance struct {
	of *objectType
	// given holds the attributes that differ from their defaults.
	given *value.Hash
}

// IsObject reports whether t is an Object type, whose values [NewInstance] makes.
func IsObject(t value.Type) bool { return is[*objectType](Constructed(t)) }

// NewInstance makes a value of an Object type from its attributes, in order or as one hash.
func NewInstance(t value.Type, args value.Array) (value.Value, error) {
	object, ok := Constructed(t).(*objectType)
	if !ok {
		return nil, errors.New(Literal(t) + " is not an Object type")
	}
	if err := CheckNew(object, args); err != nil {
		return nil, err
	}
	members, _ := object.arguments()
	named := value.NewHash(len(args))
	// The first constructor takes the attributes as one hash.
	byName := object.constructors()[0]
	if byName.IsInstance(args) {
		named, _ = args[0].(*value.Hash)
	} else {
		for i, arg := range args {
			named.Put(members[i].name, arg)
		}
	}
	if object == deferredType {
		function, _ := field[value.String](named, "name")
		arguments, _ := field[value.Array](named, "arguments")
		return value.Deferred{Function: string(function), Arguments: arguments}, nil
	}
	instance := &Instance{of: object, given: value.NewHash(named.Len())}
	for _, a := range object.attributes {
		if v, ok := named.Lookup(a.name); ok && (a.fallback == nil || !value.Identical(a.fallback, v)) {
			instance.given.Put(a.name, v)
		}
	}
	return instance, nil
}

// TypeName implements [value.Value].
func (o *Instance) TypeName() string { return Name(o.of) }

func (o *Instance) String() string { return o.TypeName() + "(" + Literal(o.given) + ")" }

// Attribute implements [value.Attributed].
func (o *Instance) Attribute(name string) (value.Value, bool) {
	if name == "message" && errorType.IsInstance(o) {
		name = "msg"
	}
	if v, ok := o.given.Lookup(name); ok {
		return v, true
	}
	if i := o.of.position(name); i >= 0 && o.of.attributes[i].fallback != nil {
		return o.of.attributes[i].fallback, true
	}
	return value.Undef{}, false
}

// Attributes returns every attribute that has a value, by name.
func (o *Instance) Attributes() *value.Hash {
	attributes := value.NewHash(len(o.of.attributes))
	for _, a := range o.of.attributes {
		if v, ok := o.Attribute(a.name); ok {
			attributes.Put(a.name, v)
		}
	}
	return attributes
}

// Key implements [value.Keyed].
func (o *Instance) Key() string {
	compared := value.Array{value.String(o.TypeName())}
	for _, name := range o.of.equality {
		v, _ := o.Attribute(name)
		compared = append(compared, v)
	}
	return value.Key(compared)
}

// RichData implements [value.Rich].
func (o *Instance) RichData() *value.Hash {
	return value.NewHash(1).Put("__ptype", value.String(o.TypeName())).Merge(o.given)
}

// infer returns the most specific type of an object, with its attributes as the type's parameters.
func (o *Instance) infer() value.Type {
	if len(o.of.parameters) == 0 {
		return o.of
	}
	matchers := value.NewHash(len(o.of.parameters))
	for _, name := range o.of.parameters {
		v, _ := o.Attribute(name)
		matchers.Put(name, v)
	}
	return &extensionType{base: o.of, matchers: matchers}
}

// NewError returns an Error.
func NewError(message, kind, issueCode string, details *value.Hash) *Instance {
	given := value.NewHash(4).
		Put("msg", value.String(message)).
		Put("kind", value.String(kind)).
		Put("details", details).
		Put("issue_code", value.String(issueCode))
	return &Instance{of: errorType, given: given}
}
