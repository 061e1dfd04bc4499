package vm

import (
	"slices"

	"github.com/bunraku-project/bunraku/internal/ruby/syntax"
)

// exec runs a statement. A jump within it comes back as its kind, which costs far less than a panic.
func (m *Machine) exec(node syntax.Node, f *frame) (v Value, kind syntax.JumpKind) {
	m.descend()
	switch node := node.(type) {
	case *syntax.Sequence:
		for i := 0; i < len(node.Body) && kind == 0; i++ {
			v, kind = m.exec(node.Body[i], f)
		}
	case *syntax.If:
		branch := node.Else
		if Truthy(m.eval(node.Condition, f)) {
			branch = node.Then
		}
		v, kind = m.exec(branch, f)
	case *syntax.Logic:
		v = m.eval(node.Left, f)
		if Truthy(v) == node.And {
			v, kind = m.exec(node.Right, f)
		}
	case *syntax.Case:
		v, kind = m.exec(m.chooseClause(node, f), f)
	case *syntax.While:
		v, kind = m.while(node, f)
	case *syntax.For:
		v, kind = m.forLoop(node, f)
	case *syntax.Begin:
		v, kind = m.begin(node, f)
	case *syntax.Jump:
		v = m.eval(node.Value, f)
		kind = node.Kind
		f.at = node.Offset()
	default:
		v = m.eval(node, f)
	}
	m.depth--
	return v, kind
}

// execBody is exec for the body of a function, a loop or a rescue clause. It also stops the jumps that come as panics.
func (m *Machine) execBody(node syntax.Node, f *frame) (v Value, kind syntax.JumpKind) {
	if !f.code.Unwinds {
		return m.exec(node, f)
	}
	isJumpHere := func(u unwinder) bool {
		j, ok := u.(*jump)
		return ok && j.target == f
	}
	caught := m.catch(isJumpHere, func() { v, kind = m.exec(node, f) })
	if j, ok := caught.(*jump); ok {
		return j.value, j.kind
	}
	return v, kind
}

// chooseClause returns the body of the first when that matches, or else the else branch.
func (m *Machine) chooseClause(node *syntax.Case, f *frame) syntax.Node {
	subject := m.eval(node.Subject, f)
	matches := func(pattern Value) bool {
		if node.Subject == nil {
			return Truthy(pattern)
		}
		return m.CaseEqual(pattern, subject)
	}
	for _, clause := range node.Clauses {
		if m.anyPattern(clause.Patterns, f, matches) {
			return clause.Body
		}
	}
	return node.Else
}

// anyPattern evaluates the patterns of a when or a rescue, up to the first that matches.
func (m *Machine) anyPattern(patterns []syntax.Node, f *frame, matches func(Value) bool) bool {
	for _, pattern := range patterns {
		v := m.eval(pattern, f)
		f.at = pattern.Offset()
		if _, isSplat := pattern.(*syntax.Splat); !isSplat {
			if matches(v) {
				return true
			}
			continue
		}
		if slices.ContainsFunc(v.(*Array).Items, matches) {
			return true
		}
	}
	return false
}

func (m *Machine) while(node *syntax.While, f *frame) (Value, syntax.JumpKind) {
	for skipTest := node.BodyFirst; ; skipTest = false {
		f.at = node.Offset()
		m.Spend(stepsPerCall)
		var v Value
		var kind syntax.JumpKind
		if !skipTest {
			v, kind = m.execBody(node.Condition, f)
			if kind == 0 && Truthy(v) == node.Until {
				return nil, 0
			}
		}
		if kind == 0 {
			v, kind = m.execBody(node.Body, f)
		}
		switch kind {
		case syntax.Break:
			return v, 0
		case syntax.Return, syntax.Retry:
			return v, kind
		}
	}
}

// forLoop runs a for loop as a call of each. Its body runs in the frame f, so that its variables outlast the loop.
func (m *Machine) forLoop(node *syntax.For, f *frame) (Value, syntax.JumpKind) {
	list := m.eval(node.List, f)
	var ended syntax.JumpKind
	var block *Proc
	block = NewBlock(func(given Arguments) Value {
		item := given.Arg(0)
		if _, several := node.Target.(*syntax.Array); several && len(given.Args) > 1 {
			item = NewArray(slices.Clone(given.Args)...)
		}
		inner := m.frame
		m.frame = f
		m.assign(node.Target, item, f)
		v, kind := m.execBody(node.Body, f)
		m.frame = inner
		if kind != 0 && kind != syntax.Next {
			ended = kind
			m.unwind(&exit{target: block, value: v})
		}
		return v
	})
	f.at = node.Offset()
	v := m.untilExit(block, func() Value { return m.SendWith(list, "each", Arguments{Block: block}) })
	if ended == syntax.Break {
		return v, 0
	}
	return v, ended
}

func (m *Machine) begin(node *syntax.Begin, f *frame) (v Value, kind syntax.JumpKind) {
	if node.Ensure == nil {
		return m.rescuing(node, f)
	}
	always := func(unwinder) bool { return true }
	caught := m.catch(always, func() { v, kind = m.rescuing(node, f) })
	outer := m.handling
	defer func() { m.handling = outer }()
	if r, ok := caught.(raisedException); ok {
		m.handling = r.exception
	}
	if jumpedWith, jumped := m.exec(node.Ensure, f); jumped != 0 {
		return jumpedWith, jumped
	}
	if caught != nil {
		m.unwind(caught)
	}
	return v, kind
}

func isRaised(u unwinder) bool {
	_, ok := u.(raisedException)
	return ok
}

// rescuing runs a begin with its rescue and else clauses, and again for each retry. It leaves out the ensure clause.
func (m *Machine) rescuing(node *syntax.Begin, f *frame) (v Value, kind syntax.JumpKind) {
	if len(node.Rescues) == 0 {
		return m.exec(node.Body, f)
	}
	for {
		caught := m.catch(isRaised, func() { v, kind = m.exec(node.Body, f) })
		if caught == nil && kind == 0 && node.Else != nil {
			return m.exec(node.Else, f)
		}
		if caught == nil {
			return v, kind
		}
		v, kind = m.rescue(node, caught.(raisedException).exception, f)
		if kind != syntax.Retry {
			return v, kind
		}
		m.Spend(stepsPerCall)
	}
}

// rescue runs the first clause that takes the exception, or else raises it again.
func (m *Machine) rescue(node *syntax.Begin, exception *Object, f *frame) (Value, syntax.JumpKind) {
	outer := m.handling
	m.handling = exception
	defer func() { m.handling = outer }()
	matches := func(pattern Value) bool {
		if _, ok := pattern.(*Class); !ok {
			m.Raise("TypeError", "class or module required for rescue clause")
		}
		return m.CaseEqual(pattern, exception)
	}
	for _, clause := range node.Rescues {
		takesAny := len(clause.Patterns) == 0 && matches(m.Class("StandardError"))
		if takesAny || m.anyPattern(clause.Patterns, f, matches) {
			if clause.Target != nil {
				m.assign(clause.Target, exception, f)
			}
			return m.execBody(clause.Body, f)
		}
	}
	m.unwind(raisedException{exception})
	return nil, 0
}
