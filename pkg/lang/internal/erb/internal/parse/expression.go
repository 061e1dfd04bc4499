package parse

import (
	"math/big"
	"strings"

	"github.com/bunraku-project/bunraku/internal/rubyregexp"
)

// Precedences of the binary operators, loosest first.
const (
	span = iota + 1
	or
	and
	equality
	comparison
	bitOr
	bitAnd
	shift
	sum
	product
	power
)

var operators = [...]struct {
	text       string
	precedence int
}{
	{"...", span}, {"..", span}, {"||", or}, {"&&", and},
	{"<=>", equality}, {"===", equality}, {"==", equality}, {"=~", equality}, {"!=", equality}, {"!~", equality},
	{"<<", shift}, {">>", shift}, {"<=", comparison}, {">=", comparison}, {"<", comparison}, {">", comparison},
	{"|", bitOr}, {"^", bitOr}, {"&", bitAnd}, {"+", sum}, {"-", sum}, {"**", power}, {"*", product}, {"/", product}, {"%", product},
}

func (p *parser) operator() (text string, precedence int) {
	c := p.peek(0)
	for _, operator := range &operators {
		if operator.text[0] == c && p.looking(operator.text) {
			return operator.text, operator.precedence
		}
	}
	return "", 0
}

// logic reads expressions joined by "and" and "or".
func (p *parser) logic() Node {
	depth, left := p.depth, p.negation()
	for {
		at := p.here()
		isAnd := p.keyword("and")
		if !isAnd && !p.keyword("or") {
			p.depth = depth
			return left
		}
		p.enter()
		p.lines()
		left = &Logic{at, left, p.negation(), isAnd}
	}
}

func (p *parser) negation() Node {
	if at := p.here(); !p.looking("not(") && p.keyword("not") {
		p.enter()
		p.lines()
		return &Not{at, p.negation()}
	}
	return p.expression()
}

func (p *parser) expression() Node {
	p.enter()
	node := p.binary(span)
	if at := p.here(); p.accept("?") {
		p.lines()
		choice := &If{At: at, Condition: p.tested(node), Then: p.expression()}
		p.expect(":")
		p.lines()
		choice.Else = p.expression()
		node = choice
	}
	p.depth--
	return node
}

func (p *parser) binary(least int) Node {
	depth := p.depth
	var left Node
	if p.space(); !p.looking("..") || least > span {
		left = p.unary()
	}
	for {
		p.space()
		at := p.here()
		operator, precedence := p.operator()
		if precedence < least {
			p.depth = depth
			return left
		}
		p.enter()
		p.pos += len(operator)
		if p.space(); precedence == span && !p.startsValue() {
			left = &Range{at, left, nil, operator == "..."}
			continue
		}
		p.lines()
		left = p.combine(at, operator, left, p.binary(min(precedence+1, power)))
	}
}

func (p *parser) combine(at At, operator string, left, right Node) Node {
	switch operator {
	case "..", "...":
		return &Range{at, left, right, operator == "..."}
	case "&&", "||":
		return &Logic{at, left, right, operator == "&&"}
	case "!=":
		return &Not{at, p.combine(at, "==", left, right)}
	case "!~":
		return &Not{at, &Call{At: at, Receiver: left, Name: "=~", Args: []Node{right}}}
	}
	call := &Call{At: at, Receiver: left, Name: operator, Args: []Node{right}}
	if re := literalRegexp(left); re != nil && operator == "=~" && len(re.Names()) > 0 {
		capture := &Capture{at, call, re.Names(), nil}
		for _, name := range capture.Names {
			capture.Targets = append(capture.Targets, p.variable(name))
		}
		return capture
	}
	return call
}

func literalRegexp(node Node) (re *rubyregexp.Regexp) {
	if literal, ok := node.(*Literal); ok {
		re, _ = literal.Value.(*rubyregexp.Regexp)
	}
	return re
}

