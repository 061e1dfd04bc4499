package syntax

import (
	"strings"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// precedence ranks the binary operators, which all group to the left. It is 0 for any other token.
func (t token) precedence() int {
	if t.kind != symbol {
		return 0
	}
	switch t.text {
	case "or":
		return 1
	case "and":
		return 2
	case "?":
		return 3
	case "<", "<=", ">", ">=":
		return 4
	case "==", "!=":
		return 5
	case "<<", ">>":
		return 6
	case "+", "-":
		return 7
	case "*", "/", "%":
		return 8
	case "=~", "!~":
		return 9
	case "in":
		return 10
	}
	return 0
}

func (p *parser) expression() Node { return p.binary(1) }

// binary parses an expression whose operators all have at least the given precedence.
func (p *parser) binary(minPrecedence int) Node {
	depth := p.depth
	left := p.unary()
	for p.token.precedence() >= minPrecedence {
		p.descend()
		operator := p.advance()
		if operator.is("?") {
			left = p.postfix(p.selector(left))
			continue
		}
		right := p.binary(operator.precedence() + 1)
		left = &Binary{At: p.at(operator.offset), Operator: Operator(operator.text), Left: left, Right: right}
	}
	p.depth = depth
	return left
}

func (p *parser) unary() Node {
	p.descend()
	if !p.token.is("!") && !p.token.is("-") && !p.token.is("*") {
		return p.postfix(p.primary())
	}
	operator := p.advance()
	node := &Unary{At: p.at(operator.offset), Operator: Operator(operator.text), Operand: p.unary()}
	// A negative number becomes one literal, so that it counts as a constant.
	if literal, ok := node.Operand.(*Literal); ok && operator.is("-") {
		switch number := literal.Value.(type) {
		case value.Integer:
			return &Literal{At: node.At, Value: -number}
		case value.Float:
			return &Literal{At: node.At, Value: -number}
		}
	}
	return node
}

// postfix parses any indexes, calls and collectors that follow a node.
func (p *parser) postfix(node Node) Node {
	for {
		switch {
		case p.token.is("[") && !p.token.spaced:
			node = p.access(node)
		case p.token.is("."):
			node = p.methodCall(node)
		case p.token.is("(") && !p.token.startsLine:
			node = p.functionCall(node)
		case p.token.is("<|") || p.token.is("<<|"):
			node = p.collector(node)
		default:
			return node
		}
		p.descend()
	}
}

func (p *parser) access(target Node) Node {
	p.advance()
	node := &Access{At: At(target.Position()), Target: target}
	p.list("]", "a key", func() { node.Keys = append(node.Keys, p.accessKey()) })
	if len(node.Keys) == 0 {
		p.report(node.Offset, "[] needs a key between the brackets")
	}
	_, ofType := target.(*TypeName)
	node.Constant = ofType && allConstant(node.Keys)
	return node
}

// accessKey takes bare "key => value" pairs as a hash, as in Object[attributes => {}].
func (p *parser) accessKey() Node {
	key := p.expression()
	if !p.accept("=>") {
		return key
	}
	hash := &HashLiteral{At: At(key.Position()), Entries: []Pair{{key, p.expression()}}}
	for p.token.is(",") && !p.followedBy("]") {
		p.advance()
		hash.Entries = append(hash.Entries, p.pair())
	}
	return hash
}

func allConstant(nodes []Node) bool {
	for _, node := range nodes {
		constant := false
		switch node := node.(type) {
		case *Literal, *Word, *TypeName:
			constant = true
		case *Access:
			constant = node.Constant
		case *ArrayLiteral:
			constant = allConstant(node.Elements)
		case *HashLiteral:
			constant = true
			for _, entry := range node.Entries {
				constant = constant && allConstant([]Node{entry.Key, entry.Value})
			}
		}
		if !constant {
			return false
		}
	}
	return true
}

func (p *parser) functionCall(function Node) Node {
	call := &Call{At: At(function.Position())}
	switch function := function.(type) {
	case *Word:
		call.Name = strings.TrimPrefix(function.Text, "::")
	case *TypeName, *Access:
		call.Type = function
	default:
		p.fail(p.token.offset, "only a function's name or a data type can be called with ( )")
	}
	p.finishCall(call)
	p.checkCall(call)
	return call
}

func (p *parser) methodCall(receiver Node) Node {
	p.advance()
	if p.token.kind != name && !p.token.is("type") {
		p.unexpected("a function's name after '.'")
	}
	method := p.advance()
	call := &Call{At: p.at(method.offset), Name: strings.TrimPrefix(method.text, "::"), Arguments: []Node{receiver}, IsMethod: true}
	p.finishCall(call)
	return call
}

// finishCall parses a call's arguments and its lambda, each of which may be missing.
func (p *parser) finishCall(call *Call) {
	if p.token.is("(") && !p.token.startsLine {
		p.advance()
		call.Arguments = p.elements(call.Arguments, ")", "an argument")
	}
	if p.token.is("|") && !p.inParameterPipes {
		call.Lambda = &Lambda{At: p.at(p.token.offset), Parameters: p.parameters("|", "|", byPosition)}
		p.finishLambda(call.Lambda, "the lambda's body")
	}
}

// finishLambda parses the return type, if there is one, and the body.
func (p *parser) finishLambda(lambda *Lambda, what string) {
	if p.accept(">>") {
		start := p.token.offset
		lambda.ReturnType = p.dataType()
		lambda.ReturnText = p.textFrom(start)
	}
	lambda.Body = p.block(what)
}

// elements parses arguments or array elements. A run of bare "key => value" pairs among them is a hash.
func (p *parser) elements(elements []Node, closing, what string) []Node {
	var pairs *HashLiteral
	inPipes := p.inParameterPipes
	p.inParameterPipes = false
	p.list(closing, what, func() {
		element := p.assignment()
		if !p.accept("=>") {
			elements = append(elements, element)
			pairs = nil
			return
		}
		if pairs == nil {
			pairs = &HashLiteral{At: At(element.Position())}
			elements = append(elements, pairs)
		}
		pairs.Entries = append(pairs.Entries, Pair{Key: element, Value: p.assignment()})
	})
	p.inParameterPipes = inPipes
	return elements
}

func (p *parser) pair() Pair {
	key := p.assignment()
	p.expect("=>", "after a hash key")
	return Pair{Key: key, Value: p.assignment()}
}

func (p *parser) hash() *HashLiteral {
	brace := p.advance()
	hash := &HashLiteral{At: p.at(brace.offset)}
	p.list("}", "a hash entry", func() { hash.Entries = append(hash.Entries, p.pair()) })
	return hash
}

func (p *parser) word(t token) *Word {
	return &Word{At: p.at(t.offset), Text: t.text, Value: value.String(t.text)}
}

func (p *parser) primary() Node {
	switch t := p.token; t.kind {
	case operand:
		return p.advance().node
	case name, word:
		return p.word(p.advance())
	case typeName:
		p.advance()
		return &TypeName{At: p.at(t.offset), Name: strings.TrimPrefix(t.text, "::")}
	case templateText:
		p.advance()
		return &Text{At: p.at(t.offset), Text: t.text}
	case symbol:
		if node := p.keywordOrBracket(); node != nil {
			return node
		}
	}
	p.unexpected("a value or a statement")
	return nil
}

func (p *parser) keywordOrBracket() Node {
	at := p.at(p.token.offset)
	switch p.token.text {
	case "true", "false":
		keyword := p.advance()
		return &Literal{At: at, Value: value.Boolean(keyword.is("true"))}
	case "undef":
		p.advance()
		return &Literal{At: at, Value: value.Undef{}}
	case "default":
		p.advance()
		return &Literal{At: at, Value: value.Default{}}
	case "[":
		p.advance()
		return &ArrayLiteral{At: at, Elements: p.elements(nil, "]", "an element")}
	case "{":
		return p.hash()
	case "(":
		p.advance()
		inner := p.assignment()
		p.expect(")", "to match the '('")
		return &Parenthesized{at, inner}
	case "<%=":
		return p.render()
	case "if", "unless":
		return p.conditional()
	case "case":
		return p.caseStatement()
	case "class", "define":
		return p.definition()
	case "node":
		return p.nodeDefinition()
	case "function", "type":
		return p.functionOrType()
	case "private", "attr":
		p.fail(p.token.offset, "'%s' is a reserved word; quote it to use it as a string", p.token.text)
	}
	return nil
}
