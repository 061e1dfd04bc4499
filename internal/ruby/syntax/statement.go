package syntax

// statements reads statements up to the token that closes them, such as "end".
func (p *parser) statements() *Sequence {
	sequence := &Sequence{At: p.here()}
	p.separators()
	if !p.atCloser() {
		p.moreStatements(sequence, p.withoutReservedTokens(p.statement))
	}
	return sequence
}

// moreStatements fills a sequence whose first statement has been read.
func (p *parser) moreStatements(sequence *Sequence, first Node) {
	outer := p.reserveTokens(reservedTokens{})
	sequence.Body = append(sequence.Body, p.rejectTargetGroup(first))
	for {
		if !p.atTerminator() && !p.atCloser() {
			p.unexpected("")
		}
		p.separators()
		if p.atCloser() {
			break
		}
		// Ruby does not run a defined? whose answer is thrown away, nor the calls in it.
		if unused, ok := sequence.Body[len(sequence.Body)-1].(*Defined); ok {
			sequence.Body[len(sequence.Body)-1] = &Literal{At: unused.At}
		}
		statement := p.rejectTargetGroup(p.statement())
		sequence.Body = append(sequence.Body, statement)
	}
	p.reservedTokens = outer
}

// withoutReservedTokens calls read for code that is enclosed, as by parentheses. No token within it belongs to an
// outer construct.
func (p *parser) withoutReservedTokens(read func() Node) Node {
	outer := p.reserveTokens(reservedTokens{})
	node := read()
	p.reservedTokens = outer
	return node
}

// statement reads a statement with its modifiers. Right before a ")" it may be a *targetGroup.
func (p *parser) statement() Node {
	depth := p.depth
	node := p.simpleStatement()
	for isWordStart(p.peekNonSpace()) {
		at := p.here()
		modifier := p.word()
		if !isModifier(modifier) && modifier != "rescue" {
			break
		}
		p.enter()
		p.pos += len(modifier)
		node = p.modified(at, modifier, node)
	}
	p.depth = depth
	return node
}

// modified reads the condition or fallback after a modifier such as "if", and wraps the statement before it.
func (p *parser) modified(at At, modifier string, body Node) Node {
	switch modifier {
	case "if":
		return &If{At: at, Condition: p.condition(), Then: body}
	case "unless":
		return &If{At: at, Condition: p.condition(), Else: body}
	case "rescue":
		return rescued(body, p.fallbackStatement())
	}
	p.scope.hasLoop = true
	loop := &While{At: at, Body: body, Until: modifier == "until", BodyFirst: body == p.lastBegin}
	loop.Condition = p.condition()
	return loop
}

// fallbackStatement reads the statement after a rescue modifier.
func (p *parser) fallbackStatement() Node {
	p.skipNewlines()
	p.enter()
	node := p.rejectTargetGroup(p.simpleStatement())
	p.leave()
	return node
}

// rescued makes the tree of "body rescue fallback".
func rescued(body, fallback Node) Node {
	return &Begin{At: At(body.Offset()), Body: body, Rescues: []Clause{{Body: fallback}}}
}

// simpleStatement reads a statement without modifiers.
func (p *parser) simpleStatement() Node {
	at := p.nextAt()
	if p.peek(0) == '*' {
		return p.multipleAssignment(at, p.listedTarget())
	}
	p.statementStart = p.pos
	node := p.logic()
	if group, ok := node.(*targetGroup); ok {
		if p.atEquals() {
			return p.assignTargets(at, group.Array)
		}
		return p.multipleAssignment(at, group.Array)
	}
	if p.peekNonSpace() == ',' {
		if !isAssignable(node) {
			p.unexpected("")
		}
		return p.multipleAssignment(at, p.target(node))
	}
	return node
}

// parenthesized reads statements in parentheses, or the "(a, b)" that starts "(a, b), c = list".
func (p *parser) parenthesized(at At) Node {
	startsStatement := p.pos == p.statementStart
	startsArguments := p.pos == p.argumentsStart
	sequence := &Sequence{At: at}
	p.pos++
	p.separators()
	if !p.atCloser() {
		first := p.withoutReservedTokens(p.statement)
		if _, isGroup := first.(*targetGroup); isGroup && startsStatement {
			p.expect(")")
			if !p.atEquals() && !oneOf(p.peekNonSpace(), ",)") && !p.atKeyword("in") {
				p.unexpected("'='")
			}
			return first
		}
		p.moreStatements(sequence, first)
	}
	if startsArguments && len(sequence.Body) > 1 {
		p.invalid(at, "the parentheses that start these arguments can hold only one statement")
	}
	p.expect(")")
	return sequence
}

// logic reads expressions joined by "and" and "or".
func (p *parser) logic() Node {
	depth := p.depth
	left := p.negation()
	for p.atKeyword("and") || p.atKeyword("or") {
		node := &Logic{At: p.here(), Left: left}
		operator := p.take(len(p.name()))
		node.And = operator == "and"
		p.enter()
		p.skipNewlines()
		node.Right = p.negation()
		left = node
	}
	p.depth = depth
	return left
}

// negation reads an expression that may have "not" before it, or a pattern after it.
func (p *parser) negation() Node {
	if p.atKeyword("not") && p.peek(len("not")) != '(' {
		at := p.here()
		p.pos += len("not")
		p.enter()
		p.skipNewlines()
		node := &Not{At: at, Value: p.asCondition(p.negation())}
		p.leave()
		return node
	}
	node := p.commandOrExpression()
	if _, isGroup := node.(*targetGroup); isGroup {
		return node
	}
	at := p.nextAt()
	if p.accept("=>") || !p.reservedTokens.in && p.keyword("in") {
		p.topPattern()
		return p.unsupported(at, patternMatching)
	}
	return node
}
