package syntax

import "github.com/bunraku-project/bunraku/pkg/value"

// resource parses an expression and, if a brace follows, the declaration,
// defaults or override that it starts.
func (p *parser) resource() Node {
	start := p.token.offset
	form := Regular
	if p.accept("@") {
		form = Virtual
	} else if p.accept("@@") {
		form = Exported
	}
	var left Node
	if p.token.is("class") && p.followedBy("{") {
		left = p.word(p.advance())
		if form != Regular {
			p.report(start, "a class cannot be virtual or exported")
		}
	} else {
		left = p.expression()
	}
	if form == Regular && !p.token.is("{") {
		return left
	}
	p.expect("{", "after the resource type")
	if !p.startsAttributes() {
		return &Resource{At: p.at(start), Form: form, Type: left, Bodies: p.resourceBodies()}
	}
	if form != Regular {
		p.report(start, "a virtual or exported resource needs a title")
	}
	return p.untitled(left, p.attributes("}"))
}

// atAttributeName reports whether the current token could be the name of an attribute.
func (p *parser) atAttributeName() bool {
	return p.token.kind == name || p.token.isKeyword() || p.token.is("*")
}

// startsAttributes reports whether the code after an opening brace is a list of attributes, and not a title.
func (p *parser) startsAttributes() bool {
	return p.token.is("}") || p.atAttributeName() && p.followedBy("=>", "+>")
}

// untitled turns "left { attributes }" into resource defaults, an override or a function call, depending on left.
func (p *parser) untitled(left Node, attributes []Attribute) Node {
	at := At(left.Position())
	switch left := left.(type) {
	case *TypeName:
		p.checkNoAppend(attributes)
		p.expect("}", "after the attributes")
		return &Defaults{At: at, Type: left, Attributes: attributes}
	case *Access:
		p.expect("}", "after the attributes")
		if target, ok := left.Target.(*TypeName); ok && target.Name == "Resource" && len(left.Keys) == 1 {
			p.checkNoAppend(attributes)
			return &Defaults{At: at, Type: left, Attributes: attributes}
		}
		return &Override{At: at, Targets: left, Attributes: attributes}
	case *Word:
		if takesBareArguments(left.Text) {
			p.expect("}", "after the entries")
			hash := &HashLiteral{At: at}
			for _, attribute := range attributes {
				key := p.word(token{text: attribute.Name, offset: attribute.Offset})
				hash.Entries = append(hash.Entries, Pair{Key: key, Value: attribute.Value})
			}
			return &Call{At: at, Name: left.Text, Arguments: []Node{hash}}
		}
		p.fail(at.Offset, "this %s resource has no title; a title and ':' come before the attributes, "+
			"and defaults need the type capitalised", left.Text)
	}
	p.fail(at.Offset, "attributes without a title need a resource type or a reference before them")
	return nil
}

func (p *parser) resourceBodies() []ResourceBody {
	var bodies []ResourceBody
	for {
		body := ResourceBody{Title: p.expression()}
		p.expect(":", "after the resource's title")
		body.Attributes = p.attributes(";")
		p.checkNoAppend(body.Attributes)
		bodies = append(bodies, body)
		p.accept(";")
		if p.accept("}") {
			return bodies
		}
	}
}

// attributes parses up to, and not including, a closing brace or the given symbol.
func (p *parser) attributes(closing string) []Attribute {
	var attributes []Attribute
	ends := func() bool { return p.token.is("}") || p.token.is(closing) }
	for !ends() {
		if p.token.is(",") && attributes == nil {
			p.advance()
			continue
		}
		if !p.atAttributeName() {
			p.unexpected("an attribute's name")
		}
		nameToken := p.advance()
		attribute := Attribute{At: p.at(nameToken.offset), Name: nameToken.text}
		attribute.Key = value.String(attribute.Name)
		attribute.Append = attribute.Name != "*" && p.accept("+>")
		if !attribute.Append && !p.accept("=>") {
			p.unexpected("'=>' after the attribute's name")
		}
		attribute.Value = p.expression()
		p.checkNotRepeated(attributes, attribute)
		attributes = append(attributes, attribute)
		if !p.accept(",") && !ends() {
			p.unexpected("',' or '}' after the attribute's value")
		}
	}
	return attributes
}

func (p *parser) collector(left Node) Node {
	resourceType, ok := left.(*TypeName)
	if !ok {
		p.fail(left.Position().Offset, "a collector starts with a capitalised resource type")
	}
	opening := p.advance()
	node := &Collector{At: resourceType.At, Type: resourceType.Name, Exported: opening.is("<<|")}
	closing := "|>"
	if node.Exported {
		closing = "|>>"
	}
	if !p.token.is(closing) {
		node.Query = p.expression()
		p.checkQuery(node.Query)
	}
	p.expect(closing, "to end the query")
	if p.accept("{") {
		node.Attributes = p.attributes("}")
		p.advance()
	}
	return node
}
