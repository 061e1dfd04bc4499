package vm

import (
	"math/big"
	"slices"
	"strings"
)

func returnsNil(Call) Value    { return nil }
func returnsSelf(c Call) Value { return c.Self }

func returnsFalse(Call) Value { return false }

func respondTo(c Call) Value {
	name := c.ToName(c.Args[0])
	includePrivate := Truthy(c.Arg(1))
	return c.hasMethod(c.Self, name, includePrivate)
}

func noMethod(c Call) Value {
	name, ok := c.Arg(0).(Symbol)
	if !ok {
		c.Raise("ArgumentError", "no method name given")
	}
	return c.raiseNoMethod(c.Self, string(name))
}

func basicObjectDefinition() Definition {
	return Definition{
		Name: "BasicObject",
		Methods: Methods{
			"initialize":    Func(0, 0, returnsNil),
			"== equal?":     Func(1, 1, isSameObject),
			"!":             Func(0, 0, func(c Call) Value { return !Truthy(c.Self) }),
			"!=":            Func(1, 1, func(c Call) Value { return !Truthy(c.Send(c.Self, "==", c.Args[0])) }).OrWithText(differsFromText),
			"__id__":        Func(0, 0, objectID),
			"__send__":      sender(implicitCall),
			"instance_eval": Func(0, Many, instanceEval),
			"instance_exec": Func(0, Many, func(c Call) Value {
				return c.InstanceExec(c.Self, c.NeedBlock(), Arguments{Args: c.Args, Keywords: c.Keywords})
			}),
			"method_missing": Func(0, Many, noMethod),
			"singleton_method_added singleton_method_removed singleton_method_undefined": Func(1, 1, returnsNil),
		},
	}
}

func objectID(c Call) Value {
	switch self := c.Self.(type) {
	case int:
		// In Ruby the id of a small integer n is 2n+1, and that of nil is 8.
		id := big.NewInt(int64(self))
		id.Lsh(id, 1)
		id.Add(id, big.NewInt(1))
		return Integer(id)
	case nil:
		return 8
	}
	if mayBeShared(c.Self) {
		c.Refuse("the object_id of a %s that Ruby may share", c.ClassName(c.ClassOf(c.Self)))
	}
	return c.objectID(c.Self)
}

// sender returns a method such as send, which calls the method that its first argument names.
func sender(style callStyle) Builtin {
	return Func(0, Many, func(c Call) Value {
		if len(c.Args) == 0 {
			c.Raise("ArgumentError", "no method name given")
		}
		name := c.ToName(c.Args[0])
		c.Args = c.Args[1:]
		c.Keywords = c.Keywords && len(c.Args) > 0
		return c.dispatch(c.Self, name, c.Arguments, style)
	})
}

