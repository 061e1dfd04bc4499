package syntax

// Precedences of the binary operators, loosest first.
const (
	precRange = iota + 1
	precOr
	precAnd
	precEquality
	precComparison
	precBitOr
	precBitAnd
	precShift
	precSum
	precProduct
	precPower
)

// operandContext says which larger forms an operand may begin, given where it starts.
type operandContext struct {
	// statement allows "a = 1, 2", and command allows "a 1, 2".
	statement, command bool
}

// operator returns the binary operator that comes next, or a precedence of zero.
func (p *parser) operator() (text string, precedence int) {
	if !oneOf(p.peek(0), ".|&<>=!^+-*/%") {
		return "", 0
	}
	for length := min(3, len(p.src)-p.pos); length > 0; length-- {
		text = p.src[p.pos : p.pos+length]
		precedence = precedenceOf(text)
		if precedence > 0 {
			return text, precedence
		}
	}
	return "", 0
}

func precedenceOf(operator string) int {
	switch operator {
	case "..", "...":
		return precRange
	case "||":
		return precOr
	case "&&":
		return precAnd
	case "<=>", "===", "==", "=~", "!=", "!~":
		return precEquality
	case "<", "<=", ">", ">=":
		return precComparison
	case "|", "^":
		return precBitOr
	case "&":
		return precBitAnd
	case "<<", ">>":
		return precShift
	case "+", "-":
		return precSum
	case "*", "/", "%":
		return precProduct
	case "**":
		return precPower
	}
	return 0
}

// commandOrExpression reads an expression that may be a call without parentheses.
func (p *parser) commandOrExpression() Node {
	p.space()
	p.commandStart = p.pos
	return p.expression()
}

// expression reads an expression that can be an argument: operators up to the ternary one, and assignments.
func (p *parser) expression() Node {
	node := p.binary(precRange)
	if p.peekNonSpace() != '?' {
		return node
	}
	choice := &If{At: p.here(), Condition: p.asCondition(node)}
	p.pos++
	p.enter()
	p.skipNewlines()
	choice.Then = p.expression()
	p.expect(":")
	p.skipNewlines()
	choice.Else = p.expression()
	p.leave()
	return choice
}

// binary reads operands that are joined by operators of at least the given precedence.
func (p *parser) binary(least int) Node {
	depth := p.depth
	left := p.unary()
	previous := 0
	for {
		p.space()
		operator, precedence := p.operator()
		if precedence < least {
			break
		}
		if precedence == previous && (precedence == precRange || precedence == precEquality) {
			p.invalid(p.here(), "'%s' cannot be chained without parentheses", operator)
		}
		previous = precedence
		at := p.here()
		p.enter()
		p.pos += len(operator)
		p.skipNewlines()
		left = p.operation(at, left, operator, precedence)
	}
	p.depth = depth
	return left
}

// operation reads the right side of a binary operator.
func (p *parser) operation(at At, left Node, operator string, precedence int) Node {
	if precedence == precRange {
		node := &Range{At: at, From: left, Exclusive: operator == "..."}
		if p.atValue() {
			node.To = p.binary(precOr)
		}
		return node
	}
	var groups []string
	if operator == "=~" {
		groups = p.capturedNames(left)
	}
	// Only "**" groups to the right.
	right := p.binary(min(precedence+1, precPower))
	if precedence == precOr || precedence == precAnd {
		return &Logic{At: at, Left: left, Right: right, And: precedence == precAnd}
	}
	call := &Call{At: at, Receiver: left, Name: operator, Args: []Node{right}, Site: p.nextCallSite()}
	if len(groups) == 0 {
		return call
	}
	capture := &Capture{At: at, Match: call, Names: groups}
	for _, name := range groups {
		capture.Targets = append(capture.Targets, p.variable(at, name))
	}
	return capture
}

func (p *parser) unary() Node {
	p.enter()
	node := p.prefixed()
	p.leave()
	return node
}

// prefixed reads an operand with the operators that stand before it.
func (p *parser) prefixed() Node {
	c := p.peekNonSpace()
	where := operandContext{statement: p.pos == p.statementStart, command: p.pos == p.commandStart}
	switch {
	case c == '!':
		at := p.takeOperator(1)
		if where.command {
			p.commandStart = p.pos
		}
		return &Not{At: at, Value: p.asCondition(p.unary())}
	case c == '-' && isDigit(p.peek(1)):
		return p.negativeNumber(where)
	case c == '-' && p.peek(1) != '>':
		at := p.takeOperator(1)
		return &Call{At: at, Receiver: p.binary(precPower), Name: "-@", Site: p.nextCallSite()}
	case c == '+' && !isDigit(p.peek(1)):
		at := p.takeOperator(1)
		return &Call{At: at, Receiver: p.unary(), Name: "+@", Site: p.nextCallSite()}
	case c == '~':
		at := p.takeOperator(1)
		return &Call{At: at, Receiver: p.unary(), Name: "~", Site: p.nextCallSite()}
	case c == '.' && p.peek(1) == '.':
		operator, _ := p.operator()
		at := p.takeOperator(len(operator))
		return &Range{At: at, To: p.binary(precOr), Exclusive: operator == "..."}
	}
	node := p.postfix(where.command)
	if _, isGroup := node.(*targetGroup); isGroup {
		return node
	}
	return p.assignment(node, where)
}

// takeOperator consumes an operator of the given length and the line ends after it, and returns the operator's position.
func (p *parser) takeOperator(length int) At {
	at := p.here()
	p.pos += length
	p.skipNewlines()
	return at
}

// negativeNumber reads -2.abs as (-2).abs, but -2 ** 2 as -(2 ** 2).
func (p *parser) negativeNumber(where operandContext) Node {
	at := p.takeOperator(1)
	number := p.number()
	if !p.accept("**") {
		operand := p.chain(negated(at, number), where.command)
		return p.assignment(operand, where)
	}
	power := &Call{At: at, Receiver: number, Name: "**", Site: p.nextCallSite()}
	p.skipNewlines()
	power.Args = []Node{p.binary(precPower)}
	return &Call{At: at, Receiver: power, Name: "-@", Site: p.nextCallSite()}
}
