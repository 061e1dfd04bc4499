package parse

import "strconv"

// statements reads up to whatever closes them.
func (p *parser) statements() *Sequence {
	sequence, outerDo := &Sequence{At: p.here()}, p.outerDo
	p.outerDo = false
	for p.separators(); !p.atCloser(); p.separators() {
		sequence.Body = append(sequence.Body, p.statement())
		if p.space(); p.word() == "in" || p.looking("=>") {
			p.refuse("pattern matching")
		}
		if p.peek(0) != '\n' && p.peek(0) != ';' && !p.atCloser() {
			p.unexpected("")
		}
	}
	p.outerDo = outerDo
	return sequence
}

func (p *parser) statement() Node {
	defer func(depth int) { p.depth = depth }(p.depth)
	node := p.simpleStatement()
	for {
		p.enter()
		at := p.here()
		_, bodyFirst := node.(*Begin)
		switch {
		case p.keyword("if"):
			node = &If{at, p.condition(), node, nil}
		case p.keyword("unless"):
			node = &If{at, p.condition(), nil, node}
		case p.keyword("while"):
			node = &While{at, p.condition(), node, bodyFirst}
		case p.keyword("until"):
			node = &While{at, &Not{at, p.condition()}, node, bodyFirst}
		case p.keyword("rescue"):
			p.lines()
			node = rescued(node, p.simpleStatement())
		default:
			return node
		}
	}
}

func rescued(body, fallback Node) Node {
	at := At(body.Offset())
	return &Sequence{at, []Node{&Begin{At: at, Body: body, Rescues: []Clause{{Body: fallback}}}}}
}

// simpleStatement is an expression, or an assignment with several targets or values.
func (p *parser) simpleStatement() Node {
	at := p.here()
	if p.atTargets() {
		targets := p.targets()
		p.expect("=")
		p.lines()
		return &Assign{At: at, Target: targets, Value: p.values(p.element())}
	}
	node := p.logic()
	if assign, ok := node.(*Assign); ok && assign.Operator == "" {
		assign.Value = p.values(assign.Value)
	}
	return node
}

// atTargets looks ahead for "a, (b, c), *d =".
func (p *parser) atTargets() bool {
	several, nesting, inName := p.peek(0) == '*', 0, false
	for i := range 500 {
		switch c := p.peek(i); {
		case c == '[' || c == '(' && !inName:
			nesting++
		case c == ']' || c == ')':
			if nesting--; nesting < 0 {
				return false
			}
		case c == ',':
			several, inName = several || nesting == 0, false
		case c == '=':
			return several && nesting == 0 && p.peek(i+1) != '=' && p.peek(i+1) != '>' && p.peek(i+1) != '~'
		case isWord(c) || c == '@' || c == '$' || c == '.' || c == '*':
			if inName && p.peek(i-1) == ' ' && nesting == 0 {
				return false
			}
			inName = true
		case c != ' ' && c != '\t' && (nesting == 0 || c == '\n' || c == 0):
			return false
		}
	}
	return false
}

func (p *parser) targets() *Array {
	p.enter()
	list := &Array{At: p.here()}
	for {
		p.space()
		switch at := p.here(); {
		case p.peek(0) == '=' && len(list.Elements) > 0:
		case p.accept("("):
			list.Elements = append(list.Elements, p.targets())
			p.expect(")")
		case p.accept("*"):
			splat := &Splat{At: at}
			if p.space(); p.peek(0) != ',' && p.peek(0) != '=' && p.peek(0) != ')' {
				splat.Value = p.target(p.postfix())
			}
			list.Elements = append(list.Elements, splat)
		default:
			list.Elements = append(list.Elements, p.target(p.postfix()))
		}
		if !p.accept(",") {
			p.depth--
			return list
		}
	}
}

// values makes an array of "a, b" or "*a", and leaves a single value alone.
func (p *parser) values(first Node) Node {
	list := &Array{At(first.Offset()), []Node{first}}
	for p.accept(",") {
		p.lines()
		list.Elements = append(list.Elements, p.element())
	}
	if _, splat := first.(*Splat); splat || len(list.Elements) > 1 {
		return list
	}
	return first
}

