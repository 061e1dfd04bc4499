// Package value holds the values of the Puppet language.
//
// A value is immutable once it has been shared, so parsed code and data can be used by many compiles. Go's nil is
// never a value: undef is [Undef]. A value's String method gives the text that Puppet interpolates for it.
//
// Beyond the concrete types here, a value may be a data type ([Type]) or an
// object such as a SemVer, whose abilities are the small interfaces [Keyed],
// [Ordered], [Attributed] and [Rich].
package value

import (
	"math"
	"strconv"
	"strings"
)

// Value is a Puppet value.
type Value interface {
	// TypeName is the name of the value's data type, without parameters.
	TypeName() string
	// String is the text that "${value}" gives.
	String() string
}

// Keyed is a value that equals any value of the same Go type with the same key. Other objects are compared by their
// text.
type Keyed interface {
	Value
	Key() string
}

// Ordered is a value that < and > can compare with some others.
type Ordered interface {
	Value
	// CompareTo returns -1, 0 or 1, and false if there is no order between the two.
	CompareTo(other Value) (int, bool)
}

// Attributed is an object whose attributes are read as $object.name.
type Attributed interface {
	Value
	Attribute(name string) (Value, bool)
}

// Rich is a value that a catalog carries in Puppet's rich data form.
type Rich interface {
	Value
	// RichData returns a hash that starts with the key "__ptype". Its values may be rich themselves.
	RichData() *Hash
}

// Undef is the absence of a value.
type Undef struct{}

// Default is the literal default.
type Default struct{}

// Boolean is true or false.
type Boolean bool

// Integer is a whole number. Arithmetic that leaves its range is an error.
type Integer int64

// Float is a floating point number.
type Float float64

// String is text, normally in UTF-8.
type String string

// Array is a list of values. Copy it before appending: others may share it.
type Array []Value

// TypeName implements [Value].
func (Undef) TypeName() string { return "Undef" }

// TypeName implements [Value].
func (Default) TypeName() string { return "Default" }

// TypeName implements [Value].
func (Boolean) TypeName() string { return "Boolean" }

// TypeName implements [Value].
func (Integer) TypeName() string { return "Integer" }

// TypeName implements [Value].
func (Float) TypeName() string { return "Float" }

// TypeName implements [Value].
func (String) TypeName() string { return "String" }

// TypeName implements [Value].
func (Array) TypeName() string { return "Array" }

func (Undef) String() string     { return "" }
func (Default) String() string   { return "default" }
func (b Boolean) String() string { return strconv.FormatBool(bool(b)) }
func (i Integer) String() string { return strconv.FormatInt(int64(i), 10) }
func (s String) String() string  { return string(s) }

// String gives the shortest text that reads back as f, always with a fraction,
// and with an exponent where Ruby uses one.
func (f Float) String() string {
	x := float64(f)
	switch size := math.Abs(x); {
	case math.IsNaN(x):
		return "NaN"
	case math.IsInf(x, 1):
		return "Infinity"
	case math.IsInf(x, -1):
		return "-Infinity"
	case x != 0 && (size < 1e-4 || size >= 1e15 && x == math.Trunc(x)):
		scientific := strconv.FormatFloat(x, 'e', -1, 64)
		digits, exponent, _ := strings.Cut(scientific, "e")
		return withFraction(digits) + "e" + exponent
	}
	return withFraction(strconv.FormatFloat(x, 'f', -1, 64))
}

func withFraction(digits string) string {
	if strings.Contains(digits, ".") {
		return digits
	}
	return digits + ".0"
}

func (a Array) String() string {
	var text strings.Builder
	text.WriteByte('[')
	for i, element := range a {
		if i > 0 {
			text.WriteString(", ")
		}
		text.WriteString(element.String())
	}
	text.WriteByte(']')
	return text.String()
}

// Strings returns an array of the given strings.
func Strings(texts ...string) Array {
	array := make(Array, len(texts))
	for i, text := range texts {
		array[i] = String(text)
	}
	return array
}

// Flatten returns the given values with every array, at any depth, replaced by its elements.
func Flatten(values ...Value) Array {
	return appendFlat(make(Array, 0, len(values)), values)
}

func appendFlat(flat, values Array) Array {
	for _, v := range values {
		if nested, ok := v.(Array); ok {
			flat = appendFlat(flat, nested)
		} else {
			flat = append(flat, v)
		}
	}
	return flat
}

// IsUndef reports whether v is undef.
func IsUndef(v Value) bool {
	_, undef := v.(Undef)
	return undef
}

// Truthy reports whether a condition takes v as true. Only undef and false are not.
func Truthy(v Value) bool {
	switch v := v.(type) {
	case Undef:
		return false
	case Boolean:
		return bool(v)
	}
	return true
}
