package syntax

import (
	"strings"

	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// argumentStyle says how the arguments for a parameter list are given.
type argumentStyle uint8

const (
	byPosition argumentStyle = iota
	byName
)

func (p *parser) parameters(opening, closing string, style argumentStyle) []*Parameter {
	if !p.accept(opening) {
		return nil
	}
	var parameters []*Parameter
	inPipes := p.inParameterPipes
	p.inParameterPipes = closing == "|"
	p.list(closing, "a parameter", func() { parameters = append(parameters, p.parameter()) })
	p.inParameterPipes = inPipes
	p.checkParameters(parameters, style)
	return parameters
}

func (p *parser) parameter() *Parameter {
	parameter := &Parameter{}
	start := p.token.offset
	if p.token.kind == typeName {
		parameter.Type = p.dataType()
	}
	parameter.CapturesRest = p.accept("*")
	variable, ok := p.token.node.(*Variable)
	if !ok {
		p.unexpected("a parameter, such as $name")
	}
	p.advance()
	parameter.At = variable.At
	parameter.Name = variable.Name
	parameter.Key = value.String(variable.Name)
	if p.accept("=") {
		parameter.Default = p.expression()
	}
	parameter.Text = p.textFrom(start)
	return parameter
}

func (p *parser) dataType() Node {
	if p.token.kind != typeName {
		p.unexpected("a data type")
	}
	dataType := p.primary()
	if p.token.is("[") && !p.token.spaced {
		return p.access(dataType)
	}
	return dataType
}

// legacy reports syntax that Puppet dropped in version 4.
func (p *parser) legacy(offset int, what string) {
	if p.options.Legacy {
		p.program.Warnings = append(p.program.Warnings, diag.Errorf(p.source.At(offset), "%s is legacy syntax", what))
	} else {
		p.report(offset, "%s is legacy syntax, which only --legacy-syntax accepts", what)
	}
}

func (p *parser) className(what string) string {
	if p.token.kind != name && p.token.kind != word {
		p.unexpected("the name of " + what + ", in lower case")
	}
	t := p.advance()
	plain := strings.TrimPrefix(t.text, "::")
	if !isLower(plain[0]) || strings.Contains(t.text, "::_") {
		p.report(t.offset, "'%s' cannot be the name of %s: each part must start with a lower-case letter", t.text, what)
	} else if strings.Contains(t.text, "-") {
		p.legacy(t.offset, "a hyphen in the name '"+t.text+"'")
	}
	return strings.ToLower(plain)
}

func (p *parser) definition() Node {
	keyword := p.advance()
	node := &Definition{At: p.at(keyword.offset), IsClass: keyword.is("class")}
	what := "a defined type"
	if node.IsClass {
		what = "a class"
	}
	const fitsInClass = true
	p.checkPlace(keyword, what, fitsInClass)
	node.Name = p.className(what)
	if len(p.classes) > 0 {
		node.Name = p.classes[len(p.classes)-1] + "::" + node.Name
	}
	p.program.Definitions = append(p.program.Definitions, node)
	node.Parameters = p.parameters("(", ")", byName)
	p.checkDefinition(node)
	known := len(p.errors)
	if node.IsClass {
		if p.accept("inherits") {
			node.Parent = p.className("the parent class")
		}
		p.classes = append(p.classes, node.Name)
		node.Body = p.body("the body of the class")
		p.classes = p.classes[:len(p.classes)-1]
	} else {
		node.Body = p.block("the body of the defined type")
	}
	p.checkEndHasEffect(node.Body, known)
	return node
}

func (p *parser) nodeDefinition() Node {
	keyword := p.advance()
	const fitsInClass = true
	p.checkPlace(keyword, "a node", fitsInClass)
	node := &NodeDefinition{At: p.at(keyword.offset), Matches: []*Literal{p.hostName()}}
	for p.accept(",") && !p.token.is("{") && !p.token.is("inherits") {
		node.Matches = append(node.Matches, p.hostName())
	}
	if p.token.is("inherits") {
		inherits := p.advance()
		p.legacy(inherits.offset, "node inheritance")
		node.Parent = p.hostName().Value.String()
	}
	p.program.Definitions = append(p.program.Definitions, node)
	known := len(p.errors)
	node.Body = p.block("the body of the node")
	p.checkEndHasEffect(node.Body, known)
	return node
}

func (p *parser) hostName() *Literal {
	start := p.token.offset
	host := ""
	literal, _ := p.token.node.(*Literal)
	isNumber := literal != nil && isDigit(p.token.text[0])
	switch {
	case p.token.kind == name || p.token.kind == word || p.token.is("default") || isNumber:
		// A name without quotes, such as web1.example.com, arrives as several tokens.
		host = p.advance().text
		for p.accept(".") {
			if p.token.kind == endOfFile || !isWordByte(p.token.text[0]) {
				p.unexpected("the rest of the node's name")
			}
			host += "." + p.advance().text
		}
	case literal != nil:
		p.advance()
		if _, isRegexp := literal.Value.(value.Regexp); isRegexp {
			return literal
		}
		host = literal.Value.String()
	default:
		p.unexpected("a node's name: a word, a string without interpolation, a regular expression or default")
	}
	isForbidden := func(c rune) bool { return c > 'z' || !isWordByte(byte(c)) && c != '-' && c != '.' }
	if strings.ContainsFunc(host, isForbidden) {
		p.report(start, "a node's name holds only letters, digits, '_', '-' and '.'")
	}
	return &Literal{At: p.at(start), Value: value.String(strings.ToLower(host))}
}

// functionOrType parses a definition, or else takes the keyword as a word, as in type(1) and {type => a}.
func (p *parser) functionOrType() Node {
	const fitsInClass = false
	keyword := p.advance()
	switch {
	case keyword.is("function") && (p.token.kind == name || p.token.kind == word):
		p.checkPlace(keyword, "a function", fitsInClass)
		node := &FunctionDefinition{Lambda: Lambda{At: p.at(keyword.offset)}, Name: p.className("a function")}
		node.Parameters = p.parameters("(", ")", byPosition)
		p.finishLambda(&node.Lambda, "the body of the function")
		p.program.Definitions = append(p.program.Definitions, node)
		return node
	case keyword.is("type") && p.token.kind == typeName:
		p.checkPlace(keyword, "a type alias", fitsInClass)
		return p.typeAlias(keyword)
	}
	return p.word(keyword)
}

func (p *parser) typeAlias(keyword token) Node {
	aliasName := p.advance().text
	node := &TypeAlias{At: p.at(keyword.offset), Name: strings.TrimPrefix(aliasName, "::")}
	p.expect("=", "after the name of the type alias")
	var parent Node
	if !p.token.is("{") {
		parent = p.dataType()
	}
	node.Type = parent
	// "type A = Parent { ... }" and "type A = { ... }" are short for an Object type.
	if p.token.is("{") {
		object := p.hash()
		if named, ok := parent.(*TypeName); ok && named.Name != "Object" {
			key := p.word(token{text: "parent", offset: named.Offset})
			object.Entries = append(object.Entries, Pair{Key: key, Value: parent})
		}
		node.Type = &Access{At: object.At, Target: &TypeName{At: object.At, Name: "Object"}, Keys: []Node{object}}
	}
	node.Text = p.textFrom(keyword.offset)
	p.program.Definitions = append(p.program.Definitions, node)
	return node
}
