package vm

import (
	"slices"
	"strings"
)

// catcher is one call of catch.
type catcher struct{ tag Value }

// catchers is the calls of catch that are running, outermost first.
type catchers struct{ active []*catcher }

// kernelDefinition holds the functions of Kernel that steer the code or print.
func kernelDefinition() Definition {
	return Definition{
		Name: "Kernel",
		Functions: Methods{
			"raise fail":   Func(0, 4, raise),
			"eval":         Func(1, 4, kernelEval),
			"loop":         Func(0, 0, loop),
			"catch":        Func(0, 1, catchThrow),
			"throw":        Func(1, 2, throw),
			"block_given?": Func(0, 0, func(c Call) Value { return c.frame.home.block != nil }),
			"proc":         Func(0, 0, func(c Call) Value { return c.capturedBlock() }),
			"lambda": Func(0, 0, func(c Call) Value {
				isLiteral := c.Block != nil && c.Block.isLiteral
				block := c.capturedBlock()
				block.IsLambda = block.IsLambda || isLiteral
				return block
			}),
			"__method__": Func(0, 0, func(c Call) Value {
				if running := c.frame.methodFrame(); running != nil {
					return Symbol(running.method.name)
				}
				return nil
			}),
			"exit":  Func(0, 1, exitProgram),
			"abort": Func(0, 1, abortProgram),
			"Array": Func(1, 1, func(c Call) Value { return c.WrapInArray(c.Args[0]) }),
			"String": Func(1, 1, func(c Call) Value {
				if text := c.TryString(c.Args[0]); text != nil {
					return text
				}
				return mustConvert[*String](c.Machine, c.Args[0], "String", "to_s")
			}),
			"Hash":      Func(1, 1, toHash),
			"puts warn": Func(0, Many, puts),
			"print": Func(1, Many, func(c Call) Value {
				for _, v := range c.Args {
					c.Print(c.ToS(v))
				}
				return nil
			}),
			"p": Func(0, Many, printInspected),
		},
	}
}

// loop is Kernel#loop, which runs its block until the block raises StopIteration.
func loop(c Call) Value {
	if c.Block == nil {
		c.Refuse("loop without a block")
	}
	stop := c.Rescue("StopIteration", func() {
		for {
			c.Yield(c.Block)
		}
	})
	result, _ := exceptionOf(stop).details.get("result")
	return result
}

func catchThrow(c Call) Value {
	this := &catcher{tag: c.Arg(0)}
	if len(c.Args) == 0 {
		this.tag = NewObject(c.core.object, nil)
	}
	state := State[catchers](c.Machine)
	state.active = append(state.active, this)
	defer func() { state.active = state.active[:len(state.active)-1] }()
	return c.untilExit(this, func() Value { return c.Yield(c.NeedBlock(), this.tag) })
}

func throw(c Call) Value {
	for _, target := range slices.Backward(State[catchers](c.Machine).active) {
		if Identical(target.tag, c.Args[0]) {
			c.unwind(&exit{target: target, value: c.Arg(1)})
		}
	}
	return c.Raise("UncaughtThrowError", "uncaught throw %s", c.Inspect(c.Args[0]))
}

// exitProgram raises SystemExit, as Ruby does. Nothing ends the process.
func exitProgram(c Call) Value {
	status := 0
	if succeeded, isBoolean := c.Arg(0).(bool); isBoolean && !succeeded {
		status = 1
	} else if !isBoolean && len(c.Args) > 0 {
		status = c.ToInt(c.Args[0])
	}
	return c.raiseExit("exit", status)
}

func abortProgram(c Call) Value {
	if len(c.Args) == 0 {
		return c.raiseExit("exit", 1)
	}
	message := c.Text(c.Args[0])
	c.Print(message + "\n")
	return c.raiseExit(message, 1)
}

func (m *Machine) raiseExit(message string, status int) Value {
	object := m.NewException("SystemExit", message)
	SetDetail(object, "status", status)
	m.RaiseException(object)
	return nil
}

// WrapInArray is Kernel#Array.
func (m *Machine) WrapInArray(v Value) *Array {
	if array := m.TryArray(v); array != nil {
		return array
	}
	if array := tryConvert[*Array](m, v, "Array", "to_a"); array != nil {
		return array
	}
	return NewArray(v)
}

func toHash(c Call) Value {
	if hash := c.TryHash(c.Args[0]); hash != nil {
		return hash
	}
	array, isArray := c.Args[0].(*Array)
	isEmptyArray := isArray && len(array.Items) == 0
	if c.Args[0] == nil || isEmptyArray {
		return NewHash()
	}
	return c.Raise("TypeError", "can't convert %s into Hash", c.ClassName(c.ClassOf(c.Args[0])))
}

func puts(c Call) Value {
	if c.Name == "warn" {
		c.Options("uplevel", "category")
		if c.Global("$VERBOSE") == nil || len(c.Args) == 0 {
			return nil
		}
	}
	c.Print(c.Lines(c.Args))
	return nil
}

// Lines returns the text that puts writes for the given values.
func (m *Machine) Lines(values []Value) string {
	if len(values) == 0 {
		return "\n"
	}
	var text strings.Builder
	for _, v := range values {
		line := "[...]"
		if array := m.TryArray(v); array == nil {
			line = m.ToS(v)
		} else {
			m.Visit("puts", array, nil, func() { line = m.Lines(array.Items) })
		}
		m.CheckBytes(text.Len() + len(line))
		m.SpendBytes(len(line))
		text.WriteString(strings.TrimSuffix(line, "\n") + "\n")
	}
	return text.String()
}

func printInspected(c Call) Value {
	for _, v := range c.Args {
		c.Print(c.Inspect(v) + "\n")
	}
	if len(c.Args) > 1 {
		return NewArray(slices.Clone(c.Args)...)
	}
	return c.Arg(0)
}
