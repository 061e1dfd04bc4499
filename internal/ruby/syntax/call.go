package syntax

// noCommand is passed where a call may not have arguments without parentheses. Ruby's grammar names such a call a command.
const noCommand = false

// postfix reads a primary with the calls that follow it. If command is set, their arguments may lack parentheses.
func (p *parser) postfix(command bool) Node { return p.chain(p.primary(command), command) }

// chain reads the method calls, constants and indexes that follow a receiver.
func (p *parser) chain(node Node, command bool) Node {
	depth := p.depth
	for {
		afterCommand := node == p.lastCommand
		link := p.link(node, command)
		if link == nil {
			break
		}
		if afterCommand {
			p.lastCommand = link
		}
		p.enter()
		node = link
	}
	p.depth = depth
	return node
}

// link reads one step of a chain, and returns nil if there is none.
func (p *parser) link(receiver Node, command bool) Node {
	if p.peekNonSpace() == '\n' {
		p.joinLeadingDot()
	}
	switch {
	case p.peek(0) == '[':
		call := &Call{At: p.here(), Receiver: receiver, Name: "[]", Site: p.nextCallSite()}
		list := p.enclosedArguments("]")
		call.Args = list.args
		call.BlockArg = list.blockArg
		call.Block = p.block(list)
		return call
	case p.atDot():
		safe := p.peek(0) == '&'
		p.accept("&")
		p.takeOperator(len("."))
		call := &Call{At: p.here(), Receiver: receiver, Safe: safe, Site: p.nextCallSite()}
		call.Name = p.calledName()
		return p.finishCall(call, command)
	case p.accept("::"):
		p.skipNewlines()
		at := p.here()
		name := p.calledName()
		if isConstantName(name) && p.peek(0) != '(' {
			return p.constantOrCall(at, receiver, name, command)
		}
		return p.finishCall(&Call{At: at, Receiver: receiver, Name: name, Site: p.nextCallSite()}, command)
	}
	return nil
}

func (p *parser) atDot() bool {
	c := p.peek(0)
	return c == '.' && p.peek(1) != '.' || c == '&' && p.peek(1) == '.'
}

// joinLeadingDot moves from a line end to the dot that starts the next line of code, if there is one.
// Comment lines may stand between, but empty ones may not.
func (p *parser) joinLeadingDot() {
	lineEnd := p.pos
	if lineEnd == p.plainLineEnd {
		return
	}
	afterHeredocs := p.afterHeredocs
	p.passLineEnd()
	for {
		for oneOf(p.peek(0), blanks) {
			p.pos++
		}
		if p.peek(0) != '#' {
			break
		}
		p.pos = min(p.lineEnd(p.pos)+1, len(p.src))
	}
	if !p.atDot() {
		p.pos = lineEnd
		p.afterHeredocs = afterHeredocs
		p.plainLineEnd = lineEnd
	}
}

// calledName reads the name after a dot.
func (p *parser) calledName() string {
	switch {
	case p.peek(0) == '(':
		return "call"
	case isWordStart(p.peek(0)):
		return p.take(len(p.word()))
	}
	return p.operatorName("a method's name")
}

// methodName reads a name as it is written in a def or a symbol, where it may be a setter's name such as "size=".
func (p *parser) methodName(wanted string) string {
	if !isWordStart(p.peek(0)) {
		return p.operatorName(wanted)
	}
	word := p.word()
	n := len(word)
	if !isIdentifier(word) || p.peek(n) != '=' {
		return p.take(n)
	}
	// The "=" may start "=~", "=>" or "==" instead, but ":a==>1" is ":a= => 1".
	after := p.peek(n + 1)
	if after == '~' || after == '>' || after == '=' && p.peek(n+2) != '>' {
		return p.take(n)
	}
	return p.take(n + 1)
}

func (p *parser) operatorName(wanted string) string {
	for _, name := range []string{"[]=", "[]", "+@", "-@", "`"} {
		if p.lookingAt(name) {
			return p.take(len(name))
		}
	}
	if name, precedence := p.operator(); precedence > precAnd {
		return p.take(len(name))
	}
	if !oneOf(p.peek(0), "!~") {
		p.unexpected(wanted)
	}
	name := p.take(1)
	// "!@" and "~@" are other spellings of "!" and "~".
	if p.peek(0) == '@' {
		p.pos++
	}
	return name
}

// constantOrCall finishes a capitalized name, which is a method call and not a constant if arguments or a block follow.
func (p *parser) constantOrCall(at At, receiver Node, name string, command bool) Node {
	end := p.pos
	if p.atCommandArgument(end, command) || p.atBlock() {
		call := &Call{At: at, Receiver: receiver, Name: name, Site: p.nextCallSite()}
		return p.finishCallFrom(end, call, command)
	}
	return p.recordConstant(&Constant{At: at, Scope: receiver, Name: name, Site: p.nextConstantSite()})
}

func (p *parser) recordConstant(constant *Constant) *Constant {
	p.program.Constants = append(p.program.Constants, constant)
	return constant
}

// finishCall reads the arguments and the block that follow a method's name.
func (p *parser) finishCall(call *Call, command bool) *Call {
	return p.finishCallFrom(p.pos, call, command)
}

// finishCallFrom is finishCall for a caller that may have skipped the space after the name, which ends at nameEnd.
func (p *parser) finishCallFrom(nameEnd int, call *Call, command bool) *Call {
	list := p.arguments(nameEnd, command)
	call.Args = list.args
	call.BlockArg = list.blockArg
	call.Block = p.block(list)
	call.Bare = list.form == noArguments && call.Receiver == nil && call.Block == nil && isIdentifier(call.Name)
	if list.form == commandArguments {
		p.lastCommand = call
	}
	return call
}

