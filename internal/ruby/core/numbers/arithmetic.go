package numbers

import (
	"cmp"
	"math"
	"math/big"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// operator is one operation of arithmetic, for each kind of operands.
type operator struct {
	// small reports false if the result may not fit an int.
	small func(a, b int) (int, bool)
	large func(result, a, b *big.Int) *big.Int
	float func(a, b float64) float64
	// divides says that an integer zero as the right operand is an error.
	divides bool
}

func (o operator) apply(c vm.Call, left, right vm.Value) vm.Value {
	a, leftIsSmall := left.(int)
	b, rightIsSmall := right.(int)
	if o.divides && rightIsSmall && b == 0 && !isFloat(left) {
		raiseZeroDivision(c)
	}
	if leftIsSmall && rightIsSmall {
		if result, fits := o.small(a, b); fits {
			return result
		}
	}
	switch {
	case !isNumber(right):
		return sendCoerced(c)
	case isFloat(left) || isFloat(right):
		return o.float(asFloat(left), asFloat(right))
	}
	x, y := Big(left), Big(right)
	reserveBits(c.Machine, x.BitLen()+y.BitLen())
	return vm.Integer(o.large(new(big.Int), x, y))
}

func (o operator) method() vm.Builtin {
	return vm.Func(1, 1, func(c vm.Call) vm.Value { return o.apply(c, c.Self, c.Args[0]) })
}

func addition() operator {
	return operator{
		// The sum has not overflowed if it has moved in the direction of b's sign.
		small: func(a, b int) (int, bool) { return a + b, (a+b > a) == (b > 0) },
		large: (*big.Int).Add,
		float: func(a, b float64) float64 { return a + b },
	}
}

func subtraction() operator {
	return operator{
		small: func(a, b int) (int, bool) { return a - b, (a-b < a) == (b > 0) },
		large: (*big.Int).Sub,
		float: func(a, b float64) float64 { return a - b },
	}
}

func multiplication() operator {
	return operator{
		// A product in floats is only an estimate, so the bound leaves a wide margin.
		small: func(a, b int) (int, bool) { return a * b, math.Abs(float64(a)*float64(b)) < math.MaxInt/2 },
		large: (*big.Int).Mul,
		float: func(a, b float64) float64 { return a * b },
	}
}

// division rounds the quotient of two integers down, where Go rounds it towards zero.
func division() operator {
	return operator{
		divides: true,
		small: func(a, b int) (int, bool) {
			if a%b != 0 && (a < 0) != (b < 0) {
				return a/b - 1, true
			}
			// The smallest int, divided by -1, is the one quotient that overflows.
			return a / b, a != math.MinInt
		},
		large: func(result, a, b *big.Int) *big.Int {
			_, rest := result.QuoRem(a, b, new(big.Int))
			if rest.Sign()*b.Sign() < 0 {
				result.Sub(result, big.NewInt(1))
			}
			return result
		},
		float: func(a, b float64) float64 { return a / b },
	}
}

// modulo gives a result with the sign of the divisor.
func modulo() operator {
	return operator{
		divides: true,
		small: func(a, b int) (int, bool) {
			if a%b != 0 && (a < 0) != (b < 0) {
				return a%b + b, true
			}
			return a % b, true
		},
		large: func(result, a, b *big.Int) *big.Int {
			result.Rem(a, b)
			if result.Sign()*b.Sign() < 0 {
				result.Add(result, b)
			}
			return result
		},
		float: floatModulo,
	}
}

func floatModulo(a, b float64) float64 {
	rest := math.Mod(a, b)
	if rest*b < 0 {
		return rest + b
	}
	return rest
}

func arithmeticMethods() vm.Methods {
	return vm.Methods{
		"+":        addition().method(),
		"-":        subtraction().method(),
		"*":        multiplication().method(),
		"/":        division().method(),
		"% modulo": vm.Func(1, 1, checkedModulo),
		"**":       vm.Func(1, 1, power),
		"divmod":   vm.Func(1, 1, divmod),
		"fdiv":     vm.Func(1, 1, floatDivide),
		"-@":       vm.Func(0, 0, negate),
		"zero?":    vm.Func(0, 0, func(c vm.Call) vm.Value { return asFloat(c.Self) == 0 }),
		"coerce":   vm.Func(1, 1, coerce),
		"to_f":     vm.Func(0, 0, func(c vm.Call) vm.Value { return asFloat(c.Self) }),
		"abs magnitude": vm.Func(0, 0, func(c vm.Call) vm.Value {
			if math.Signbit(asFloat(c.Self)) {
				return negate(c)
			}
			return c.Self
		}),
	}
}

func raiseZeroDivision(c vm.Call) { c.Raise("ZeroDivisionError", "divided by 0") }

func negate(c vm.Call) vm.Value {
	if x, ok := c.Self.(float64); ok {
		return -x
	}
	return subtraction().apply(c, 0, c.Self)
}

func checkedModulo(c vm.Call) vm.Value {
	divisor := c.Args[0]
	// Unlike division, this is an error for floats too.
	if isNumber(divisor) && asFloat(divisor) == 0 {
		raiseZeroDivision(c)
	}
	return modulo().apply(c, c.Self, divisor)
}

func divmod(c vm.Call) vm.Value {
	left := c.Self
	right := c.Args[0]
	if !isNumber(right) {
		return sendCoerced(c)
	}
	if isInteger(left) && isInteger(right) {
		return vm.NewArray(division().apply(c, left, right), modulo().apply(c, left, right))
	}
	a, b := asFloat(left), asFloat(right)
	if b == 0 {
		raiseZeroDivision(c)
	}
	if !isFinite(a) || !isFinite(b) || math.Abs(a/b) > 1e15 {
		c.Refuse("divmod of floats whose quotient is huge or no number")
	}
	rest := floatModulo(a, b)
	return vm.NewArray(Truncate(c.Machine, math.Round((a-rest)/b)), rest)
}

func floatDivide(c vm.Call) vm.Value {
	left := c.Self
	right := c.Args[0]
	if !isNumber(right) {
		return sendCoerced(c)
	}
	a, b := asFloat(left), asFloat(right)
	// From 2**53 on, not every integer has a float.
	if isInteger(left) && max(math.Abs(a), math.Abs(b)) >= 1<<53 {
		c.Refuse("fdiv of integers that a float cannot hold")
	}
	return a / b
}

func floorDivide(c vm.Call) vm.Value {
	left := c.Self
	right := c.Args[0]
	if !isNumber(left) {
		c.Refuse("div of a subclass of Numeric")
	}
	if !isNumber(right) {
		return sendCoerced(c)
	}
	if asFloat(right) == 0 {
		raiseZeroDivision(c)
	}
	if isInteger(left) && isFloat(right) && math.Abs(asFloat(left)) >= 1<<62 {
		c.Refuse("div of a huge integer by a float, which Ruby 3.1 rounds differently")
	}
	quotient := division().apply(c, left, right)
	if x, ok := quotient.(float64); ok {
		return Truncate(c.Machine, math.Floor(x))
	}
	return quotient
}

func power(c vm.Call) vm.Value {
	base := c.Self
	exponent := c.Args[0]
	switch {
	case !isNumber(exponent):
		return sendCoerced(c)
	case isFloat(base) || isFloat(exponent):
		return floatPower(c, asFloat(base), asFloat(exponent))
	}
	times, isSmall := exponent.(int)
	if !isSmall || times < 0 {
		c.Refuse("an integer to a negative or a huge power")
	}
	n := Big(base)
	bitsOfResult := float64(max(n.BitLen()-1, 0)) * float64(times)
	// The bound keeps the conversion from overflowing, and still lets the estimate exceed the limit.
	reserveBits(c.Machine, int(min(bitsOfResult, maxBits+1)))
	return vm.Integer(new(big.Int).Exp(n, Big(times), nil))
}

func coerce(c vm.Call) vm.Value {
	other := c.Args[0]
	if isInteger(c.Self) && isInteger(other) {
		return vm.NewArray(other, c.Self)
	}
	return vm.NewArray(ToFloat(c.Machine, other), asFloat(c.Self))
}

// coerced asks the argument for two operands of one kind. It returns nil if the argument has no method coerce.
func coerced(c vm.Call) []vm.Value {
	result, found := c.TrySend(c.Args[0], "coerce", c.Self)
	if !found {
		return nil
	}
	pair, ok := result.(*vm.Array)
	if !ok || len(pair.Items) != 2 {
		c.Refuse("a method coerce that does not give a pair")
	}
	return pair.Items
}

// sendCoerced repeats the running operation on the two operands that the argument's coerce returns.
func sendCoerced(c vm.Call) vm.Value {
	pair := coerced(c)
	if pair == nil {
		other := c.TypeName(c.Args[0])
		if vm.HeaderOf(c.Args[0]) == nil {
			other = c.Inspect(c.Args[0])
		}
		c.Raise("TypeError", "%s can't be coerced into %s", other, c.TypeName(c.Self))
	}
	if c.Name == "modulo" {
		return c.Send(pair[0], "%", pair[1])
	}
	return c.Send(pair[0], c.Name, pair[1])
}

// compare orders two numbers exactly, even an integer that no float can hold. It reports false if one is NaN.
func compare(left, right vm.Value) (order int, ordered bool) {
	a, leftIsSmall := left.(int)
	b, rightIsSmall := right.(int)
	if leftIsSmall && rightIsSmall {
		return cmp.Compare(a, b), true
	}
	x, y := asFloat(left), asFloat(right)
	if x != y || isFloat(left) && isFloat(right) {
		return cmp.Compare(x, y), !math.IsNaN(x) && !math.IsNaN(y)
	}
	// Two numbers that round to the same float may still differ.
	return exact(left).Cmp(exact(right)), true
}

func exact(v vm.Value) *big.Float {
	if x, ok := v.(float64); ok {
		return big.NewFloat(x)
	}
	return new(big.Float).SetInt(Big(v))
}

func comparisonMethods() vm.Methods {
	return vm.Methods{
		"<":  relation(func(order int) bool { return order < 0 }),
		"<=": relation(func(order int) bool { return order <= 0 }),
		">":  relation(func(order int) bool { return order > 0 }),
		">=": relation(func(order int) bool { return order >= 0 }),
		"== ===": vm.Func(1, 1, func(c vm.Call) vm.Value {
			other := c.Args[0]
			if !isNumber(other) {
				return vm.Truthy(c.Send(other, "==", c.Self))
			}
			order, ordered := compare(c.Self, other)
			return ordered && order == 0
		}),
		"<=>": vm.Func(1, 1, func(c vm.Call) vm.Value {
			if !isNumber(c.Args[0]) {
				if isFloat(c.Self) && math.IsInf(asFloat(c.Self), 0) && c.RespondsTo(c.Args[0], "infinite?") {
					c.Refuse("comparing infinity with an object that has infinite?")
				}
				return compareCoerced(c)
			}
			if order, ordered := compare(c.Self, c.Args[0]); ordered {
				return order
			}
			return nil
		}),
	}
}

func compareCoerced(c vm.Call) vm.Value {
	pair := coerced(c)
	if pair == nil {
		return nil
	}
	return c.Send(pair[0], c.Name, pair[1])
}

// relation returns an operator such as "<", which is true if holds accepts the order of its operands.
func relation(holds func(order int) bool) vm.Builtin {
	return vm.Func(1, 1, func(c vm.Call) vm.Value {
		if isNumber(c.Args[0]) {
			order, ordered := compare(c.Self, c.Args[0])
			return ordered && holds(order)
		}
		result := compareCoerced(c)
		if result == nil {
			c.RaiseComparison(c.Self, c.Args[0])
		}
		return result
	})
}
