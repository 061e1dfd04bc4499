package core

import "github.com/bunraku-project/bunraku/internal/ruby/vm"

// singletons returns the classes of nil, true and false, the module Comparable, and the constants that name the version.
func singletons() []vm.Definition {
	return []vm.Definition{
		{Name: "NilClass", Methods: nilMethods()},
		{Name: "TrueClass", Methods: logicMethods("true")},
		{Name: "FalseClass", Methods: logicMethods("false")},
		{Name: "Comparable", Methods: comparableMethods()},
		{Name: "Object", Constants: map[string]func(*vm.Machine) vm.Value{
			"RUBY_VERSION": frozenText(Version),
			"RUBY_ENGINE":  frozenText("ruby"),
		}},
	}
}

// Version is the release of Ruby whose behaviour the interpreter has.
const Version = "3.1.2"

func frozenText(text string) func(*vm.Machine) vm.Value {
	return func(m *vm.Machine) vm.Value { return m.Freeze(vm.NewEncoded(text, vm.ASCII)) }
}

func logicMethods(text string) vm.Methods {
	return vm.Methods{
		"to_s inspect": vm.Func(0, 0, func(c vm.Call) vm.Value { return frozenText(text)(c.Machine) }),
		"!":            vm.Func(0, 0, func(c vm.Call) vm.Value { return !vm.Truthy(c.Self) }),
		"===":          vm.Func(1, 1, func(c vm.Call) vm.Value { return c.Self == c.Args[0] }),
		"&":            vm.Func(1, 1, func(c vm.Call) vm.Value { return vm.Truthy(c.Self) && vm.Truthy(c.Args[0]) }),
		"|":            vm.Func(1, 1, func(c vm.Call) vm.Value { return vm.Truthy(c.Self) || vm.Truthy(c.Args[0]) }),
		"^":            vm.Func(1, 1, func(c vm.Call) vm.Value { return vm.Truthy(c.Self) != vm.Truthy(c.Args[0]) }),
	}
}

func nilMethods() vm.Methods {
	methods := logicMethods("")
	delete(methods, "to_s inspect")
	methods["to_s"] = vm.Func(0, 0, func(c vm.Call) vm.Value { return frozenText("")(c.Machine) })
	methods["inspect"] = vm.Func(0, 0, func(vm.Call) vm.Value { return vm.NewEncoded("nil", vm.ASCII) })
	methods["nil?"] = vm.Func(0, 0, func(vm.Call) vm.Value { return true })
	methods["=~"] = vm.Func(1, 1, func(vm.Call) vm.Value { return nil })
	methods["to_a"] = vm.Func(0, 0, func(vm.Call) vm.Value { return vm.NewArray() })
	methods["to_h"] = vm.Func(0, 0, func(vm.Call) vm.Value { return vm.NewHash() })
	methods["to_i"] = vm.Func(0, 0, func(vm.Call) vm.Value { return 0 })
	methods["to_f"] = vm.Func(0, 0, func(vm.Call) vm.Value { return 0.0 })
	return methods
}

func comparableMethods() vm.Methods {
	return vm.Methods{
		"<":  vm.Func(1, 1, func(c vm.Call) vm.Value { return c.Compare(c.Self, c.Args[0]) < 0 }),
		"<=": vm.Func(1, 1, func(c vm.Call) vm.Value { return c.Compare(c.Self, c.Args[0]) <= 0 }),
		">":  vm.Func(1, 1, func(c vm.Call) vm.Value { return c.Compare(c.Self, c.Args[0]) > 0 }),
		">=": vm.Func(1, 1, func(c vm.Call) vm.Value { return c.Compare(c.Self, c.Args[0]) >= 0 }),
		"==": vm.Func(1, 1, comparableEqual),
		"between?": vm.Func(2, 2, func(c vm.Call) vm.Value {
			return c.Compare(c.Self, c.Args[0]) >= 0 && c.Compare(c.Self, c.Args[1]) <= 0
		}),
		"clamp": vm.Func(1, 2, clamp),
	}
}

func comparableEqual(c vm.Call) vm.Value {
	other := c.Args[0]
	if vm.Identical(c.Self, other) {
		return true
	}
	var order vm.Value
	// Kernel's <=> asks == in turn, which must not go on for ever.
	c.Visit("==", c.Self, other, func() { order = c.Send(c.Self, "<=>", other) })
	return order != nil && c.Order(order, c.Self, other) == 0
}

func clamp(c vm.Call) vm.Value {
	least := c.Args[0]
	most := c.Arg(1)
	if len(c.Args) == 1 {
		bounds, ok := least.(*vm.Range)
		if !ok {
			c.Raise("TypeError", "wrong argument type %s (expected Range)", c.TypeName(least))
		}
		if bounds.Exclusive && bounds.To != nil {
			c.Raise("ArgumentError", "cannot clamp with an exclusive range")
		}
		least = bounds.From
		most = bounds.To
	}
	if least != nil && most != nil && c.Compare(least, most) > 0 {
		c.Raise("ArgumentError", "min argument must be smaller than max argument")
	}
	if least != nil && c.Compare(c.Self, least) < 0 {
		return least
	}
	if most != nil && c.Compare(c.Self, most) > 0 {
		return most
	}
	return c.Self
}
