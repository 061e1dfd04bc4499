package syntax

// argumentForm says how the arguments of a call are written.
type argumentForm uint8

const (
	noArguments argumentForm = iota
	enclosedArguments
	commandArguments
)

type argumentList struct {
	form argumentForm
	args []Node
	// keywords is the hash that collects the key-value pairs. Once a pair has been read, it is the last element of args.
	keywords *Hash
	blockArg Node
}

// arguments reads any arguments that follow a name, which ends at nameEnd. commandAllowed says whether arguments without
// parentheses, as in "puts 1, 2", are allowed here.
func (p *parser) arguments(nameEnd int, commandAllowed bool) argumentList {
	// A "(" normally opens the argument list only if it touches the name: "f (1), 2" has two arguments. The exception
	// is the name that ends at [parser.operandEnd], after which Ruby allows a space before the list.
	if p.peekNonSpace() == '(' && (p.pos == nameEnd || nameEnd == p.operandEnd) {
		return p.enclosedArguments(")")
	}
	if !p.atCommandArgument(nameEnd, commandAllowed) {
		return argumentList{}
	}
	p.argumentsStart = p.pos
	if !commandAllowed {
		p.invalid(p.here(), "arguments need parentheses here")
	}
	// In "f g do ... end" the block belongs to f, so the arguments must not take the "do".
	outer := p.reservedTokens
	p.reservedTokens.do = true
	// The first argument may itself be a call without parentheses, as in "f g 1".
	p.commandStart = p.pos
	list := p.argumentList("")
	list.form = commandArguments
	p.reservedTokens = outer
	return list
}

// enclosedArguments reads the arguments of a call or an index, from the opening bracket on.
func (p *parser) enclosedArguments(closer string) argumentList {
	p.takeOperator(1)
	// The first argument may be a call without parentheses, as in "f(g 1)".
	p.commandStart = p.pos
	return p.closedList(closer)
}

// closedList reads arguments or elements, and the bracket that closes them.
func (p *parser) closedList(closer string) argumentList {
	// Inside brackets, no token belongs to an enclosing construct.
	outer := p.reserveTokens(reservedTokens{})
	list := p.argumentList(closer)
	list.form = enclosedArguments
	p.reservedTokens = outer
	p.expect(closer)
	return list
}

// argumentList reads arguments up to the closing bracket closer. If closer is empty, as in "puts 1, 2", it reads for as long
// as each argument is followed by a comma.
func (p *parser) argumentList(closer string) argumentList {
	var list argumentList
	for closer == "" || !p.lookingAt(closer) {
		p.argument(&list)
		if list.blockArg != nil || !p.comma() {
			break
		}
	}
	return list
}

func (p *parser) argument(list *argumentList) {
	at := p.here()
	if p.accept("&") {
		list.blockArg = p.blockArgument(at)
		return
	}
	if p.acceptForwarding() {
		list.addValue(p, &Splat{At: at, Value: p.forwarded(at, forwardedRest)})
		list.addPair(at, Pair{Value: p.forwarded(at, forwardedKeywords)})
		list.blockArg = p.forwarded(at, forwardedBlock)
		return
	}
	pair, isPair := p.pairOrValue()
	if isPair {
		list.addPair(at, pair)
		return
	}
	list.addValue(p, pair.Value)
}

func (l *argumentList) addValue(p *parser, value Node) {
	if l.keywords != nil {
		p.invalid(At(value.Offset()), "a plain value cannot follow a key and its value")
	}
	l.args = append(l.args, value)
}

func (l *argumentList) addPair(at At, pair Pair) {
	if l.keywords == nil {
		l.keywords = &Hash{At: at, Keywords: true}
		l.args = append(l.args, l.keywords)
	}
	l.keywords.Pairs = append(l.keywords.Pairs, pair)
}

func (p *parser) blockArgument(at At) Node {
	p.skipNewlines()
	if p.atValue() {
		return p.expression()
	}
	return p.forwarded(at, forwardedBlock)
}

// acceptForwarding consumes a "..." that ends the arguments, and so does not start a range.
func (p *parser) acceptForwarding() bool {
	if !p.lookingAt("...") {
		return false
	}
	ahead := len("...")
	for isSpace(p.peek(ahead)) {
		ahead++
	}
	if p.peek(ahead) != ')' {
		return false
	}
	p.pos += len("...")
	return true
}

// forwarded returns one of the hidden parameters that "..." and a lone "&" stand for.
func (p *parser) forwarded(at At, name string) Node {
	local := p.lookup(at, name)
	if local == nil {
		p.invalid(at, "the enclosing method has no such parameter to forward")
	}
	return local
}

// pairOrValue reads an entry of a hash, or else an element, which it returns as the value.
func (p *parser) pairOrValue() (pair Pair, isPair bool) {
	at := p.here()
	start := p.pos
	if p.accept("**") {
		p.skipNewlines()
		return Pair{Value: p.expression()}, true
	}
	if label := p.label(); label != "" {
		p.takeOperator(len(label) + len(":"))
		return Pair{Key: &Literal{At: at, Value: Symbol(label)}, Value: p.labeledValue(at, label)}, true
	}
	key := p.element()
	_, splat := key.(*Splat)
	switch {
	case p.atQuotedLabelEnd(start):
		p.pos++
		key = symbolOf(at, key)
	case splat || !p.accept("=>"):
		return Pair{Value: key}, false
	}
	p.skipNewlines()
	return Pair{Key: key, Value: p.expression()}, true
}

// atQuotedLabelEnd reports whether all that was read since start is one string in quotes, with a colon right after it.
func (p *parser) atQuotedLabelEnd(start int) bool {
	return p.peek(0) == ':' && p.peek(1) != ':' && p.lastQuoted.start == start && p.lastQuoted.end == p.pos
}

// labeledValue reads the value after "name:". If the value is left out, the name itself is the value: {x:} is {x: x}.
func (p *parser) labeledValue(at At, label string) Node {
	switch {
	case p.atValue():
		return p.expression()
	case !isIdentifier(label):
		p.unexpected("a value")
	case isConstantName(label):
		return &Constant{At: at, Name: label, Site: p.nextConstantSite()}
	}
	return p.variableOrCall(at, label)
}

func (p *parser) array(at At) Node {
	p.takeOperator(len("["))
	list := p.closedList("]")
	if list.blockArg != nil {
		p.invalid(at, "an array cannot hold a block argument")
	}
	return &Array{At: at, Elements: list.args}
}

func (p *parser) hash(at At) Node {
	node := &Hash{At: at}
	outer := p.reserveTokens(reservedTokens{})
	p.takeOperator(len("{"))
	for p.peek(0) != '}' {
		pair, isPair := p.pairOrValue()
		if !isPair {
			p.invalid(at, "each entry of a hash needs a key and a value")
		}
		node.Pairs = append(node.Pairs, pair)
		if !p.comma() {
			break
		}
	}
	p.reservedTokens = outer
	p.expect("}")
	return node
}
