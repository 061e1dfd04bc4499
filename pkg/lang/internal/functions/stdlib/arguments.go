package stdlib

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/bunraku-project/bunraku/internal/rubytext"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/types"
	"github.com/bunraku-project/bunraku/pkg/value"
)

type run = func(c *function.Call) (value.Value, error)

// ignored ends the signature of a legacy function that does not count its arguments.
const ignored = ", Any *$ignored"

// legacy declares a function that stdlib writes in Puppet's oldest API.
func legacy(name, signature, doc string, run run) function.Function {
	f := function.Define(name, signature, doc, run)
	f.Legacy = true
	return f
}

// arg returns argument i, or the zero value if it was left out or is of another type.
func arg[T value.Value](c *function.Call, i int) T {
	v, _ := c.Arg(i).(T)
	return v
}

func is[T value.Value](v value.Value) bool {
	_, ok := v.(T)
	return ok
}

// failf returns an error that starts with the name of the function.
func failf(c *function.Call, format string, args ...any) error {
	return fmt.Errorf("%s() %w", c.Name, fmt.Errorf(format, args...))
}

// needs words the error for a value that a signature cannot rule out.
func needs(c *function.Call, what string, given value.Value) error {
	return failf(c, "needs %s, and was given %s", what, types.Describe(given))
}

// checkSize refuses to build a text of count pieces of that size, if it is too long for a value.
func checkSize(c *function.Call, count, size int) error {
	if size > 0 && count > function.MaxStringBytes/size {
		return failf(c, "would give more than %d MiB of text, which is the limit", function.MaxStringBytes>>20)
	}
	return nil
}

func isBlank(v value.Value) bool {
	text, isText := v.(value.String)
	return isText && text == "" || value.IsUndef(v)
}

// listOf returns an array as it is, and anything else as its only element.
func listOf(v value.Value) value.Array {
	if array, ok := v.(value.Array); ok {
		return array
	}
	return value.Array{v}
}

// same is Ruby's ==: case counts, and 1 equals 1.0.
func same(a, b value.Value) bool {
	switch a := a.(type) {
	case value.Integer, value.Float:
		return (is[value.Integer](b) || is[value.Float](b)) && value.Equal(a, b)
	case value.Array:
		b, ok := b.(value.Array)
		return ok && slices.EqualFunc(a, b, same)
	case *value.Hash:
		b, ok := b.(*value.Hash)
		if !ok || a.Len() != b.Len() {
			return false
		}
		for key, element := range a.All() {
			if other, found := b.Get(key); !found || !same(element, other) {
				return false
			}
		}
		return true
	}
	return value.Identical(a, b)
}

// toInteger is Ruby's to_i, which takes text that starts with no number as 0.
func toInteger(c *function.Call, v value.Value) (int64, error) {
	switch v := v.(type) {
	case value.Undef:
		return 0, nil
	case value.Integer:
		return int64(v), nil
	case value.Float:
		return rubytext.Truncate(float64(v))
	case value.String:
		n, _, err := rubytext.ScanInteger(string(v), 10)
		if unsigned := strings.TrimLeft(string(v), rubytext.Space+"+-"); err != nil && unsigned != "" && isDigits(unsigned[:1]) {
			return 0, needs(c, "a number that fits in 64 bits", v)
		}
		return n, nil
	}
	return 0, needs(c, "a number", v)
}

// strictInteger is Ruby's Integer().
func strictInteger(v value.Value) (int64, bool) {
	if f, ok := v.(value.Float); ok {
		n, err := rubytext.Truncate(float64(f))
		return n, err == nil
	}
	n, err := rubytext.ParseInteger(v.String(), 0)
	return n, err == nil
}

func isDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

// anyLine reports whether some line passes a test. That is all that stdlib's
// patterns ask, since in Ruby ^ and $ match at every line.
func anyLine(text string, test func(line string) bool) bool {
	return slices.ContainsFunc(strings.Split(strings.TrimSuffix(text, "\n"), "\n"), test)
}

// pattern returns a test against a regular expression that is compiled on first use.
func pattern(source string) func(text string) bool {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(source) })
	return func(text string) bool { return compiled().MatchString(text) }
}

// split is Ruby's String#split by a plain separator: empty fields at the end are dropped.
func split(text, separator string) []string {
	if separator == " " {
		return strings.Fields(text)
	}
	fields := strings.Split(text, separator)
	for len(fields) > 0 && fields[len(fields)-1] == "" {
		fields = fields[:len(fields)-1]
	}
	return fields
}

// rearranged lets change reorder a copy of the elements of an array, or the characters of a string.
func rearranged(v value.Value, change func(value.Array)) value.Value {
	if array, ok := v.(value.Array); ok {
		array = append(value.Array{}, array...)
		change(array)
		return array
	}
	characters := value.Strings(strings.Split(v.String(), "")...)
	change(characters)
	return value.String(rubytext.Join(characters, ""))
}

// without returns a collection less the elements that drop picks. An array's elements are their own keys.
func without(collection value.Value, drop func(key, element value.Value) bool) value.Value {
	if hash, ok := collection.(*value.Hash); ok {
		kept := value.NewHash(hash.Len())
		for key, element := range hash.All() {
			if !drop(key, element) {
				kept.Set(key, element)
			}
		}
		return kept
	}
	return slices.DeleteFunc(append(value.Array{}, listOf(collection)...), func(v value.Value) bool { return drop(v, v) })
}

func withoutUndef(collection value.Value) value.Value {
	return without(collection, func(_, element value.Value) bool { return value.IsUndef(element) })
}

func tooMany(c *function.Call) error {
	return failf(c, "would give more than %d elements, which is the limit", function.MaxElements)
}
