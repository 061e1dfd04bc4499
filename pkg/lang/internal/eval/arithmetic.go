package eval

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/syntax"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/types"
	"github.com/bunraku-project/bunraku/pkg/value"
)

var errDivisionByZero = errors.New("division by zero")

func (s *scope) arithmetic(node *syntax.Binary, left, right value.Value) (value.Value, error) {
	result, special, err := types.Arithmetic(string(node.Operator), left, right)
	if special || err != nil {
		return result, err
	}
	if left, err = s.number(node.Left.Position(), node.Operator, left); err != nil {
		return nil, err
	}
	if right, err = s.number(node.Right.Position(), node.Operator, right); err != nil {
		return nil, err
	}
	i, leftIsInteger := left.(value.Integer)
	j, rightIsInteger := right.(value.Integer)
	if leftIsInteger && rightIsInteger {
		return integerArithmetic(node.Operator, i, j)
	}
	return floatArithmetic(node.Operator, asFloat(left), asFloat(right))
}

// number returns an Integer or a Float, reading a string as one if need be.
func (s *scope) number(pos diag.Pos, operator syntax.Operator, v value.Value) (value.Value, error) {
	switch v := v.(type) {
	case value.Integer, value.Float:
		return v, nil
	case value.String:
		number, err := syntax.ParseNumber(strings.Trim(string(v), " \t"))
		if err != nil {
			return nil, diag.Errorf(pos, "%s needs numbers, and the string '%.80s' %w", operator, v, err)
		}
		return number, s.reportStrict(pos, fmt.Sprintf("the string '%s' is used as a number; convert it with Integer() or Float()", v))
	}
	return nil, diag.Errorf(pos, "%s does not apply to %s", operator, describe(v))
}

func asFloat(number value.Value) value.Float {
	if integer, ok := number.(value.Integer); ok {
		return value.Float(integer)
	}
	return number.(value.Float)
}

// integerArithmetic rounds quotients down, and gives a remainder the sign of the divisor.
func integerArithmetic(operator syntax.Operator, a, b value.Integer) (value.Value, error) {
	var result value.Integer
	var fits bool
	switch operator {
	case "+":
		result = a + b
		// Without overflow, the sum is above a exactly when b is positive.
		fits = (result > a) == (b > 0)
	case "-":
		result = a - b
		fits = (result < a) == (b > 0)
	case "*":
		result = a * b
		// Dividing undoes a product that fits. It misses one overflow, since the lowest integer divided by -1 is itself.
		negatesLowest := a == -1 && b == math.MinInt64
		fits = a == 0 || result/a == b && !negatesLowest
	case "/", "%":
		if b == 0 {
			return nil, errDivisionByZero
		}
		quotient, remainder := a/b, a%b
		signsDiffer := (remainder < 0) != (b < 0)
		if remainder != 0 && signsDiffer {
			quotient--
			remainder += b
		}
		if operator == "%" {
			return remainder, nil
		}
		result = quotient
		fits = a != math.MinInt64 || b != -1
	default:
		// The operator is << or >>. A negative count shifts the other way.
		count := uint64(max(b, -b))
		shiftsRight := (operator == ">>") == (b >= 0)
		if shiftsRight {
			return a >> count, nil
		}
		result = a << count
		fits = result>>count == a
	}
	if !fits {
		return nil, fmt.Errorf("the result of %s is outside the range of a 64-bit Integer", operator)
	}
	return result, nil
}

func floatArithmetic(operator syntax.Operator, a, b value.Float) (value.Value, error) {
	var result value.Float
	switch operator {
	case "+":
		result = a + b
	case "-":
		result = a - b
	case "*":
		result = a * b
	case "/":
		if b == 0 {
			return nil, errDivisionByZero
		}
		result = a / b
	default:
		return nil, fmt.Errorf("%s does not apply to a Float", operator)
	}
	if math.IsInf(float64(result), 0) {
		return nil, fmt.Errorf("the result of %s is outside the range of a Float", operator)
	}
	return result, nil
}
