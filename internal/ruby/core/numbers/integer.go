package numbers

import (
	"math/big"
	"strconv"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

func integerMethods() vm.Methods {
	return vm.Methods{
		"to_s inspect":              vm.Func(0, 1, integerText),
		"to_i to_int ord numerator": vm.Func(0, 0, itself),
		"denominator":               always(1),
		"integer?":                  always(true),
		"even?":                     vm.Func(0, 0, func(c vm.Call) vm.Value { return !isOdd(c.Self) }),
		"odd?":                      vm.Func(0, 0, func(c vm.Call) vm.Value { return isOdd(c.Self) }),
		"succ next":                 vm.Func(0, 0, func(c vm.Call) vm.Value { return addition().apply(c, c.Self, 1) }),
		"pred":                      vm.Func(0, 0, func(c vm.Call) vm.Value { return addition().apply(c, c.Self, -1) }),
		"div":                       vm.Func(1, 1, floorDivide),
		"remainder":                 vm.Func(1, 1, remainder),
		"pow":                       vm.Func(1, 2, modularPower),
		"gcd":                       vm.Func(1, 1, func(c vm.Call) vm.Value { return vm.Integer(greatestDivisor(c)) }),
		"lcm":                       vm.Func(1, 1, leastMultiple),
		"digits":                    vm.Func(0, 1, digits),
		"chr":                       vm.Func(0, 1, character),
		"size": vm.Func(0, 0, func(c vm.Call) vm.Value {
			// A small integer takes a word of 8 bytes.
			bytes := (Big(c.Self).BitLen() + 7) / 8
			return max(8, bytes)
		}),
		"times": vm.Func(0, 0, func(c vm.Call) vm.Value {
			last := addition().apply(c, c.Self, -1)
			return count(c, 0, last, 1)
		}),
		"upto":   vm.Func(1, 1, func(c vm.Call) vm.Value { return count(c, c.Self, c.Args[0], 1) }),
		"downto": vm.Func(1, 1, func(c vm.Call) vm.Value { return count(c, c.Self, c.Args[0], -1) }),
	}
}

func isOdd(v vm.Value) bool {
	if n, ok := v.(int); ok {
		return n&1 == 1
	}
	return Big(v).Bit(0) == 1
}

func integerText(c vm.Call) vm.Value {
	base := 10
	if len(c.Args) > 0 {
		base = c.ToInt(c.Args[0])
		checkBase(c.Machine, base)
	}
	if n, ok := c.Self.(int); ok {
		return vm.NewEncoded(strconv.FormatInt(int64(n), base), vm.ASCII)
	}
	n := Big(c.Self)
	reserveBits(c.Machine, n.BitLen())
	return vm.NewEncoded(n.Text(base), vm.ASCII)
}

// enumerator returns an enumerator for the running method, which was called without a block.
func enumerator(c vm.Call) vm.Value {
	c.Args = append([]vm.Value{vm.Symbol(c.Name)}, c.Args...)
	return c.SendWith(c.Self, "enum_for", c.Arguments)
}

// count yields the integers from first on, in steps, until they pass the limit.
func count(c vm.Call, first, limit, step vm.Value) vm.Value {
	if c.Block == nil {
		return enumerator(c)
	}
	if !isNumber(limit) {
		c.Refuse("counting up to a value of the class %s", c.TypeName(limit))
	}
	direction := 1
	if asFloat(step) < 0 {
		direction = -1
	}
	add := addition()
	for n := first; ; n = add.apply(c, n, step) {
		if order, ordered := compare(n, limit); ordered && order == direction {
			return c.Self
		}
		c.Yield(c.Block, n)
	}
}

// integerOperands returns the receiver and the argument, and refuses an argument that is not an Integer.
func integerOperands(c vm.Call) (a, b *big.Int) {
	if !isInteger(c.Args[0]) {
		c.Refuse("Integer#%s with an argument of the class %s", c.Name, c.TypeName(c.Args[0]))
	}
	a, b = Big(c.Self), Big(c.Args[0])
	reserveBits(c.Machine, a.BitLen()+b.BitLen())
	return a, b
}

func remainder(c vm.Call) vm.Value {
	a, b := integerOperands(c)
	if b.Sign() == 0 {
		raiseZeroDivision(c)
	}
	return vm.Integer(new(big.Int).Rem(a, b))
}

func modularPower(c vm.Call) vm.Value {
	if len(c.Args) == 1 {
		c.Name = "**"
		return power(c)
	}
	base, exponent := integerOperands(c)
	if !isInteger(c.Args[1]) || exponent.Sign() < 0 || Big(c.Args[1]).Sign() <= 0 {
		c.Refuse("Integer#pow with this exponent or modulus")
	}
	modulus := Big(c.Args[1])
	words := modulus.BitLen()/64 + 1
	c.Spend(exponent.BitLen() * (1 + words*words/64))
	return vm.Integer(new(big.Int).Exp(base, exponent, modulus))
}

func greatestDivisor(c vm.Call) *big.Int {
	a, b := integerOperands(c)
	return new(big.Int).GCD(nil, nil, a, b)
}

func leastMultiple(c vm.Call) vm.Value {
	divisor := greatestDivisor(c)
	if divisor.Sign() == 0 {
		return 0
	}
	product := new(big.Int).Mul(Big(c.Self), Big(c.Args[0]))
	product.Abs(product)
	return vm.Integer(product.Quo(product, divisor))
}

func digits(c vm.Call) vm.Value {
	base := 10
	if len(c.Args) > 0 {
		small, ok := c.Args[0].(int)
		if !ok || small < 2 {
			c.Refuse("Integer#digits in this base")
		}
		base = small
	}
	rest := new(big.Int).Set(Big(c.Self))
	if rest.Sign() < 0 {
		c.Raise("Math::DomainError", "out of domain")
	}
	result := vm.NewArray()
	for len(result.Items) == 0 || rest.Sign() > 0 {
		c.Spend(1 + rest.BitLen()/512)
		_, digit := rest.QuoRem(rest, Big(base), new(big.Int))
		result.Items = append(result.Items, vm.Integer(digit))
	}
	return result
}

func integerRoot(c vm.Call) vm.Value {
	n := Big(ToInteger(c.Machine, c.Args[0]))
	if n.Sign() < 0 {
		raiseDomainError(c, "isqrt")
	}
	reserveBits(c.Machine, 4*n.BitLen())
	return vm.Integer(new(big.Int).Sqrt(n))
}

func character(c vm.Call) vm.Value {
	if len(c.Args) > 0 {
		// force_encoding turns the argument into an encoding, or rejects it.
		encoded := c.Send(vm.NewString(""), "force_encoding", c.Args[0]).(*vm.String)
		return Character(c.Machine, c.Self, encoded.Encoding)
	}
	if code, ok := c.Self.(int); ok && code < utf8.RuneSelf {
		return Character(c.Machine, code, vm.ASCII)
	}
	return Character(c.Machine, c.Self, vm.Binary)
}

// Character returns the string of one code point, or raises RangeError if the encoding has no such code point.
func Character(m *vm.Machine, number vm.Value, encoding vm.Encoding) *vm.String {
	code, isSmall := number.(int)
	switch {
	case !isSmall:
		m.Raise("RangeError", "bignum out of char range")
	case code < 0, code > utf8.MaxRune, encoding == vm.Binary && code > 0xff, encoding == vm.ASCII && code >= utf8.RuneSelf:
		m.Raise("RangeError", "%d out of char range", code)
	case encoding != vm.UTF8:
		return vm.NewEncoded(string([]byte{byte(code)}), encoding)
	case !utf8.ValidRune(rune(code)):
		m.Raise("RangeError", "invalid codepoint 0x%X in UTF-8", code)
	}
	return vm.NewString(string(rune(code)))
}
