// Package numbers holds Numeric, Integer, Float, Math and Random.
//
// There is no Rational or Complex, so any operation that would return one is refused.
package numbers

import (
	"maps"
	"math"
	"math/big"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

type constants = map[string]func(*vm.Machine) vm.Value

// Definitions returns the classes of this package.
func Definitions() []vm.Definition {
	integerClass := func(m *vm.Machine) vm.Value { return m.Class("Integer") }
	return append(randomDefinitions(),
		vm.Definition{Name: "Object", Constants: constants{"Fixnum": integerClass, "Bignum": integerClass}},
		vm.Definition{Name: "Kernel", IsModule: true, Functions: conversionFunctions()},
		vm.Definition{Name: "Numeric", Methods: numericMethods()},
		vm.Definition{
			Name:         "Integer",
			Methods:      merge(arithmeticMethods(), comparisonMethods(), roundingMethods(), integerMethods(), bitMethods()),
			ClassMethods: vm.Methods{"sqrt": vm.Func(1, 1, integerRoot)},
		},
		vm.Definition{
			Name:      "Float",
			Methods:   merge(arithmeticMethods(), comparisonMethods(), roundingMethods(), floatMethods()),
			Constants: floatConstants(),
		},
		vm.Definition{
			Name: "Math", IsModule: true, Functions: mathFunctions(),
			Constants: constants{"PI": constant(math.Pi), "E": constant(math.E)},
		},
		vm.Definition{Name: "Math::DomainError", Superclass: "ArgumentError"},
	)
}

func merge(tables ...vm.Methods) vm.Methods {
	merged := vm.Methods{}
	for _, table := range tables {
		maps.Copy(merged, table)
	}
	return merged
}

func constant(v vm.Value) func(*vm.Machine) vm.Value {
	return func(*vm.Machine) vm.Value { return v }
}

func always(v vm.Value) vm.Builtin {
	return vm.Func(0, 0, func(vm.Call) vm.Value { return v })
}

func itself(c vm.Call) vm.Value { return c.Self }

func isInteger(v vm.Value) bool {
	switch v.(type) {
	case int, *big.Int:
		return true
	}
	return false
}

func isFloat(v vm.Value) bool {
	_, ok := v.(float64)
	return ok
}

func isNumber(v vm.Value) bool { return isInteger(v) || isFloat(v) }

func isFinite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

// Big returns an Integer of either size as a big one, which must not be changed.
func Big(v vm.Value) *big.Int {
	if n, ok := v.(int); ok {
		return big.NewInt(int64(n))
	}
	return v.(*big.Int)
}

// asFloat returns the float that is nearest to an Integer or a Float.
func asFloat(v vm.Value) float64 {
	switch v := v.(type) {
	case int:
		return float64(v)
	case *big.Int:
		x, _ := v.Float64()
		return x
	}
	return v.(float64)
}

// maxBits bounds an integer. Dividing or printing one of this size takes a few milliseconds.
const maxBits = 1 << 20

// reserveBits charges for making an integer of the given number of bits, and refuses one beyond the limit.
func reserveBits(m *vm.Machine, bits int) {
	if bits > maxBits {
		m.Refuse("an integer of more than %d bits", maxBits)
	}
	words := bits / 64
	// Multiplying, dividing and printing take time in the square of the size.
	m.Spend(1 + words + words*words/1024)
}
