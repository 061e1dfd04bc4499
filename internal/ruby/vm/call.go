package vm

import (
	"slices"

	"github.com/bunraku-project/bunraku/internal/ruby/syntax"
)

// callStyle is how a call is written, which decides whether it may call private and protected methods.
type callStyle uint8

const (
	// explicitCall has a receiver, and so reaches no private method.
	explicitCall callStyle = iota
	// publicCall is public_send, which reaches no protected method either.
	publicCall
	implicitCall
	// bareCall is a name alone, which could also have been a variable.
	bareCall
	superCall
)

// missingReason is why a call went to method_missing.
type missingReason struct {
	style callStyle
	// visibility is the method's visibility, if one exists but the caller may not call it.
	visibility visibility
}

func styleOf(node *syntax.Call) callStyle {
	_, onSelf := node.Receiver.(*syntax.Self)
	switch {
	case node.Bare:
		return bareCall
	case node.Receiver == nil || onSelf:
		return implicitCall
	}
	return explicitCall
}

// call evaluates a method call.
func (m *Machine) call(node *syntax.Call, f *frame) Value {
	receiver := f.self
	if node.Receiver != nil {
		receiver = m.eval(node.Receiver, f)
	}
	if node.Safe && receiver == nil {
		return nil
	}
	if v, done := m.callWithLiteral(node, f, receiver); done {
		return v
	}
	base := len(m.stack)
	given := m.pushArguments(node.Args, f)
	if given.Keywords {
		m.passSplattedHash(receiver, node, given.Args)
	}
	given.Block = m.blockOf(node.Block, node.BlockArg, f)
	f.at = node.Offset()
	var v Value
	if node.Block != nil && node.Block.Breaks {
		v = m.callUntilBreak(receiver, node, given)
	} else if found := m.methodAt(node, f, receiver); found != nil {
		v = m.invoke(found, receiver, given)
	} else {
		v = m.dispatch(receiver, node.Name, given, styleOf(node))
	}
	m.stack = m.stack[:base]
	return v
}

// callWithLiteral makes a call such as hash['key'] without making the string, if the method allows that.
func (m *Machine) callWithLiteral(node *syntax.Call, f *frame, receiver Value) (v Value, done bool) {
	if len(node.Args) != 1 || node.Block != nil || node.BlockArg != nil {
		return nil, false
	}
	literal, isLiteral := node.Args[0].(*syntax.Text)
	if !isLiteral || f.lexical.program.Encoding != syntax.UTF8 {
		return nil, false
	}
	f.at = node.Offset()
	found := m.methodAt(node, f, receiver)
	if found == nil || found.builtin.WithText == nil {
		return nil, false
	}
	m.Spend(stepsPerCall)
	return found.builtin.WithText(m, receiver, literal.Text)
}

// passSplattedHash follows Ruby 3.1, in which f(**hash) passes the hash itself, and not a copy, to a method that takes no keywords.
func (m *Machine) passSplattedHash(receiver Value, node *syntax.Call, args []Value) {
	pairs := node.Args[len(node.Args)-1].(*syntax.Hash).Pairs
	isSplat := func(arg syntax.Node) bool {
		_, ok := arg.(*syntax.Splat)
		return ok
	}
	isLoneSplat := len(pairs) <= 1 && pairs[0].Key == nil
	if !isLoneSplat || slices.ContainsFunc(node.Args, isSplat) {
		return
	}
	found := m.findMethod(m.lookupClass(receiver), node.Name)
	if found == nil || found.code == nil {
		return
	}
	if len(found.code.Keywords) == 0 && found.code.RestKeywords == nil {
		args[len(args)-1] = m.splattedHash
	}
}

func (m *Machine) callUntilBreak(receiver Value, node *syntax.Call, given Arguments) Value {
	return m.untilBreak(given.Block, func() Value { return m.dispatch(receiver, node.Name, given, styleOf(node)) })
}

// untilBreak makes a call that a break in its block may end.
func (m *Machine) untilBreak(block *Proc, call func() Value) Value {
	block.breakable = true
	defer func() { block.breakable = false }()
	return m.untilExit(block, call)
}

// arguments evaluates a list into a slice of its own.
func (m *Machine) arguments(nodes []syntax.Node, f *frame) Arguments {
	base := len(m.stack)
	given := m.pushArguments(nodes, f)
	given.Args = slices.Clone(given.Args)
	m.stack = m.stack[:base]
	return given
}

