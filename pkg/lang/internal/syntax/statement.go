package syntax

// block parses { statements }, in which nothing may be defined.
func (p *parser) block(what string) Block {
	p.nesting++
	body := p.body(what)
	p.nesting--
	return body
}

func (p *parser) body(what string) Block {
	p.expect("{", "to start "+what)
	body := p.statements("}")
	p.advance()
	return body
}

// statements parses up to the closing symbol, or the end of the file if there is none.
func (p *parser) statements(closing string) Block {
	var block Block
	known := len(p.errors)
	for p.token.kind != endOfFile && !p.token.is(closing) {
		// A statement that is abandoned leaves these fields as they were at the mistake, so they are saved here and restored afterwards.
		depth, nesting, classes, openBraces := p.depth, p.nesting, p.classes, p.openBraces
		start := p.token.offset
		bailedOut := p.attempt(func() {
			block = append(block, p.statement())
			p.accept(";")
		})
		if bailedOut != nil && bailedOut.fatal {
			panic(*bailedOut)
		}
		if bailedOut != nil {
			p.depth = depth
			p.nesting = nesting
			p.classes = classes
			p.inParameterPipes = false
			p.skipStatement(start, openBraces, closing)
		}
	}
	if closing != "" && p.token.kind == endOfFile {
		p.unexpected("'" + closing + "' to end a block")
	}
	if len(p.errors) == known {
		// The last statement is not checked, since it gives the block its value.
		for _, statement := range block[:max(len(block)-1, 0)] {
			p.checkHasEffect(statement)
		}
	}
	return block
}

// skipStatement moves to the end of the enclosing block, or to a line of it that
// looks like a new statement: one indented no further than the abandoned one.
func (p *parser) skipStatement(start, openBraces int, closing string) {
	column := p.source.At(start).Location().Column
	for p.token.kind != endOfFile {
		if p.openBraces <= openBraces && p.token.offset > start {
			if p.token.is(closing) {
				return
			}
			if p.token.startsLine && p.token.canStartStatement() && p.source.At(p.token.offset).Location().Column <= column {
				return
			}
		}
		p.advance()
	}
}

// canStartStatement reports whether a token is one with which statements usually begin.
func (t token) canStartStatement() bool {
	if _, isVariable := t.node.(*Variable); isVariable {
		return true
	}
	if t.isKeyword() {
		return !t.is("else") && !t.is("elsif")
	}
	return t.kind == name || t.kind == typeName || t.kind == templateText || t.is("@") || t.is("@@")
}

// takesBareArguments reports whether a function may be called without parentheses.
func takesBareArguments(function string) bool {
	switch function {
	case "include", "require", "contain", "realize", "tag", "debug", "info", "notice", "warning", "err", "fail",
		"import", "break", "next", "return":
		return true
	}
	return false
}

func (p *parser) statement() Node {
	statement := p.assignment()
	word, isWord := statement.(*Word)
	atEnd := p.token.kind == endOfFile || p.token.is("}") || p.token.is(";")
	if !isWord || !takesBareArguments(word.Text) || atEnd {
		return statement
	}
	call := &Call{At: word.At, Name: word.Text, Arguments: []Node{p.assignment()}}
	for p.accept(",") {
		call.Arguments = append(call.Arguments, p.assignment())
	}
	p.checkCall(call)
	return call
}

func (p *parser) assignment() Node {
	depth := p.depth
	p.descend()
	left := p.relationship()
	switch {
	case p.token.is("="):
		p.checkAssignable(left)
		equals := p.advance()
		left = &Assignment{At: p.at(equals.offset), Target: left, Value: p.assignment()}
	case p.token.is("+=") || p.token.is("-="):
		p.fail(p.token.offset, "there is no %s: a variable cannot change, so give the result a new name", p.token.text)
	}
	p.depth = depth
	return left
}

func (p *parser) relationship() Node {
	left := p.resource()
	for p.token.is("->") || p.token.is("~>") || p.token.is("<-") || p.token.is("<~") {
		p.descend()
		arrow := p.advance()
		left = &Relationship{At: p.at(arrow.offset), Operator: Operator(arrow.text), Left: left, Right: p.resource()}
	}
	return left
}

func (p *parser) conditional() Node {
	p.descend()
	keyword := p.advance()
	node := &If{At: p.at(keyword.offset), Negated: keyword.is("unless"), Condition: p.expression()}
	node.Then = p.block("the block of '" + keyword.text + "'")
	switch {
	case p.token.is("elsif") && !node.Negated:
		node.Else = Block{p.conditional()}
	case p.accept("else"):
		node.Else = p.block("the block of 'else'")
	}
	return node
}

func (p *parser) caseStatement() Node {
	keyword := p.advance()
	node := &Case{At: p.at(keyword.offset), Subject: p.expression()}
	p.expect("{", "to start the options of 'case'")
	var patterns []Node
	for len(node.Options) == 0 || !p.accept("}") {
		option := CaseOption{Patterns: []Node{p.expression()}}
		for p.accept(",") {
			option.Patterns = append(option.Patterns, p.expression())
		}
		p.expect(":", "after a case option")
		option.Body = p.block("the block of a case option")
		node.Options = append(node.Options, option)
		patterns = append(patterns, option.Patterns...)
	}
	p.checkOneDefault(patterns)
	return node
}

func (p *parser) selector(subject Node) Node {
	node := &Selector{At: At(subject.Position()), Subject: subject}
	var patterns []Node
	option := func() {
		pattern := p.expression()
		p.expect("=>", "after a selector's option")
		node.Options = append(node.Options, Pair{pattern, p.expression()})
		patterns = append(patterns, pattern)
	}
	if p.accept("{") {
		p.list("}", "a selector's value", option)
	} else {
		option()
	}
	if len(node.Options) == 0 {
		p.report(node.Offset, "a selector needs at least one option")
	}
	p.checkOneDefault(patterns)
	return node
}
