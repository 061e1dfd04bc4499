package vm

import (
	"cmp"
	"slices"
)

// methodObject is the Native of a Method or an UnboundMethod.
type methodObject struct {
	name     string
	method   *method
	receiver Value
}

// Copy lets dup and clone copy a method, which never changes.
func (o *methodObject) Copy() any { return o }

func (d *method) arity() int {
	const strict = true
	switch {
	case d.code != nil:
		return arityOf(d.code, strict)
	case d.body != nil && d.body.code != nil:
		return arityOf(d.body.code, strict)
	case d.body != nil:
		return d.body.nativeArity
	case d.builtin.Least == d.builtin.Most:
		return d.builtin.Least
	}
	return -1
}

// boundMethod is Kernel#method.
func (c Call) boundMethod(includePrivate bool) Value {
	name := c.ToName(c.Args[0])
	found := c.findMethod(c.lookupClass(c.Self), name)
	switch {
	case !c.hasMethod(c.Self, name, includePrivate):
		c.raiseName(name, c.Self, "undefined method `%s' for class `%s'", name, c.ClassName(c.ClassOf(c.Self)))
	case found == nil:
		missing := func(c Call) Value { return c.methodMissing(c.Self, name, c.Arguments, missingReason{}) }
		found = &method{name: name, owner: c.ClassOf(c.Self), builtin: Func(0, Many, missing)}
	}
	return NewObject(c.Class("Method"), &methodObject{name: name, method: found, receiver: c.Self})
}

// sharedMethodMethods are the methods of both Method and UnboundMethod.
func sharedMethodMethods() Methods {
	return Methods{
		"name":  Method(0, 0, func(_ Call, o *methodObject) Value { return Symbol(o.name) }),
		"owner": Method(0, 0, func(_ Call, o *methodObject) Value { return cmp.Or(o.method.aliasedIn, o.method.owner) }),
		"arity": Method(0, 0, func(c Call, o *methodObject) Value {
			if o.method.isUnimplemented {
				c.Refuse("the arity of %s", o.name)
			}
			return o.method.arity()
		}),
		"parameters": Method(0, 0, func(c Call, o *methodObject) Value {
			code := o.method.code
			if o.method.body != nil {
				code = o.method.body.code
			}
			if code == nil {
				c.Refuse("the parameters of a built-in method")
			}
			const strict = true
			return parametersOf(code, strict)
		}),
	}
}

func methodDefinition() Definition {
	methods := sharedMethodMethods()
	methods["call [] ==="] = Method(0, Many, func(c Call, o *methodObject) Value { return c.invoke(o.method, o.receiver, c.Arguments) })
	methods["receiver"] = Method(0, 0, func(_ Call, o *methodObject) Value { return o.receiver })
	methods["unbind"] = Method(0, 0, func(c Call, o *methodObject) Value {
		return NewObject(c.Class("UnboundMethod"), &methodObject{name: o.name, method: o.method})
	})
	methods["to_proc"] = Method(0, 0, func(c Call, o *methodObject) Value {
		return NewLambda(o.method.arity(), func(given Arguments) Value { return c.invoke(o.method, o.receiver, given) })
	})
	return Definition{Name: "Method", Methods: methods}
}

func unboundMethodDefinition() Definition {
	methods := sharedMethodMethods()
	methods["bind"] = Method(1, 1, func(c Call, o *methodObject) Value {
		return NewObject(c.Class("Method"), &methodObject{name: o.name, method: o.method, receiver: c.receiverFor(o.method)})
	})
	methods["bind_call"] = Method(1, Many, func(c Call, o *methodObject) Value {
		receiver := c.receiverFor(o.method)
		c.Args = c.Args[1:]
		return c.invoke(o.method, receiver, c.Arguments)
	})
	return Definition{Name: "UnboundMethod", Methods: methods}
}

// receiverFor returns the first argument, and raises unless the method may be bound to it.
func (c Call) receiverFor(bound *method) Value {
	receiver := c.Args[0]
	if !bound.owner.IsModule && !slices.Contains(c.Ancestors(c.lookupClass(receiver)), bound.owner) {
		if bound.owner.isSingleton {
			c.Raise("TypeError", "singleton method called for a different object")
		}
		c.Raise("TypeError", "bind argument must be an instance of %s", c.ClassName(bound.owner))
	}
	return receiver
}
