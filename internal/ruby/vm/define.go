package vm

import "github.com/bunraku-project/bunraku/internal/ruby/syntax"

func (m *Machine) definition(node syntax.Node, f *frame) Value {
	f.at = node.Offset()
	switch node := node.(type) {
	case *syntax.Def:
		m.def(node, f)
		return Symbol(node.Name)
	case *syntax.Class:
		return m.runClassBody(m.openClass(node, f), node.Body, f)
	case *syntax.SingletonClass:
		singleton := m.SingletonClass(m.eval(node.Object, f))
		return m.runClassBody(singleton, node.Body, f)
	case *syntax.Alias:
		m.aliasMethod(m.definee(f), node.New, node.Old)
	case *syntax.Undef:
		for _, name := range node.Names {
			m.undefineMethod(m.definee(f), name)
		}
	}
	return nil
}

// definee returns the class that a def in the frame adds to.
func (m *Machine) definee(f *frame) *Class {
	if f.lexical.module == nil {
		return m.SingletonClass(f.lexical.singletonOf)
	}
	return f.lexical.module
}

// scopeWithVisibility returns the scope whose default visibility holds for the code of f. There is none within a method.
func (f *frame) scopeWithVisibility() *lexical {
	for inner := f; inner != nil; inner = inner.outer {
		if inner == f.lexical.owner {
			return f.lexical
		}
		if inner.method != nil {
			break
		}
	}
	return nil
}

func (m *Machine) def(node *syntax.Def, f *frame) {
	defined := &method{name: node.Name, code: node.Function, lexical: f.lexical}
	if node.Receiver != nil {
		receiver := m.eval(node.Receiver, f)
		defined.owner = m.SingletonClass(receiver)
		m.addMethod(defined.owner, node.Name, defined)
		return
	}
	defined.owner = m.definee(f)
	m.addWithDefaultVisibility(defined, f)
}

// addWithDefaultVisibility defines a method with the frame's default visibility, which the last bare private, protected or
// module_function has set.
func (m *Machine) addWithDefaultVisibility(defined *method, f *frame) {
	class := defined.owner
	if scope := f.scopeWithVisibility(); scope != nil && scope.module == class {
		defined.visibility = scope.visibility
	}
	if defined.visibility != moduleFunction {
		m.addMethod(class, defined.name, defined)
		return
	}
	defined.visibility = private
	m.addMethod(class, defined.name, defined)
	m.addModuleFunction(class, defined.name, defined)
}

func (m *Machine) addModuleFunction(module *Class, name string, original *method) {
	copied := withVisibility(original, public)
	copied.owner = m.SingletonClass(module)
	copied.aliasedIn = nil
	m.addMethod(copied.owner, name, copied)
}

// openClass returns the class or module that a definition names, and creates it if it does not exist.
func (m *Machine) openClass(node *syntax.Class, f *frame) *Class {
	outer := m.constantScope(node.Name, f)
	name := node.Name.Name
	superclass := m.eval(node.Superclass, f)
	f.at = node.Offset()
	if node.Superclass != nil {
		m.superclassArgument(superclass)
	}
	existing, found := m.ownConstant(outer, name)
	if found && (node.Name.Scope != nil || node.Name.Top) {
		// This raises if the constant is private.
		m.scopedConstant(outer, name)
	}
	if !found && outer == m.core.object {
		existing, found = m.visibleConstant(outer, name)
	}
	if found {
		return m.reopenClass(node, existing, superclass)
	}
	if node.IsModule {
		module := &Class{IsModule: true}
		m.SetConstant(outer, name, module)
		return module
	}
	if node.Superclass == nil {
		superclass = m.core.object
	}
	class := m.newClass(superclass)
	m.SetConstant(outer, name, class)
	m.Send(superclass, "inherited", class)
	return class
}

func (m *Machine) reopenClass(node *syntax.Class, existing, superclass Value) *Class {
	class, ok := existing.(*Class)
	if !ok || class.IsModule != node.IsModule {
		// Ruby's TypeError tells where the constant was defined, which is not kept.
		m.Refuse("opening %s, which is not a %s", node.Name.Name, kindOf(&Class{IsModule: node.IsModule}))
	}
	if node.Superclass != nil && superclass != Value(class.superclass) {
		m.Raise("TypeError", "superclass mismatch for class %s", node.Name.Name)
	}
	return class
}

