package syntax

// Patterns are read only to get past them and to declare their variables, so that the code around them can run.

const patternMatching = "pattern matching"

// caseIn reads the clauses of a case/in.
func (p *parser) caseIn(at At) Node {
	for p.keyword("in") {
		p.topPattern()
		if p.keyword("if") || p.keyword("unless") {
			p.condition()
		}
		p.then()
	}
	p.optionalClause("else")
	p.end("case", at)
	return p.unsupported(at, patternMatching)
}

// topPattern reads a pattern that may be a list or a hash without brackets.
func (p *parser) topPattern() {
	const enclosed = false
	p.skipNewlines()
	p.patternEntry(enclosed)
	for p.comma() {
		if p.atKeyword("then") || p.atTerminator() || p.atCloser() {
			return
		}
		p.patternEntry(enclosed)
	}
}

// patternList reads entries from an opening bracket to its closer.
func (p *parser) patternList(closer string) {
	const enclosed = true
	p.takeOperator(1)
	for !p.lookingAt(closer) {
		p.patternEntry(enclosed)
		if !p.comma() {
			break
		}
	}
	p.expect(closer)
}

// patternEntry reads one entry of a list or a hash. If that is enclosed in brackets, a key's pattern may be on the next line.
func (p *parser) patternEntry(enclosed bool) {
	at := p.here()
	if p.accept("**") || p.accept("*") {
		p.space()
		if !p.keyword("nil") && isLocalName(p.word()) {
			p.patternVariable()
		}
		return
	}
	key := p.label()
	if key != "" {
		p.pos += len(key)
	} else {
		start := p.pos
		value := p.pattern()
		text, isText := value.(*Text)
		if !isText || !p.atQuotedLabelEnd(start) {
			return
		}
		key = text.Text
	}
	p.pos += len(":")
	p.space()
	if enclosed {
		p.skipNewlines()
	}
	if p.peek(0) == '^' || p.atValue() && !isModifier(p.word()) {
		p.pattern()
		return
	}
	p.variable(at, key)
}

// pattern reads alternatives and the names that they are bound to. It returns the first alternative if that is a literal.
func (p *parser) pattern() Node {
	p.enter()
	first := p.simplePattern()
	for p.accept("|") {
		p.skipNewlines()
		p.simplePattern()
	}
	for p.accept("=>") {
		p.skipNewlines()
		p.patternVariable()
	}
	p.leave()
	return first
}

func (p *parser) patternVariable() {
	at := p.here()
	if !isLocalName(p.word()) {
		p.unexpected("a variable's name")
	}
	name := p.take(len(p.word()))
	p.variable(at, name)
}

func (p *parser) simplePattern() Node {
	switch {
	case p.peekNonSpace() == '[':
		p.patternList("]")
	case p.peek(0) == '{':
		p.patternList("}")
	case p.peek(0) == '(':
		p.patternList(")")
	case p.accept("^"):
		p.space()
		p.primary(noCommand)
	case isLocalName(p.word()):
		p.patternVariable()
	case p.lookingAt("::") || isConstantName(p.word()):
		p.constantPattern()
	default:
		return p.valuePattern()
	}
	return nil
}

func (p *parser) constantPattern() {
	p.accept("::")
	p.constantName()
	for p.lookingAt("::") {
		p.pos += len("::")
		p.constantName()
	}
	switch p.peek(0) {
	case '(':
		p.patternList(")")
	case '[':
		p.patternList("]")
	}
}

// valuePattern reads a literal or a range of them.
func (p *parser) valuePattern() Node {
	var first Node
	if !p.lookingAt("..") {
		first = p.patternLiteral()
	}
	if p.accept("...") || p.accept("..") {
		p.space()
		if p.atValue() && !isModifier(p.word()) {
			p.patternLiteral()
		}
	}
	return first
}

func (p *parser) patternLiteral() Node {
	if p.peek(0) == '-' && isDigit(p.peek(1)) {
		p.pos++
	}
	return p.primary(noCommand)
}
