package numbers

import (
	"math"
	"math/big"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

func roundingMethods() vm.Methods {
	return vm.Methods{
		"floor":    vm.Func(0, 1, func(c vm.Call) vm.Value { return roundTo(c, big.ToNegativeInf) }),
		"ceil":     vm.Func(0, 1, func(c vm.Call) vm.Value { return roundTo(c, big.ToPositiveInf) }),
		"truncate": vm.Func(0, 1, func(c vm.Call) vm.Value { return roundTo(c, big.ToZero) }),
		"round": vm.Func(0, 2, func(c vm.Call) vm.Value {
			half := c.Options("half")["half"]
			c.CheckArity(len(c.Args), 0, 1)
			switch half {
			case nil, vm.Symbol("up"):
				return roundTo(c, big.ToNearestAway)
			case vm.Symbol("even"):
				return roundTo(c, big.ToNearestEven)
			}
			return c.Refuse("this way to round a half")
		}),
	}
}

func roundTo(c vm.Call, mode big.RoundingMode) vm.Value {
	places := 0
	if len(c.Args) > 0 {
		places = c.ToInt(c.Args[0])
	}
	if places < -15 || places > math.MaxInt32 {
		c.Refuse("rounding to %d places", places)
	}
	x, isFloat := c.Self.(float64)
	switch {
	case !isFloat:
		return roundInteger(c, c.Self, places, mode)
	case places > 0:
		return roundFraction(c, x, places, mode)
	case places < 0 && (mode == big.ToNearestAway || mode == big.ToNearestEven):
		return roundInteger(c, Truncate(c.Machine, x), places, mode)
	}
	whole := Truncate(c.Machine, wholeFloat(x, mode))
	return roundInteger(c, whole, places, mode)
}

func wholeFloat(x float64, mode big.RoundingMode) float64 {
	switch mode {
	case big.ToNegativeInf:
		return math.Floor(x)
	case big.ToPositiveInf:
		return math.Ceil(x)
	case big.ToZero:
		return math.Trunc(x)
	case big.ToNearestEven:
		return math.RoundToEven(x)
	}
	return math.Round(x)
}

// roundInteger rounds to tens, hundreds and so on, if places is negative.
func roundInteger(c vm.Call, n vm.Value, places int, mode big.RoundingMode) vm.Value {
	if places >= 0 {
		return n
	}
	unit := int(math.Pow10(-places))
	units := division().apply(c, n, unit)
	rest := modulo().apply(c, n, unit).(int)
	isNegative := asFloat(n) < 0
	if mode == big.ToZero && asFloat(n) < -1<<61 {
		c.Refuse("truncating a huge negative integer, which Ruby 3.1 gets wrong")
	}
	var goesUp bool
	switch mode {
	case big.ToPositiveInf:
		goesUp = rest > 0
	case big.ToZero:
		goesUp = rest > 0 && isNegative
	case big.ToNearestAway:
		goesUp = 2*rest > unit || 2*rest == unit && !isNegative
	case big.ToNearestEven:
		goesUp = 2*rest > unit || 2*rest == unit && isOdd(units)
	}
	if goesUp {
		units = addition().apply(c, units, 1)
	}
	return multiplication().apply(c, units, unit)
}

// roundFraction rounds to decimal places. Like Ruby it works in floats, so that 2.675 counts as the tie that it is written as.
func roundFraction(c vm.Call, x float64, places int, mode big.RoundingMode) float64 {
	if !isFinite(x) || x == 0 {
		return x
	}
	scale := math.Pow10(places)
	size := math.Abs(x)
	isTooPrecise := places > 14 || size*scale >= 1e15
	isTiny := size*scale < 1e-1 && size < 1e-3
	if isTooPrecise || isTiny || mode == big.ToNearestEven {
		c.Refuse("rounding this float to %d places", places)
	}
	units := wholeFloat(x*scale, mode)
	// Scaling rounds too, and may have left the product just below a rounding boundary that x itself has reached.
	switch {
	case mode == big.ToNearestAway:
		if (math.Abs(units)+0.5)/scale <= size {
			units += math.Copysign(1, x)
		}
	case mode == big.ToNegativeInf || mode == big.ToZero && x > 0:
		if (units+1)/scale <= x {
			units++
		}
	}
	return units / scale
}
