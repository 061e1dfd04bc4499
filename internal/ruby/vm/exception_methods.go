package vm

import (
	"fmt"
	"strings"
	"syscall"
)

// exceptionTree gives each superclass, and after its colon the classes that need no methods of their own.
const exceptionTree = `Exception: NoMemoryError ScriptError SecurityError SignalException StandardError SystemExit SystemStackError
ScriptError: LoadError NotImplementedError SyntaxError
SignalException: Interrupt
StandardError: ArgumentError EncodingError FiberError IOError IndexError LocalJumpError NameError RangeError RegexpError
StandardError: RuntimeError SystemCallError ThreadError TypeError ZeroDivisionError
ArgumentError: UncaughtThrowError
IOError: EOFError
IndexError: KeyError StopIteration
NameError: NoMethodError
RangeError: FloatDomainError
RuntimeError: FrozenError`

func exceptionDefinitions() []Definition {
	definitions := []Definition{
		exceptionDefinition(),
		{Name: "Errno", IsModule: true},
		{Name: "KeyError", Methods: Methods{
			"key":        detail("key"),
			"receiver":   detail("receiver"),
			"initialize": Func(0, 2, initializeKeyError),
		}},
		{Name: "FrozenError", Methods: Methods{"receiver": detail("receiver"), "initialize": Func(0, 2, initializeFrozenError)}},
		{Name: "NameError", Methods: Methods{
			"name":       detail("name"),
			"receiver":   detail("receiver"),
			"initialize": Func(0, Many, initializeNameError),
		}},
		{Name: "NameError", Methods: Methods{"to_s": Method(0, 0, exceptionText)}},
		{Name: "NoMethodError", Methods: Methods{"initialize": Func(0, Many, initializeNameError)}},
		{Name: "LoadError", Methods: Methods{"path": detail("path")}},
		{Name: "StopIteration", Methods: Methods{"result": detail("result")}},
		{Name: "SystemExit", Methods: Methods{"status": detail("status")}},
		{Name: "KeyError", Methods: Methods{"to_s": Method(0, 0, exceptionText)}},
		{Name: "UncaughtThrowError", Methods: Methods{"to_s": Method(0, 0, exceptionText)}},
		{Name: "SyntaxError", Methods: Methods{"initialize": Func(1, 1, initializeException)}},
		{
			Name:         "SystemCallError",
			Methods:      Methods{"initialize": Func(0, Many, initializeSystemError), "errno": Func(0, 0, errnoOf)},
			ClassMethods: Methods{"===": Method(1, 1, func(c Call, class *Class) Value { return c.IsA(c.Args[0], class) })},
		},
	}
	for line := range strings.Lines(exceptionTree) {
		superclass, names, _ := strings.Cut(line, ":")
		for name := range strings.FieldsSeq(names) {
			definitions = append(definitions, Definition{Name: name, Superclass: superclass})
		}
	}
	for name, number := range errnos() {
		constants := map[string]func(*Machine) Value{"Errno": func(*Machine) Value { return int(number) }}
		definitions = append(definitions, Definition{Name: "Errno::" + name, Superclass: "SystemCallError", Constants: constants})
	}
	return definitions
}

func exceptionDefinition() Definition {
	return Definition{
		Name:     "Exception",
		Allocate: func(class *Class) Value { return NewObject(class, &exception{}) },
		ClassMethods: Methods{
			"exception": Method(0, Many, newInstance),
		},
		Methods: Methods{
			"initialize": Func(0, Many, initializeException),
			"to_s":       Method(0, 0, exceptionText),
			"message":    Func(0, 0, func(c Call) Value { return c.Stringify(c.Send(c.Self, "to_s")) }),
			"inspect": Func(0, 0, func(c Call) Value {
				class := c.ClassName(c.ClassOf(c.Self))
				text := c.ToS(c.Self)
				if text == "" {
					return NewString(class)
				}
				return NewString("#<" + class + ": " + text + ">")
			}),
			"exception": Func(0, 1, func(c Call) Value {
				if len(c.Args) == 0 || c.Args[0] == c.Self {
					return c.Self
				}
				copied := c.copyObject(c.Self, true).(*Object)
				exceptionOf(copied).message = c.Args[0]
				return copied
			}),
			"respond_to?":         Func(1, 2, respondTo),
			"respond_to_missing?": Func(2, 2, returnsFalse),
			"method_missing":      Func(0, Many, noMethod),
			"cause":               Method(0, 0, func(_ Call, e *exception) Value { return e.cause }),
			"backtrace":           Method(0, 0, backtrace),
			"set_backtrace": Method(1, 1, func(c Call, e *exception) Value {
				e.backtrace = c.backtraceArgument(c.Args[0])
				return e.backtrace
			}),
			"==": Func(1, 1, func(c Call) Value {
				other := c.Args[0]
				if c.Self == other || c.ClassOf(c.Self) != c.ClassOf(other) {
					return c.Self == other
				}
				agreeOn := func(method string) bool { return c.Equal(c.Send(c.Self, method), c.Send(other, method)) }
				return agreeOn("message") && agreeOn("backtrace")
			}),
		},
	}
}

func (m *Machine) backtraceArgument(v Value) Value {
	if _, isText := v.(*String); isText {
		return NewArray(v)
	}
	lines, valid := v.(*Array)
	for i := 0; valid && i < len(lines.Items); i++ {
		_, valid = lines.Items[i].(*String)
	}
	if !valid && v != nil {
		m.Raise("TypeError", "backtrace must be Array of String")
	}
	return v
}

