package vm

import "slices"

// moduleMethodsDefinition holds the methods of Module that define methods or ask about them.
func moduleMethodsDefinition() Definition {
	notPrivate := func(v visibility) bool { return v != private }
	is := func(wanted visibility) func(visibility) bool {
		return func(v visibility) bool { return v == wanted }
	}
	return Definition{
		Name: "Module",
		Methods: Methods{
			"define_method": Method(1, 2, func(c Call, class *Class) Value {
				defined := c.methodFromArguments(class)
				c.addWithDefaultVisibility(defined, c.frame)
				return Symbol(defined.name)
			}),
			"attr attr_reader attr_writer attr_accessor": Method(0, Many, defineAttributes),
			"alias_method": Method(2, 2, func(c Call, class *Class) Value {
				name := c.ToName(c.Args[0])
				c.aliasMethod(class, name, c.ToName(c.Args[1]))
				return Symbol(name)
			}),
			"undef_method":  eachName((*Machine).undefineMethod),
			"remove_method": eachName((*Machine).removeMethod),
			"method_added method_removed method_undefined": Func(1, 1, returnsNil),

			"public":               visibilitySetter(public),
			"protected":            visibilitySetter(protected),
			"private":              visibilitySetter(private),
			"module_function":      visibilitySetter(moduleFunction),
			"private_class_method": classVisibilitySetter(private),
			"public_class_method":  classVisibilitySetter(public),

			"method_defined?":            methodTest(notPrivate),
			"public_method_defined?":     methodTest(is(public)),
			"protected_method_defined?":  methodTest(is(protected)),
			"private_method_defined?":    methodTest(is(private)),
			"instance_methods":           methodList(notPrivate),
			"public_instance_methods":    methodList(is(public)),
			"protected_instance_methods": methodList(is(protected)),
			"private_instance_methods":   methodList(is(private)),
			"instance_method": Method(1, 1, func(c Call, class *Class) Value {
				name := c.ToName(c.Args[0])
				return NewObject(c.Class("UnboundMethod"), &methodObject{name: name, method: c.instanceMethod(class, name)})
			}),
		},
	}
}

// names converts the arguments that name methods, which may also come in one array.
func (c Call) names() []string {
	args := c.Args
	if list, ok := c.Arg(0).(*Array); ok && len(args) == 1 {
		args = list.Items
	}
	names := make([]string, len(args))
	for i, arg := range args {
		names[i] = c.ToName(arg)
	}
	return names
}

func eachName(change func(m *Machine, class *Class, name string)) Builtin {
	return Method(0, Many, func(c Call, class *Class) Value {
		for _, name := range c.names() {
			change(c.Machine, class, name)
		}
		return class
	})
}

func classVisibilitySetter(wanted visibility) Builtin {
	return eachName(func(m *Machine, class *Class, name string) {
		m.setVisibility(m.SingletonClass(class), name, wanted)
	})
}

func visibilitySetter(wanted visibility) Builtin {
	return Method(0, Many, func(c Call, class *Class) Value { return c.changeVisibility(class, wanted) })
}

func (c Call) changeVisibility(class *Class, wanted visibility) Value {
	if wanted == moduleFunction && !class.IsModule {
		c.Raise("TypeError", "module_function must be called for modules")
	}
	if len(c.Args) == 0 {
		scope := c.frame.scopeWithVisibility()
		if scope == nil {
			c.Refuse("%s with no arguments within a method", c.Name)
		}
		scope.visibility = wanted
	}
	for _, name := range c.names() {
		if wanted == moduleFunction {
			c.addModuleFunction(class, name, c.instanceMethod(class, name))
		}
		// The instance method of a module function becomes private.
		c.setVisibility(class, name, min(wanted, private))
	}
	if len(c.Args) > 1 {
		return NewArray(slices.Clone(c.Args)...)
	}
	return c.Arg(0)
}

// defineMainMethods gives the top-level object the methods of Module that it has, which act on Object.
func (m *Machine) defineMainMethods() {
	singleton := m.SingletonClass(m.main)
	for _, name := range []string{"include", "public", "private", "define_method"} {
		forward := Func(0, Many, func(c Call) Value { return c.SendWith(c.core.object, name, c.Arguments) })
		singleton.methods.set(name, &method{name: name, owner: singleton, builtin: forward, visibility: private})
	}
}

func defineAttributes(c Call, class *Class) Value {
	defined := NewArray()
	add := func(name string, builtin Builtin) {
		c.addWithDefaultVisibility(&method{name: name, owner: class, builtin: builtin}, c.frame)
		defined.Items = append(defined.Items, Symbol(name))
	}
	for _, arg := range c.Args {
		if _, isBoolean := arg.(bool); isBoolean {
			c.Refuse("attr with a Boolean")
		}
		name := c.ToName(arg)
		if !isName(name, "") {
			c.raiseName(name, class, "invalid attribute name `%s'", name)
		}
		variable := "@" + name
		if c.Name != "attr_writer" {
			add(name, Func(0, 0, func(c Call) Value {
				v, _ := c.InstanceVariable(c.Self, variable)
				return v
			}))
		}
		if c.Name == "attr_writer" || c.Name == "attr_accessor" {
			add(name+"=", Func(1, 1, func(c Call) Value {
				c.SetInstanceVariable(c.Self, variable, c.Args[0])
				return c.Args[0]
			}))
		}
	}
	return defined
}

// methodFromArguments reads the name and the body that define_method is given.
func (c Call) methodFromArguments(owner *Class) *method {
	name := c.ToName(c.Args[0])
	if len(c.Args) == 1 {
		return &method{name: name, owner: owner, body: c.capturedBlock()}
	}
	if body, ok := c.Args[1].(*Proc); ok {
		return &method{name: name, owner: owner, body: body}
	}
	object, ok := As[*methodObject](c.Args[1])
	if !ok {
		c.Raise("TypeError", "wrong argument type %s (expected Proc/Method/UnboundMethod)", c.ClassName(c.ClassOf(c.Args[1])))
	}
	original := object.method
	if !original.owner.IsModule && !slices.Contains(c.Ancestors(owner), original.owner) {
		if original.owner.isSingleton {
			c.Raise("TypeError", "can't bind singleton method to a different class")
		}
		c.Raise("TypeError", "bind argument must be a subclass of %s", c.ClassName(original.owner))
	}
	copied := withVisibility(original, public)
	copied.name = name
	copied.owner = owner
	copied.aliasedIn = nil
	if original.builtin.Run != nil {
		// A built-in method may choose its behaviour by the name that it is called under, so the copy calls it under its original name.
		copied.builtin.Run = func(c Call) Value { return c.invoke(original, c.Self, c.Arguments) }
	}
	return copied
}

// methodTest returns a method such as method_defined?, which asks for a method of the wanted visibility.
func methodTest(wanted func(visibility) bool) Builtin {
	return Method(1, 2, func(c Call, class *Class) Value {
		name := c.ToName(c.Args[0])
		found := c.findMethod(class, name)
		return found != nil && wanted(found.visibility) && (c.inherits(1) || class.ownMethod(name) != nil)
	})
}

// methodList returns a method such as instance_methods, which lists the methods of the wanted visibility.
func methodList(wanted func(visibility) bool) Builtin {
	return Method(0, 1, func(c Call, class *Class) Value {
		if c.inherits(0) {
			return c.methodNames(c.Ancestors(class), wanted)
		}
		return c.methodNames([]*Class{class}, wanted)
	})
}
