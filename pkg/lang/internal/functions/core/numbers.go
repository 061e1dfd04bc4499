package core

import (
	"fmt"
	"math"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/rubytext"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/convert"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/types"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func numberFunctions() []function.Function {
	return []function.Function{
		function.Define("abs", `Variant[Numeric, Pattern[/\A-?\d+(\.\d+)?\Z/]] $number`, "Returns a number without its sign.", abs),
		function.Define("ceiling", "Variant[Numeric, String] $number",
			"Returns the least integer that is not below a number.", rounding(math.Ceil)),
		function.Define("floor", "Variant[Numeric, String] $number",
			"Returns the greatest integer that is not above a number.", rounding(math.Floor)),
		function.Define("round", "Numeric $number", "Returns the nearest integer, with halves going away from zero.",
			rounding(func(x float64) float64 { return math.Trunc(x + math.Copysign(0.5, x)) })),
	}
}

func abs(c *function.Call) (value.Value, error) {
	text, isText := c.Args[0].(value.String)
	if !isText {
		return convert.Abs(c.Args[0])
	}
	digits := strings.TrimPrefix(string(text), "-")
	if strings.Contains(digits, ".") {
		f, err := rubytext.ParseFloat(digits)
		return value.Float(f), numberError(c, err)
	}
	n, err := rubytext.ParseInteger(digits, 10)
	return value.Integer(n), numberError(c, err)
}

func numberError(c *function.Call, cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("%s() cannot use %s: %w", c.Name, types.Describe(c.Args[0]), cause)
}

// rounding returns the body of ceiling(), floor() or round().
func rounding(round func(float64) float64) run {
	return func(c *function.Call) (_ value.Value, err error) {
		x := float64(arg[value.Float](c, 0))
		switch number := c.Args[0].(type) {
		case value.Integer:
			return number, nil
		case value.String:
			if x, err = rubytext.ParseFloat(string(number)); err != nil {
				return nil, numberError(c, err)
			}
		}
		n, err := rubytext.Truncate(round(x))
		return value.Integer(n), err
	}
}
