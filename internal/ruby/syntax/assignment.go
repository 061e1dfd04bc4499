package syntax

// targetGroup is "(a, b)" at the start of a statement, before the rest of the assignment has been read.
// It never ends up in a tree.
type targetGroup struct{ *Array }

// rejectTargetGroup rejects a list of targets that turned out to have no assignment.
func (p *parser) rejectTargetGroup(node Node) Node {
	if _, open := node.(*targetGroup); open {
		p.unexpected("'='")
	}
	return node
}

// atEquals skips space and reports whether the "=" of an assignment comes next.
func (p *parser) atEquals() bool { return p.peekNonSpace() == '=' && !oneOf(p.peek(1), "=~>") }

// assignmentOperator returns the operator of the "+=" or the like that comes next, or "" if there is none.
func (p *parser) assignmentOperator() string {
	operator, precedence := p.operator()
	if precedence == precRange || precedence == precEquality || precedence == precComparison {
		return ""
	}
	if p.peek(len(operator)) != '=' {
		return ""
	}
	return operator
}

// assignment reads the rest of an assignment to an operand, if one follows.
func (p *parser) assignment(left Node, where operandContext) Node {
	at := p.nextAt()
	operator := p.assignmentOperator()
	if operator == "" && !p.atEquals() {
		return left
	}
	node := &Assign{At: at, Target: p.target(left), Operator: operator}
	p.pos += len(operator) + len("=")
	p.skipNewlines()
	if where.command {
		p.commandStart = p.pos
	}
	if !where.statement || operator != "" {
		node.Value = p.withRescue(p.expression())
		return p.checkValue(node)
	}
	value, isList := p.values()
	if !isList {
		value = p.withRescue(value)
	}
	node.Value = value
	return p.checkValue(node)
}

// withRescue reads the rescue modifier that may follow an assigned value, and that guards only the value.
func (p *parser) withRescue(value Node) Node {
	if !p.keyword("rescue") {
		return value
	}
	if value == p.lastCommand {
		return rescued(value, p.fallbackStatement())
	}
	p.skipNewlines()
	return rescued(value, p.expression())
}

// values makes an array of "a, b" or "*a", and leaves a single value alone.
func (p *parser) values() (value Node, isList bool) {
	at := p.here()
	first := p.element()
	if _, splat := first.(*Splat); !splat && p.peekNonSpace() != ',' {
		return first, false
	}
	list := &Array{At: at, Elements: []Node{first}}
	for p.comma() {
		list.Elements = append(list.Elements, p.element())
	}
	return list, true
}

// element reads an expression, or *expression.
func (p *parser) element() Node {
	at := p.nextAt()
	if !p.accept("*") {
		return p.expression()
	}
	p.skipNewlines()
	return &Splat{At: at, Value: p.expression()}
}

func isAssignable(node Node) bool {
	switch node := node.(type) {
	case *Local, *InstanceVariable, *ClassVariable, *Constant:
		return true
	case *Global:
		// The variables that a match sets, such as $1 and $&, can only be read.
		return !oneOf(node.Name[1], "123456789&`'+")
	case *Call:
		if node.Receiver == nil || node.Block != nil {
			return node.Bare
		}
		isAttribute := isIdentifier(node.Name) && len(node.Args) == 0 && node.BlockArg == nil
		return node.Name == "[]" || isAttribute
	}
	return false
}

// target checks that a node can be assigned to, and declares a new variable.
func (p *parser) target(node Node) Node {
	if !isAssignable(node) {
		p.invalid(p.here(), "this cannot be assigned to")
	}
	p.checkTarget(node)
	if call, ok := node.(*Call); ok && call.Bare {
		return p.variable(call.At, call.Name)
	}
	return node
}

// singleTarget reads a variable, a constant, an attribute or an index.
func (p *parser) singleTarget() Node {
	p.space()
	p.enter()
	node := p.target(p.postfix(noCommand))
	p.leave()
	return node
}

// listedTarget reads one of several targets, which may also be a splat or a list in parentheses.
func (p *parser) listedTarget() Node {
	at := p.nextAt()
	switch {
	case p.peek(0) == '(':
		return p.parenthesizedTarget()
	case p.accept("*"):
		p.skipNewlines()
		if p.atTargetsEnd() || p.peek(0) == ',' {
			return &Splat{At: at}
		}
		return &Splat{At: at, Value: p.singleTarget()}
	}
	return p.singleTarget()
}

// parenthesizedTarget reads "(a, b)" or "(object).a", and tells the two apart in the same way as at the start of a statement.
func (p *parser) parenthesizedTarget() Node {
	p.statementStart = p.pos
	p.enter()
	node := p.postfix(noCommand)
	p.leave()
	if group, ok := node.(*targetGroup); ok {
		return group.Array
	}
	return p.target(node)
}

func (p *parser) atTargetsEnd() bool { return oneOf(p.peekNonSpace(), "=)") || p.atKeyword("in") }

// targets reads the rest of a list whose first target has been read.
func (p *parser) targets(at At, first Node) *Array {
	list := &Array{At: at, Elements: []Node{first}}
	for p.comma() && !p.atTargetsEnd() {
		list.Elements = append(list.Elements, p.listedTarget())
	}
	p.checkSplats(list)
	return list
}

func (p *parser) checkSplats(targets *Array) {
	seen := false
	for _, target := range targets.Elements {
		splat, ok := target.(*Splat)
		if ok && seen {
			p.invalid(splat.At, "only one target can have a '*'")
		}
		seen = seen || ok
	}
}

// multipleAssignment reads the rest of "a, b = list". If a ")" comes in place of the "=", it returns a *targetGroup.
func (p *parser) multipleAssignment(at At, first Node) Node {
	targets := p.targets(at, first)
	if p.peekNonSpace() == ')' {
		return &targetGroup{targets}
	}
	return p.assignTargets(at, targets)
}

func (p *parser) assignTargets(at At, targets *Array) Node {
	if !p.atEquals() {
		p.unexpected("'='")
	}
	p.pos++
	p.skipNewlines()
	p.commandStart = p.pos
	value, _ := p.values()
	// After a call without parentheses the rescue guards the whole statement.
	if value != p.lastCommand && p.keyword("rescue") {
		value = rescued(value, p.fallbackStatement())
	}
	return &Assign{At: at, Target: targets, Value: value}
}