// objectDefinition holds the methods of Kernel that are about their receiver.
func objectDefinition() Definition {
	return Definition{
		Name: "Kernel", IsModule: true,
		Methods: Methods{
			"class":           Func(0, 0, func(c Call) Value { return c.ClassOf(c.Self) }),
			"singleton_class": Func(0, 0, func(c Call) Value { return c.SingletonClass(c.Self) }),
			"is_a? kind_of?":  Func(1, 1, func(c Call) Value { return c.IsA(c.Self, c.classArgument()) }),
			"instance_of?":    Func(1, 1, func(c Call) Value { return c.ClassOf(c.Self) == c.classArgument() }),
			"nil?":            Func(0, 0, func(c Call) Value { return c.Self == nil }),
			"itself":          Func(0, 0, returnsSelf),
			"===":             Func(1, 1, func(c Call) Value { return c.Equal(c.Self, c.Args[0]) }),
			"eql?":            Func(1, 1, func(c Call) Value { return Identical(c.Self, c.Args[0]) }),
			"=~":              Func(1, 1, returnsNil),
			"!~":              Func(1, 1, func(c Call) Value { return !Truthy(c.Send(c.Self, "=~", c.Args[0])) }),
			"<=>": Func(1, 1, func(c Call) Value {
				if c.Equal(c.Self, c.Args[0]) {
					return 0
				}
				return nil
			}),
			"hash": Func(0, 0, func(c Call) Value {
				if HeaderOf(c.Self) == nil {
					return c.HashCode(c.Self)
				}
				return c.objectID(c.Self)
			}),
			"object_id":           Func(0, 0, objectID),
			"send":                sender(implicitCall),
			"public_send":         sender(publicCall),
			"respond_to?":         Func(1, 2, respondTo),
			"respond_to_missing?": Func(2, 2, returnsFalse),
			"tap": Func(0, 0, func(c Call) Value {
				c.Yield(c.NeedBlock(), c.Self)
				return c.Self
			}),
			"then yield_self": Func(0, 0, func(c Call) Value {
				if c.Block == nil {
					c.Refuse("%s without a block", c.Name)
				}
				return c.Yield(c.Block, c.Self)
			}),
			"to_s":    Func(0, 0, plainText),
			"inspect": Func(0, 0, inspectObject),

			"freeze":  Func(0, 0, func(c Call) Value { return c.Freeze(c.Self) }),
			"frozen?": Func(0, 0, func(c Call) Value { return HeaderOf(c.Self) == nil || HeaderOf(c.Self).Frozen }),
			"dup":     Func(0, 0, duplicate),
			"clone":   Func(0, 1, clone),
			"initialize_dup initialize_clone": Func(1, 2, func(c Call) Value {
				c.Send(c.Self, "initialize_copy", c.Args[0])
				return c.Self
			}),
			"initialize_copy": Func(1, 1, initializeCopy),

			"instance_variable_get": Func(1, 1, func(c Call) Value {
				v, _ := c.InstanceVariable(c.Self, c.variableName("@"))
				return v
			}),
			"instance_variable_set": Func(2, 2, func(c Call) Value {
				c.SetInstanceVariable(c.Self, c.variableName("@"), c.Args[1])
				return c.Args[1]
			}),
			"instance_variable_defined?": Func(1, 1, func(c Call) Value {
				_, found := c.InstanceVariable(c.Self, c.variableName("@"))
				return found
			}),
			"instance_variables":       Func(0, 0, func(c Call) Value { return symbols(c.InstanceVariableNames(c.Self)) }),
			"remove_instance_variable": Func(1, 1, removeInstanceVariable),

			"extend": Func(1, Many, func(c Call) Value { return c.mixInEach("extend_object", "extended") }),
			"define_singleton_method": Func(1, 2, func(c Call) Value {
				defined := c.methodFromArguments(c.SingletonClass(c.Self))
				c.addMethod(defined.owner, defined.name, defined)
				return Symbol(defined.name)
			}),
			"singleton_methods": Func(0, 1, singletonMethods),
			"method public_method": Func(1, 1, func(c Call) Value {
				includePrivate := c.Name == "method"
				return c.boundMethod(includePrivate)
			}),
		},
	}
}

func symbols(names []string) *Array {
	items := make([]Value, len(names))
	for i, name := range names {
		items[i] = Symbol(name)
	}
	return NewArray(items...)
}

func (c Call) classArgument() *Class {
	class, ok := c.Args[0].(*Class)
	if !ok {
		c.Raise("TypeError", "class or module required")
	}
	return class
}

func (c Call) variableName(sigil string) string {
	name := c.ToName(c.Args[0])
	if !isName(name, sigil) {
		kind := "an instance"
		if sigil == "@@" {
			kind = "a class"
		}
		c.raiseNamed("NameError", c.Args[0], c.Self, "`"+name+"' is not allowed as "+kind+" variable name")
	}
	return name
}

func removeInstanceVariable(c Call) Value {
	name := c.variableName("@")
	c.Modify(c.Self)
	if _, lazy := As[LazyVariables](c.Self); lazy {
		c.Refuse("removing a variable of a template")
	}
	v, found := c.InstanceVariable(c.Self, name)
	if !found {
		c.raiseName(name, c.Self, "instance variable %s not defined for %s", name, c.plainToS(c.Self))
	}
	HeaderOf(c.Self).variables.remove(name)
	return v
}

func plainText(c Call) Value {
	if c.Self == Value(c.main) {
		return NewString("main")
	}
	return NewString(c.plainToS(c.Self))
}

func inspectObject(c Call) Value {
	text := plainText(c).(*String).text
	names := c.InstanceVariableNames(c.Self)
	if len(names) == 0 || c.Self == Value(c.main) {
		return NewString(text)
	}
	parts := []string{"..."}
	c.Visit("inspect", c.Self, nil, func() {
		parts = nil
		for _, name := range names {
			v, _ := c.InstanceVariable(c.Self, name)
			parts = append(parts, name+"="+c.Inspect(v))
		}
	})
	return NewString(strings.TrimSuffix(text, ">") + " " + strings.Join(parts, ", ") + ">")
}

