package numbers

import (
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// epsilon is the distance from 1 to the next float.
const epsilon = 0x1p-52

func floatConstants() constants {
	return constants{
		"INFINITY": constant(math.Inf(1)), "NAN": constant(math.NaN()), "EPSILON": constant(epsilon),
		"MAX": constant(math.MaxFloat64), "MIN": constant(0x1p-1022),
		"DIG": constant(15), "MANT_DIG": constant(53), "RADIX": constant(2),
		"MAX_EXP": constant(1024), "MIN_EXP": constant(-1021), "MAX_10_EXP": constant(308), "MIN_10_EXP": constant(-307),
	}
}

func floatMethods() vm.Methods {
	return vm.Methods{
		"to_s inspect": vm.Method(0, 0, func(_ vm.Call, x float64) vm.Value { return vm.NewEncoded(FloatText(x), vm.ASCII) }),
		"to_i to_int":  vm.Method(0, 0, func(c vm.Call, x float64) vm.Value { return Truncate(c.Machine, x) }),
		"nan?":         vm.Method(0, 0, func(_ vm.Call, x float64) vm.Value { return math.IsNaN(x) }),
		"finite?":      vm.Method(0, 0, func(_ vm.Call, x float64) vm.Value { return isFinite(x) }),
		"positive?":    vm.Method(0, 0, func(_ vm.Call, x float64) vm.Value { return x > 0 }),
		"negative?":    vm.Method(0, 0, func(_ vm.Call, x float64) vm.Value { return x < 0 }),
		"next_float":   vm.Method(0, 0, func(_ vm.Call, x float64) vm.Value { return math.Nextafter(x, math.Inf(1)) }),
		"prev_float":   vm.Method(0, 0, func(_ vm.Call, x float64) vm.Value { return math.Nextafter(x, math.Inf(-1)) }),
		"eql?":         vm.Func(1, 1, func(c vm.Call) vm.Value { return c.Self == c.Args[0] }),
		"hash":         vm.Func(0, 0, func(c vm.Call) vm.Value { return c.HashCode(c.Self) }),
		"quo":          vm.Func(1, 1, floatDivide),
		"infinite?": vm.Method(0, 0, func(_ vm.Call, x float64) vm.Value {
			if math.IsInf(x, 0) {
				return int(math.Copysign(1, x))
			}
			return nil
		}),
	}
}

// FloatText is Float#to_s.
func FloatText(x float64) string {
	size := math.Abs(x)
	switch {
	case math.IsNaN(x):
		return "NaN"
	case math.IsInf(x, 1):
		return "Infinity"
	case math.IsInf(x, -1):
		return "-Infinity"
	case size >= 1e15 && size == math.Trunc(size) || size < 1e-4 && size != 0:
		mantissa, exponent, _ := strings.Cut(strconv.FormatFloat(x, 'e', -1, 64), "e")
		return withFraction(mantissa) + "e" + exponent
	}
	return withFraction(strconv.FormatFloat(x, 'f', -1, 64))
}

func withFraction(digits string) string {
	if strings.Contains(digits, ".") {
		return digits
	}
	return digits + ".0"
}

// Truncate is Float#to_i.
func Truncate(m *vm.Machine, x float64) vm.Value {
	if !isFinite(x) {
		m.Raise("FloatDomainError", "%s", FloatText(x))
	}
	if math.Abs(x) < math.MaxInt {
		return int(x)
	}
	n, _ := big.NewFloat(x).Int(nil)
	return vm.Integer(n)
}