func (m *Machine) runClassBody(class *Class, body *syntax.Function, outer *frame) Value {
	scope := &lexical{program: outer.lexical.program, sites: outer.lexical.sites, module: class, outer: outer.lexical}
	f := m.newFrame(body, class, scope)
	f.lexical.owner = f
	f.captured = true
	m.pushFrame(f)
	v, kind := m.execBody(body.Body, f)
	if kind != 0 {
		m.Refuse("a jump out of the body of a class")
	}
	m.frame = f.caller
	return v
}

// definedText evaluates defined?(node).
func (m *Machine) definedText(node syntax.Node, f *frame) Value {
	kind := ""
	// An exception in a receiver or a scope only means that the expression is not defined.
	m.catch(isRaised, func() { kind = m.defined(node, f) })
	if kind == "" {
		return nil
	}
	return &String{Header: Header{Frozen: true}, text: kind, Encoding: ASCII}
}

// defined returns the word that defined? has for an expression, or "" if it is not defined.
func (m *Machine) defined(node syntax.Node, f *frame) string {
	switch node := node.(type) {
	case *syntax.Sequence:
		if len(node.Body) == 0 {
			return "nil"
		}
		if len(node.Body) == 1 {
			return m.defined(node.Body[0], f)
		}
	case *syntax.Begin, *syntax.Not, *syntax.Unsupported, *syntax.Capture:
		m.Refuse("defined? of this kind of expression")
	case *syntax.Literal:
		if _, isBoolean := node.Value.(bool); isBoolean || node.Value == nil {
			return m.Inspect(node.Value)
		}
	case *syntax.Self:
		return "self"
	case *syntax.Local:
		return "local-variable"
	case *syntax.Assign:
		_, ofCall := node.Target.(*syntax.Call)
		constant, ofConstant := node.Target.(*syntax.Constant)
		isScoped := ofConstant && (constant.Scope != nil || constant.Top)
		isPlain := node.Operator == ""
		if ofCall && isPlain || isScoped && !isPlain {
			m.Refuse("defined? of this kind of assignment")
		}
		return "assignment"
	case *syntax.InstanceVariable:
		_, found := m.InstanceVariable(f.self, node.Name)
		return textIf(found, "instance-variable")
	case *syntax.ClassVariable:
		owner := m.classVariableOwner(m.classVariableScope(f), node.Name)
		return textIf(owner != nil, "class variable")
	case *syntax.Global:
		return textIf(m.isGlobalDefined(node.Name), "global-variable")
	case *syntax.Constant:
		if node.Scope != nil && m.defined(node.Scope, f) == "" {
			return ""
		}
		_, found, _ := m.findConstant(node, f)
		return textIf(found, "constant")
	case *syntax.Yield:
		return textIf(f.home.block != nil, "yield")
	case *syntax.Super:
		running := f.methodFrame()
		return textIf(running != nil && m.superMethod(f.self, running.method) != nil, "super")
	case *syntax.Array:
		return textIf(m.allDefined(node.Elements, f), "expression")
	case *syntax.Call:
		if node.Block == nil {
			return textIf(m.isCallDefined(node, f), "method")
		}
	}
	return "expression"
}

func textIf(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func (m *Machine) allDefined(nodes []syntax.Node, f *frame) bool {
	for _, node := range nodes {
		if m.defined(node, f) == "" {
			return false
		}
	}
	return true
}

func (m *Machine) isCallDefined(node *syntax.Call, f *frame) bool {
	if !m.allDefined(node.Args, f) {
		return false
	}
	if node.Receiver == nil {
		const includePrivate = true
		return m.hasMethod(f.self, node.Name, includePrivate)
	}
	if m.defined(node.Receiver, f) == "" {
		return false
	}
	receiver := m.eval(node.Receiver, f)
	if found := m.findMethod(m.lookupClass(receiver), node.Name); found != nil {
		return found.visibility == public || m.mayCall(found, explicitCall)
	}
	const includePrivate = false
	return m.hasMethod(receiver, node.Name, includePrivate)
}