// backtrace lists the frames of Ruby code. Unlike Ruby's, it has no lines for built-in methods.
func backtrace(_ Call, e *exception) Value {
	if e.backtrace == nil && e.wasRaised {
		lines := NewArray()
		for _, line := range e.trace {
			text := fmt.Sprintf("%s:%d:in `%s'", line.pos.File(), line.pos.Line(), line.label)
			lines.Items = append(lines.Items, NewString(text))
		}
		e.backtrace = lines
	}
	return e.backtrace
}

func exceptionText(c Call, e *exception) Value {
	if e.message == nil {
		return NewString(c.ClassName(c.ClassOf(c.Self)))
	}
	return c.Stringify(e.message)
}

// detail returns the method that reads a detail. Ruby's answer for a detail that was never set varies, so that is refused.
func detail(name string) Builtin {
	return Method(0, 0, func(c Call, e *exception) Value {
		v, found := e.details.get(name)
		if !found {
			c.Refuse("the %s of this exception", name)
		}
		return v
	})
}

func initializeException(c Call) Value {
	c.CheckArity(len(c.Args), 0, 1)
	exceptionOf(c.Self.(*Object)).message = c.Arg(0)
	return nil
}

// takeDetails takes the keywords of the given names off the arguments, and keeps them as details.
func (c *Call) takeDetails(names ...string) {
	for name, v := range c.Options(names...) {
		SetDetail(c.Self.(*Object), name, v)
	}
}

func initializeKeyError(c Call) Value {
	c.takeDetails("key", "receiver")
	return initializeException(c)
}

func initializeFrozenError(c Call) Value {
	c.takeDetails("receiver")
	return initializeException(c)
}

func initializeNameError(c Call) Value {
	c.takeDetails("receiver")
	if len(c.Args) > 2 {
		c.Refuse("a NameError with more than a message and a name")
	}
	SetDetail(c.Self.(*Object), "name", c.Arg(1))
	exceptionOf(c.Self.(*Object)).message = c.Arg(0)
	return nil
}

func errnoOf(c Call) Value {
	number, _ := c.visibleConstant(c.ClassOf(c.Self), "Errno")
	if _, ok := number.(int); !ok {
		c.Refuse("a SystemCallError that has no Errno class")
	}
	return number
}

func initializeSystemError(c Call) Value {
	number := errnoOf(c).(int)
	text := errnoText(syscall.Errno(number))
	if len(c.Args) > 1 {
		c.Refuse("the place of a SystemCallError")
	}
	if c.Arg(0) != nil {
		text += " - " + c.Text(c.Args[0])
	}
	exceptionOf(c.Self.(*Object)).message = NewString(text)
	return nil
}

// raise is Kernel#raise.
func raise(c Call) Value {
	var cause Value
	causeGiven := false
	if c.Keywords {
		keywords := c.Args[len(c.Args)-1].(*Hash)
		cause, causeGiven = keywords.Delete(c.Machine, Symbol("cause"))
		if keywords.Len() == 0 {
			c.Args = c.Args[:len(c.Args)-1]
			c.Keywords = false
		}
	}
	c.CheckArity(len(c.Args), 0, 3)
	lastArg := c.Arg(max(0, len(c.Args)-1))
	if hash, ok := lastArg.(*Hash); ok && hash.Has(c.Machine, Symbol("cause")) {
		c.Refuse("raise with a cause in a hash that is not written as keywords")
	}
	if causeGiven && (len(c.Args) == 0 || cause != nil && !c.IsA(cause, c.Class("Exception"))) {
		c.Refuse("raise with such a cause")
	}
	object := c.exceptionToRaise()
	e := exceptionOf(object)
	if len(c.Args) == 3 {
		c.Send(object, "set_backtrace", c.Args[2])
	}
	if cause != nil && cause != Value(object) {
		c.checkNotCausedBy(cause, object)
		e.cause = cause
	}
	if causeGiven && !e.wasRaised {
		// This keeps the exception that is being handled from becoming the cause.
		e.trace = c.trace()
		e.wasRaised = true
	}
	c.RaiseException(object)
	return nil
}

// checkNotCausedBy raises if object is effect itself, or is anywhere in its chain of causes.
func (m *Machine) checkNotCausedBy(effect Value, object *Object) {
	for ; effect != nil; effect = exceptionOf(effect.(*Object)).cause {
		m.Spend(1)
		if effect == Value(object) {
			m.Raise("ArgumentError", "circular causes")
		}
	}
}

// exceptionToRaise returns the exception that the arguments of raise stand for.
func (c Call) exceptionToRaise() *Object {
	if len(c.Args) == 0 && c.handling != nil {
		return c.handling
	}
	if len(c.Args) == 0 {
		return c.NewException("RuntimeError", "")
	}
	if message := c.TryString(c.Args[0]); message != nil && len(c.Args) == 1 {
		return NewObject(c.Class("RuntimeError"), &exception{message: message})
	}
	if !c.RespondsTo(c.Args[0], "exception") {
		c.Raise("TypeError", "exception class/object expected")
	}
	given := Arguments{Args: c.Args[1:min(2, len(c.Args))], Keywords: c.Keywords && len(c.Args) == 2}
	made := c.SendWith(c.Args[0], "exception", given)
	if _, ok := As[*exception](made); !ok {
		c.Raise("TypeError", "exception object expected")
	}
	return made.(*Object)
}
