package syntax

// The names under which the parameters that "..." and a lone "&" stand for are declared. No variable can have them.
const (
	forwardedRest     = "*"
	forwardedKeywords = "**"
	forwardedBlock    = "&"
)

// NoKeywords is the name of the parameter "**nil".
const NoKeywords = "nil"

// enclosedParameters reads parameters, a block's own variables, and the closer.
func (p *parser) enclosedParameters(closer string) {
	p.skipNewlines()
	p.parameters(closer)
	p.skipNewlines()
	if p.scope.kind == blockScope && p.accept(";") {
		p.skipNewlines()
		p.parameterVariable(p.parameterName())
		for p.comma() {
			p.parameterVariable(p.parameterName())
		}
	}
	p.expect(closer)
}

// parameters reads the parameters of the innermost function. The closer is the closing bracket, or empty if they have
// no brackets.
func (p *parser) parameters(closer string) {
	p.scope.hasParameters = true
	function := p.scope.function
	trailingComma := false
	for p.parameter(function, closer) {
		trailingComma = p.comma()
		if !trailingComma {
			break
		}
	}
	if trailingComma && closer != "|" {
		p.unexpected("a parameter")
	}
	function.Spreads = trailingComma || spreads(function)
}

// spreads follows Ruby 3.1, where |a, key: 1| takes an array apart but |a = 1, *rest| does not.
func spreads(f *Function) bool {
	hasKeywords := len(f.Keywords) > 0 || f.RestKeywords != nil && f.RestKeywords.Name != NoKeywords
	optional := len(f.Positional) - f.Required
	if f.HasRest {
		optional--
	}
	return optional > 1 || f.Required > 0 && (len(f.Positional) > 1 || hasKeywords)
}

func isSimple(f *Function) bool {
	if f.Required != len(f.Positional) || len(f.Keywords) > 0 || f.RestKeywords != nil || f.Block != nil {
		return false
	}
	for i, parameter := range f.Positional {
		local, plain := parameter.Target.(*Local)
		if !plain || local.Slot != i {
			return false
		}
	}
	return true
}

// parameter reads one parameter, and reports whether there was one.
func (p *parser) parameter(f *Function, closer string) bool {
	at := p.nextAt()
	if !isWordStart(p.peek(0)) && !oneOf(p.peek(0), "*&(.") {
		return false
	}
	if f.Block != nil || f.RestKeywords != nil && p.peek(0) != '&' {
		p.misplacedParameter(at)
	}
	switch {
	case p.scope.kind == methodScope && p.accept("..."):
		p.addPositional(at, Parameter{Name: forwardedRest, Target: p.declare(forwardedRest), Rest: true})
		f.RestKeywords = &Parameter{Name: forwardedKeywords, Target: p.declare(forwardedKeywords)}
		f.Block = &Parameter{Name: forwardedBlock, Target: p.declare(forwardedBlock)}
	case p.accept("**"):
		f.RestKeywords = p.restKeywords()
	case p.accept("&"):
		f.Block = p.optionallyNamed()
		if f.Block.Name == "" {
			if len(f.Keywords) > 0 {
				p.refuse(at, "a lone & after keyword parameters, which Ruby 3.1.2 cannot pass on")
			}
			f.Block.Name = forwardedBlock
			p.nameSlot(forwardedBlock, f.Slots-1)
		}
	case p.accept("*"):
		rest := p.optionallyNamed()
		rest.Rest = true
		p.addPositional(at, *rest)
	case p.peek(0) == '(':
		p.addPositional(at, Parameter{Target: p.nestedParameter()})
	case p.label() != "":
		f.Keywords = append(f.Keywords, p.keywordParameter(closer))
	default:
		p.addPositional(at, p.positionalParameter(closer))
	}
	return true
}

func (p *parser) misplacedParameter(at At) { p.invalid(at, "this parameter is out of order") }

