package syntax

func (p *parser) def(at At) Node {
	node := &Def{At: at}
	p.skipNewlines()
	node.Receiver = p.defReceiver()
	node.Name = p.methodName("a method's name")
	node.Function = p.open(methodScope, at)
	outer := p.reserveTokens(reservedTokens{})
	switch {
	case p.accept("("):
		p.enclosedParameters(")")
	case !p.atEquals():
		p.parameters("")
		if !p.atTerminator() {
			p.unexpected("the end of the line")
		}
	}
	if p.atEquals() {
		p.finishFunction(p.endlessBody())
	} else {
		p.finishFunction(p.body(at, "def"))
	}
	p.reservedTokens = outer
	return node
}

// defReceiver reads the "object." of a singleton method, and returns nil if there is none.
func (p *parser) defReceiver() Node {
	at := p.here()
	var receiver Node
	switch p.peek(0) {
	case '(':
		receiver = p.keywordOperand()
	case '@', '$':
		receiver = p.sigilVariable()
	default:
		name := p.name()
		if name == "" || isDigit(name[0]) || !p.dotFollows(len(name)) {
			return nil
		}
		p.pos += len(name)
		receiver = p.receiverNamed(at, name)
	}
	if !p.accept(".") && !p.accept("::") {
		p.unexpected("'.'")
	}
	p.skipNewlines()
	return receiver
}

// dotFollows reports whether "." or "::" is the next token after skipping the given number of bytes.
func (p *parser) dotFollows(ahead int) bool {
	for oneOf(p.peek(ahead), blanks) {
		ahead++
	}
	c := p.peek(ahead)
	doubled := p.peek(ahead+1) == c
	return c == '.' && !doubled || c == ':' && doubled
}

func (p *parser) receiverNamed(at At, name string) Node {
	if value := p.keywordValue(at, name); value != nil {
		return value
	}
	if isConstantName(name) {
		return &Constant{At: at, Name: name, Site: p.nextConstantSite()}
	}
	return p.variableOrCall(at, name)
}

// endlessBody reads the "= value" of a method that is defined in one expression.
func (p *parser) endlessBody() Node {
	at := p.takeOperator(len("="))
	value := p.commandOrExpression()
	if p.keyword("rescue") {
		p.skipNewlines()
		value = rescued(value, p.expression())
	}
	return &Sequence{At: at, Body: []Node{value}}
}

func (p *parser) class(at At, keyword string) Node {
	p.skipNewlines()
	if keyword == "class" && p.accept("<<") {
		node := &SingletonClass{At: at, Object: p.classOperand()}
		node.Body = p.classBody(at, keyword, singletonScope)
		return node
	}
	if home, _ := p.home(); home.kind == methodScope {
		p.invalid(at, "a method cannot define a %s", keyword)
	}
	nameAt := p.here()
	p.enter()
	name, isConstant := p.postfix(noCommand).(*Constant)
	p.leave()
	if !isConstant {
		p.invalid(nameAt, "the name of a %s must be a constant", keyword)
	}
	node := &Class{At: at, Name: name, IsModule: keyword == "module"}
	if !node.IsModule && p.accept("<") {
		node.Superclass = p.classOperand()
	}
	node.Body = p.classBody(at, keyword, classScope)
	return node
}

// classOperand reads the expression after "<" or "<<".
func (p *parser) classOperand() Node {
	p.skipNewlines()
	operand := p.withoutReservedTokens(p.logic)
	if !p.atTerminator() {
		p.unexpected("the end of the line")
	}
	return operand
}

func (p *parser) classBody(at At, keyword string, kind scopeKind) *Function {
	function := p.open(kind, at)
	p.finishFunction(p.body(at, keyword))
	return function
}

const interpolatedName = "an interpolated name in 'alias' or 'undef'"

func (p *parser) alias(at At) Node {
	p.skipNewlines()
	if p.peek(0) == '$' {
		p.sigilName()
		p.skipNewlines()
		p.sigilName()
		return p.unsupported(at, "an alias of a global variable")
	}
	newName, newKnown := p.listedMethod()
	oldName, oldKnown := p.listedMethod()
	if !newKnown || !oldKnown {
		return p.unsupported(at, interpolatedName)
	}
	return &Alias{At: at, New: newName, Old: oldName}
}

func (p *parser) undef(at At) Node {
	node := &Undef{At: at}
	allKnown := true
	for {
		name, known := p.listedMethod()
		node.Names = append(node.Names, name)
		allKnown = allKnown && known
		if !p.comma() {
			break
		}
	}
	if !allKnown {
		return p.unsupported(at, interpolatedName)
	}
	return node
}

// listedMethod reads a name or a symbol after alias or undef. known is false for a symbol with interpolation.
func (p *parser) listedMethod() (name string, known bool) {
	p.skipNewlines()
	if p.peek(0) != ':' && !p.lookingAt("%s") {
		return p.methodName("a method's name"), true
	}
	literal, known := p.quoted(p.here()).(*Literal)
	if !known {
		return "", false
	}
	symbol, known := literal.Value.(Symbol)
	return string(symbol), known
}
