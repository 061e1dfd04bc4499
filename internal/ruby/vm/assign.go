package vm

import (
	"slices"

	"github.com/bunraku-project/bunraku/internal/ruby/syntax"
)

// assignTarget is the left side of an assignment, with its receiver, index or scope already evaluated. An assignment
// such as a[i] += 1 reads and writes the target, but must evaluate those only once.
type assignTarget struct {
	target   syntax.Node
	receiver Value
	given    Arguments
	// parts are the inner targets of a multiple assignment, such as a and b in "a, b = list".
	parts []assignTarget
}

// locate evaluates the receiver and the arguments on the left side of an assignment.
func (m *Machine) locate(target syntax.Node, f *frame) assignTarget {
	p := assignTarget{target: target}
	switch target := target.(type) {
	case *syntax.Call:
		p.receiver = m.eval(target.Receiver, f)
		if !p.isSkipped() {
			p.given = m.arguments(target.Args, f)
		}
	case *syntax.Splat:
		if target.Value != nil {
			p.parts = []assignTarget{m.locate(target.Value, f)}
		}
	case *syntax.Array:
		p.parts = make([]assignTarget, len(target.Elements))
		for i, element := range target.Elements {
			p.parts[i] = m.locate(element, f)
		}
	}
	return p
}

// isSkipped reports whether the target is nil&.name, to which nothing is assigned.
func (p *assignTarget) isSkipped() bool {
	call, ok := p.target.(*syntax.Call)
	return ok && call.Safe && p.receiver == nil
}

func (m *Machine) assignment(node *syntax.Assign, f *frame) Value {
	if local, ok := node.Target.(*syntax.Local); ok && node.Operator == "" {
		v := m.eval(node.Value, f)
		*f.local(local) = v
		return v
	}
	p := m.locate(node.Target, f)
	if p.isSkipped() {
		return nil
	}
	var v Value
	switch node.Operator {
	case "":
		v = m.eval(node.Value, f)
	case "||", "&&":
		isOr := node.Operator == "||"
		// Only ||= may define a constant or a class variable that does not exist yet.
		mayBeMissing := isOr
		v = m.read(&p, f, mayBeMissing)
		// The assignment short-circuits: ||= keeps a truthy value, and &&= keeps a falsy one.
		if Truthy(v) == isOr {
			return v
		}
		v = m.eval(node.Value, f)
	default:
		v = m.read(&p, f, false)
		operand := m.eval(node.Value, f)
		f.at = node.Offset()
		v = m.dispatch(v, node.Operator, Arguments{Args: []Value{operand}}, explicitCall)
	}
	f.at = node.Offset()
	m.write(&p, v, f)
	return v
}

// read returns the current value of a target. If mayBeMissing is set, as for ||=, an undefined constant or class variable
// reads as nil and does not raise.
func (m *Machine) read(p *assignTarget, f *frame, mayBeMissing bool) Value {
	switch target := p.target.(type) {
	case *syntax.Call:
		f.at = target.Offset()
		return m.dispatch(p.receiver, target.Name, p.given, styleOf(target))
	case *syntax.Constant:
		if target.Scope != nil {
			if _, plain := target.Scope.(*syntax.Constant); !plain {
				m.Refuse("an operator assignment to a constant whose scope is computed")
			}
		}
		if v, found, _ := m.findConstant(target, f); found || mayBeMissing {
			return v
		}
	case *syntax.ClassVariable:
		if mayBeMissing && m.classVariableOwner(m.classVariableScope(f), target.Name) == nil {
			return nil
		}
	}
	// This reads a variable. A missing constant or class variable also ends up here, so that eval handles it as any
	// other read would: by calling const_missing, or by raising NameError.
	return m.eval(p.target, f)
}

func (m *Machine) assign(target syntax.Node, v Value, f *frame) {
	if local, ok := target.(*syntax.Local); ok {
		*f.local(local) = v
		return
	}
	p := m.locate(target, f)
	m.write(&p, v, f)
}

func (m *Machine) write(p *assignTarget, v Value, f *frame) {
	switch target := p.target.(type) {
	case *syntax.Local:
		*f.local(target) = v
	case *syntax.InstanceVariable:
		m.SetInstanceVariable(f.self, target.Name, v)
	case *syntax.ClassVariable:
		m.setClassVariable(m.classVariableScope(f), target.Name, v)
	case *syntax.Global:
		m.SetGlobal(target.Name, v)
	case *syntax.Constant:
		m.SetConstant(m.constantScope(target, f), target.Name, v)
	case *syntax.Call:
		if !p.isSkipped() {
			args := append(slices.Clip(p.given.Args), v)
			m.dispatch(p.receiver, target.Name+"=", Arguments{Args: args}, styleOf(target))
		}
	case *syntax.Array:
		m.destructure(p.parts, m.Spread(v), f)
	default:
		// This is only a safeguard, since the parser produces no other kind of target. Evaluating the target first lets a
		// [syntax.Unsupported] node refuse with its own name and position, which say more than the message below.
		m.eval(target, f)
		m.Refuse("assigning to %T", target)
	}
}

// Spread returns the values that v stands for where several are wanted: the items of an array, or else v alone.
func (m *Machine) Spread(v Value) []Value {
	if array := m.TryArray(v); array != nil {
		return array.Items
	}
	return []Value{v}
}

// destructure assigns items to targets in order. A splat takes the items that the targets after it do not need.
func (m *Machine) destructure(targets []assignTarget, items []Value, f *frame) {
	// A target may change the array that is being taken apart.
	items = slices.Clone(items)
	for i := range targets {
		p := &targets[i]
		if _, isSplat := p.target.(*syntax.Splat); isSplat {
			targetsAfter := len(targets) - i - 1
			taken := max(0, len(items)-targetsAfter)
			if p.parts != nil {
				m.write(&p.parts[0], NewArray(items[:taken:taken]...), f)
			}
			items = items[taken:]
			continue
		}
		var v Value
		if len(items) > 0 {
			v = items[0]
			items = items[1:]
		}
		m.write(p, v, f)
	}
}
