package stdlib

import (
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/internal/rubytext"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/types"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func conversionFunctions(r release) []function.Function {
	const stringOrFalse = "Variant[String, Boolean[false]]"
	return slices.Concat([]function.Function{
		legacy("any2array", "Any *$values", "Returns its arguments as an array; a hash gives its keys and values in turn.",
			func(c *function.Call) (value.Value, error) { return anyToArray(c.Args, r), nil }),
		legacy("any2bool", "Any $value"+ignored, "Reads a number or a word as a Boolean; anything else is true.", anyToBoolean),
		legacy("str2bool", "Variant[String, Boolean] $text"+ignored, "Reads a word such as 'yes' or '0' as a Boolean.",
			func(c *function.Call) (value.Value, error) { return toBoolean(c, c.Args[0]) }),
		legacy("num2bool", "Any $number", "Tells whether a number is at least 1.", numberToBoolean),
		legacy("bool2num", "Variant[String, Boolean] $value"+ignored, "Returns 1 for what str2bool takes as true, and otherwise 0.",
			func(c *function.Call) (value.Value, error) {
				if truth, err := toBoolean(c, c.Args[0]); !truth {
					return value.Integer(0), err
				}
				return value.Integer(1), nil
			}),
		{Name: "bool2str", Doc: "Returns 'true' or 'false', or one of two other strings.", Legacy: true, Overloads: []function.Overload{
			{Signature: "Boolean $value", Run: booleanToString},
			{Signature: "Boolean $value, " + stringOrFalse + " $if_true, " + stringOrFalse + " $if_false", Run: booleanToString},
		}},
		legacy("clamp", "Any +$numbers", "Returns the middle one of three numbers, as an integer.", clamp),
		legacy("convert_base", "Variant[Integer, String] $number, Variant[Integer, String] $base", "Writes an integer in a base from 2 to 36.", convertBase),
		legacy("to_bytes", "Variant[Numeric, String] $size", "Reads a size such as '1.5 GB' as bytes, in powers of 1024.", toBytes),
		function.Define("is_a", "Any $value, Type $type", "Tells whether a value is of a type.",
			func(c *function.Call) (value.Value, error) {
				return value.Boolean(arg[value.Type](c, 1).IsInstance(c.Args[0])), nil
			}),
		clock(r),
	},
		r.namespaced(function.Define("type_of", "Any $value", "Returns the most detailed type of a value.",
			func(c *function.Call) (value.Value, error) { return types.Infer(c.Args[0]), nil })),
		r.before(9, 0, legacy("type3x", "Variant[Boolean, Array, Numeric, Hash, String] $value", "Names the type of a value as Puppet 3 did, for which '1' was an integer.", typeInPuppet3)),
	)
}

// clock declares time(). Its successor, stdlib::time(), is written in Puppet.
func clock(r release) function.Function {
	f := legacy("time", "String $zone?", "Returns the seconds since 1970.",
		func(*function.Call) (value.Value, error) { return value.Integer(time.Now().Unix()), nil })
	if r.atLeast(9, 0) {
		return deprecated(f, "stdlib::time()", false)
	}
	return f
}

func anyToArray(args value.Array, r release) value.Array {
	switch {
	case len(args) != 1:
		return args
	case isBlank(args[0]) && r.atLeast(5, 0):
		return value.Array{}
	case is[*value.Hash](args[0]):
		return append(value.Array{}, slices.Concat(arraysOf(elementsOf(args[0]))...)...)
	}
	return listOf(args[0])
}

func toBoolean(c *function.Call, v value.Value) (value.Boolean, error) {
	has := func(text string, words ...string) bool {
		return anyLine(text, func(line string) bool { return slices.Contains(words, line) })
	}
	switch text := v.String(); {
	case has(text, ""):
		return false, nil
	case has(strings.ToLower(text), "1", "t", "y", "true", "yes"):
		return true, nil
	case has(strings.ToLower(text), "0", "f", "n", "false", "no"), has(text, "undef", "undefined"):
		return false, nil
	}
	return false, needs(c, "a word for true or false, such as 'yes' or 'no'", v)
}

func anyToBoolean(c *function.Call) (value.Value, error) {
	switch v := c.Args[0].(type) {
	case value.Integer, value.Float, value.String, value.Boolean:
		if truth, err := numberToBoolean(c); err == nil && !is[value.Boolean](v) {
			return truth, nil
		}
		return toBoolean(c, v)
	}
	return value.Boolean(true), nil
}

func numberToBoolean(c *function.Call) (value.Value, error) {
	number, err := rubytext.ParseFloat(c.Text(0))
	if err != nil && is[value.String](c.Args[0]) {
		return nil, needs(c, "a number", c.Args[0])
	}
	return value.Boolean(err == nil && number >= 1), nil
}

func booleanToString(c *function.Call) (value.Value, error) {
	chosen := c.Arg(2)
	if value.Truthy(c.Args[0]) {
		chosen = c.Arg(1)
	}
	if value.Truthy(chosen) {
		return chosen, nil
	}
	return value.String(c.Text(0)), nil
}

func clamp(c *function.Call) (_ value.Value, err error) {
	given := value.Flatten(c.Args...)
	if len(given) != 3 {
		return nil, failf(c, "takes three numbers, and was given %d", len(given))
	}
	numbers := make([]int64, len(given))
	for i, v := range given {
		if is[value.String](v) && !anyLine(v.String(), isDigits) {
			return nil, needs(c, "a number, or a string of digits", v)
		}
		if numbers[i], err = toInteger(c, v); err != nil {
			return nil, err
		}
	}
	slices.Sort(numbers)
	return value.Integer(numbers[1]), nil
}

func convertBase(c *function.Call) (value.Value, error) {
	base, err := strconv.Atoi(rubytext.Chomp(c.Text(1)))
	if err != nil || base < 2 || base > 36 {
		return nil, needs(c, "a base from 2 to 36", c.Args[1])
	}
	// Converting takes time that grows faster than the length.
	digits := rubytext.Chomp(c.Text(0))
	if err := c.Scope.Spend(len(digits) * len(digits) >> 12); err != nil {
		return nil, err
	}
	number, ok := new(big.Int).SetString(digits, 10)
	if !ok || is[value.String](c.Args[0]) && !isDigits(digits) {
		return nil, needs(c, "an integer, or a string of digits", c.Args[0])
	}
	return value.String(number.Text(base)), nil
}

func toBytes(c *function.Call) (value.Value, error) {
	size, ok := c.Args[0].(value.String)
	if !ok {
		return c.Args[0], nil
	}
	unit := strings.TrimLeft(string(size), "0123456789.e+-")
	number, _, _ := rubytext.ScanFloat(string(size[:len(size)-len(unit)]))
	if unit = strings.TrimLeft(unit, rubytext.Space); unit != "" && unit[0]|0x20 != 'b' {
		power := 1 + strings.IndexByte("kMGTPE", unit[0])
		if power == 0 {
			return nil, needs(c, "a size whose unit starts with k, M, G, T, P or E", size)
		}
		number = math.Ldexp(number, 10*power)
	}
	n, err := rubytext.Truncate(number)
	return value.Integer(n), err
}

var isPlainInteger = pattern(`^(0|-?[1-9][0-9]*)$`)

// isPlainFloat reports whether text is just how Ruby prints some float.
func isPlainFloat(text string) bool {
	f, _, _ := rubytext.ScanFloat(text)
	return value.Float(f).String() == text
}

func typeInPuppet3(c *function.Call) (value.Value, error) {
	if text, ok := c.Args[0].(value.String); ok && isPlainInteger(string(text)) {
		return value.String("integer"), nil
	} else if ok && isPlainFloat(string(text)) {
		return value.String("float"), nil
	}
	return value.String(strings.ToLower(c.Args[0].TypeName())), nil
}
