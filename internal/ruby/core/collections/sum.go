package collections

import (
	"math"
	"math/big"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// floatSum adds floats by Kahan-Babuška summation, which keeps track of the rounding error.
type floatSum struct{ total, lost float64 }

func (s *floatSum) add(x float64) {
	next := s.total + x
	switch {
	case math.IsNaN(x) || math.IsInf(x, 0) || math.IsNaN(s.total) || math.IsInf(s.total, 0):
	case math.Abs(s.total) >= math.Abs(x):
		s.lost += (s.total - next) + x
	default:
		s.lost += (x - next) + s.total
	}
	s.total = next
}

// asFloat converts an Integer or a Float.
func asFloat(c vm.Call, v vm.Value) (float64, bool) {
	switch v := v.(type) {
	case int:
		return float64(v), true
	case float64:
		return v, true
	case *big.Int:
		return c.Send(v, "to_f").(float64), true
	}
	return 0, false
}

func isInteger(v vm.Value) bool {
	switch v.(type) {
	case int, *big.Int:
		return true
	}
	return false
}

func isNumber(v vm.Value) bool {
	_, isFloat := v.(float64)
	return isFloat || isInteger(v)
}

func sum(c vm.Call, elements sequence) vm.Value {
	total := vm.Value(0)
	if len(c.Args) > 0 {
		total = c.Args[0]
	}
	r, isRange := c.Self.(*vm.Range)
	isIntegerRange := isRange && isInteger(r.From) && isInteger(r.To)
	if isIntegerRange && c.Block == nil && isInteger(total) {
		return c.Send(total, "+", sumOfIntegers(c, r))
	}
	if c.Block != nil {
		elements = mapSequence(elements, func(e element) vm.Value { return c.Yield(c.Block, e.value) })
	}
	// Once anything but a number was added, the rest is added by + alone.
	onlyNumbers := true
	var floats *floatSum
	for e := range elements {
		_, isFloat := e.value.(float64)
		onlyNumbers = onlyNumbers && isNumber(e.value)
		// From any other start, Ruby's result depends on how it has grouped the integers.
		isPlainStart := isInteger(total) || total == 0.0 || isFloat && isNumber(total)
		if onlyNumbers && floats == nil && !isPlainStart {
			c.Refuse("a sum of numbers that starts from this %s", className(c, total))
		}
		if onlyNumbers && floats == nil && (isFloat || !isInteger(total)) {
			start, _ := asFloat(c, total)
			floats = &floatSum{total: start}
		}
		if floats != nil && onlyNumbers {
			x, _ := asFloat(c, e.value)
			floats.add(x)
			total = floats.total
		} else {
			total = c.Send(total, "+", e.value)
		}
	}
	if floats != nil && onlyNumbers {
		return floats.total + floats.lost
	}
	return total
}

// sumOfIntegers is the number of values times their mean, so that a long range need not be walked.
func sumOfIntegers(c vm.Call, r *vm.Range) vm.Value {
	ends := c.Send(r.From, "+", r.To)
	if r.Exclusive {
		ends = c.Send(ends, "-", 1)
	}
	doubled := c.Send(ends, "*", stepCount(c, r, 1))
	return c.Send(doubled, "/", 2)
}