// addPositional keeps the order that Ruby demands: required, optional, rest, required.
func (p *parser) addPositional(at At, parameter Parameter) {
	f := p.scope.function
	required := parameter.Default == nil && !parameter.Rest
	onlyRequiredSoFar := f.Required == len(f.Positional)
	afterOptional := !onlyRequiredSoFar && f.Positional[len(f.Positional)-1].Default != nil
	// An optional or a rest parameter may follow only the leading required ones, or an optional one.
	isTooLate := !required && !onlyRequiredSoFar && !afterOptional
	if len(f.Keywords) > 0 || isTooLate {
		p.misplacedParameter(at)
	}
	if required {
		f.Required++
	}
	f.HasRest = f.HasRest || parameter.Rest
	f.Positional = append(f.Positional, parameter)
}

func (p *parser) parameterName() string {
	p.space()
	if !isLocalName(p.word()) {
		p.unexpected("a parameter")
	}
	return p.take(len(p.word()))
}

// parameterVariable declares a parameter. A name that starts with "_" may repeat, and then refers to the first parameter of that name.
func (p *parser) parameterVariable(name string) *Local {
	at := p.here() - At(len(name))
	if isNumbered(name) {
		p.invalid(at, "%s is reserved for a numbered parameter", name)
	}
	if _, repeated := p.scope.slots[name]; !repeated {
		return p.declare(name)
	}
	if name[0] != '_' {
		p.invalid(at, "there are two parameters named %s", name)
	}
	return p.anonymousLocal()
}

// optionallyNamed reads the optional name that follows "*", "**" or "&".
func (p *parser) optionallyNamed() *Parameter {
	if !isWordStart(p.peekNonSpace()) || p.atKeyword("do") {
		return &Parameter{Target: p.anonymousLocal()}
	}
	name := p.parameterName()
	return &Parameter{Name: name, Target: p.parameterVariable(name)}
}

func (p *parser) restKeywords() *Parameter {
	if p.keyword("nil") {
		return &Parameter{Name: NoKeywords, Target: p.anonymousLocal()}
	}
	return p.optionallyNamed()
}

func (p *parser) positionalParameter(closer string) Parameter {
	name := p.parameterName()
	parameter := Parameter{Name: name, Target: p.parameterVariable(name)}
	if p.accept("=") {
		p.skipNewlines()
		parameter.Default = p.defaultValue(closer)
		p.checkDefault(parameter)
	}
	return parameter
}

func (p *parser) keywordParameter(closer string) Parameter {
	name := p.label()
	if !isIdentifier(name) || isConstantName(name) {
		p.unexpected("a parameter")
	}
	p.pos += len(name)
	parameter := Parameter{Name: name, Target: p.parameterVariable(name)}
	p.pos += len(":")
	if closer != "" {
		p.skipNewlines()
	}
	startsBody := p.peekNonSpace() == '{' && p.reservedTokens.brace
	if p.atValue() && !startsBody {
		parameter.Default = p.defaultValue(closer)
		p.checkDefault(parameter)
	}
	return parameter
}

func (p *parser) defaultValue(closer string) Node {
	if closer == "|" {
		// Between a block's bars, "|" closes the list and is not an operator.
		return p.binary(precBitOr + 1)
	}
	return p.expression()
}

// nestedParameter reads a parameter that takes its argument apart, or one of its parts.
func (p *parser) nestedParameter() Node {
	at := p.nextAt()
	if p.accept("*") {
		if !isWordStart(p.peekNonSpace()) {
			return &Splat{At: at}
		}
		return &Splat{At: at, Value: p.parameterVariable(p.parameterName())}
	}
	if !p.accept("(") {
		return p.parameterVariable(p.parameterName())
	}
	p.enter()
	p.skipNewlines()
	list := &Array{At: at, Elements: []Node{p.nestedParameter()}}
	for p.comma() {
		list.Elements = append(list.Elements, p.nestedParameter())
	}
	p.checkSplats(list)
	p.expect(")")
	p.leave()
	return list
}

// finishFunction gives the innermost function its body and closes its scope.
func (p *parser) finishFunction(body Node) {
	p.scope.function.Body = body
	p.close()
}