// pushArguments evaluates a list onto the machine's stack, from which the caller takes it off again.
func (m *Machine) pushArguments(nodes []syntax.Node, f *frame) Arguments {
	var given Arguments
	if len(nodes) == 0 {
		return given
	}
	base := len(m.stack)
	for _, node := range nodes {
		given.Keywords = false
		switch node := node.(type) {
		case *syntax.Splat:
			items := m.splatted(m.eval(node.Value, f))
			m.CheckLength(len(m.stack) + len(items))
			m.stack = append(m.stack, items...)
		case *syntax.Hash:
			hash := m.hashLiteral(node, f)
			if !node.Keywords || hash.Len() > 0 {
				m.stack = append(m.stack, hash)
				given.Keywords = node.Keywords
			}
		default:
			v := m.eval(node, f)
			m.stack = append(m.stack, v)
		}
	}
	given.Args = slices.Clip(m.stack[base:])
	return given
}

// splatted returns the values that *v stands for. They may be the items of an array.
func (m *Machine) splatted(v Value) []Value {
	if v == nil {
		return nil
	}
	array := tryConvert[*Array](m, v, "Array", "to_a")
	if array == nil {
		return []Value{v}
	}
	m.Spend(len(array.Items))
	return array.Items
}

// blockOf returns the block of a call, which is either written as code or passed with "&". It is nil if there is none.
func (m *Machine) blockOf(code *syntax.Function, passed syntax.Node, f *frame) *Proc {
	if code != nil {
		f.captured = true
		return &Proc{code: code, frame: f, isLiteral: true}
	}
	if passed == nil {
		return nil
	}
	block := m.ToProc(m.eval(passed, f))
	if block != nil {
		block.isLiteral = false
	}
	return block
}

// Send calls a method, private or not.
func (m *Machine) Send(receiver Value, name string, args ...Value) Value {
	base := len(m.stack)
	v := m.dispatch(receiver, name, m.pushValues(args), implicitCall)
	m.stack = m.stack[:base]
	return v
}

// pushValues copies arguments onto the machine's stack, so that the caller's list need not be allocated.
func (m *Machine) pushValues(args []Value) Arguments {
	base := len(m.stack)
	m.stack = append(m.stack, args...)
	return Arguments{Args: slices.Clip(m.stack[base:])}
}

// SendWith is Send with a block or with keywords.
func (m *Machine) SendWith(receiver Value, name string, given Arguments) Value {
	return m.dispatch(receiver, name, given, implicitCall)
}

// SendPublic is SendWith for public methods alone.
func (m *Machine) SendPublic(receiver Value, name string, given Arguments) Value {
	return m.dispatch(receiver, name, given, publicCall)
}

func (m *Machine) dispatch(receiver Value, name string, given Arguments, style callStyle) Value {
	found := m.findMethod(m.lookupClass(receiver), name)
	if found == nil {
		return m.methodMissing(receiver, name, given, missingReason{style: style})
	}
	if found.visibility != public && !m.mayCall(found, style) {
		return m.methodMissing(receiver, name, given, missingReason{style: style, visibility: found.visibility})
	}
	return m.invoke(found, receiver, given)
}

// mayCall reports whether a call of this style reaches a method that is private or protected.
func (m *Machine) mayCall(found *method, style callStyle) bool {
	switch style {
	case publicCall:
		return false
	case explicitCall:
		return found.visibility == protected && m.IsA(m.frame.self, found.owner)
	}
	return true
}

func (m *Machine) methodMissing(receiver Value, name string, given Arguments, reason missingReason) Value {
	// Another file may have given the object such a method.
	m.touchIfShared(receiver)
	m.missing = reason
	handler := m.findMethod(m.lookupClass(receiver), "method_missing")
	if handler == nil {
		m.raiseNoMethod(receiver, name)
	}
	base := len(m.stack)
	m.stack = append(m.stack, Symbol(name))
	m.stack = append(m.stack, given.Args...)
	given.Args = slices.Clip(m.stack[base:])
	v := m.invoke(handler, receiver, given)
	m.stack = m.stack[:base]
	return v
}

// RespondsTo calls respond_to? on v.
func (m *Machine) RespondsTo(v Value, name string) bool {
	return m.findMethod(m.lookupClass(v), "respond_to?") != nil && Truthy(m.Send(v, "respond_to?", Symbol(name)))
}

// hasMethod is Kernel#respond_to?.
func (m *Machine) hasMethod(v Value, name string, includeAll bool) bool {
	class := m.lookupClass(v)
	if found := m.findMethod(class, name); found != nil && (includeAll || found.visibility == public) {
		return true
	}
	m.touchIfShared(v)
	hook := m.findMethod(class, "respond_to_missing?")
	if hook == nil || hook.builtin.Run != nil {
		// The built-in hook always says no.
		return false
	}
	question := Arguments{Args: []Value{Symbol(name), includeAll}}
	return Truthy(m.invoke(hook, v, question))
}

