package numbers

import (
	"math/big"
	"math/bits"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

func bitMethods() vm.Methods {
	return vm.Methods{
		"&":        bitwise(func(a, b int) (int, bool) { return a & b, true }, (*big.Int).And),
		"|":        bitwise(func(a, b int) (int, bool) { return a | b, true }, (*big.Int).Or),
		"^":        bitwise(func(a, b int) (int, bool) { return a ^ b, true }, (*big.Int).Xor),
		"~":        vm.Func(0, 0, func(c vm.Call) vm.Value { return subtraction().apply(c, -1, c.Self) }),
		"<<":       vm.Func(1, 1, func(c vm.Call) vm.Value { return shiftLeft(c, bitCount(c)) }),
		">>":       vm.Func(1, 1, func(c vm.Call) vm.Value { return shiftLeft(c, -bitCount(c)) }),
		"allbits?": maskTest(func(common, mask *big.Int) bool { return common.Cmp(mask) == 0 }),
		"anybits?": maskTest(func(common, _ *big.Int) bool { return common.Sign() != 0 }),
		"nobits?":  maskTest(func(common, _ *big.Int) bool { return common.Sign() == 0 }),
		"[]": vm.Func(1, 2, func(c vm.Call) vm.Value {
			if len(c.Args) > 1 {
				c.Refuse("reading several bits of an integer at once")
			}
			position := bitCount(c)
			if position < 0 {
				return 0
			}
			return int(Big(c.Self).Bit(position))
		}),
		"bit_length": vm.Func(0, 0, func(c vm.Call) vm.Value {
			n := Big(c.Self)
			if n.Sign() < 0 {
				n = new(big.Int).Not(n)
			}
			return n.BitLen()
		}),
	}
}

func bitwise(small func(a, b int) (int, bool), large func(result, a, b *big.Int) *big.Int) vm.Builtin {
	operation := operator{small: small, large: large}
	return vm.Func(1, 1, func(c vm.Call) vm.Value {
		if isFloat(c.Args[0]) {
			c.Raise("TypeError", "%s can't be coerced into Integer", c.Inspect(c.Args[0]))
		}
		return operation.apply(c, c.Self, c.Args[0])
	})
}

func maskTest(holds func(common, mask *big.Int) bool) vm.Builtin {
	return vm.Func(1, 1, func(c vm.Call) vm.Value {
		n, mask := integerOperands(c)
		return holds(new(big.Int).And(n, mask), mask)
	})
}

func bitCount(c vm.Call) int {
	n, ok := c.Args[0].(int)
	if !ok || n > maxBits || n < -maxBits {
		c.Refuse("Integer#%s with anything but a small integer", c.Name)
	}
	return n
}

func shiftLeft(c vm.Call, places int) vm.Value {
	if n, ok := c.Self.(int); ok {
		if places <= 0 {
			return n >> -places
		}
		// The result fits an int if shifting it back gives the same number.
		if places < bits.UintSize && n<<places>>places == n {
			return n << places
		}
	}
	n := Big(c.Self)
	reserveBits(c.Machine, n.BitLen()+max(places, 0))
	if places < 0 {
		return vm.Integer(new(big.Int).Rsh(n, uint(-places)))
	}
	return vm.Integer(new(big.Int).Lsh(n, uint(places)))
}
