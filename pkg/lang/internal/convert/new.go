// Package convert makes values of a given type from others: Integer('0x1F'), String($x, '%#p') and the rest of new().
package convert

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/internal/ruby/rubytext"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/semver"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/timedata"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/types"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/uri"
	"github.com/bunraku-project/bunraku/pkg/value"
	"github.com/bunraku-project/bunraku/pkg/value/rubyregexp"
)

// New is t.new(args...). Resolve finds the names in the text of a Type, and may be nil.
func New(t value.Type, args []value.Value, resolve func(name string) (value.Type, bool)) (value.Value, error) {
	if len(args) == 1 {
		if target, initial, ok := types.InitArguments(t, args[0]); ok {
			return New(target, initial, resolve)
		}
		if t.IsInstance(args[0]) {
			return args[0], nil
		}
	}
	result, err := construct(types.Constructed(t), args, resolve)
	if err != nil {
		return nil, err
	}
	if !t.IsInstance(result) {
		return nil, errors.New("the conversion " + types.DescribeMismatch(t, result))
	}
	return result, nil
}

// construct checks the arguments, and converts them as the type's new() does.
func construct(t value.Type, args value.Array, resolve func(string) (value.Type, bool)) (value.Value, error) {
	if types.IsObject(t) {
		return types.NewInstance(t, args)
	}
	if err := types.CheckNew(t, args); err != nil {
		return nil, err
	}
	switch name := types.Name(t); name {
	case "Integer":
		args = inOrder(args, "from", "radix", "abs")
		from, radix, absolute := args[0], args[1], args[2]
		return newNumber(name, from, radix, absolute)
	case "Float", "Numeric":
		args = inOrder(args, "from", "abs")
		from, absolute := args[0], args[1]
		return newNumber(name, from, value.Default{}, absolute)
	case "Boolean":
		return newBoolean(args[0]), nil
	case "String":
		spec := padded(args, 2)[1]
		text, err := String(args[0], spec)
		return value.String(text), err
	case "Array", "Tuple":
		wrap := padded(args, 2)[1]
		return newArray(args[0], value.Truthy(wrap))
	case "Hash", "Struct":
		return newHash(args)
	case "Regexp":
		escape := padded(args, 2)[1]
		if value.Truthy(escape) {
			escaped := rubyregexp.Escape(args[0].String())
			return value.NewRegexp(escaped)
		}
		return value.NewRegexp(args[0].String())
	case "Type":
		return types.Parse(args[0].String(), resolve)
	case "Sensitive":
		return value.NewSensitive(args[0]), nil
	case "Binary":
		args = inOrder(args, "value", "format")
		return newBinary(args[0], args[1].String())
	case "Timestamp":
		return timedata.NewTimestamp(args)
	case "Timespan":
		return timedata.NewTimespan(args)
	case "SemVer":
		return newSemVer(inOrder(args, "major", "minor", "patch", "prerelease", "build"))
	case "SemVerRange":
		return newSemVerRange(inOrder(args, "min", "max", "exclude_max"))
	case "URI":
		if parts, ok := args[0].(*value.Hash); ok {
			return uri.FromParts(parts)
		}
		return uri.Parse(args[0].String())
	}
	// The only remaining type is NotUndef, which converts nothing.
	return args[0], nil
}

// padded returns a copy of args, filled with undef up to count elements.
func padded(args value.Array, count int) value.Array {
	all := make(value.Array, count)
	for i := copy(all, args); i < count; i++ {
		all[i] = value.Undef{}
	}
	return all
}

// inOrder returns one argument for each name, whether they were given in order or as a hash.
func inOrder(args value.Array, names ...string) value.Array {
	all := padded(args, len(names))
	if hash, ok := args[0].(*value.Hash); ok {
		for i, name := range names {
			all[i], _ = hash.Lookup(name)
		}
	}
	return all
}

// newNumber converts a value to the type that name gives, which is Integer, Float or Numeric.
func newNumber(name string, from, radix, absolute value.Value) (value.Value, error) {
	base, _ := radix.(value.Integer)
	number, err := toNumber(name, from, int(base))
	if f, ok := number.(value.Float); ok && name == "Integer" {
		var n int64
		n, err = rubytext.Truncate(float64(f))
		number = value.Integer(n)
	}
	if n, ok := number.(value.Integer); ok && name == "Float" {
		number = value.Float(n)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot convert %s to %s: %w", types.Describe(from), name, err)
	}
	if value.Truthy(absolute) {
		return Abs(number)
	}
	return number, nil
}

// toNumber returns an Integer or a Float, which need not yet be of the type that name gives.
func toNumber(name string, from value.Value, base int) (value.Value, error) {
	switch from := from.(type) {
	case value.Boolean:
		if from {
			return value.Integer(1), nil
		}
		return value.Integer(0), nil
	case value.Timestamp:
		if name == "Integer" {
			return value.Integer(from.Time.Unix()), nil
		}
		fraction := float64(from.Time.Nanosecond()) / float64(time.Second)
		return value.Float(float64(from.Time.Unix()) + fraction), nil
	case value.Timespan:
		if name == "Integer" {
			return value.Integer(timedata.Seconds(from)), nil
		}
		return value.Float(float64(from) / float64(time.Second)), nil
	case value.String:
		// White space is dropped, since it may stand between the sign and the digits.
		text := strings.Join(strings.Fields(string(from)), "")
		hasRadixPrefix := strings.ContainsAny(text, "xXbB")
		looksLikeFloat := strings.ContainsAny(text, ".eE")
		if name == "Integer" || hasRadixPrefix || name == "Numeric" && !looksLikeFloat {
			n, err := rubytext.ParseInteger(text, base)
			return value.Integer(n), err
		}
		f, err := rubytext.ParseFloat(text)
		if math.IsInf(f, 0) {
			err = errors.New("it is too large")
		}
		return value.Float(f), err
	}
	return from, nil
}

// Abs returns the absolute value of an Integer or a Float.
func Abs(number value.Value) (value.Value, error) {
	if f, ok := number.(value.Float); ok {
		return value.Float(math.Abs(float64(f))), nil
	}
	n, _ := number.(value.Integer)
	if n == math.MinInt64 {
		return nil, fmt.Errorf("the size of %d does not fit in a 64-bit integer", n)
	}
	return max(n, -n), nil
}

func newBoolean(from value.Value) value.Boolean {
	if text, ok := from.(value.String); ok {
		// The signature lets only true, false, yes, no, y and n through, so the first letter decides.
		return value.Boolean(strings.ContainsAny(string(text[:1]), "tTyY"))
	}
	return value.Boolean(value.Truthy(from) && !value.Equal(from, value.Integer(0)))
}

// newSemVer makes a version from its major, minor, patch, prerelease and build parts, any of which may be undef.
func newSemVer(parts value.Array) (value.Value, error) {
	var text strings.Builder
	for i, separator := range []string{"", ".", ".", "-", "+"} {
		if !value.IsUndef(parts[i]) {
			text.WriteString(separator + parts[i].String())
		}
	}
	return semver.Parse(text.String())
}

func newSemVerRange(args value.Array) (value.Value, error) {
	if text, ok := args[0].(value.String); ok {
		return semver.ParseRange(string(text))
	}
	var ends [2]*semver.Version
	for i := range ends {
		if version, ok := args[i].(semver.Version); ok {
			ends[i] = &version
		}
	}
	excludeMax := value.Truthy(args[2])
	return semver.Between(ends[0], ends[1], excludeMax), nil
}
