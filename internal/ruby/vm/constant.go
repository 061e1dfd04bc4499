package vm

import (
	"slices"

	"github.com/bunraku-project/bunraku/internal/ruby/syntax"
)

// lexical is a lexical scope: the class body, or the top level of a file, in which some code is written.
type lexical struct {
	program *syntax.Program
	sites   *sites
	module  *Class
	outer   *lexical
	// isFromEval is set by class_eval and instance_eval, which change where def defines, but not which constants are seen.
	isFromEval bool
	// singletonOf is the receiver of instance_eval, whose singleton class is made only if something is defined.
	singletonOf Value
	// visibility is the default visibility of the methods that are defined from now on.
	visibility visibility
	// owner is the frame that opened the scope. In a method's body, def always defines public methods.
	owner *frame
}

// autoload is the placeholder, in a table of constants, for a constant that loading a file will define.
type autoload struct {
	path    string
	loading bool
}

// privateConstant wraps a constant that private_constant has named.
type privateConstant struct{ value Value }

// ownConstant looks in one class or module alone.
func (m *Machine) ownConstant(class *Class, name string) (Value, bool) {
	v, found := class.constants.get(name)
	switch v := v.(type) {
	case privateConstant:
		return v.value, true
	case *autoload:
		return m.autoloaded(class, name, v)
	}
	if found || class.builtin == nil || class.isSingleton {
		return v, found
	}
	if build := class.builtin.constants[name]; build != nil {
		v = build(m)
		class.constants.set(name, v)
		return v, true
	}
	if class.builtin.real != nil && class.builtin.real.constants.has(name) {
		m.Refuse("the constant %s", m.qualified(class, name))
	}
	return nil, false
}

// autoloaded loads the file that defines a constant. While the file loads, the constant counts as missing.
func (m *Machine) autoloaded(class *Class, name string, pending *autoload) (Value, bool) {
	if pending.loading {
		return nil, false
	}
	pending.loading = true
	defer func() { pending.loading = false }()
	m.Send(m.main, "require", NewString(pending.path))
	return m.ownConstant(class, name)
}

func (m *Machine) qualified(class *Class, name string) string {
	if class == m.core.object {
		return name
	}
	return m.ClassName(class) + "::" + name
}

// inheritedConstant looks in the ancestors of a class, and returns the constant with the ancestor that holds it.
func (m *Machine) inheritedConstant(class *Class, name string) (Value, *Class) {
	if v, found := m.ownConstant(class, name); found {
		return v, class
	}
	for _, ancestor := range m.Ancestors(class) {
		if v, found := m.ownConstant(ancestor, name); found {
			return v, ancestor
		}
	}
	return nil, nil
}

// visibleConstant is inheritedConstant, except that a module sees the constants of Object too.
func (m *Machine) visibleConstant(class *Class, name string) (Value, bool) {
	v, owner := m.inheritedConstant(class, name)
	if attached, ok := class.attached.(*Class); ok && (owner == nil || owner == m.core.object) {
		return m.visibleConstant(attached, name)
	}
	if owner == nil && class.IsModule {
		v, owner = m.inheritedConstant(m.core.object, name)
	}
	return v, owner != nil
}

// scopedConstant finds Scope::Name, which never means a constant of Object unless Scope is Object.
func (m *Machine) scopedConstant(class *Class, name string) (Value, bool) {
	v, owner := m.inheritedConstant(class, name)
	if owner == nil || owner == m.core.object && class != owner {
		return nil, false
	}
	stored, _ := owner.constants.get(name)
	if _, isPrivate := stored.(privateConstant); isPrivate {
		if !m.IsBuiltinMethod(class, "const_missing") {
			m.Refuse("a private constant of a class that has its own const_missing")
		}
		m.raiseName(name, owner, "private constant %s::%s referenced", m.ClassName(owner), name)
	}
	return v, true
}

// innermost returns the class whose body encloses the code.
func (l *lexical) innermost() *Class {
	for l.isFromEval {
		l = l.outer
	}
	return l.module
}

// findConstant evaluates a constant. If it is not found, the class is the one whose const_missing is to be called.
func (m *Machine) findConstant(node *syntax.Constant, f *frame) (v Value, found bool, class *Class) {
	if node.Scope != nil || node.Top {
		class = m.constantScope(node, f)
	}
	return m.findConstantWithin(class, node.Name, f)
}