func (p *parser) unary() Node {
	p.enter()
	defer func() { p.depth-- }()
	p.space()
	at := p.here()
	switch c := p.peek(0); {
	case c == '!':
		p.pos++
		p.lines()
		return &Not{at, p.unary()}
	case c == '-' && isDigit(p.peek(1)):
		// -2.abs is (-2).abs, but -2 ** 2 is -(2 ** 2).
		start := p.pos
		p.pos++
		number := p.number()
		if p.space(); !p.looking("**") {
			return p.calls(negated(number))
		}
		p.pos = start
		fallthrough
	case c == '-' && p.peek(1) != '>':
		p.pos++
		return &Call{At: at, Receiver: p.binary(power), Name: "-@"}
	case c == '+':
		p.pos++
		return &Call{At: at, Receiver: p.unary(), Name: "+@"}
	case c == '~':
		p.pos++
		return &Call{At: at, Receiver: p.unary(), Name: "~"}
	}
	return p.assignment(p.postfix())
}

func negated(node Node) Node {
	if literal, ok := node.(*Literal); ok {
		switch n := literal.Value.(type) {
		case int:
			literal.Value = -n
		case float64:
			literal.Value = -n
		case *big.Int:
			return &Call{At: literal.At, Receiver: literal, Name: "-@"}
		}
	}
	return node
}

func (p *parser) assignment(left Node) Node {
	p.space()
	at := p.here()
	operator, precedence := p.operator()
	if precedence == span || precedence == equality || precedence == comparison || p.peek(len(operator)) != '=' || p.looking("=>") {
		return left
	}
	node := &Assign{At: at, Target: p.target(left), Operator: operator}
	p.pos += len(operator) + 1
	p.lines()
	if node.Value = p.element(); p.keyword("rescue") {
		p.lines()
		node.Value = rescued(node.Value, p.expression())
	}
	return node
}

// target checks that a node can be assigned to, and declares a new variable.
func (p *parser) target(node Node) Node {
	switch node := node.(type) {
	case *Local, *Instance, *Global, *Unsupported:
		return node
	case *Constant:
		p.assigned = append(p.assigned, node.Name)
		return node
	case *Call:
		if node.Bare {
			return p.variable(node.Name)
		}
		if node.Receiver != nil && node.Block == nil && (node.Name == "[]" || len(node.Args) == 0) {
			return node
		}
	}
	p.fail("Ruby syntax error: this cannot be assigned to")
	return nil
}

// element is an expression, or *expression.
func (p *parser) element() Node {
	if at := p.here(); p.accept("*") {
		return &Splat{at, p.expression()}
	}
	return p.expression()
}

func (p *parser) postfix() Node { return p.calls(p.primary()) }

// calls reads the method calls and indexes that follow a receiver.
func (p *parser) calls(node Node) Node {
	defer func(depth int) { p.depth = depth }(p.depth)
	for {
		p.enter()
		pos, afterHeredocs := p.pos, p.afterHeredocs
		if at := p.here(); p.accept("[") {
			call := &Call{At: at, Receiver: node, Name: "[]"}
			p.arguments(call, "]")
			node = call
			continue
		}
		colons := p.peek(0) == ':' && p.peek(1) == ':'
		p.lines()
		safe := p.accept("&.")
		if !safe && (!colons || !p.accept("::")) && (p.looking("..") || !p.accept(".")) {
			p.pos, p.afterHeredocs = pos, afterHeredocs
			return node
		}
		p.lines()
		call := &Call{At: p.here(), Receiver: node, Name: p.methodName(), Safe: safe}
		if constant, ok := node.(*Constant); ok && colons && isUpper(call.Name[0]) && p.peek(0) != '(' {
			constant.Name += "::" + call.Name
			continue
		}
		node = p.finishCall(call)
	}
}

func (p *parser) methodName() string {
	if p.peek(0) == '(' {
		return "call"
	}
	name := p.word()
	if name == "" {
		name = p.operatorName()
	}
	if name == "" || isDigit(name[0]) {
		p.unexpected("a method's name")
	}
	p.pos += len(name)
	return name
}

func (p *parser) operatorName() string {
	for _, name := range []string{"[]=", "[]", "+@", "-@"} {
		if p.looking(name) {
			return name
		}
	}
	if name, precedence := p.operator(); precedence > and {
		return name
	}
	if p.peek(0) == '!' || p.peek(0) == '~' {
		return p.src[p.pos : p.pos+1]
	}
	return ""
}

