package types

import (
	"math"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// A type that is the value of a parameter enters the catalog as an object of Puppet's meta-model. Types that have no RichData here, aliases
// among them, enter as text.

// pcoreObject is the hash of such an object. Pcore is Puppet's name for its meta-model.
type pcoreObject struct{ *value.Hash }

func newPcoreObject(name string) pcoreObject {
	return pcoreObject{value.NewHash(3).Put("__ptype", value.String("Pcore::"+name))}
}

// with adds an attribute if it differs from the default, which Puppet leaves out.
func (m pcoreObject) with(name string, v value.Value, differs bool) pcoreObject {
	if differs {
		m.Put(name, v)
	}
	return m
}

// sized adds the size of a collection, unless it is unbounded, and returns the finished hash.
func (m pcoreObject) sized(size bounds) *value.Hash {
	return m.with("size_type", &integerType{size}, size != unbounded).Hash
}

func (t basicType) RichData() *value.Hash { return newPcoreObject(string(t) + "Type").Hash }

func (*booleanType) RichData() *value.Hash { return newPcoreObject("BooleanType").Hash }

func (t *integerType) RichData() *value.Hash {
	return newPcoreObject("IntegerType").
		with("from", value.Integer(t.min), t.min != unbounded.min).
		with("to", value.Integer(t.max), t.max != unbounded.max).Hash
}

func (t *floatType) RichData() *value.Hash {
	return newPcoreObject("FloatType").
		with("from", value.Float(t.min), !math.IsInf(t.min, 0)).
		with("to", value.Float(t.max), !math.IsInf(t.max, 0)).Hash
}

func (t *stringType) RichData() *value.Hash {
	return newPcoreObject("StringType").
		with("size_type_or_value", t.only, t.only != nil).
		with("size_type_or_value", &integerType{t.size}, t.size != unbounded).Hash
}

func (t *enumType) RichData() *value.Hash {
	return newPcoreObject("EnumType").
		with("values", value.Strings(t.texts...), true).
		with("case_insensitive", value.Boolean(true), t.ignoreCase).Hash
}

func (t *patternType) RichData() *value.Hash {
	patterns := make(value.Array, len(t.patterns))
	for i, re := range t.patterns {
		patterns[i] = &regexpType{re}
	}
	return newPcoreObject("PatternType").Put("patterns", patterns)
}

func (t *regexpType) RichData() *value.Hash {
	data := newPcoreObject("RegexpType").Hash
	if re, ok := t.only.(value.Regexp); ok {
		data.Put("pattern", value.String(re.Source()))
	}
	return data
}

func (t *collectionType) RichData() *value.Hash {
	return newPcoreObject("CollectionType").sized(t.size)
}

func (t *arrayType) RichData() *value.Hash {
	return newPcoreObject("ArrayType").with("element_type", t.element, t.element != Any).sized(t.size)
}

func (t *hashType) RichData() *value.Hash {
	return newPcoreObject("HashType").
		with("key_type", t.key, t.key != Any).
		with("value_type", t.element, t.element != Any).
		sized(t.size)
}

func (t *tupleType) RichData() *value.Hash {
	return newPcoreObject("TupleType").with("types", asValues(t.elements), true).sized(t.size)
}

func (t *structType) RichData() *value.Hash {
	return newPcoreObject("StructType").Put("elements", asValues(t.members))
}

func (member) TypeName() string { return "Pcore::StructElement" }

func (m member) String() string { return Quote(m.name) + " => " + Literal(m.element) }

func (m member) RichData() *value.Hash {
	var key value.Type = literalString(value.String(m.name))
	if m.optional {
		key = wrap(optional, key)
	}
	return newPcoreObject("StructElement").Put("key_type", key).Put("value_type", m.element)
}

func (t *variantType) RichData() *value.Hash {
	return newPcoreObject("VariantType").Put("types", asValues(t.choices))
}

func (t *wrapperType) RichData() *value.Hash {
	return newPcoreObject(t.kind+"Type").with("type", t.inner, t.inner != nil && t.kind != sensitive).Hash
}
