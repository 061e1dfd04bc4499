package numbers

import (
	"math"
	"math/big"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// Ruby takes powers and logarithms from the C library, whose last digit often differs from Go's.
// That library gives the nearest float unless the true result is almost half way between two.
// So we compute with more bits, and refuse the results that are close to a tie.
const (
	workingBits = 128
	tieMargin   = 0.02
	// stepsPerSeries is the approximate cost of summing one series, in steps of the run's work limit.
	stepsPerSeries = 500
)

func mathFunctions() vm.Methods {
	return vm.Methods{
		"sqrt": vm.Func(1, 1, func(c vm.Call) vm.Value {
			root := math.Sqrt(notNegative(c, 0))
			// Go's root of -0.0 is -0.0, and Ruby's is 0.0.
			return math.Abs(root)
		}),
		"exp": vm.Func(1, 1, func(c vm.Call) vm.Value {
			x := mathArgument(c, 0)
			if !isFinite(x) {
				return math.Exp(x)
			}
			return nearestExponential(c, toBigFloat(x))
		}),
		"log": vm.Func(1, 2, func(c vm.Call) vm.Value {
			result := logarithm(c, notNegative(c, 0), toBigFloat(1))
			if len(c.Args) > 1 {
				result /= logarithm(c, notNegative(c, 1), toBigFloat(1))
			}
			return result
		}),
		"log2":  vm.Func(1, 1, func(c vm.Call) vm.Value { return logarithm(c, notNegative(c, 0), preciseLog(2)) }),
		"log10": vm.Func(1, 1, decimalLogarithm),
	}
}

func mathArgument(c vm.Call, i int) float64 {
	v := c.Args[i]
	if !isNumber(v) && !c.IsA(v, c.Class("Numeric")) {
		c.Raise("TypeError", "can't convert %s into Float", c.TypeName(v))
	}
	x := ToFloat(c.Machine, v)
	if isInteger(v) && math.Abs(x) > 0x1p1000 {
		c.Refuse("Math.%s of an integer that is too large for a float", c.Name)
	}
	return x
}

func notNegative(c vm.Call, i int) float64 {
	x := mathArgument(c, i)
	if x < 0 {
		raiseDomainError(c, c.Name)
	}
	return x
}

func raiseDomainError(c vm.Call, name string) {
	c.Raise("Math::DomainError", "Numerical argument is out of domain - %s", name)
}

// logarithm returns the natural logarithm of x divided by the natural logarithm of the base.
func logarithm(c vm.Call, x float64, logOfBase *big.Float) float64 {
	if x == 0 || x == 1 || !isFinite(x) {
		return math.Log(x)
	}
	result := preciseLog(x)
	return roundToFloat(c, result.Quo(result, logOfBase))
}

// decimalLogarithm answers only for powers of ten, since the C library is less careful with this function.
func decimalLogarithm(c vm.Call) vm.Value {
	x := notNegative(c, 0)
	exponent := math.Round(math.Log10(x))
	// 1e22 is the largest power of ten that a float holds exactly.
	if isFinite(exponent) && (exponent < 0 || exponent > 22 || math.Pow10(int(exponent)) != x) {
		c.Refuse("Math.log10 of a number that is no power of ten")
	}
	return exponent
}

func floatPower(c vm.Call, base, exponent float64) float64 {
	switch {
	case base < 0 && exponent != math.Trunc(exponent):
		c.Refuse("a power that is a complex number")
	case base == 0 && math.IsNaN(exponent):
		c.Refuse("zero to a power that is no number")
	case exponent == 2:
		return base * base
	case base == 0 || exponent == 0 || !isFinite(base) || !isFinite(exponent):
		return math.Pow(base, exponent)
	}
	product := preciseLog(math.Abs(base))
	result := nearestExponential(c, product.Mul(product, toBigFloat(exponent)))
	if base < 0 && math.Mod(exponent, 2) != 0 {
		return -result
	}
	return result
}

func toBigFloat(x float64) *big.Float { return new(big.Float).SetPrec(workingBits).SetFloat64(x) }

// roundToFloat rounds a result to a float.
func roundToFloat(c vm.Call, result *big.Float) float64 {
	c.Spend(stepsPerSeries)
	x, _ := result.Float64()
	if !isFinite(x) {
		return x
	}
	side := result.Cmp(toBigFloat(x))
	neighbour := math.Nextafter(x, math.Inf(side))
	offset := toBigFloat(0).Sub(result, toBigFloat(x))
	// share is how far the result lies on the way from x to its neighbour, so 0.5 is a tie.
	share, _ := offset.Quo(offset, toBigFloat(neighbour-x)).Float64()
	if share > 0.5-tieMargin {
		c.Refuse("a result of %s whose last digit depends on the C library", c.Name)
	}
	return x
}

func nearestExponential(c vm.Call, x *big.Float) float64 {
	// Beyond this the result is zero or infinite as a float.
	const maxExponent = 800
	if rough, _ := x.Float64(); math.Abs(rough) > maxExponent {
		return math.Exp(rough)
	}
	return roundToFloat(c, preciseExp(x))
}

// preciseExp sums the Taylor series for a small fraction of x, and squares the sum back up.
func preciseExp(x *big.Float) *big.Float {
	const halvings, terms = 16, 16
	small := toBigFloat(0).SetMantExp(x, -halvings)
	sum := toBigFloat(1)
	term := toBigFloat(1)
	for i := 1; i <= terms; i++ {
		term.Mul(term, small)
		term.Quo(term, toBigFloat(float64(i)))
		sum.Add(sum, term)
	}
	for range halvings {
		sum.Mul(sum, sum)
	}
	return sum
}

// preciseLog improves Go's logarithm by Newton's method.
func preciseLog(x float64) *big.Float {
	fraction, exponent := math.Frexp(x)
	estimate := toBigFloat(math.Log(fraction) + float64(exponent)*math.Ln2)
	if x == 1 {
		return toBigFloat(0)
	}
	for range 2 {
		ratio := toBigFloat(x)
		ratio.Quo(ratio, preciseExp(estimate))
		ratio.Sub(ratio, toBigFloat(1))
		estimate.Add(estimate, ratio)
	}
	return estimate
}
