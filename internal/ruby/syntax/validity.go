package syntax

import "slices"

// This file rejects code that fits the grammar, but that Ruby does not compile.

// checkTarget rejects a constant that is assigned in a method, and a numbered parameter.
func (p *parser) checkTarget(target Node) {
	switch target := target.(type) {
	case *Constant:
		home, _ := p.home()
		if home.kind == methodScope && target.Scope == nil && !target.Top {
			p.invalid(target.At, "a method cannot assign a constant")
		}
	case *Local:
		positional := p.scope.function.Positional
		if target.Depth == 0 && target.Slot < len(positional) && isNumbered(positional[target.Slot].Name) {
			p.invalid(target.At, "%s is reserved for a numbered parameter", positional[target.Slot].Name)
		}
	}
}

// checkDefault rejects a default value that starts by reading its own parameter, as in "a = a.dup".
func (p *parser) checkDefault(parameter Parameter) {
	start := parameter.Default
	for call, isCall := start.(*Call); isCall; call, isCall = start.(*Call) {
		start = call.Receiver
	}
	read, isLocal := start.(*Local)
	if isLocal && read.Depth == 0 && read.Slot == parameter.Target.(*Local).Slot {
		p.invalid(read.At, "the default of %s refers to itself", parameter.Name)
	}
}

// checkNumberedNesting rejects numbered parameters in a block and also in one around it or within it.
func (p *parser) checkNumberedNesting(at At) {
	nested := p.scope.hasNumberedWithin
	for s := p.scope.parent; s != nil && s.kind == blockScope; s = s.parent {
		s.hasNumberedWithin = true
		isNumberedParameter := func(q Parameter) bool { return isNumbered(q.Name) }
		nested = nested || slices.ContainsFunc(s.function.Positional, isNumberedParameter)
	}
	if nested {
		p.invalid(at, "nested blocks cannot both use numbered parameters")
	}
}

// checkLoopJumps refuses a method that has a break, a next or a redo but no loop. Ruby rejects it unless the jump is dead code.
func (p *parser) checkLoopJumps() {
	if s := p.scope; s.kind == methodScope && s.hasLoopJump && !s.hasLoop {
		p.refuse(s.function.At, "a break, next or redo outside a loop or a block")
	}
}

// checkValue rejects an assignment of an expression that never has a value, such as a return.
func (p *parser) checkValue(assignment *Assign) Node {
	if alwaysJumps(assignment.Value) {
		p.invalid(assignment.At, "what is assigned here never has a value")
	}
	return assignment
}

// alwaysJumps reports whether an expression can never have a value.
func alwaysJumps(node Node) bool {
	switch node := node.(type) {
	case *Jump:
		return true
	case *Sequence:
		return len(node.Body) > 0 && alwaysJumps(node.Body[len(node.Body)-1])
	case *If:
		return alwaysJumps(node.Then) && alwaysJumps(node.Else)
	}
	return false
}
