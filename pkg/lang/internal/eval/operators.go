package eval

import (
	"errors"
	"fmt"
	"slices"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/syntax"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/types"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func (s *scope) unary(node *syntax.Unary) (value.Value, error) {
	operand, err := s.evaluate(node.Operand)
	if err != nil {
		return nil, err
	}
	switch node.Operator {
	case "!":
		return value.Boolean(!value.Truthy(operand)), nil
	case "*":
		if err := noUnknownElement(operand); err != nil {
			return nil, err
		}
		return s.unfold(operand)
	}
	if span, ok := operand.(value.Timespan); ok {
		return -span, nil
	}
	number, err := s.number(node.Position(), "-", operand)
	if err != nil {
		return nil, err
	}
	if float, ok := number.(value.Float); ok {
		return -float, nil
	}
	return integerArithmetic("-", 0, number.(value.Integer))
}

// unfold returns the elements that the splat operator makes of a value.
func (s *scope) unfold(v value.Value) (value.Value, error) {
	switch v := v.(type) {
	case value.Undef:
		return value.Array{}, nil
	case value.Array:
		return v, nil
	case *value.Hash:
		return v.Pairs(), nil
	case *types.Iterator:
		elements := value.Array{}
		sequence, _ := types.Iterate(v)
		for element := range sequence {
			// Each element is charged so that the step limit is reached before the limit on elements.
			if err := s.Spend(maxSteps / function.MaxElements); err != nil {
				return nil, err
			}
			elements = append(elements, element)
		}
		return elements, nil
	}
	return value.Array{v}, nil
}

func (s *scope) binary(node *syntax.Binary) (value.Value, error) {
	left, err := s.evaluate(node.Left)
	if err != nil {
		return nil, err
	}
	// The left side alone may decide "and" and "or", and then the right side is not evaluated.
	decidesAnd := node.Operator == "and" && !value.Truthy(left)
	decidesOr := node.Operator == "or" && value.Truthy(left)
	if decidesAnd || decidesOr {
		return value.Boolean(value.Truthy(left)), nil
	}
	right, err := s.evaluate(node.Right)
	if err != nil {
		return nil, err
	}
	s.lastPos = node.Position()
	if err := s.checkOperands(node.Operator, left, right); err != nil {
		return nil, err
	}
	var holds bool
	switch node.Operator {
	case "and", "or":
		holds = value.Truthy(right)
	case "==":
		holds = types.Equal(left, right)
	case "!=":
		holds = !types.Equal(left, right)
	case "=~":
		holds, err = s.matches(left, right)
	case "!~":
		holds, err = s.matches(left, right)
		holds = !holds
	case "in":
		holds, err = s.contains(right, left)
	case "<", "<=", ">", ">=":
		holds, err = compareOrder(node.Operator, left, right)
	default:
		return s.calculate(node, left, right)
	}
	return value.Boolean(holds), err
}

// compareOrder evaluates <, <=, > and >=. One type is less than another if it is narrower.
func compareOrder(operator syntax.Operator, left, right value.Value) (bool, error) {
	// Swapping the sides turns > into <. They are swapped back for the message of an error.
	if operator[0] == '>' {
		left, right = right, left
	}
	orEqual := len(operator) == 2
	narrow, leftIsType := left.(value.Type)
	wide, rightIsType := right.(value.Type)
	if leftIsType && rightIsType {
		return types.Assignable(wide, narrow) && (orEqual || !types.Equal(narrow, wide)), nil
	}
	order, ok := value.Compare(left, right)
	if !ok {
		if operator[0] == '>' {
			left, right = right, left
		}
		return false, fmt.Errorf("%s cannot compare %s with %s", operator, describe(left), describe(right))
	}
	return order < 0 || orEqual && order == 0, nil
}

// calculate evaluates the arithmetic and shift operators, some of which also apply to arrays and hashes.
func (s *scope) calculate(node *syntax.Binary, left, right value.Value) (value.Value, error) {
	var result value.Value
	var err error
	switch left := left.(type) {
	case value.Array:
		result, err = arrayOperation(node.Operator, left, right)
	case *value.Hash:
		result, err = hashOperation(node.Operator, left, right)
	default:
		return s.arithmetic(node, left, right)
	}
	if err != nil {
		return nil, err
	}
	return s.checkLimits(result)
}

// asElements converts the right operand of an array's + or - to a list of elements.
func asElements(v value.Value) value.Array {
	switch v := v.(type) {
	case value.Array:
		return v
	case *value.Hash:
		return v.Pairs()
	}
	return value.Array{v}
}

func arrayOperation(operator syntax.Operator, left value.Array, right value.Value) (value.Value, error) {
	switch operator {
	case "+":
		sum := append(value.Array{}, left...)
		return append(sum, asElements(right)...), nil
	case "<<":
		return slices.Concat(left, value.Array{right}), nil
	case "-":
		unwanted := value.NewHash(0)
		for _, element := range asElements(right) {
			unwanted.Set(integerIfWhole(element), element)
		}
		isUnwanted := func(element value.Value) bool {
			_, found := unwanted.Get(integerIfWhole(element))
			return found
		}
		copied := append(value.Array{}, left...)
		return slices.DeleteFunc(copied, isUnwanted), nil
	}
	return nil, fmt.Errorf("%s does not apply to an Array", operator)
}

// integerIfWhole makes 1.0 and 1 the same key.
func integerIfWhole(v value.Value) value.Value {
	switch v := v.(type) {
	case value.Float:
		if value.Float(int64(v)) == v {
			return value.Integer(v)
		}
	case value.Array:
		whole := make(value.Array, len(v))
		for i, element := range v {
			whole[i] = integerIfWhole(element)
		}
		return whole
	}
	return v
}

func hashOperation(operator syntax.Operator, left *value.Hash, right value.Value) (value.Value, error) {
	switch operator {
	case "+":
		other, err := asHash(right)
		return left.Merge(other), err
	case "-":
		unwanted, ok := right.(*value.Hash)
		if !ok {
			unwanted = value.NewHash(0)
			for _, key := range asElements(right) {
				unwanted.Set(key, key)
			}
		}
		kept := value.NewHash(left.Len())
		for key, v := range left.All() {
			if _, found := unwanted.Get(key); !found {
				kept.Set(key, v)
			}
		}
		return kept, nil
	}
	return nil, fmt.Errorf("%s does not apply to a Hash", operator)
}

// asHash takes a hash, an array of pairs, or an array of alternating keys and values.
func asHash(v value.Value) (*value.Hash, error) {
	if hash, ok := v.(*value.Hash); ok {
		return hash, nil
	}
	flat, ok := v.(value.Array)
	if !ok {
		return nil, fmt.Errorf("only a Hash or an Array can be added to a Hash, not %s", describe(v))
	}
	isNotPair := func(element value.Value) bool {
		pair, ok := element.(value.Array)
		return !ok || len(pair) != 2
	}
	if !slices.ContainsFunc(flat, isNotPair) {
		pairs := flat
		flat = nil
		for _, pair := range pairs {
			flat = append(flat, pair.(value.Array)...)
		}
	}
	if len(flat)%2 != 0 {
		return nil, errors.New("an Array that is added to a Hash needs a value for each key")
	}
	hash := value.NewHash(len(flat) / 2)
	for pair := range slices.Chunk(flat, 2) {
		hash.Set(pair[0], pair[1])
	}
	return hash, nil
}