// finishCall reads the arguments and the block that follow a method's name.
func (p *parser) finishCall(call *Call) *Call {
	switch {
	case p.peek(0) == '(':
		p.pos++
		p.arguments(call, ")")
	case p.atCommandArgument():
		outerDo := p.outerDo
		p.outerDo = true
		p.arguments(call, "")
		p.outerDo = outerDo
	default:
		call.Bare = call.Receiver == nil && isWord(call.Name[len(call.Name)-1])
	}
	if call.Block = p.block(); call.Block != nil {
		call.Bare = false
	}
	return call
}

// atCommandArgument decides whether arguments without parentheses follow.
func (p *parser) atCommandArgument() bool {
	start := p.pos
	p.space()
	c, next := p.peek(0), p.peek(1)
	if p.pos == start {
		return c == '"' || c == '\'' || c == '@' || isWord(c) && p.startsValue()
	}
	switch c {
	case '{', '.':
		return false
	case '-', '+', '/', '%', '!', '~':
		return !isSpace(next) && next != '=' && !p.looking("!~") || c == '!' && isSpace(next)
	case '*':
		return !isSpace(next) && next != '=' && (next != '*' || !isSpace(p.peek(2)) && p.peek(2) != '=')
	case '&':
		return next == ':' || isWordStart(next) || next == '@'
	case '<':
		return p.atHeredoc()
	case '?':
		return isWord(next) && !isWord(p.peek(2)) && p.peek(2) != ':'
	}
	return p.startsValue()
}

func (p *parser) startsValue() bool {
	switch p.word() {
	case "if", "unless", "while", "until", "and", "or", "do", "then", "end", "else", "elsif", "when", "in", "rescue", "ensure":
		return p.peek(len(p.word())) == ':'
	}
	c := p.peek(0)
	if c == ':' {
		return isWordStart(p.peek(1)) || p.peek(1) != 0 && strings.IndexByte(`"':+*[<`, p.peek(1)) >= 0
	}
	return isWord(c) || c != 0 && strings.IndexByte("@$\"'`([{-+*/%!~?<", c) >= 0
}

// arguments reads a list up to its closer, or if there is none while commas follow.
func (p *parser) arguments(call *Call, closer string) {
	outerDo := p.outerDo
	p.outerDo = outerDo && closer == ""
	var keywords *Hash
	for p.lines(); closer == "" || !p.looking(closer); p.lines() {
		at := p.here()
		if p.accept("&") {
			call.BlockArg = p.expression()
		} else if pair, isPair := p.argument(); !isPair {
			call.Args = append(call.Args, pair.Value)
		} else {
			if keywords == nil {
				keywords = &Hash{At: at, Keywords: true}
				call.Args = append(call.Args, keywords)
			}
			keywords.Pairs = append(keywords.Pairs, pair)
		}
		if closer != "" {
			p.lines()
		}
		if !p.accept(",") {
			break
		}
	}
	if p.outerDo = outerDo; closer != "" {
		p.expect(closer)
	}
}

func (p *parser) argument() (pair Pair, isPair bool) {
	at := p.here()
	if p.accept("**") {
		return Pair{Value: p.expression()}, true
	}
	if label := p.word(); isWordStart(p.peek(0)) && p.peek(len(label)) == ':' && p.peek(len(label)+1) != ':' {
		p.pos += len(label) + 1
		if p.lines(); !p.startsValue() {
			p.refuse("a hash key without its value")
		}
		return Pair{&Literal{at, Symbol(label)}, p.expression()}, true
	}
	quoted := p.peek(0) == '"' || p.peek(0) == '\''
	key := p.element()
	switch {
	case quoted && p.peek(0) == ':' && (p.src[p.pos-1] == '"' || p.src[p.pos-1] == '\''):
		p.pos++
		key = &Interpolation{At: at, Parts: []Node{key}, Symbol: true}
	case !p.accept("=>"):
		return Pair{Value: key}, false
	}
	p.lines()
	return Pair{key, p.expression()}, true
}