// TrySend calls a method if v has it, as Ruby does for conversions such as to_ary. It reports whether there was one.
func (m *Machine) TrySend(v Value, name string, args ...Value) (Value, bool) {
	class := m.lookupClass(v)
	// If the object says that it has the method, a NoMethodError from the call is passed on.
	claimed := false
	if asker := m.findMethod(class, "respond_to?"); asker != nil && asker.builtin.Run == nil {
		question := []Value{Symbol(name), true}
		if asker.arity() == 1 {
			question = question[:1]
		}
		if !Truthy(m.invoke(asker, v, Arguments{Args: question})) {
			return nil, false
		}
		claimed = true
	}
	if found := m.findMethod(class, name); found != nil {
		return m.invoke(found, v, Arguments{Args: args}), true
	}
	if m.isKernelMethod(v, "method_missing") {
		return nil, false
	}
	hook := m.findMethod(class, "respond_to_missing?")
	if hook != nil && hook.builtin.Run == nil {
		if !m.hasMethod(v, name, true) {
			return nil, false
		}
		claimed = true
	}
	if claimed {
		return m.Send(v, name, args...), true
	}
	var result Value
	failure := m.Rescue("NoMethodError", func() { result = m.Send(v, name, args...) })
	return result, failure == nil
}

func (m *Machine) yield(node *syntax.Yield, f *frame) Value {
	base := len(m.stack)
	given := m.pushArguments(node.Args, f)
	f.at = node.Offset()
	if f.home.block == nil {
		if f.home.method == nil {
			m.Refuse("yield outside a method")
		}
		m.Raise("LocalJumpError", "no block given (yield)")
	}
	v := m.CallProc(f.home.block, given)
	m.stack = m.stack[:base]
	return v
}

// methodFrame returns the frame of the method that encloses the code of f, or nil.
func (f *frame) methodFrame() *frame {
	for f != nil && f.method == nil {
		f = f.outer
	}
	return f
}

func (m *Machine) super(node *syntax.Super, f *frame) Value {
	f.at = node.Offset()
	running := f.methodFrame()
	if running == nil {
		m.Raise("RuntimeError", "super called outside of method")
	}
	if node.Implicit && running.lexical.program != f.lexical.program {
		m.Refuse("an implicit super in code in a string")
	}
	if node.Implicit && running.method.body != nil {
		m.Raise("RuntimeError", "implicit argument passing of super from method defined by define_method() is not supported. "+
			"Specify all arguments explicitly.")
	}
	given := m.arguments(node.Args, f)
	given.Block = m.blockOf(node.Block, node.BlockArg, f)
	if node.Block == nil && node.BlockArg == nil {
		given.Block = f.home.block
	}
	call := func() Value {
		f.at = node.Offset()
		overridden := m.superMethod(f.self, running.method)
		if overridden == nil {
			return m.methodMissing(f.self, running.method.name, given, missingReason{style: superCall})
		}
		return m.invoke(overridden, f.self, given)
	}
	if node.Block != nil && node.Block.Breaks {
		return m.untilBreak(given.Block, call)
	}
	return call()
}

// invoke runs a method that is written in Go, with def or as a block. A method with no body exists only in real Ruby, and is refused.
func (m *Machine) invoke(called *method, self Value, given Arguments) Value {
	m.Spend(stepsPerCall)
	switch {
	case called.builtin.Run != nil:
		m.CheckArity(len(given.Args), called.builtin.Least, called.builtin.Most)
		m.descend()
		v := called.builtin.Run(Call{Machine: m, Name: called.name, Self: self, Arguments: given})
		m.depth--
		return v
	case called.code != nil:
		f := m.newFrame(called.code, self, called.lexical)
		f.method = called
		f.block = given.Block
		m.pushFrame(f)
		const strict = true
		m.bind(f, given, strict)
		m.frame = f.caller
		v := m.runMethodBody(f)
		m.release(f)
		return v
	case called.body != nil:
		return m.runProc(called.body, given, &rebinding{self: self, method: called})
	}
	if attached, ok := called.owner.attached.(*Class); ok {
		return m.Refuse("%s.%s", attached.name, called.name)
	}
	return m.Refuse("%s#%s", called.owner.name, called.name)
}

// runMethodBody runs the code of a frame that a return ends.
func (m *Machine) runMethodBody(f *frame) Value {
	m.pushFrame(f)
	if f.code.Unwinds {
		f.returnable = true
		defer func() { f.returnable = false }()
	}
	v, kind := m.execBody(f.code.Body, f)
	if kind != 0 && kind != syntax.Return && !f.isLambda {
		m.Refuse("this jump outside a loop or a block")
	}
	m.frame = f.caller
	return v
}
