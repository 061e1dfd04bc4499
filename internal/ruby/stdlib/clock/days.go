package clock

import (
	"math/big"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// days is the Native of the Rational that one date minus another gives. No other Rational can be made, and this one can
// only be converted and compared.
type days struct{ *big.Rat }

func daysBetween(c vm.Call, later, earlier date) vm.Value {
	nanosecondsPerDay := big.NewInt(secondsPerDay * 1e9)
	seconds := big.NewInt(later.Unix() - earlier.Unix())
	nanoseconds := seconds.Mul(seconds, big.NewInt(1e9))
	nanoseconds.Add(nanoseconds, big.NewInt(int64(later.Nanosecond()-earlier.Nanosecond())))
	difference := new(big.Rat).SetFrac(nanoseconds, nanosecondsPerDay)
	return c.Freeze(vm.NewObject(c.Class("Rational"), days{difference}))
}

func daysDefinition() vm.Definition {
	return vm.Definition{Name: "Rational", Superclass: "Numeric", Methods: vm.Methods{
		"to_i": vm.Method(0, 0, func(_ vm.Call, d days) vm.Value { return int(new(big.Int).Quo(d.Num(), d.Denom()).Int64()) }),
		"to_f": vm.Method(0, 0, func(_ vm.Call, d days) vm.Value {
			nearest, _ := d.Float64()
			return nearest
		}),
		"to_s":    vm.Method(0, 0, func(_ vm.Call, d days) vm.Value { return ascii(d.String()) }),
		"inspect": vm.Method(0, 0, func(_ vm.Call, d days) vm.Value { return ascii("(" + d.String() + ")") }),
		"<=>":     vm.Method(1, 1, func(c vm.Call, d days) vm.Value { return compareDays(c, d) }),
		"==":      vm.Method(1, 1, func(c vm.Call, d days) vm.Value { return compareDays(c, d) == 0 }),
	}}
}

func compareDays(c vm.Call, d days) int {
	if whole, isInteger := c.Args[0].(int); isInteger {
		return d.Cmp(big.NewRat(int64(whole), 1))
	}
	other, isDays := vm.As[days](c.Args[0])
	if !isDays {
		c.Refuse("comparing a Rational with anything but an Integer or a Rational")
	}
	return d.Cmp(other.Rat)
}
