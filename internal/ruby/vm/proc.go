package vm

import (
	"slices"

	"github.com/bunraku-project/bunraku/internal/ruby/syntax"
)

// Proc is a block or a lambda.
type Proc struct {
	Header
	code  *syntax.Function
	frame *frame
	// native is set, in place of code, for a Proc that is written in Go.
	native      func(given Arguments) Value
	nativeArity int
	// symbol is set for a Proc that calls the method of that name.
	symbol   Symbol
	IsLambda bool
	// isLiteral is set while the Proc is only a literal block of a call, and has not become an object.
	isLiteral bool
	// breakable is set while the call that has this block as its literal block is running.
	breakable bool
}

// rebinding runs a block as something else: a method of another object, or the body of a class.
type rebinding struct {
	self    Value
	lexical *lexical
	method  *method
}

// NewBlock returns a block that is written in Go, and takes any arguments.
func NewBlock(run func(given Arguments) Value) *Proc {
	return &Proc{native: run, nativeArity: -1}
}

// NewLambda returns a lambda that is written in Go. It checks its own arguments.
func NewLambda(arity int, run func(given Arguments) Value) *Proc {
	return &Proc{native: run, nativeArity: arity, IsLambda: true}
}

// Arity is Proc#arity.
func (p *Proc) Arity() int {
	if p.code == nil {
		return p.nativeArity
	}
	return arityOf(p.code, p.IsLambda)
}

// Spreads reports whether the block takes a lone array apart, so that it may as well be given the elements.
func (p *Proc) Spreads() bool { return p.code != nil && p.code.Spreads && !p.IsLambda }

// SymbolProc is Symbol#to_proc.
func (m *Machine) SymbolProc(name Symbol) *Proc {
	// An arity of -2 is Ruby's way to say "one or more".
	block := NewLambda(-2, func(given Arguments) Value {
		if len(given.Args) == 0 {
			m.Raise("ArgumentError", "no receiver given")
		}
		receiver := given.Args[0]
		given.Args = given.Args[1:]
		given.Keywords = given.Keywords && len(given.Args) > 0
		return m.dispatch(receiver, string(name), given, implicitCall)
	})
	block.symbol = name
	return block
}

// ToProc converts an argument that is passed with "&". It gives nil for nil.
func (m *Machine) ToProc(v Value) *Proc {
	switch v := v.(type) {
	case nil:
		return nil
	case *Proc:
		return v
	case Symbol:
		return m.SymbolProc(v)
	}
	block := tryConvert[*Proc](m, v, "Proc", "to_proc")
	if block == nil {
		m.Raise("TypeError", "wrong argument type %s (expected Proc)", m.ClassName(m.ClassOf(v)))
	}
	return block
}

// Yield calls a block.
func (m *Machine) Yield(block *Proc, args ...Value) Value {
	base := len(m.stack)
	v := m.runProc(block, m.pushValues(args), nil)
	m.stack = m.stack[:base]
	return v
}

// CallProc is Yield with keywords, or with a block for the block.
func (m *Machine) CallProc(block *Proc, given Arguments) Value {
	return m.runProc(block, given, nil)
}

// Each calls a method such as "each" with a block, until visit returns false.
// Visit must copy the arguments that it keeps. The result is the method's, or nil if it was stopped.
func (m *Machine) Each(receiver Value, name string, given Arguments, visit func(args []Value) bool) Value {
	var block *Proc
	block = NewBlock(func(yielded Arguments) Value {
		if !block.breakable {
			m.Refuse("calling a block after the method that it was given to has returned")
		}
		if !visit(yielded.Args) {
			m.unwind(&exit{target: block})
		}
		return nil
	})
	given.Block = block
	return m.untilBreak(block, func() Value { return m.SendWith(receiver, name, given) })
}

// runProc runs a block or a lambda. The rebinding is nil unless it is to run with another self or scope.
func (m *Machine) runProc(block *Proc, given Arguments, as *rebinding) Value {
	m.Spend(stepsPerCall)
	if block.code == nil {
		m.descend()
		v := block.native(given)
		m.depth--
		return v
	}
	f := m.newFrame(block.code, block.frame.self, block.frame.lexical)
	f.outer = block.frame
	f.home = block.frame.home
	f.isLambda = block.IsLambda
	if as != nil {
		f.rebind(as)
	}
	m.pushFrame(f)
	m.bind(f, given, f.isLambda)
	if f.isLambda {
		m.frame = f.caller
		v := m.runMethodBody(f)
		m.release(f)
		return v
	}
	v, kind := m.execBody(f.code.Body, f)
	if kind != 0 && kind != syntax.Next {
		m.leaveBlock(block, f, kind, v)
	}
	m.frame = f.caller
	m.release(f)
	return v
}