func (p *parser) condition() Node {
	p.lines()
	return p.tested(p.logic())
}

// tested marks the literals that mean something else as a condition.
func (p *parser) tested(node Node) Node {
	if _, ok := node.(*Range); ok {
		return p.unsupported(At(node.Offset()), "a range as a condition")
	}
	if literalRegexp(node) != nil {
		return p.unsupported(At(node.Offset()), "a regular expression as a condition")
	}
	return node
}

func (p *parser) then() *Sequence {
	if p.space(); p.peek(0) != ';' && p.peek(0) != '\n' && p.word() != "then" {
		p.unexpected("'then' or the end of the line")
	}
	p.separators()
	p.keyword("then")
	return p.statements()
}

func (p *parser) conditional(at At, opener string) Node {
	p.enter()
	node := &If{At: at, Condition: p.condition(), Then: p.then()}
	if opener == "if" && p.keyword("elsif") {
		node.Else = p.conditional(at, opener)
	} else {
		if p.keyword("else") {
			node.Else = p.statements()
		}
		p.end(opener, at)
	}
	if opener == "unless" {
		node.Then, node.Else = node.Else, node.Then
	}
	p.depth--
	return node
}

func (p *parser) caseWhen(at At) Node {
	node := &Case{At: at}
	if p.lines(); p.peek(0) != ';' && p.word() != "when" {
		node.Subject = p.logic()
	}
	if p.separators(); p.word() == "in" {
		p.refuse("pattern matching")
	}
	for p.keyword("when") {
		node.Clauses = append(node.Clauses, Clause{Patterns: p.patterns(), Body: p.then()})
	}
	if len(node.Clauses) == 0 {
		p.unexpected("'when'")
	}
	if p.keyword("else") {
		node.Else = p.statements()
	}
	p.end("case", at)
	return node
}

func (p *parser) patterns() (list []Node) {
	for ok := true; ok; ok = p.accept(",") {
		p.lines()
		list = append(list, p.element())
	}
	return list
}

func (p *parser) loop(at At, opener string) (head, body Node) {
	outerDo := p.outerDo
	p.outerDo = true
	p.lines()
	head = p.logic()
	p.outerDo = outerDo
	p.keyword("do")
	body = p.statements()
	p.end(opener, at)
	return head, body
}

func (p *parser) forIn(at At) Node {
	targets := p.targets()
	node := &For{At: at, Target: targets}
	if _, splat := targets.Elements[0].(*Splat); len(targets.Elements) == 1 && !splat {
		node.Target = targets.Elements[0]
	}
	if !p.keyword("in") {
		p.unexpected("'in'")
	}
	node.List, node.Body = p.loop(at, "for")
	return node
}

// body reads statements, their rescue, else and ensure clauses, and the end.
func (p *parser) body(at At, opener string) *Begin {
	node := &Begin{At: at, Body: p.statements()}
	for p.keyword("rescue") {
		var clause Clause
		if p.space(); p.peek(0) != '\n' && p.peek(0) != ';' && !p.looking("=>") && p.word() != "then" {
			clause.Patterns = p.patterns()
		}
		if p.accept("=>") {
			p.space()
			clause.Target = p.target(p.postfix())
		}
		clause.Body = p.then()
		node.Rescues = append(node.Rescues, clause)
	}
	if len(node.Rescues) > 0 && p.keyword("else") {
		node.Else = p.statements()
	}
	if p.keyword("ensure") {
		node.Ensure = p.statements()
	}
	p.end(opener, at)
	return node
}

func (p *parser) def(at At) Node {
	if p.space(); p.looking("self.") {
		p.pos += len("self.")
	}
	name := p.word()
	if p.pos += len(name); name == "" || p.peek(0) == '.' || p.peek(0) == '=' {
		p.refuse("defining an operator, a setter or another object's method")
	}
	outer, function := p.scope, &Function{}
	p.scope = &scope{function: function}
	if p.accept("(") {
		p.lines()
		p.parameters(function)
		p.expect(")")
	} else {
		p.parameters(function)
	}
	if p.accept("=") {
		p.lines()
		function.Body = p.statement()
	} else {
		function.Body = p.body(at, "def")
	}
	p.scope = outer
	return &Def{at, name, function}
}

