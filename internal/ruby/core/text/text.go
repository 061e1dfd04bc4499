// Package text holds String, Symbol, Regexp, MatchData and Encoding, with sprintf and pack.
//
// A string that is not valid in its encoding can be measured, compared, joined and converted.
// Most methods that would have to find the characters in it refuse it.
package text

import (
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

type constants = map[string]func(*vm.Machine) vm.Value

// Definitions returns the classes of this package.
func Definitions() []vm.Definition {
	stringTable := merge(
		stringMethods(), changeMethods(), indexMethods(), searchMethods(), splitMethods(), substitutionMethods(),
		caseMethods(), trimMethods(), translationMethods(), sequenceMethods(), conversionMethods(), encodingMethods(),
	)
	return append(encodingDefinitions(),
		vm.Definition{Name: "String", Methods: stringTable, ClassMethods: vm.Methods{"try_convert": vm.Func(1, 1, tryConvert)}},
		vm.Definition{Name: "Symbol", Methods: symbolMethods(stringTable)},
		regexpDefinition(),
		vm.Definition{Name: "MatchData", Methods: matchMethods()},
		vm.Definition{Name: "Array", Methods: vm.Methods{"pack": vm.Method(1, 2, pack)}},
		vm.Definition{Name: "Kernel", IsModule: true, Functions: formatFunctions()},
	)
}

// merge joins tables into one that has a key for each name.
func merge(tables ...vm.Methods) vm.Methods {
	merged := vm.Methods{}
	for _, table := range tables {
		for names, method := range table {
			for name := range strings.FieldsSeq(names) {
				merged[name] = method
			}
		}
	}
	return merged
}

// edit is a function that returns a changed copy of a string.
type edit func(c vm.Call, s *vm.String) *vm.String

// withBang returns two methods, such as upcase and upcase!. The first returns a changed copy. The second changes the
// receiver, and returns nil if there was nothing to change.
func withBang(name string, least, most int, change edit) vm.Methods {
	return vm.Methods{
		name: vm.Method(least, most, func(c vm.Call, s *vm.String) vm.Value { return change(c, s) }),
		name + "!": vm.Method(least, most, func(c vm.Call, s *vm.String) vm.Value {
			changed := change(c, s)
			c.Modify(s)
			if changed.Text() == s.Text() {
				return nil
			}
			return replace(c, s, changed)
		}),
	}
}

// replace gives a string the contents of another, and returns it.
func replace(c vm.Call, s, contents *vm.String) vm.Value {
	c.Modify(s)
	s.SetText(contents.Text())
	s.Encoding = contents.Encoding
	return s
}

// withEncodingOf returns a new string in the encoding of another.
func withEncodingOf(s *vm.String, text string) *vm.String { return vm.NewEncoded(text, s.Encoding) }

func copyOf(s *vm.String) *vm.String { return s.Slice(0, len(s.Text())) }

// asciiIfPossible returns a string in US-ASCII if it can be, as Ruby does for the text of symbols and patterns.
func asciiIfPossible(text string) *vm.String {
	if vm.IsASCII(text) {
		return vm.NewEncoded(text, vm.ASCII)
	}
	return vm.NewString(text)
}

// orNil keeps a nil pointer from becoming a Value that is not nil.
func orNil[T any](pointer *T) vm.Value {
	if pointer == nil {
		return nil
	}
	return pointer
}

func itself(c vm.Call) vm.Value { return c.Self }

func tryConvert(c vm.Call) vm.Value { return orNil(c.TryString(c.Args[0])) }

// enumerator returns an enumerator for the running method, which was called without a block.
func enumerator(c vm.Call) vm.Value {
	c.Args = append([]vm.Value{vm.Symbol(c.Name)}, c.Args...)
	return c.SendWith(c.Self, "enum_for", c.Arguments)
}

// push adds an element to an array that is being built, within the limits.
func push(c vm.Call, array *vm.Array, v vm.Value) {
	const stepsPerElement = 4
	c.Spend(stepsPerElement)
	c.CheckLength(len(array.Items) + 1)
	array.Items = append(array.Items, v)
}

// reserve charges for a string of count times size bytes, and ends the run if that is beyond the limit.
func reserve(c vm.Call, count, size int) {
	// The product is taken in floats, where it cannot overflow.
	bytes := int(min(float64(count)*float64(size), vm.MaxBytes+1))
	c.CheckBytes(bytes)
	c.SpendBytes(bytes)
}
