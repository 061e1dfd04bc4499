package vm

import (
	"slices"
	"strings"
)

func classDefinition() Definition {
	return Definition{
		Name: "Class", Superclass: "Module",
		ClassMethods: Methods{
			"new": Func(0, 1, func(c Call) Value {
				var superclass Value = c.core.object
				if len(c.Args) > 0 {
					superclass = c.Args[0]
				}
				class := c.newClass(superclass)
				c.Send(superclass, "inherited", class)
				return c.runBodyOf(class)
			}),
		},
		Methods: Methods{
			"new":       Method(0, Many, newInstance),
			"allocate":  Method(0, 0, allocateBare),
			"inherited": Func(1, 1, returnsNil),
			"superclass": Method(0, 0, func(_ Call, class *Class) Value {
				if class.superclass == nil {
					return nil
				}
				return class.superclass
			}),
		},
	}
}

func newInstance(c Call, class *Class) Value {
	instance := c.allocate(class)
	c.SendWith(instance, "initialize", c.Arguments)
	return instance
}

// runBodyOf runs the block of Class.new or Module.new.
func (c Call) runBodyOf(class *Class) Value {
	if c.Block != nil {
		c.ClassExec(class, c.Block, Arguments{Args: []Value{class}})
	}
	return class
}

// moduleDefinition holds the methods of Module that are about names, ancestors, constants and class variables.
func moduleDefinition() Definition {
	return Definition{
		Name:     "Module",
		Allocate: func(class *Class) Value { return &Class{Header: Header{class: class}, IsModule: true} },
		ClassMethods: Methods{
			"nesting": Func(0, 0, func(c Call) Value {
				nesting := NewArray()
				for scope := c.frame.lexical; scope.outer != nil; scope = scope.outer {
					if !scope.isFromEval {
						nesting.Items = append(nesting.Items, scope.module)
					}
				}
				return nesting
			}),
		},
		Methods: Methods{
			"initialize": Method(0, 0, Call.runBodyOf),
			"name": Method(0, 0, func(c Call, class *Class) Value {
				if class.name == "" {
					return nil
				}
				return c.Freeze(NewString(class.name))
			}),
			"to_s inspect":     Method(0, 0, func(c Call, class *Class) Value { return NewString(c.ClassName(class)) }),
			"freeze":           Func(0, 0, func(c Call) Value { return c.Freeze(c.Self) }),
			"singleton_class?": Method(0, 0, func(_ Call, class *Class) Value { return class.isSingleton }),
			"==":               Func(1, 1, func(c Call) Value { return c.Self == c.Args[0] }),
			"===":              Method(1, 1, func(c Call, class *Class) Value { return c.IsA(c.Args[0], class) }),
			"< <= > >= <=>":    Method(1, 1, compareModules),
			"ancestors":        Method(0, 0, ancestors),
			"include?": Method(1, 1, func(c Call, class *Class) Value {
				module := c.moduleArgument(c.Args[0])
				return module != class && slices.Contains(c.Ancestors(class), module)
			}),

			"include":                     Func(1, Many, func(c Call) Value { return c.mixInEach("append_features", "included") }),
			"prepend":                     Func(1, Many, func(c Call) Value { return c.mixInEach("prepend_features", "prepended") }),
			"included prepended extended": Func(1, 1, returnsNil),
			"append_features prepend_features": Method(1, 1, func(c Call, module *Class) Value {
				prepend := c.Name == "prepend_features"
				c.mixIn(c.classArgument(), c.moduleArgument(module), prepend)
				return module
			}),
			"extend_object": Method(1, 1, func(c Call, module *Class) Value {
				const prepend = false
				c.mixIn(c.SingletonClass(c.Args[0]), c.moduleArgument(module), prepend)
				return c.Args[0]
			}),
			"class_eval module_eval": Method(0, Many, classEval),
			"class_exec module_exec": Method(0, Many, func(c Call, class *Class) Value {
				return c.ClassExec(class, c.NeedBlock(), Arguments{Args: c.Args, Keywords: c.Keywords})
			}),

			"const_get":      Method(1, 2, constantGet),
			"const_defined?": Method(1, 2, constantDefined),
			"const_set": Method(2, 2, func(c Call, class *Class) Value {
				c.SetConstant(class, c.constantName(c.Args[0]), c.Args[1])
				return c.Args[1]
			}),
			"const_missing":                    Method(1, 1, constantMissing),
			"constants":                        Method(0, 1, func(c Call, class *Class) Value { return c.constantNames(class, c.inherits(0)) }),
			"remove_const":                     Method(1, 1, removeConstant),
			"private_constant public_constant": Method(0, Many, setConstantVisibility),
			"deprecate_constant":               Method(0, Many, deprecateConstants),
			"autoload":                         Method(2, 2, Call.addAutoload),

			"class_variable_get": Method(1, 1, func(c Call, class *Class) Value { return c.classVariable(class, c.variableName("@@")) }),
			"class_variable_set": Method(2, 2, func(c Call, class *Class) Value {
				c.setClassVariable(class, c.variableName("@@"), c.Args[1])
				return c.Args[1]
			}),
			"class_variable_defined?": Method(1, 1, func(c Call, class *Class) Value {
				return c.classVariableOwner(class, c.variableName("@@")) != nil
			}),
		},
	}
}

