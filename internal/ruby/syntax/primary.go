package syntax

// punctuationGlobals are the characters that name a global variable on their own, as in $!.
const punctuationGlobals = "~&`'+!@/\\,;.<>*$?:\"="

// primary reads an operand. With command set, it may be a call without parentheses.
func (p *parser) primary(command bool) Node {
	at := p.here()
	c := p.peek(0)
	switch {
	case isWordStart(c):
		return p.named(at, command)
	case isDigit(c):
		return p.number()
	case c == '@' || c == '$':
		return p.sigilVariable()
	case c == '(':
		return p.parenthesized(at)
	case c == '[':
		return p.array(at)
	case c == '{':
		return p.hash(at)
	case c == '+' && isDigit(p.peek(1)):
		p.pos++
		return p.number()
	case p.accept("->"):
		return p.lambda(at)
	case p.accept("::"):
		return p.recordConstant(&Constant{At: at, Top: true, Name: p.constantName(), Site: p.nextConstantSite()})
	case p.atOutput():
		p.enter()
		node := p.output(at)
		p.leave()
		return node
	}
	return p.quoted(at)
}

func (p *parser) constantName() string {
	p.skipNewlines()
	if !isConstantName(p.name()) {
		p.unexpected("a constant's name")
	}
	return p.take(len(p.name()))
}

// sigilVariable reads an instance, class or global variable.
func (p *parser) sigilVariable() Node {
	at := p.here()
	name := p.sigilName()
	switch {
	case name[0] == '$':
		return &Global{at, name}
	case name[1] == '@':
		return &ClassVariable{at, name}
	}
	return &InstanceVariable{at, name}
}

func (p *parser) sigilName() string {
	length := p.sigilLength(0)
	if length == 0 {
		p.pos++
		p.unexpected("a variable's name")
	}
	return p.take(length)
}

// sigilLength measures the name of the variable that starts with "@" or "$" at the given offset from the current position.
// It is zero if no variable starts there.
func (p *parser) sigilLength(ahead int) int {
	sigil := p.peek(ahead)
	first := p.peek(ahead + 1)
	length := 1
	continues := isWord
	switch {
	case sigil == '$' && oneOf(first, punctuationGlobals):
		return 2
	case sigil == '$' && first == '-' && isWord(p.peek(ahead+2)):
		return 3
	case sigil == '$' && isDigit(first):
		continues = isDigit
	case sigil == '@' && first == '@' && isWordStart(p.peek(ahead+2)):
		length = 2
	case sigil != '@' && sigil != '$' || !isWordStart(first):
		return 0
	}
	for continues(p.peek(ahead + length)) {
		length++
	}
	return length
}

// named reads an operand that starts with a word: a keyword, a constant, a local variable or a method call.
func (p *parser) named(at At, command bool) Node {
	name := p.word()
	if isConnective(name) {
		p.unexpected("a value")
	}
	startsStatement := p.pos == p.statementStart
	p.pos += len(name)
	end := p.pos
	switch {
	case isKeyword(name):
		return p.keywordExpression(at, name, operandContext{statement: startsStatement, command: command})
	case p.peek(0) == '(':
		return p.finishCall(&Call{At: at, Name: name, Site: p.nextCallSite()}, command)
	case isConstantName(name):
		return p.constantOrCall(at, nil, name, command)
	}
	local := p.local(at, name)
	if local == nil {
		return p.finishCall(&Call{At: at, Name: name, Site: p.nextCallSite()}, command)
	}
	// Even a local variable's name is read as a method call if it is followed by a block, or by something that can only be an argument.
	if p.atBlock() || command && p.atPlainArgument() {
		if word := p.word(); word != "" && !isKeyword(word) {
			p.operandEnd = p.pos + len(word)
		}
		return p.finishCallFrom(end, &Call{At: at, Name: name, Site: p.nextCallSite()}, command)
	}
	return local
}