func (f *frame) rebind(as *rebinding) {
	f.self = as.self
	if as.method != nil {
		f.method = as.method
		f.isLambda = true
	}
	if as.lexical != nil {
		as.lexical.program = f.lexical.program
		as.lexical.sites = f.lexical.sites
		as.lexical.outer = f.lexical
		as.lexical.isFromEval = true
		as.lexical.owner = f
		f.captured = true
		f.lexical = as.lexical
	}
}

// leaveBlock carries a break or a return beyond the block that contains it.
func (m *Machine) leaveBlock(block *Proc, f *frame, kind syntax.JumpKind, v Value) {
	if kind == syntax.Break {
		if !block.breakable {
			m.Raise("LocalJumpError", "break from proc-closure")
		}
		m.unwind(&exit{target: block, value: v})
	}
	target := f
	for target.outer != nil && !target.isLambda {
		if target.isEval() {
			m.Refuse("a jump out of code in a string")
		}
		target = target.outer
	}
	isScript := target.code == target.lexical.program.Main
	if !target.returnable || isScript {
		m.Raise("LocalJumpError", "unexpected return")
	}
	m.unwind(&jump{target: target, kind: kind, value: v})
}

// InstanceExec runs a block with another self, as instance_exec does.
func (m *Machine) InstanceExec(self Value, block *Proc, given Arguments) Value {
	return m.runProc(block, given, &rebinding{self: self, lexical: &lexical{singletonOf: self}})
}

// ClassExec runs a block as the body of a class, as class_exec does.
func (m *Machine) ClassExec(class *Class, block *Proc, given Arguments) Value {
	return m.runProc(block, given, &rebinding{self: class, lexical: &lexical{module: class}})
}

func procDefinition() Definition {
	return Definition{
		Name: "Proc",
		ClassMethods: Methods{
			"new": Method(0, Many, func(c Call, class *Class) Value {
				if class != c.core.proc {
					c.Refuse("a subclass of Proc")
				}
				return c.capturedBlock()
			}),
		},
		Methods: Methods{
			"call () [] yield ===": Method(0, Many, func(c Call, p *Proc) Value { return c.CallProc(p, c.Arguments) }),
			"to_proc":              Func(0, 0, func(c Call) Value { return c.Self }),
			"arity": Method(0, 0, func(c Call, p *Proc) Value {
				if p.code == nil && p.breakable {
					// In Ruby the arity may be that of the block which the built-in method was given.
					c.Refuse("the arity of a block that a built-in method passes to each")
				}
				return p.Arity()
			}),
			"lambda?": Method(0, 0, func(_ Call, p *Proc) Value { return p.IsLambda }),
			"parameters": Method(0, 0, func(c Call, p *Proc) Value {
				if p.code == nil {
					c.Refuse("the parameters of a built-in block")
				}
				return parametersOf(p.code, p.IsLambda)
			}),
			"== eql?": Method(1, 1, func(c Call, p *Proc) Value {
				other, ok := c.Args[0].(*Proc)
				if !ok || p.code == nil {
					return ok && (p == other || p.symbol != "" && p.symbol == other.symbol)
				}
				return p.code == other.code && p.frame == other.frame && p.IsLambda == other.IsLambda
			}),
			"dup clone": Method(0, 0, func(c Call, p *Proc) Value {
				if p.class != nil || p.variables != nil {
					c.Refuse("copying a proc that has methods or variables of its own")
				}
				return &Proc{code: p.code, frame: p.frame, native: p.native, nativeArity: p.nativeArity, symbol: p.symbol, IsLambda: p.IsLambda}
			}),
			"curry": Method(0, 1, curry),
		},
	}
}

// capturedBlock returns the block of a call that makes a Proc of it.
func (c Call) capturedBlock() *Proc {
	if c.Block == nil {
		c.Raise("ArgumentError", "tried to create Proc object without a block")
	}
	c.Block.isLiteral = false
	return c.Block
}

func curry(c Call, p *Proc) Value {
	arity := p.Arity()
	// A negative arity, -n-1, stands for n or more arguments.
	wanted := max(arity, -arity-1)
	if len(c.Args) > 0 {
		wanted = c.ToInt(c.Args[0])
		if p.IsLambda && wanted != arity {
			c.Refuse("currying a lambda to another number of arguments")
		}
	}
	var collect func(have []Value) Value
	collect = func(have []Value) Value {
		next := NewBlock(func(given Arguments) Value {
			all := slices.Concat(have, given.Args)
			if len(all) >= wanted {
				return c.Yield(p, all...)
			}
			return collect(all)
		})
		next.IsLambda = p.IsLambda
		return next
	}
	if wanted == 0 {
		c.Refuse("currying a block that needs no argument")
	}
	return collect(nil)
}