// atCommandArgument skips the space after a method's name, and decides whether arguments without parentheses follow. Where
// such arguments are not allowed, it reports only an argument that would otherwise be misread as an operator, as in "f -1".
func (p *parser) atCommandArgument(nameEnd int, allowed bool) bool {
	c := p.peekNonSpace()
	if nameEnd == p.operandEnd {
		return allowed && p.atPlainArgument()
	}
	spaced := p.pos > nameEnd
	after := p.peek(1)
	// An operator starts an argument if it has space before it and none after it.
	prefix := spaced && !isSpace(after) && after != '='
	switch c {
	case '-':
		return prefix || after == '>'
	case '+', '/', '%':
		return prefix
	case '*':
		isSpacedOrAssigned := isSpace(p.peek(2)) || p.peek(2) == '='
		return prefix && (after != '*' || !isSpacedOrAssigned)
	case '&':
		return prefix && after != '&' && after != '.'
	case '[', '(':
		return spaced
	case '<':
		return spaced && p.atHeredoc()
	case '?':
		return allowed && p.atCharacter()
	case ':':
		if after == ':' {
			return spaced
		}
		return allowed && p.atValue()
	}
	return allowed && p.atPlainArgument()
}

// atPlainArgument reports whether something comes next that can only be an argument, even after a variable's name.
func (p *parser) atPlainArgument() bool {
	c := p.peek(0)
	switch {
	case isWord(c):
		word := p.word()
		return !isModifier(word) && !isConnective(word) || p.label() != ""
	case c == '!':
		return p.atValue()
	}
	return oneOf(c, "\"'`@$~(") || p.lookingAt("->")
}

func (p *parser) atBlock() bool {
	if p.peekNonSpace() == '{' {
		return !p.reservedTokens.brace
	}
	return !p.reservedTokens.do && p.atKeyword("do")
}

// block reads the block of a call, and returns nil if none follows.
func (p *parser) block(list argumentList) *Function {
	if !p.atBlock() {
		return nil
	}
	at := p.here()
	if list.blockArg != nil {
		p.invalid(at, "a call cannot have both a block and a block argument")
	}
	function := p.open(blockScope, at)
	outer := p.reserveTokens(reservedTokens{})
	braces := p.blockOpener()
	p.skipNewlines()
	if p.accept("|") {
		p.enclosedParameters("|")
	}
	p.finishFunction(p.blockBody(at, braces))
	p.reservedTokens = outer
	return function
}

func (p *parser) lambda(at At) Node {
	function := p.open(blockScope, at)
	outer := p.reserveTokens(reservedTokens{})
	switch {
	case p.accept("("):
		p.enclosedParameters(")")
	case !p.atBlock():
		p.reservedTokens = reservedTokens{do: true, brace: true}
		p.parameters("")
	}
	braces := p.blockOpener()
	p.finishFunction(p.blockBody(at, braces))
	p.reservedTokens = outer
	return &Lambda{at, function}
}

// blockOpener consumes "{" or "do", and reports whether it was the brace.
func (p *parser) blockOpener() bool {
	if p.accept("{") {
		return true
	}
	if !p.keyword("do") {
		p.unexpected("a block")
	}
	return false
}

func (p *parser) blockBody(at At, braces bool) Node {
	if !braces {
		return p.body(at, "do")
	}
	body := p.statements()
	p.expect("}")
	return body
}

func (p *parser) yield(at At, command bool) Node {
	list := p.arguments(p.pos, command)
	if list.blockArg != nil {
		p.invalid(at, "yield cannot take a block argument")
	}
	if home, _ := p.home(); home.kind == classScope || home.kind == singletonScope {
		p.invalid(at, "a class or module body cannot yield")
	}
	node := &Yield{at, list.args}
	if list.form == commandArguments {
		p.lastCommand = node
	}
	return node
}

// implicitSuper is a super without arguments. depth is the number of blocks between it and its method.
type implicitSuper struct {
	node  *Super
	depth int
}

func (p *parser) super(at At, command bool) Node {
	list := p.arguments(p.pos, command)
	node := &Super{At: at, Args: list.args, BlockArg: list.blockArg, Implicit: list.form == noArguments}
	// Unlike a method, super leaves a brace after arguments without parentheses to an enclosing call.
	if list.form != commandArguments || p.peekNonSpace() != '{' {
		node.Block = p.block(list)
	}
	if list.form == commandArguments {
		p.lastCommand = node
	}
	home, depth := p.home()
	if node.Implicit && home.kind == methodScope {
		home.supers = append(home.supers, implicitSuper{node, depth})
	}
	return node
}

// superArguments makes the arguments that pass on the current values of a method's parameters.
func (p *parser) superArguments(method *Function, super implicitSuper) []Node {
	at := super.node.At
	read := func(parameter Parameter) Node {
		local, named := parameter.Target.(*Local)
		if !named {
			return p.unsupported(at, "an implicit super in a method that takes a parameter apart")
		}
		return &Local{at, super.depth, local.Slot}
	}
	var args []Node
	for _, parameter := range method.Positional {
		value := read(parameter)
		if parameter.Rest {
			value = &Splat{at, value}
		}
		args = append(args, value)
	}
	var pairs []Pair
	if method.RestKeywords != nil {
		pairs = append(pairs, Pair{Value: read(*method.RestKeywords)})
	}
	for _, parameter := range method.Keywords {
		pairs = append(pairs, Pair{Key: &Literal{At: at, Value: Symbol(parameter.Name)}, Value: read(parameter)})
	}
	if pairs != nil {
		args = append(args, &Hash{At: at, Pairs: pairs, Keywords: true})
	}
	return args
}