// local returns the variable or numbered parameter that a name means, or nil.
func (p *parser) local(at At, name string) *Local {
	if isNumbered(name) && p.scope.kind == blockScope {
		return p.numbered(at, name)
	}
	return p.lookup(at, name)
}

// variableOrCall returns the node for a bare name: the local variable if there is one, or else a method call.
func (p *parser) variableOrCall(at At, name string) Node {
	if local := p.local(at, name); local != nil {
		return local
	}
	return &Call{At: at, Name: name, Bare: true, Site: p.nextCallSite()}
}

// keywordValue returns the value that a keyword stands for, or nil if it is not that kind of keyword.
func (p *parser) keywordValue(at At, keyword string) Node {
	switch keyword {
	case "nil":
		return &Literal{At: at}
	case "true", "false":
		return &Literal{At: at, Value: keyword == "true"}
	case "self":
		return &Self{at}
	case "__FILE__":
		return &Text{At: at, Text: p.program.Source.Name}
	case "__LINE__":
		return &Literal{At: at, Value: p.line(at)}
	case "redo":
		p.scope.hasLoopJump = true
		return p.unsupported(at, "'redo'")
	case "__ENCODING__":
		return p.unsupported(at, "'"+keyword+"'")
	}
	return nil
}

// keywordExpression reads the rest of the construct that a keyword such as "if" starts.
func (p *parser) keywordExpression(at At, keyword string, where operandContext) Node {
	switch keyword {
	case "if", "unless":
		return p.conditional(at, keyword)
	case "case":
		return p.caseExpression(at)
	case "while", "until":
		return p.whileLoop(at, keyword)
	case "for":
		return p.forLoop(at)
	case "begin":
		return p.begin(at)
	case "def":
		return p.def(at)
	case "class", "module":
		return p.class(at, keyword)
	case "next":
		return p.jump(at, Next)
	case "break":
		return p.jump(at, Break)
	case "return":
		return p.jump(at, Return)
	case "retry":
		return p.jump(at, Retry)
	case "yield":
		return p.yield(at, where.command)
	case "super":
		return p.super(at, where.command)
	case "not":
		return &Not{At: at, Value: p.asCondition(p.keywordOperand())}
	case "defined?":
		return p.defined(at)
	case "alias", "undef", "BEGIN", "END":
		return p.keywordStatement(at, keyword, where)
	}
	return p.keywordValue(at, keyword)
}

// keywordStatement reads the rest of a construct that has no value, such as undef, after its keyword.
func (p *parser) keywordStatement(at At, keyword string, where operandContext) Node {
	if keyword == "undef" && p.script.isTemplate && (!where.statement || oneOf(p.peekNonSpace(), ");")) {
		p.invalid(at, "undef is a keyword; Puppet's undef is nil in a template")
	}
	if !where.statement {
		p.invalid(at, "'%s' can only start a statement", keyword)
	}
	switch keyword {
	case "alias":
		return p.alias(at)
	case "undef":
		return p.undef(at)
	}
	return p.beginOrEndBlock(at, keyword)
}

func (p *parser) defined(at At) Node {
	// A jump within defined? is never run, so it needs no loop around it.
	s := p.scope
	before := s.hasLoopJump
	defer func() { s.hasLoopJump = before }()
	if p.peek(0) == '(' {
		return &Defined{At: at, Value: p.keywordOperand()}
	}
	p.skipNewlines()
	return &Defined{At: at, Value: p.expression()}
}

// keywordOperand reads the parentheses of not(x) or defined?(x), which are not part of the operand.
func (p *parser) keywordOperand() Node {
	at := p.here()
	if p.peek(0) != '(' {
		p.unexpected("'('")
	}
	p.takeOperator(len("("))
	if p.accept(")") {
		return &Sequence{At: at}
	}
	operand := p.withoutReservedTokens(p.logic)
	p.expect(")")
	return operand
}
