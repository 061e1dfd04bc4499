package syntax

import (
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// isVariableName reports whether each segment of a name starts with a lower-case letter. The last may start with "_" too.
func isVariableName(text string) bool {
	for rest := strings.TrimPrefix(text, "::"); ; {
		segment, after, qualified := strings.Cut(rest, "::")
		if segment == "" || strings.Contains(segment, "-") {
			return false
		}
		startsWell := isLower(segment[0]) || segment[0] == '_' && !qualified
		if !startsWell {
			return false
		}
		if !qualified {
			return true
		}
		rest = after
	}
}

func (p *parser) checkAssignable(target Node) {
	offset := target.Position().Offset
	switch target := target.(type) {
	case *Variable:
		if strings.Contains(target.Name, "::") {
			p.report(offset, "$%s belongs to another scope, and cannot be assigned from here", target.Name)
		}
	case *ArrayLiteral:
		for _, element := range target.Elements {
			p.checkAssignable(element)
		}
	case *MatchVariable:
		p.report(offset, "$%d holds a group of the last match, and cannot be assigned", target.Group)
	case *Access:
		p.report(offset, "an array or hash cannot be changed; make a new one with + or merge")
	default:
		p.report(offset, "only a variable, or an array of variables, can be assigned")
	}
}

func (p *parser) checkCall(call *Call) {
	if call.Name == "import" {
		p.report(call.Offset, "import is gone from the language; put the files in the manifests folder or in a module")
	}
}

// checkPlace refuses a definition that stands inside a block, or inside a class unless fitsInClass is set.
func (p *parser) checkPlace(keyword token, what string, fitsInClass bool) {
	switch {
	case p.nesting == 0 && (fitsInClass || len(p.classes) == 0):
	case fitsInClass:
		p.report(keyword.offset, "%s can be defined only at the top of a file or directly in a class", what)
	default:
		p.report(keyword.offset, "%s can be defined only at the top of a file", what)
	}
}

func (p *parser) checkDefinition(definition *Definition) {
	reserved := []string{
		"any", "array", "boolean", "collection", "enum", "float", "hash", "init", "integer", "numeric", "object", "optional",
		"pattern", "regexp", "runtime", "scalar", "semver", "semverrange", "sensitive", "string", "struct", "timespan",
		"timestamp", "tuple", "typeset", "unit", "variant",
	}
	if slices.Contains(reserved, definition.Name) {
		p.report(definition.Offset, "'%s' is the name of a data type, and cannot be defined", definition.Name)
	}
	for _, parameter := range definition.Parameters {
		if parameter.Name == "name" || parameter.Name == "title" {
			p.report(parameter.Offset, "$%s is always there, and cannot be declared as a parameter", parameter.Name)
		}
	}
}

func (p *parser) checkParameters(parameters []*Parameter, style argumentStyle) {
	for i, parameter := range parameters {
		hasSameName := func(earlier *Parameter) bool { return earlier.Name == parameter.Name }
		switch {
		case strings.Contains(parameter.Name, "::"):
			p.report(parameter.Offset, "a parameter's name cannot hold '::'")
		case slices.ContainsFunc(parameters[:i], hasSameName):
			p.report(parameter.Offset, "the parameter $%s is declared twice", parameter.Name)
		case parameter.CapturesRest && style == byName:
			p.report(parameter.Offset, "only a function or a lambda can take the remaining arguments with *")
		case parameter.CapturesRest && i < len(parameters)-1:
			p.report(parameter.Offset, "*$%s takes the remaining arguments, and so must come last", parameter.Name)
		}
		if inner, ok := parameter.Default.(*Parenthesized); ok {
			if assignment, ok := inner.Inner.(*Assignment); ok {
				p.report(assignment.Offset, "a parameter's default cannot assign a variable")
			}
		}
	}
}

func (p *parser) checkNotRepeated(earlier []Attribute, attribute Attribute) {
	for i := range earlier {
		if earlier[i].Name == attribute.Name {
			p.report(attribute.Offset, "the attribute '%s' is already set on line %d", attribute.Name, earlier[i].Position().Line())
		}
	}
}

func (p *parser) checkNoAppend(attributes []Attribute) {
	for _, attribute := range attributes {
		if attribute.Append {
			p.report(attribute.Offset, "+> adds to an attribute only in an override or a collector")
		}
	}
}

// IsDefault reports whether node is the literal default.
func IsDefault(node Node) bool {
	if inner, ok := node.(*Parenthesized); ok {
		return IsDefault(inner.Inner)
	}
	literal, ok := node.(*Literal)
	if ok {
		_, ok = literal.Value.(value.Default)
	}
	return ok
}

func (p *parser) checkOneDefault(patterns []Node) {
	first := slices.IndexFunc(patterns, IsDefault)
	for _, pattern := range patterns[first+1:] {
		if IsDefault(pattern) {
			p.report(pattern.Position().Offset, "there is already a default option on line %d", patterns[first].Position().Line())
		}
	}
}

func (p *parser) checkQuery(query Node) {
	if inner, ok := query.(*Parenthesized); ok {
		p.checkQuery(inner.Inner)
		return
	}
	test, ok := query.(*Binary)
	switch {
	case ok && (test.Operator == "and" || test.Operator == "or"):
		p.checkQuery(test.Left)
		p.checkQuery(test.Right)
	case ok && (test.Operator == "==" || test.Operator == "!="):
		if !mayNameAttribute(test.Left) {
			p.report(test.Left.Position().Offset, "a query compares an attribute, whose name stands on the left")
		}
	default:
		p.report(query.Position().Offset, "a query holds only attribute == value, attribute != value, and, or, and parentheses")
	}
}

// mayNameAttribute reports whether a node can stand on the left of a comparison in a query.
func mayNameAttribute(node Node) bool {
	switch node := node.(type) {
	case *Word, *Variable, *Literal, *Interpolation, *Access:
		return true
	case *Parenthesized:
		return mayNameAttribute(node.Inner)
	}
	return false
}

// checkHasEffect refuses a statement whose value nothing uses. That is usually a typo in a call or a declaration.
func (p *parser) checkHasEffect(statement Node) {
	if !hasEffect(statement) {
		p.report(statement.Position().Offset, "this has no effect: it makes a value that nothing uses")
	}
}

// checkEndHasEffect checks the last statement of a body whose value is not used. knownErrors is how many errors there were
// before the body. A body with errors is skipped, since statements may be missing from it.
func (p *parser) checkEndHasEffect(body Block, knownErrors int) {
	if len(body) > 0 && len(p.errors) == knownErrors {
		p.checkHasEffect(body[len(body)-1])
	}
}

func hasEffect(node Node) bool {
	switch node := node.(type) {
	case *Literal, *Word, *TypeName, *Variable, *MatchVariable, *Interpolation, *CheckedText, *ArrayLiteral, *HashLiteral, *Access:
		return false
	case *Unary, *Selector:
		return false
	case *Case:
		optionHasEffect := func(option CaseOption) bool {
			return slices.ContainsFunc(option.Patterns, hasEffect) || slices.ContainsFunc(option.Body, hasEffect)
		}
		return hasEffect(node.Subject) || slices.ContainsFunc(node.Options, optionHasEffect)
	case *Binary:
		// A match sets the match variables, such as $1.
		return node.Operator == "=~" || node.Operator == "!~"
	case *Parenthesized:
		return hasEffect(node.Inner)
	case *If:
		return hasEffect(node.Condition) || slices.ContainsFunc(node.Then, hasEffect) || slices.ContainsFunc(node.Else, hasEffect)
	}
	return true
}
