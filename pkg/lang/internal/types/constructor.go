package types

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// These are parts of the signatures below.
const (
	convertible  = `Numeric, Boolean, Timespan, Timestamp`
	integerText  = `Variant[` + convertible + `, Pattern[/\A[+-]?\s*(?:\d+|0[xX]\h+|0[bB][01]+)\z/]]`
	floatText    = `Variant[` + convertible + `, Pattern[/\A[+-]?\s*(?:(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE]-?\d+)?|0[xX]\h+|0[0-7]+|0[bB][01]+)\z/]]`
	radix        = `Variant[Default, Integer[2, 2], Integer[8, 8], Integer[10, 10], Integer[16, 16]]`
	timeFormats  = `Variant[String[2], Array[String[2], 1]]`
	byteArray    = `Array[Integer[0, 255]]`
	binaryFormat = `Enum['%b', '%u', '%B', '%s', '%r']`
	versionLabel = `Pattern[/\A[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*\z/]`
	versionBound = `Variant[Default, SemVer]`
)

// signatures lists the arguments that new() takes for a built-in type, as the parameters of Tuples.
func signatures(name string) []string {
	switch name {
	case "Integer":
		return []string{integerText + `,` + radix + `, Boolean, 1, 3`,
			`Struct[{from => ` + integerText + `, Optional[radix] => ` + radix + `, Optional[abs] => Boolean}]`}
	case "Float", "Numeric":
		return []string{floatText + `, Boolean, 1, 2`, `Struct[{from => ` + floatText + `, Optional[abs] => Boolean}]`}
	case "Boolean":
		return []string{`Variant[Numeric, Boolean, Enum['false', 'true', yes, no, y, n, true]]`}
	case "String":
		return []string{`Any, Variant[Default, String[1], Hash[Type, Variant[String, Hash]]], 1, 2`}
	case "Array", "Tuple":
		return []string{`Variant[Iterable, Binary], Boolean[false], 1, 2`, `Any, Boolean[true]`}
	case "Hash", "Struct":
		return []string{`Array[Tuple[Array, Any], 1], Enum[tree, hash_tree]`, `Any`}
	case "Regexp":
		return []string{`String, Boolean, 1, 2`}
	case typeOf:
		return []string{`String[1]`}
	case sensitive, notUndef, "Unit":
		return []string{`Any`}
	case "Binary":
		return []string{`String, ` + binaryFormat + `, 1, 2`, byteArray,
			`Variant[Struct[{value => String, format => Optional[` + binaryFormat + `]}], Struct[{value => ` + byteArray + `}]]`}
	case "Timestamp":
		return []string{`Any, 0, 0`, `Numeric`, `String[1], ` + timeFormats + `, String[1], 1, 3`,
			`Struct[{string => String[1], Optional[format] => ` + timeFormats + `, Optional[timezone] => String[1]}]`}
	case "Timespan":
		return []string{`Numeric`, `String[1], ` + timeFormats + `, 1, 2`, `Integer, 4, 7`,
			`Struct[{string => String[1], Optional[format] => ` + timeFormats + `}]`,
			`Struct[{Optional[negative] => Boolean` +
				optionalKeys("Integer", "days hours minutes seconds milliseconds microseconds nanoseconds") + `}]`}
	case "SemVer":
		return []string{`Pattern[/\A\d+\.\d+\.\d+(?:[-+][-+.0-9A-Za-z]+)?\Z/]`, `Integer[0], Integer[0], Integer[0], ` + versionLabel + `, 3, 5`,
			`Struct[{major => Integer[0], minor => Integer[0], patch => Integer[0]` + optionalKeys(versionLabel, "prerelease build") + `}]`}
	case "SemVerRange":
		return []string{`String[1]`, versionBound + `,` + versionBound + `, Boolean, 2, 3`,
			`Struct[{min => ` + versionBound + `, Optional[max] => ` + versionBound + `, Optional[exclude_max] => Boolean}]`}
	case "URI":
		return []string{`String[1]`,
			`Struct[{Optional[port] => Integer[0]` + optionalKeys("String[1]", "scheme userinfo host path query fragment opaque") + `}]`}
	}
	return nil
}

// optionalKeys writes an optional key of a Struct for each of the space-separated names, each after a comma.
func optionalKeys(element, names string) string {
	var text strings.Builder
	for name := range strings.FieldsSeq(names) {
		text.WriteString(", Optional[" + name + "] => " + element)
	}
	return text.String()
}

// Constructed returns the type whose new() makes the instances of t: it looks through
// aliases, Optional and NotUndef.
func Constructed(t value.Type) value.Type {
	switch t := Unalias(t).(type) {
	case *wrapperType:
		if t.inner != nil && (t.kind == optional || t.kind == notUndef) {
			return Constructed(t.inner)
		}
	case *extensionType:
		return t.base
	}
	return Unalias(t)
}

// builtinConstructors holds the signatures of each type, parsed on first use.
var builtinConstructors = sync.OnceValue(func() map[string]func() []*tupleType {
	table := make(map[string]func() []*tupleType, len(builtins))
	for _, t := range builtins {
		table[Name(t)] = sync.OnceValue(func() []*tupleType { return parseSignatures(Name(t)) })
	}
	return table
})

func parseSignatures(name string) []*tupleType {
	var tuples []*tupleType
	for _, text := range signatures(name) {
		tuple, _ := MustParse("Tuple[" + text + "]").(*tupleType)
		tuples = append(tuples, tuple)
	}
	return tuples
}

// constructors returns the lists of arguments that new() takes for t.
func constructors(t value.Type) []*tupleType {
	if object, ok := t.(*objectType); ok {
		return object.constructors()
	}
	if parsed, ok := builtinConstructors()[Name(t)]; ok && !is[value.Reference](t) {
		return parsed()
	}
	return nil
}

// CheckNew says why new() for t does not take these arguments, or returns nil.
func CheckNew(t value.Type, args value.Array) error { return checkArguments(t, constructors(t), args) }

func checkArguments(t value.Type, tuples []*tupleType, args value.Array) error {
	if len(tuples) == 0 {
		return fmt.Errorf("there is no way to create a value of type %s", Literal(t))
	}
	if slices.ContainsFunc(tuples, func(tuple *tupleType) bool { return tuple.IsInstance(args) }) {
		return nil
	}
	for _, tuple := range tuples {
		if len(args) != 1 {
			break
		}
		if shape := shapeFor(tuple.at(0), args[0]); is[*structType](shape) {
			return fmt.Errorf("the hash for a new %s %s", Name(t), DescribeMismatch(tuple.at(0), args[0]))
		}
	}
	given := "no arguments"
	if len(args) > 0 {
		described := make([]string, len(args))
		for i, arg := range args {
			described[i] = Describe(arg)
		}
		given = strings.Join(described, " and ")
	}
	return fmt.Errorf("cannot create a value of type %s from %s", Name(t), given)
}
