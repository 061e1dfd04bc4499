package ruby

import (
	"math"
	"math/big"
)

const maxIntegerBits = 1 << 16

func isNumber(v object) bool { return is[int](v) || is[float64](v) || is[*big.Int](v) }

func toBig(v object) *big.Int {
	if n, ok := v.(int); ok {
		return big.NewInt(int64(n))
	}
	return v.(*big.Int)
}

// integer returns n as an int if it fits one.
func (in *interp) integer(n *big.Int) object {
	if n.IsInt64() && int64(int(n.Int64())) == n.Int64() {
		return int(n.Int64())
	}
	in.checkBits(float64(n.BitLen()))
	in.spend(n.BitLen() / 16)
	return n
}

func (in *interp) checkBits(bits float64) {
	if bits > maxIntegerBits {
		in.stop("this integer has more than %d bits, which is the limit", maxIntegerBits)
	}
}

func (in *interp) toFloat(v object) float64 {
	switch n := v.(type) {
	case int:
		return float64(n)
	case *big.Int:
		f, _ := n.Float64()
		return f
	}
	return need[float64](in, v)
}

func (in *interp) truncate(f float64) object {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		in.raise("FloatDomainError", "%s is no integer", floatText(f))
	}
	n, _ := big.NewFloat(f).Int(nil)
	return in.integer(n)
}

func (in *interp) arithmetic(operator string, a, b object) object {
	x, xSmall := a.(int)
	y, ySmall := b.(int)
	if xSmall && ySmall && x == int(int32(x)) && y == int(int32(y)) && math.MaxInt > math.MaxInt32 {
		switch operator {
		case "+":
			return x + y
		case "-":
			return x - y
		case "*":
			return x * y
		}
	}
	if !isNumber(b) {
		in.raise("TypeError", "%s cannot be used as a number, after %s", describe(b), operator)
	}
	if is[float64](a) || is[float64](b) {
		return in.floatArithmetic(operator, in.toFloat(a), in.toFloat(b))
	}
	return in.integer(in.bigArithmetic(operator, toBig(a), toBig(b)))
}

func (in *interp) floatArithmetic(operator string, x, y float64) float64 {
	switch operator {
	case "+":
		return x + y
	case "-":
		return x - y
	case "*":
		return x * y
	case "/":
		return x / y
	case "%":
		rest := math.Mod(x, y)
		if rest*y < 0 {
			rest += y
		}
		return rest
	case "**":
		return in.floatPower(x, y)
	}
	in.raise("NoMethodError", "a Float has no operator %s", operator)
	return 0
}

// floatPower rounds once, as the C library does. Go's Pow may differ in the last digit.
func (in *interp) floatPower(x, y float64) float64 {
	switch {
	case y == 0.5 && x >= 0:
		return math.Sqrt(x)
	case y != math.Trunc(y) || math.Abs(y) > 2048 || math.IsNaN(x) || math.IsInf(x, 0) || x == 0 && y < 0:
		in.refuse("this power of a Float")
	}
	power := big.NewFloat(1).SetPrec(256)
	for range int(math.Abs(y)) {
		in.spend(1)
		power.Mul(power, big.NewFloat(x))
	}
	if y < 0 {
		power.Quo(big.NewFloat(1), power)
	}
	f, _ := power.Float64()
	return f
}

func (in *interp) bigArithmetic(operator string, x, y *big.Int) *big.Int {
	z := new(big.Int)
	switch operator {
	case "+":
		return z.Add(x, y)
	case "-":
		return z.Sub(x, y)
	case "*":
		return z.Mul(x, y)
	case "&":
		return z.And(x, y)
	case "|":
		return z.Or(x, y)
	case "^":
		return z.Xor(x, y)
	case "<<", ">>":
		bits := in.toInt(in.integer(z.Abs(y)))
		if (operator == ">>") == (y.Sign() >= 0) {
			return z.Rsh(x, uint(bits))
		}
		in.checkBits(float64(bits))
		return z.Lsh(x, uint(bits))
	case "**":
		if y.Sign() < 0 {
			in.refuse("a negative power of an Integer, which is a Rational")
		}
		in.checkBits(float64(max(x.BitLen()-1, 0)) * in.toFloat(y))
		return z.Exp(x, y, nil)
	}
	if y.Sign() == 0 {
		in.raise("ZeroDivisionError", "an integer cannot be divided by 0")
	}
	quotient, rest := z.QuoRem(x, y, new(big.Int))
	if rest.Sign()*y.Sign() < 0 {
		quotient.Sub(quotient, big.NewInt(1))
		rest.Add(rest, y)
	}
	if operator == "/" {
		return quotient
	}
	return rest
}

const logarithmTerms = 60

// logarithm is log, log2 or log10, rounded once. Go's own can be a digit off
// where the C library's is exact, and templates round such results up and down.
func logarithm(x float64, name string) float64 {
	if x == 0 || math.IsInf(x, 0) || math.IsNaN(x) {
		return math.Log(x)
	}
	result := naturalLog(x)
	switch name {
	case "log2":
		result.Quo(result, naturalLog(2))
	case "log10":
		result.Quo(result, naturalLog(10))
	}
	f, _ := result.Float64()
	return f
}

func naturalLog(x float64) *big.Float {
	precise := func(f float64) *big.Float { return new(big.Float).SetPrec(160).SetFloat64(f) }
	// ln m is 2 (z + z³/3 + z⁵/5 + …) for z = (m-1)/(m+1).
	series := func(m float64) *big.Float {
		z := precise(m - 1)
		z.Quo(z, precise(0).Add(precise(m), precise(1)))
		sum, square := precise(0), precise(0).Mul(z, z)
		for i := range logarithmTerms {
			sum.Add(sum, precise(0).Quo(z, precise(float64(i)+0.5)))
			z.Mul(z, square)
		}
		return sum
	}
	fraction, exponent := math.Frexp(x)
	whole := series(2)
	return whole.Add(whole.Mul(whole, precise(float64(exponent-1))), series(2*fraction))
}
