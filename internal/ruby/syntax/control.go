package syntax

func (p *parser) condition() Node {
	p.skipNewlines()
	return p.asCondition(p.logic())
}

// asCondition marks as unsupported the literals that have a special meaning in a condition: a range, which is a flip-flop,
// and a regular expression, which matches against $_.
func (p *parser) asCondition(node Node) Node {
	const bareRegexp = "a regular expression as a condition"
	switch node := node.(type) {
	case *Range:
		return p.unsupported(node.At, "a range as a condition")
	case *Regexp:
		return p.unsupported(node.At, bareRegexp)
	case *Interpolation:
		if node.Regexp {
			return p.unsupported(node.At, bareRegexp)
		}
	case *Logic:
		node.Left = p.asCondition(node.Left)
		node.Right = p.asCondition(node.Right)
	case *Sequence:
		if len(node.Body) == 1 {
			node.Body[0] = p.asCondition(node.Body[0])
		}
	}
	return node
}

// then reads the "then" or the line end after a condition, and the body of the branch.
func (p *parser) then() *Sequence {
	if !p.atTerminator() && !p.atKeyword("then") {
		p.unexpected("'then' or the end of the line")
	}
	p.separators()
	p.keyword("then")
	return p.statements()
}

// optionalClause reads an else or an ensure clause, and returns nil if there is none.
func (p *parser) optionalClause(keyword string) Node {
	if !p.keyword(keyword) {
		return nil
	}
	return p.statements()
}

// conditional reads the rest of an if or an unless. The opener is that keyword.
func (p *parser) conditional(at At, opener string) Node {
	p.enter()
	node := &If{At: at, Condition: p.condition()}
	node.Then = p.then()
	if opener == "if" && p.keyword("elsif") {
		node.Else = p.conditional(at, opener)
	} else {
		node.Else = p.optionalClause("else")
		p.end(opener, at)
	}
	if opener == "unless" {
		node.Then, node.Else = node.Else, node.Then
	}
	p.leave()
	return node
}

func (p *parser) caseExpression(at At) Node {
	node := &Case{At: at}
	p.skipNewlines()
	if p.peek(0) != ';' && !p.atKeyword("when") {
		outer := p.reserveTokens(reservedTokens{in: true})
		node.Subject = p.logic()
		p.reservedTokens = outer
	}
	p.separators()
	if p.atKeyword("in") {
		return p.caseIn(at)
	}
	for p.keyword("when") {
		clause := Clause{Patterns: p.elements()}
		clause.Body = p.then()
		node.Clauses = append(node.Clauses, clause)
	}
	if len(node.Clauses) == 0 {
		p.unexpected("'when'")
	}
	node.Else = p.optionalClause("else")
	p.end("case", at)
	return node
}

// elements reads the list after a when or a rescue.
func (p *parser) elements() []Node {
	p.skipNewlines()
	list := []Node{p.element()}
	for p.comma() {
		list = append(list, p.element())
	}
	return list
}

// loop reads the expression that heads a loop, its body and its end.
func (p *parser) loop(at At, opener string) (head, body Node) {
	outer := p.reserveTokens(reservedTokens{do: true})
	p.skipNewlines()
	head = p.logic()
	p.reservedTokens = outer
	if !p.keyword("do") && !p.atTerminator() {
		p.unexpected("'do' or the end of the line")
	}
	body = p.statements()
	p.end(opener, at)
	return head, body
}

func (p *parser) whileLoop(at At, opener string) Node {
	condition, body := p.loop(at, opener)
	p.scope.hasLoop = true
	return &While{At: at, Condition: p.asCondition(condition), Body: body, Until: opener == "until"}
}

func (p *parser) forLoop(at At) Node {
	p.skipNewlines()
	p.scope.hasLoop = true
	node := &For{At: at, Target: p.listedTarget()}
	if _, splat := node.Target.(*Splat); splat || p.peekNonSpace() == ',' {
		node.Target = p.targets(at, node.Target)
	}
	if !p.keyword("in") {
		p.unexpected("'in'")
	}
	node.List, node.Body = p.loop(at, "for")
	return node
}

func (p *parser) begin(at At) Node {
	node := p.body(at, "begin")
	if _, plain := node.(*Sequence); plain {
		node = &Begin{At: at, Body: node}
	}
	p.lastBegin = node
	return node
}

// body reads statements, their rescue, else and ensure clauses, and the end.
// It returns a *Begin, or a *Sequence if there are no clauses.
func (p *parser) body(at At, opener string) Node {
	statements := p.statements()
	if !p.atKeyword("rescue") && !p.atKeyword("ensure") {
		p.end(opener, at)
		return statements
	}
	outer := p.reserveTokens(reservedTokens{})
	node := &Begin{At: at, Body: statements}
	for p.keyword("rescue") {
		node.Rescues = append(node.Rescues, p.rescueClause())
	}
	node.Else = p.optionalClause("else")
	node.Ensure = p.optionalClause("ensure")
	p.reservedTokens = outer
	p.end(opener, at)
	return node
}

func (p *parser) rescueClause() Clause {
	var clause Clause
	if !p.atTerminator() && !p.lookingAt("=>") && !p.atKeyword("then") {
		clause.Patterns = p.elements()
	}
	if p.accept("=>") {
		p.skipNewlines()
		clause.Target = p.singleTarget()
	}
	clause.Body = p.then()
	return clause
}

func (p *parser) jump(at At, kind JumpKind) Node {
	if kind == Return && p.scope.kind == classScope {
		p.invalid(at, "a class or module body cannot return")
	}
	p.markJump(kind)
	p.scope.hasLoopJump = p.scope.hasLoopJump || kind == Break || kind == Next
	node := &Jump{At: at, Kind: kind}
	if kind != Retry && p.atJumpValue() {
		node.Value = p.jumpValue()
	}
	return node
}

func (p *parser) atJumpValue() bool {
	return p.peekNonSpace() == '*' || p.atValue() && !isModifier(p.word())
}

// jumpValue reads arguments as a call would, and makes one value of them.
func (p *parser) jumpValue() Node {
	at := p.here()
	p.commandStart = p.pos
	p.jumpValueStart = p.pos
	list := p.argumentList("")
	if list.blockArg != nil {
		p.invalid(at, "a block argument cannot be given here")
	}
	if len(list.args) == 1 {
		switch only := list.args[0].(type) {
		case *Splat:
		case *Hash:
			only.Keywords = false
			return only
		default:
			return only
		}
	}
	return &Array{At: at, Elements: list.args}
}

// beginOrEndBlock reads BEGIN { } or END { }.
func (p *parser) beginOrEndBlock(at At, keyword string) Node {
	p.expect("{")
	p.statements()
	p.expect("}")
	node := p.unsupported(at, "'"+keyword+"'")
	if keyword == "END" {
		return node
	}
	// Ruby runs BEGIN before anything else, so its node goes before the first statement.
	p.first = append(p.first, node)
	return &Literal{At: at}
}