// findConstantWithin is findConstant once the scope is evaluated. within is nil for a plain name.
func (m *Machine) findConstantWithin(within *Class, name string, f *frame) (v Value, found bool, class *Class) {
	if within != nil {
		v, found = m.scopedConstant(within, name)
		return v, found, within
	}
	for scope := f.lexical; scope.outer != nil; scope = scope.outer {
		if scope.isFromEval {
			continue
		}
		if v, found = m.ownConstant(scope.module, name); found {
			return v, true, scope.module
		}
		// A string that is given to instance_eval sees the receiver's class before the code around the call.
		if scope.singletonOf != nil {
			if v, found = m.ownConstant(m.ClassOf(scope.singletonOf), name); found {
				return v, true, scope.module
			}
		}
	}
	class = f.lexical.innermost()
	v, found = m.visibleConstant(class, name)
	return v, found, class
}

// constant evaluates a constant. A constant whose value can be changed is state that plugins may share.
func (m *Machine) constant(node *syntax.Constant, f *frame) Value {
	v := m.constantValue(node, f)
	switch v.(type) {
	case *Array, *Hash, *Object:
		if !HeaderOf(v).Frozen {
			m.touchShared()
		}
	}
	return v
}

// constantValue finds a constant, and caches it at its place in the code until any constant changes.
func (m *Machine) constantValue(node *syntax.Constant, f *frame) Value {
	var within *Class
	if node.Scope != nil || node.Top {
		within = m.constantScope(node, f)
	}
	known := &f.lexical.sites.constants[node.Site]
	if known.scope == f.lexical && known.within == within && known.generation == m.constantGeneration {
		return known.value
	}
	f.at = node.Offset()
	v, found, class := m.findConstantWithin(within, node.Name, f)
	if !found {
		return m.Send(class, "const_missing", Symbol(node.Name))
	}
	*known = constantSite{scope: f.lexical, within: within, value: v, generation: m.constantGeneration}
	return v
}

// constantScope returns the class or module in which a constant is defined or looked up.
func (m *Machine) constantScope(node *syntax.Constant, f *frame) *Class {
	if node.Top {
		return m.core.object
	}
	if node.Scope == nil {
		return f.lexical.innermost()
	}
	scope := m.eval(node.Scope, f)
	class, ok := scope.(*Class)
	if !ok {
		m.Raise("TypeError", "%s is not a class/module", m.Inspect(scope))
	}
	return class
}

// Constant returns a constant of a class or of its ancestors, as const_get does.
func (m *Machine) Constant(class *Class, name string) Value {
	if v, found := m.visibleConstant(class, name); found {
		return v
	}
	return m.Send(class, "const_missing", Symbol(name))
}

// SetConstant defines a constant. An anonymous class takes its name from it.
func (m *Machine) SetConstant(class *Class, name string, v Value) {
	m.Modify(class)
	m.Spend(stepsPerEntry)
	if named, ok := v.(*Class); ok && !named.isSingleton {
		m.nameClass(named, class, name)
	}
	class.constants.set(name, v)
	m.constantGeneration++
}

// nameClass names a class that is anonymous, or whose only name so far is within an anonymous class or module.
func (m *Machine) nameClass(class, outer *Class, name string) {
	isPermanent := func(c *Class) bool { return c.name != "" && c.name[0] != '#' }
	if isPermanent(class) || class.name != "" && !isPermanent(outer) {
		return
	}
	class.name = m.qualified(outer, name)
	for _, constant := range class.constants.entries {
		if inner, ok := constant.value.(*Class); ok && isPermanent(class) && !inner.isSingleton {
			m.nameClass(inner, class, constant.name)
		}
	}
}

// constantNames lists the public constants of a class, and if inherit is set also the constants of its ancestors below Object.
func (m *Machine) constantNames(class *Class, inherit bool) *Array {
	classes := []*Class{class}
	if inherit {
		classes = append(classes, m.Ancestors(class)...)
	}
	names := NewArray()
	for _, owner := range classes {
		if owner == m.core.object && owner != class {
			break
		}
		if owner.builtin != nil {
			m.Refuse("listing the constants of %s", m.ClassName(owner))
		}
		for _, constant := range owner.constants.entries {
			_, isPrivate := constant.value.(privateConstant)
			if !isPrivate && !slices.Contains(names.Items, Value(Symbol(constant.name))) {
				names.Items = append(names.Items, Symbol(constant.name))
			}
		}
	}
	return names
}
