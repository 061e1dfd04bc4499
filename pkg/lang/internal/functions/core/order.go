package core

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/rubytext"
	"github.com/bunraku-project/bunraku/internal/ruby/versioncmp"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/types"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func orderFunctions() []function.Function {
	const ordered = "Variant[Numeric, SemVer, Timespan, Timestamp]"
	return []function.Function{
		overloaded("compare", "Returns -1, 0 or 1 as the first value is below, equal to or above the second.",
			overload("String $a, String $b, Boolean $ignore_case?", compare),
			overload(ordered+" $a, "+ordered+" $b", compare)),
		function.Define("min", "Any *$values, &block(2)?",
			"Returns the least of its arguments, or the least element if it is given one array.", minOrMax(-1)),
		function.Define("max", "Any *$values, &block(2)?",
			"Returns the greatest of its arguments, or the greatest element if it is given one array.", minOrMax(1)),
		function.Define("sort", "Variant[Array, String] $values, &block(2)?",
			"Sorts an array, or the characters of a string. The order is case-sensitive.", sort),
		function.Define("versioncmp", "String $a, String $b, Boolean $ignore_trailing_zeroes?",
			"Compares two version strings part by part, and returns -1, 0 or 1.", compareVersions),
	}
}

func errNoOrder(a, b value.Value) error {
	return fmt.Errorf("cannot compare %s with %s", types.Describe(a), types.Describe(b))
}

func compare(c *function.Call) (value.Value, error) {
	a, b := c.Args[0], c.Args[1]
	// Case is ignored unless $ignore_case is given as false.
	ignoreCase := c.Arg(2)
	if ignoreCase == value.Boolean(false) {
		return value.Integer(cmp.Compare(a.String(), b.String())), nil
	}
	order, ok := value.Compare(a, b)
	if !ok {
		return nil, errNoOrder(a, b)
	}
	return value.Integer(order), nil
}

// naturalOrder is Ruby's <=>: strings go by their bytes, and arrays element by element.
func naturalOrder(a, b value.Value) (int, error) {
	switch a := a.(type) {
	case value.String:
		if b, ok := b.(value.String); ok {
			return cmp.Compare(a, b), nil
		}
	case value.Array:
		if b, ok := b.(value.Array); ok {
			for i := range min(len(a), len(b)) {
				if order, err := naturalOrder(a[i], b[i]); order != 0 || err != nil {
					return order, err
				}
			}
			return cmp.Compare(len(a), len(b)), nil
		}
	}
	order, ok := value.Compare(a, b)
	if !ok && !value.Identical(a, b) {
		return 0, errNoOrder(a, b)
	}
	return order, nil
}

// orderOf returns the order that the lambda of the call defines, or else the usual one.
func orderOf(c *function.Call, usual func(a, b value.Value) (int, error)) func(a, b value.Value) (int, error) {
	if c.Block == nil {
		return usual
	}
	return func(a, b value.Value) (int, error) {
		answer, err := c.Block.Call(a, b)
		if err != nil {
			return 0, err
		}
		order, ok := value.Compare(answer, value.Integer(0))
		if !ok {
			return 0, fmt.Errorf("the lambda of %s() must return a number, not %s", c.Name, types.Describe(answer))
		}
		return order, nil
	}
}

func sort(c *function.Call) (value.Value, error) {
	elements, err := iteratorOf(c).Collect()
	order := orderOf(c, naturalOrder)
	slices.SortStableFunc(elements, func(a, b value.Value) (result int) {
		if err == nil {
			// The sort passes the later element first, and a lambda expects the earlier one.
			result, err = order(b, a)
		}
		return -result
	})
	return likeFirstArgument(c, elements), err
}

// likeFirstArgument joins characters into a string if they were taken from one.
func likeFirstArgument(c *function.Call, elements value.Array) value.Value {
	if _, ok := c.Args[0].(value.String); ok {
		return value.String(rubytext.Join(elements, ""))
	}
	return elements
}

// minOrMax returns min() for a direction of -1, and max() for 1.
func minOrMax(direction int) run {
	return func(c *function.Call) (value.Value, error) {
		values := c.Args
		if array, ok := c.Arg(0).(value.Array); ok && len(values) == 1 {
			values = array
		}
		if len(values) == 0 {
			if c.Block != nil {
				return value.Undef{}, nil
			}
			return nil, fmt.Errorf("%s() needs at least one value", c.Name)
		}
		usual := naturalOrder
		_, hasOwnOrder := values[0].(value.Ordered)
		hasNonNumber := slices.ContainsFunc(values, func(v value.Value) bool { return !types.Numeric.IsInstance(v) })
		if !hasOwnOrder && hasNonNumber {
			usual = looseOrder
		}
		best := values[0]
		order := orderOf(c, usual)
		for _, v := range values[1:] {
			result, err := order(v, best)
			if err != nil {
				return nil, err
			}
			if result == direction {
				best = v
			}
		}
		return best, nil
	}
}

// looseOrder compares the text of two values: as numbers if both look like one.
func looseOrder(a, b value.Value) (int, error) {
	first, second := rubytext.ToS(a), rubytext.ToS(b)
	if !looksNumeric(first) || !looksNumeric(second) {
		return cmp.Compare(first, second), nil
	}
	x, _, _ := rubytext.ScanFloat(first)
	y, _, _ := rubytext.ScanFloat(second)
	return cmp.Compare(x, y), nil
}

func looksNumeric(text string) bool {
	text = strings.TrimPrefix(text, "-")
	if at := strings.IndexAny(text, "._eE"); at >= 0 {
		return allDigits(text[:at]) && allDigits(text[at+1:])
	}
	return allDigits(text)
}

func allDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

func compareVersions(c *function.Call) (value.Value, error) {
	ignoreTrailingZeroes := bool(arg[value.Boolean](c, 2))
	return value.Integer(versioncmp.Compare(c.Text(0), c.Text(1), ignoreTrailingZeroes)), nil
}
