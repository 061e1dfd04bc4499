package parse

import (
	"math/big"
	"strconv"
	"strings"
)

func (p *parser) primary() Node {
	at := p.here()
	switch c := p.peek(0); {
	case c == textMark || c == valueMark:
		return p.output(at)
	case isDigit(c):
		return p.number()
	case isWordStart(c):
		return p.named(at)
	case c == '@' || c == '$':
		return p.sigilled(at)
	case p.accept("("):
		sequence := p.statements()
		p.expect(")")
		return sequence
	case p.accept("["):
		var list Call
		if p.arguments(&list, "]"); list.BlockArg != nil {
			p.failAt(at, "Ruby syntax error: an array cannot hold a block argument")
		}
		return &Array{at, list.Args}
	case p.accept("{"):
		return p.hash(at)
	case p.accept("->"):
		return p.lambda(at)
	case p.looking("::") && isUpper(p.peek(2)):
		p.pos += 2
		return p.named(at)
	}
	return p.quoted(at)
}

func (p *parser) hash(at At) Node {
	var list Call
	if p.arguments(&list, "}"); len(list.Args) == 0 {
		return &Hash{At: at}
	}
	hash, ok := list.Args[0].(*Hash)
	if !ok || !hash.Keywords || len(list.Args) > 1 {
		p.failAt(at, "Ruby syntax error: each entry of a hash needs a key and a value")
	}
	return &Hash{At: at, Pairs: hash.Pairs}
}

func (p *parser) output(at At) Node {
	node := &Output{At: at, Buffer: &Call{At: at, Name: "_erbout", Bare: true}}
	if buffer := p.lookup("_erbout"); buffer != nil {
		node.Buffer = buffer
	}
	if p.pos++; p.src[p.pos-1] == valueMark {
		p.enter()
		node.Value = p.primary()
		p.depth--
		return node
	}
	digits := p.name()
	i, err := strconv.Atoi(digits)
	if err != nil || i >= len(p.script.texts) {
		p.fail("Ruby syntax error: unexpected control character")
	}
	p.pos += len(digits)
	node.Value = &Text{at, p.script.texts[i]}
	return node
}

func (p *parser) sigilled(at At) Node {
	sigil := p.peek(0)
	p.pos++
	classVariable := sigil == '@' && p.peek(0) == '@'
	if classVariable {
		p.pos++
	}
	name := p.name()
	if sigil == '$' && name == "" && p.peek(0) != 0 && strings.IndexByte("~&`'+!@/\\,;.<>*$?:\"", p.peek(0)) >= 0 {
		name = p.src[p.pos : p.pos+1]
	}
	if name == "" || sigil == '@' && isDigit(name[0]) {
		p.unexpected("a variable's name")
	}
	p.pos += len(name)
	switch {
	case classVariable:
		return p.unsupported(at, "the class variable @@"+name)
	case sigil == '$':
		return &Global{at, name}
	}
	return &Instance{at, name}
}

func (p *parser) number() Node {
	at, start := p.here(), p.pos
	digits := func() {
		for isDigit(p.peek(0)) || p.peek(0) == '_' && isDigit(p.peek(1)) {
			p.pos++
		}
	}
	isFloat := false
	if p.peek(0) == '0' && strings.IndexByte("xXbBoO", p.peek(1)) >= 0 {
		p.pos += len(p.name())
	} else {
		if digits(); p.peek(0) == '.' && isDigit(p.peek(1)) {
			p.pos, isFloat = p.pos+1, true
			digits()
		}
		if p.peek(0)|0x20 == 'e' && (isDigit(p.peek(1)) || (p.peek(1) == '-' || p.peek(1) == '+') && isDigit(p.peek(2))) {
			p.pos, isFloat = p.pos+2, true
			digits()
		}
	}
	text := p.src[start:p.pos]
	if suffix := p.name(); suffix == "r" || suffix == "i" {
		p.pos++
		return p.unsupported(at, "rational and complex numbers")
	}
	if isFloat {
		// A float that is out of range is infinite, as in Ruby.
		f, _ := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
		return &Literal{at, f}
	}
	if n, err := strconv.ParseInt(text, 0, 0); err == nil {
		return &Literal{at, int(n)}
	}
	if len(text) > 10_000 {
		p.failAt(at, "this number has more than 10000 digits, which is the limit")
	}
	n, ok := new(big.Int).SetString(text, 0)
	if !ok {
		p.failAt(at, "Ruby syntax error: %s is not a number", text)
	}
	return &Literal{at, n}
}

// named reads what starts with a word.
func (p *parser) named(at At) Node {
	name := p.name()
	if local := p.lookup(name); local != nil && p.peek(len(name)) != '(' {
		p.pos += len(name)
		return local
	}
	if !isUpper(name[0]) {
		name = p.word()
	}
	p.pos += len(name)
	if node := p.keywordExpression(at, name); node != nil {
		return node
	}
	if len(name) == 2 && name[0] == '_' && name[1] > '0' && isDigit(name[1]) && p.scope.outer != nil && len(p.scope.function.Positional) == 0 {
		p.scope.numbered = max(p.scope.numbered, int(name[1]-'0'))
		return p.declare(name)
	}
	if isUpper(name[0]) && p.peek(0) != '(' && (p.peek(0) != ' ' || strings.IndexByte(`@"'(`, p.peek(1)) < 0) {
		constant := &Constant{at, name}
		p.template.Constants = append(p.template.Constants, constant)
		return constant
	}
	return p.finishCall(&Call{At: at, Name: name})
}

func (p *parser) keywordExpression(at At, keyword string) Node {
	switch keyword {
	case "nil":
		return &Literal{at, nil}
	case "true", "false":
		return &Literal{at, keyword == "true"}
	case "self":
		return &Self{at}
	case "__FILE__":
		return &Call{At: at, Name: keyword}
	case "__LINE__":
		return &Literal{at, p.template.Source.At(int(at)).Line()}
	case "if", "unless":
		return p.conditional(at, keyword)
	case "case":
		return p.caseWhen(at)
	case "while", "until":
		condition, body := p.loop(at, keyword)
		if condition = p.tested(condition); keyword == "until" {
			condition = &Not{at, condition}
		}
		return &While{At: at, Condition: condition, Body: body}
	case "for":
		return p.forIn(at)
	case "begin":
		return p.body(at, keyword)
	case "def":
		return p.def(at)
	case "next", "break", "return":
		return p.jump(at, keyword)
	case "yield":
		return &Yield{at, p.finishCall(&Call{Name: keyword}).Args}
	case "not":
		p.space()
		return &Not{at, p.primary()}
	case "defined?":
		if p.peek(0) == '(' {
			return &Defined{at, p.primary()}
		}
		return &Defined{at, p.expression()}
	case "redo", "retry", "super", "__ENCODING__":
		p.finishCall(&Call{Name: keyword})
		return p.unsupported(at, "'"+keyword+"'")
	case "class", "module", "alias", "undef", "BEGIN", "END":
		p.pos -= len(keyword)
		if p.space(); keyword == "undef" && !isWord(p.peek(len(keyword)+1)) && p.peek(len(keyword)+1) != ':' {
			p.fail("Ruby syntax error: undef is a keyword; Puppet's undef is nil in a template")
		}
		p.refuse("'" + keyword + "'")
	case "end", "else", "elsif", "when", "in", "rescue", "ensure", "then", "do", "and", "or":
		p.pos -= len(keyword)
		p.unexpected("a value")
	}
	return nil
}
