package syntax

import "strconv"

// scopeKind says which kind of construct a scope belongs to, such as a method or a block.
type scopeKind uint8

const (
	mainScope scopeKind = iota
	classScope
	singletonScope
	methodScope
	blockScope
)

// scope holds the local variables of a function. Only a block sees the variables of its parent scope.
type scope struct {
	kind     scopeKind
	function *Function
	parent   *scope
	slots    map[string]int
	// hasParameters is set once a block has a list of parameters, which rules out _1 to _9.
	hasParameters bool
	// hasNumberedWithin is set once a block within this one has used the numbered parameters _1 to _9.
	hasNumberedWithin bool
	// hasLoopJump is set by a break, a next or a redo, and hasLoop by a while, an until or a for.
	hasLoopJump, hasLoop bool
	// jumps counts the jumps that may end the function: its own, and the returns of the blocks within it.
	jumps int
	// supers are the implicit supers of a method, which get their arguments once all parameters are known.
	supers []implicitSuper
}

// open starts the scope of a new function.
func (p *parser) open(kind scopeKind, at At) *Function {
	function := &Function{At: at}
	p.scope = &scope{kind: kind, function: function, parent: p.scope}
	return function
}

// close finishes the innermost function.
func (p *parser) close() {
	function := p.scope.function
	p.checkLoopJumps()
	function.Unwinds = p.scope.jumps > statementJumps(function.Body)
	function.Simple = isSimple(function)
	for _, super := range p.scope.supers {
		super.node.Args = p.superArguments(function, super)
	}
	p.scope = p.scope.parent
}

// home returns the nearest scope that is not a block's, and how many blocks further out it is.
func (p *parser) home() (home *scope, depth int) {
	home = p.scope
	for home.kind == blockScope {
		home = home.parent
		depth++
	}
	return home, depth
}

// lookup returns the local variable of that name that is visible here, or nil.
func (p *parser) lookup(at At, name string) *Local {
	depth := 0
	for s := p.scope; ; s = s.parent {
		if slot, found := s.slots[name]; found {
			return &Local{at, depth, slot}
		}
		if s.kind != blockScope {
			return nil
		}
		depth++
	}
}

// anonymousLocal makes a variable that has no name in the innermost scope.
func (p *parser) anonymousLocal() *Local {
	function := p.scope.function
	local := &Local{At: p.here(), Slot: function.Slots}
	function.Slots++
	return local
}

// declare makes a variable in the innermost scope.
func (p *parser) declare(name string) *Local {
	local := p.anonymousLocal()
	p.nameSlot(name, local.Slot)
	return local
}

func (p *parser) nameSlot(name string, slot int) {
	if p.scope.slots == nil {
		p.scope.slots = map[string]int{}
		p.scope.function.Variables = p.scope.slots
	}
	p.scope.slots[name] = slot
}

// variable returns a variable that is about to be assigned, declaring it if it is new.
func (p *parser) variable(at At, name string) *Local {
	if isNumbered(name) {
		p.invalid(at, "%s is reserved for a numbered parameter", name)
	}
	local := p.lookup(at, name)
	if local == nil {
		local = p.declare(name)
		local.At = at
	}
	return local
}

func isNumbered(name string) bool {
	return len(name) == 2 && name[0] == '_' && name[1] >= '1' && name[1] <= '9'
}

// numbered returns one of _1 to _9, and gives the innermost block all the parameters up to it.
func (p *parser) numbered(at At, name string) *Local {
	if p.scope.hasParameters {
		p.invalid(at, "a block that has parameters cannot use %s", name)
	}
	p.checkNumberedNesting(at)
	function := p.scope.function
	for function.Required < int(name[1]-'0') {
		function.Required++
		next := "_" + strconv.Itoa(function.Required)
		function.Positional = append(function.Positional, Parameter{Name: next, Target: p.declare(next)})
	}
	function.Spreads = function.Required > 1
	return p.lookup(at, name)
}