// inherits reads the optional argument that says whether ancestors count.
func (c Call) inherits(position int) bool { return len(c.Args) <= position || Truthy(c.Args[position]) }

func ancestors(c Call, class *Class) Value {
	list := NewArray()
	for _, ancestor := range c.Ancestors(class) {
		if ancestor.builtin != nil && ancestor != c.core.basicObject && !ancestor.IsModule {
			// Libraries add modules of their own to Ruby's classes.
			c.Refuse("listing the ancestors of %s", c.ClassName(ancestor))
		}
		list.Items = append(list.Items, ancestor)
	}
	return list
}

func (m *Machine) moduleArgument(v Value) *Class {
	module, ok := v.(*Class)
	if !ok || !module.IsModule {
		m.Raise("TypeError", "wrong argument type %s (expected Module)", m.TypeName(v))
	}
	return module
}

// mixInEach implements include, prepend and extend. On each module it calls action, such as append_features, and then hook,
// such as included.
func (c Call) mixInEach(action, hook string) Value {
	for _, module := range c.Args {
		c.moduleArgument(module)
	}
	for _, module := range slices.Backward(c.Args) {
		c.Send(module, action, c.Self)
		c.Send(module, hook, c.Self)
	}
	return c.Self
}

func compareModules(c Call, class *Class) Value {
	other, ok := c.Args[0].(*Class)
	if !ok && c.Name != "<=>" {
		c.Raise("TypeError", "compared with non class/module")
	}
	var order int
	switch {
	case class == other:
	case ok && slices.Contains(c.Ancestors(class), other):
		order = -1
	case ok && slices.Contains(c.Ancestors(other), class):
		order = 1
	default:
		return nil
	}
	switch c.Name {
	case "<":
		return order < 0
	case "<=":
		return order <= 0
	case ">":
		return order > 0
	case ">=":
		return order >= 0
	}
	return order
}

func (c Call) constantName(v Value) string {
	name := c.ToName(v)
	if !isConstantName(name) {
		c.raiseName(name, c.Self, "wrong constant name %s", name)
	}
	return name
}

// walkConstants follows a name such as "A::B". At a part that is missing it stops, and returns that part and where it was looked for.
func (c Call) walkConstants(class *Class) (v Value, missing string, owner *Class) {
	path := c.ToName(c.Args[0])
	parts := []string{path}
	if _, isSymbol := c.Args[0].(Symbol); !isSymbol {
		rest, fromTop := strings.CutPrefix(path, "::")
		parts = strings.Split(rest, "::")
		if fromTop {
			class = c.core.object
		}
	}
	isInvalid := func(part string) bool { return !isConstantName(part) }
	if slices.ContainsFunc(parts, isInvalid) {
		c.raiseName(path, class, "wrong constant name %s", path)
	}
	v = class
	for i, part := range parts {
		owner, found := v.(*Class)
		switch {
		case !found:
			c.Raise("TypeError", "%s does not refer to class/module", c.Inspect(v))
		case !c.inherits(1):
			v, found = c.ownConstant(owner, part)
		case i == 0:
			v, found = c.visibleConstant(owner, part)
		default:
			v, found = c.scopedConstant(owner, part)
		}
		if !found && i < len(parts)-1 && c.Name == "const_get" {
			v = c.Send(owner, "const_missing", Symbol(part))
		} else if !found {
			return nil, part, owner
		}
	}
	return v, "", nil
}

func constantGet(c Call, class *Class) Value {
	v, missing, owner := c.walkConstants(class)
	if missing != "" {
		return c.Send(owner, "const_missing", Symbol(missing))
	}
	return v
}

func constantMissing(c Call, class *Class) Value {
	name := c.ToName(c.Args[0])
	prefix := ""
	if class != c.core.object {
		// A class may override the method that returns its name.
		shown := c.Send(class, "name")
		if shown == nil {
			shown = c.Send(class, "inspect")
		}
		prefix = c.ToS(shown) + "::"
	}
	c.raiseName(name, class, "uninitialized constant %s%s", prefix, name)
	return nil
}

func constantDefined(c Call, class *Class) Value {
	_, missing, _ := c.walkConstants(class)
	return missing == ""
}

// existingConstant returns a constant of the class itself, for a method that is going to change it. It raises if there is none.
func (c Call) existingConstant(class *Class, argument Value) (name string, v Value) {
	name = c.constantName(argument)
	v, found := c.ownConstant(class, name)
	if !found {
		c.raiseName(name, class, "constant %s::%s not defined", c.ClassName(class), name)
	}
	c.Modify(class)
	return name, v
}

func removeConstant(c Call, class *Class) Value {
	name, v := c.existingConstant(class, c.Args[0])
	if class.builtin != nil && class.builtin.constants[name] != nil {
		c.Refuse("removing a built-in constant")
	}
	class.constants.remove(name)
	c.constantGeneration++
	return v
}

func setConstantVisibility(c Call, class *Class) Value {
	for _, argument := range c.Args {
		name, v := c.existingConstant(class, argument)
		if c.Name == "private_constant" {
			v = privateConstant{v}
		}
		class.constants.set(name, v)
		c.constantGeneration++
	}
	return class
}

// deprecateConstants only checks the names, since Ruby keeps warnings of deprecation off unless it is asked for them.
func deprecateConstants(c Call, class *Class) Value {
	for _, argument := range c.Args {
		c.existingConstant(class, argument)
	}
	return class
}