// block reads a block, if one follows.
func (p *parser) block() *Function {
	if p.space(); p.peek(0) != '{' && (p.outerDo || p.word() != "do") {
		return nil
	}
	p.scope = &scope{function: &Function{}, outer: p.scope}
	return p.blockBody()
}

func (p *parser) lambda(at At) Node {
	p.scope = &scope{function: &Function{}, outer: p.scope}
	parenthesised := p.accept("(")
	if p.space(); p.word() != "do" {
		p.parameters(p.scope.function)
	}
	if parenthesised {
		p.expect(")")
	}
	return &Def{At: at, Function: p.blockBody()}
}

// blockBody finishes the block whose scope is open.
func (p *parser) blockBody() *Function {
	function, at := p.scope.function, p.here()
	braces := p.accept("{")
	if !braces && !p.keyword("do") {
		p.unexpected("a block")
	}
	if p.lines(); p.accept("|") {
		p.lines()
		p.parameters(function)
		for ok := p.accept(";"); ok; ok = p.accept(",") {
			p.declare(p.parameterName())
		}
		p.expect("|")
	}
	if braces {
		function.Body = p.statements()
		p.expect("}")
	} else {
		function.Body = p.body(at, "do")
	}
	for i := range p.scope.numbered {
		function.Positional = append(function.Positional, Parameter{Target: p.variable("_" + strconv.Itoa(i+1))})
		function.Required, function.Spreads = i+1, i > 0
	}
	p.scope = p.scope.outer
	return function
}

func (p *parser) parameterName() string {
	p.space()
	name := p.name()
	if !isWordStart(p.peek(0)) {
		p.unexpected("a parameter")
	}
	p.pos += len(name)
	return name
}

func (p *parser) parameters(f *Function) {
	for {
		p.space()
		switch c := p.peek(0); {
		case p.looking("..."):
			p.refuse("argument forwarding")
		case p.accept("**"):
			f.RestKeywords = p.declare(p.parameterName())
		case p.accept("&"):
			f.Block = p.declare(p.parameterName())
		case p.accept("*"):
			name := p.name()
			p.pos += len(name)
			f.Positional, f.HasRest = append(f.Positional, Parameter{Target: p.declare(name), Rest: true}), true
		case c == '(':
			f.Positional, f.Required = append(f.Positional, Parameter{Target: p.nestedParameter()}), f.Required+1
		case isWordStart(c):
			p.namedParameter(f)
		default:
			return
		}
		if !p.accept(",") {
			return
		}
		f.Spreads = true
		p.lines()
	}
}

func (p *parser) namedParameter(f *Function) {
	name := p.parameterName()
	parameter := Parameter{Name: name, Target: p.declare(name)}
	switch {
	case p.accept(":"):
		if p.space(); p.startsValue() {
			parameter.Default = p.binary(bitOr + 1)
		}
		f.Keywords = append(f.Keywords, parameter)
		return
	case !p.accept("="):
		f.Required++
	case p.scope.outer != nil:
		parameter.Default = p.binary(bitOr + 1)
	default:
		parameter.Default = p.expression()
	}
	f.Positional = append(f.Positional, parameter)
}

func (p *parser) nestedParameter() Node {
	at := p.here()
	if p.accept("*") {
		name := p.name()
		p.pos += len(name)
		return &Splat{at, p.declare(name)}
	}
	if !p.accept("(") {
		return p.declare(p.parameterName())
	}
	p.enter()
	list := &Array{At: at}
	for ok := true; ok; ok = p.accept(",") {
		list.Elements = append(list.Elements, p.nestedParameter())
	}
	p.expect(")")
	p.depth--
	return list
}

func (p *parser) jump(at At, keyword string) Node {
	for s := p.scope; s != nil; s = s.outer {
		s.function.Jumps = true
	}
	node := &Jump{At: at, Keyword: keyword}
	if p.space(); p.startsValue() {
		node.Value = p.values(p.element())
	}
	return node
}
