package timedata

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"time"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// Arithmetic applies a binary operator if an operand is a Timestamp or a Timespan. A number counts as seconds.
func Arithmetic(op string, left, right value.Value) (result value.Value, ok bool, err error) {
	if !isTime(left) && !isTime(right) {
		return nil, false, nil
	}
	a, b := left, right
	// The operands of + and * can be swapped. A Timestamp goes first, or else a Timespan.
	_, rightIsTimestamp := b.(value.Timestamp)
	swapsSum := op == "+" && (rightIsTimestamp || !isTime(a))
	swapsProduct := op == "*" && !isTime(a)
	if swapsSum || swapsProduct {
		a, b = b, a
	}
	if t, stamp := a.(value.Timestamp); stamp {
		result, err = timestampArithmetic(op, t.Time, b)
	} else if op == "+" || op == "-" {
		result, err = addSpans(op, a, b)
	} else if span, ok := a.(value.Timespan); ok {
		result, err = scale(op, span, b)
	} else {
		err = errors.ErrUnsupported
	}
	if errors.Is(err, errors.ErrUnsupported) {
		err = fmt.Errorf("the operator '%s' does not apply to values of type %s and %s", op, left.TypeName(), right.TypeName())
	}
	return result, true, err
}

func isTime(v value.Value) bool { return v.TypeName() == "Timestamp" || v.TypeName() == "Timespan" }

func fromFloat(nanoseconds float64) (value.Timespan, error) {
	// The comparison is negated so that NaN is refused too.
	if !(math.Abs(nanoseconds) < math.MaxInt64) {
		return 0, errRange
	}
	return value.Timespan(nanoseconds), nil
}

// addProduct returns sum + count*unit.
func addProduct(sum value.Timespan, count int64, unit time.Duration) (value.Timespan, error) {
	n := big.NewInt(count)
	n.Mul(n, big.NewInt(int64(unit)))
	n.Add(n, big.NewInt(int64(sum)))
	if !n.IsInt64() {
		return 0, errRange
	}
	return value.Timespan(n.Int64()), nil
}

func asSpan(v value.Value) (value.Timespan, error) {
	switch v := v.(type) {
	case value.Timespan:
		return v, nil
	case value.Integer:
		return addProduct(0, int64(v), time.Second)
	case value.Float:
		return fromFloat(float64(v) * float64(time.Second))
	}
	return 0, errors.ErrUnsupported
}

func timestampArithmetic(op string, t time.Time, operand value.Value) (value.Value, error) {
	if other, ok := operand.(value.Timestamp); ok && op == "-" {
		// Sub clamps a difference that is too large, and adding it back shows whether it did.
		span := t.Sub(other.Time)
		if other.Time.Add(span).Equal(t) {
			return value.Timespan(span), nil
		}
		return nil, errRange
	}
	if op != "+" && op != "-" {
		return nil, errors.ErrUnsupported
	}
	span, err := addSpans(op, value.Timespan(0), operand)
	return value.Timestamp{Time: t.Add(time.Duration(span))}, err
}

func addSpans(op string, left, right value.Value) (value.Timespan, error) {
	a, err := asSpan(left)
	if err != nil {
		return 0, err
	}
	b, err := asSpan(right)
	if err != nil {
		return 0, err
	}
	if op == "-" {
		return addProduct(a, -1, time.Duration(b))
	}
	return addProduct(a, 1, time.Duration(b))
}

// scale applies *, / or % to a span.
func scale(op string, span value.Timespan, operand value.Value) (value.Value, error) {
	if op != "*" && value.Equal(operand, value.Integer(0)) {
		return nil, errors.New("division by zero")
	}
	switch n := operand.(type) {
	case value.Timespan:
		if op == "/" {
			return value.Float(float64(span) / float64(n)), nil
		}
	case value.Integer:
		switch op {
		case "*":
			return addProduct(0, int64(n), time.Duration(span))
		case "/":
			return value.Timespan(floorDivide(int64(span), int64(n))), nil
		case "%":
			seconds := Seconds(span)
			quotient := floorDivide(seconds, int64(n))
			return value.Integer(seconds - quotient*int64(n)), nil
		}
	case value.Float:
		switch op {
		case "*":
			return fromFloat(float64(span) * float64(n))
		case "/":
			return fromFloat(math.Floor(float64(span) / float64(n)))
		}
	}
	return nil, errors.ErrUnsupported
}

// Seconds returns the whole seconds of a span, rounded down.
func Seconds(span value.Timespan) int64 { return floorDivide(int64(span), int64(time.Second)) }

func floorDivide(a, b int64) int64 {
	if a%b != 0 && (a < 0) != (b < 0) {
		return a/b - 1
	}
	return a / b
}
