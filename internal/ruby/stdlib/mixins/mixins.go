// Package mixins holds Singleton and Forwardable, the standard modules that add methods to a class.
package mixins

import (
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// Definitions returns Singleton and Forwardable.
func Definitions() []vm.Definition {
	return []vm.Definition{
		{
			Name: "Singleton", IsModule: true,
			ClassMethods: vm.Methods{"append_features": vm.Func(1, 1, appendSingleton), "included": vm.Func(1, 1, makeSingleton)},
			Methods: vm.Methods{"clone dup": vm.Func(0, 0, func(c vm.Call) vm.Value {
				return c.Raise("TypeError", "can't %s instance of singleton %s", c.Name, c.ClassName(c.ClassOf(c.Self)))
			})},
		},
		{Name: "Forwardable", IsModule: true, Methods: vm.Methods{
			"def_delegator def_instance_delegator": vm.Method(2, 3, func(c vm.Call, class *vm.Class) vm.Value {
				return delegate(c.Machine, class, c.Args[0], c.Args[1], c.Args[len(c.Args)-1])
			}),
			"def_delegators def_instance_delegators": vm.Method(1, vm.Many, func(c vm.Call, class *vm.Class) vm.Value {
				names := vm.NewArray(append([]vm.Value{}, c.Args[1:]...)...)
				for _, name := range names.Items {
					if text := c.ToName(name); text != "__send__" && text != "__id__" {
						delegate(c.Machine, class, c.Args[0], name, name)
					}
				}
				return names
			}),
			"delegate instance_delegate": vm.Method(1, 1, func(c vm.Call, class *vm.Class) vm.Value {
				for names, accessor := range c.ToHash(c.Args[0]).All(c.Machine) {
					for _, name := range c.Spread(names) {
						delegate(c.Machine, class, accessor, name, name)
					}
				}
				return c.Args[0]
			}),
		}},
	}
}

func appendSingleton(c vm.Call) vm.Value {
	class, ok := c.Args[0].(*vm.Class)
	if !ok || class.IsModule {
		c.Raise("TypeError", "Inclusion of the OO-Singleton module in module %s", c.Inspect(c.Args[0]))
	}
	inherited := c.Send(c.Class("Module"), "instance_method", vm.Symbol("append_features"))
	bound := c.Send(inherited, "bind", c.Self)
	return c.Send(bound, "call", class)
}

// makeSingleton puts "instance" in a module, so that the class may override it and call super.
func makeSingleton(c vm.Call) vm.Value {
	const variable = "@singleton__instance__"
	methods := c.Send(c.Class("Module"), "new").(*vm.Class)
	c.DefineMethod(methods, "instance", vm.Func(0, 0, func(c vm.Call) vm.Value {
		instance, _ := c.InstanceVariable(c.Self, variable)
		if instance == nil {
			instance = c.Send(c.Self, "new")
			c.SetInstanceVariable(c.Self, variable, instance)
		}
		return instance
	}))
	c.DefineMethod(methods, "_load", vm.Func(1, 1, func(c vm.Call) vm.Value { return c.Send(c.Self, "instance") }))
	c.Send(c.Args[0], "private_class_method", vm.Symbol("new"), vm.Symbol("allocate"))
	return c.Send(c.Args[0], "extend", methods)
}

// delegate defines a method, named alias, that forwards its call to the object in accessor, which is an instance variable or a method.
func delegate(m *vm.Machine, class *vm.Class, accessor, method, alias vm.Value) vm.Value {
	const nameCharacters = "_0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	source := m.ToName(accessor)
	target := m.ToName(method)
	name := m.ToName(alias)
	word, isVariable := strings.CutPrefix(source, "@")
	// Ruby evaluates the accessor, so it may be a constant or any other code.
	isName := word != "" && word != "self" && strings.Trim(word, nameCharacters) == ""
	// The capital letters and the digits come before "_" in ASCII.
	if !isName || !isVariable && word[0] < '_' {
		m.Refuse("delegating to %s", source)
	}
	m.DefineMethod(class, name, vm.Func(0, vm.Many, func(c vm.Call) vm.Value {
		if !isVariable {
			return c.SendWith(c.Send(c.Self, source), target, c.Arguments)
		}
		receiver, _ := c.InstanceVariable(c.Self, source)
		return c.SendWith(receiver, target, c.Arguments)
	}))
	return vm.Symbol(name)
}