// Freeze freezes v, and returns it.
func (m *Machine) Freeze(v Value) Value {
	if header := HeaderOf(v); header != nil {
		header.Frozen = true
		if header.class != nil && header.class.isSingleton {
			header.class.Frozen = true
		}
	}
	return v
}

// copyObject makes a shallow copy, and calls no hook.
func (m *Machine) copyObject(v Value, withSingleton bool) Value {
	var copied hasHeader
	switch v := v.(type) {
	case *String:
		copied = NewEncoded(v.text, v.Encoding)
	case *Array:
		m.Spend(len(v.Items))
		copied = NewArray(slices.Clone(v.Items)...)
	case *Hash:
		hash := v.Copy(m)
		hash.Default = v.Default
		hash.DefaultProc = v.DefaultProc
		copied = hash
	case *Range:
		copied = &Range{From: v.From, To: v.To, Exclusive: v.Exclusive}
	case *Regexp:
		copied = &Regexp{Compiled: v.Compiled}
	case *Match:
		copied = &Match{Found: v.Found, Encoding: v.Encoding}
	case *Object:
		copied = &Object{Native: m.copyNative(v)}
	default:
		m.Refuse("copying a %s", m.ClassName(m.ClassOf(v)))
	}
	original := HeaderOf(v)
	header := copied.header()
	header.variables = original.variables.clone()
	header.class = original.class
	if header.class != nil && header.class.isSingleton {
		header.class = m.ClassOf(v)
		if withSingleton {
			m.copySingleton(original.class, m.SingletonClass(copied))
		}
	}
	return copied
}

func (m *Machine) copyNative(object *Object) any {
	if object.Native == nil {
		return nil
	}
	copier, ok := object.Native.(interface{ Copy() any })
	if !ok {
		m.Refuse("copying a %s", m.ClassName(m.ClassOf(object)))
	}
	return copier.Copy()
}

func (m *Machine) copySingleton(from, to *Class) {
	to.included = from.included
	to.prepended = from.prepended
	to.constants = *from.constants.clone()
	for _, defined := range from.methods.entries {
		copied := *defined.value.(*method)
		copied.owner = to
		to.methods.set(defined.name, &copied)
	}
}

// hasCopyHook reports whether Ruby code has defined the named hook, or initialize_copy, for v. Built-in classes are copied
// whole by copyObject.
func (m *Machine) hasCopyHook(v Value, name string) bool {
	isDefinedInRuby := func(name string) bool {
		found := m.findMethod(m.lookupClass(v), name)
		return found != nil && (found.code != nil || found.body != nil)
	}
	return isDefinedInRuby(name) || isDefinedInRuby("initialize_copy")
}

func duplicate(c Call) Value {
	if HeaderOf(c.Self) == nil {
		return c.Self
	}
	const withSingleton = false
	copied := c.copyObject(c.Self, withSingleton)
	if c.hasCopyHook(copied, "initialize_dup") {
		c.Send(copied, "initialize_dup", c.Self)
	}
	return copied
}

func clone(c Call) Value {
	freeze := c.Options("freeze")["freeze"]
	c.CheckArity(len(c.Args), 0, 0)
	_, isBoolean := freeze.(bool)
	if freeze != nil && (!isBoolean || HeaderOf(c.Self) == nil || c.hasCopyHook(c.Self, "initialize_clone")) {
		c.Refuse("this use of clone's option freeze")
	}
	if HeaderOf(c.Self) == nil {
		return c.Self
	}
	const withSingleton = true
	copied := c.copyObject(c.Self, withSingleton)
	if c.hasCopyHook(copied, "initialize_clone") {
		c.Send(copied, "initialize_clone", c.Self)
	}
	if freeze == true || freeze == nil && HeaderOf(c.Self).Frozen {
		c.Freeze(copied)
	}
	return copied
}

func initializeCopy(c Call) Value {
	if c.Self == c.Args[0] {
		return c.Self
	}
	c.Modify(c.Self)
	if c.ClassOf(c.Self) != c.ClassOf(c.Args[0]) {
		c.Raise("TypeError", "initialize_copy should take same class object")
	}
	return c.Self
}

func singletonMethods(c Call) Value {
	var classes []*Class
	class := c.lookupClass(c.Self)
	if len(c.Args) > 0 && !Truthy(c.Args[0]) {
		if class.isSingleton {
			classes = append(classes, class)
		}
	} else {
		for ; class.isSingleton && class.attached != Value(c.core.object); class = class.superclass {
			classes = append(classes, class.ownAncestors()...)
		}
	}
	return c.methodNames(classes, func(v visibility) bool { return v != private })
}
