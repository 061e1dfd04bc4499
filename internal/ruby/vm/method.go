package vm

import (
	"slices"

	"github.com/bunraku-project/bunraku/internal/ruby/syntax"
)

type visibility uint8

const (
	public visibility = iota
	protected
	private
	// moduleFunction is only ever the default of a scope, after a bare module_function.
	moduleFunction
)

// method is an entry of a class's table. At most one of builtin, code and body is set.
type method struct {
	// name is the name that the method was defined with, which an alias keeps.
	name       string
	owner      *Class
	visibility visibility
	// aliasedIn is the class in which an alias was made. The owner stays the original method's owner, for super.
	aliasedIn *Class

	builtin Builtin
	code    *syntax.Function
	lexical *lexical
	// body is the block of define_method.
	body *Proc

	// undefined hides the methods of that name in the ancestors.
	undefined bool
	// inherited only changes the visibility of the method that an ancestor defines.
	inherited bool
	// isUnimplemented is set for a method that real Ruby has in this class, and the interpreter lacks.
	isUnimplemented bool
}

// ownMethod returns the entry that a class itself has for a name, or nil.
func (c *Class) ownMethod(name string) *method {
	if defined, found := c.methods.get(name); found {
		return defined.(*method)
	}
	if c.builtin == nil {
		return nil
	}
	ours := &c.builtin.instance
	if c.isSingleton {
		ours = &c.builtin.class
	}
	visibility, isReal := c.realMethod(name)
	if builtin, found := ours.public[name]; found {
		return &method{name: name, owner: c, builtin: builtin, visibility: visibility}
	}
	if builtin, found := ours.private[name]; found {
		return &method{name: name, owner: c, builtin: builtin, visibility: private}
	}
	if isReal {
		return &method{name: name, owner: c, isUnimplemented: true, visibility: visibility}
	}
	if known := c.knownMethods(); known != nil && known.undefined.has(name) {
		return &method{name: name, owner: c, undefined: true}
	}
	return nil
}

func (c *Class) knownMethods() *knownMethods {
	switch {
	case c.builtin.real == nil:
		return nil
	case c.isSingleton:
		return &c.builtin.real.class
	}
	return &c.builtin.real.instance
}

// realMethod tells whether this built-in class has a method of its own in real Ruby, and returns that method's visibility.
func (c *Class) realMethod(name string) (visibility, bool) {
	known := c.knownMethods()
	switch {
	case known == nil:
		return public, false
	case known.protected.has(name):
		return protected, true
	case known.private.has(name):
		return private, true
	}
	return public, known.public.has(name)
}

// findMethod returns the method that instances of a class have for a name, or nil.
func (m *Machine) findMethod(class *Class, name string) *method {
	if found, cached := class.cache[name]; cached {
		return found
	}
	// The singleton class of an ordinary object has no cache, so it uses its class's cache if it has no mixins and no method of this name.
	if class.isLeaf() && class.included == nil && class.prepended == nil && class.methods.position(name) < 0 {
		return m.findMethod(class.superclass, name)
	}
	found := searchMethod(m.Ancestors(class), name)
	if !class.isLeaf() {
		m.Spend(stepsPerEntry)
		put(&class.cache, name, found)
		put(&m.cachedNames, name, true)
	}
	return found
}

func searchMethod(ancestors []*Class, name string) *method {
	for i, ancestor := range ancestors {
		found := ancestor.ownMethod(name)
		switch {
		case found == nil:
			continue
		case found.undefined:
			return nil
		case found.inherited:
			return withVisibility(searchMethod(ancestors[i+1:], name), found.visibility)
		}
		return found
	}
	return nil
}

func withVisibility(original *method, visibility visibility) *method {
	if original == nil {
		return nil
	}
	copied := *original
	copied.visibility = visibility
	return &copied
}

// superMethod returns the method that the given one overrides for a receiver, or nil.
func (m *Machine) superMethod(self Value, current *method) *method {
	ancestors := m.Ancestors(m.lookupClass(self))
	position := slices.Index(ancestors, current.owner)
	if position < 0 {
		m.Refuse("super in a method that was bound to an object of another class")
	}
	if slices.Contains(ancestors[position+1:], current.owner) {
		m.Refuse("super in a module that is mixed in twice")
	}
	return searchMethod(ancestors[position+1:], current.name)
}

// isKernelMethod reports whether a value still has the method that every object starts with.
func (m *Machine) isKernelMethod(v Value, name string) bool {
	found := m.findMethod(m.lookupClass(v), name)
	return found != nil && found.builtin.Run != nil && (found.owner == m.core.kernel || found.owner == m.core.basicObject)
}

// IsBuiltinMethod reports whether a method of v is still the built-in one, which Ruby code has not overridden, so that a
// caller may take a short cut.
func (m *Machine) IsBuiltinMethod(v Value, name string) bool {
	found := m.findMethod(m.lookupClass(v), name)
	return found != nil && found.builtin.Run != nil && found.name == name
}

// setMethod changes the table of a class, and calls no hook.
func (m *Machine) setMethod(class *Class, name string, defined *method) {
	m.modifyMethods(class)
	m.Spend(stepsPerEntry)
	class.methods.set(name, defined)
	m.forgetMethod(class, name)
}

// forgetMethod drops a name from the caches, after a class has changed its method of that name.
func (m *Machine) forgetMethod(changed *Class, name string) {
	if !changed.inUse || !m.cachedNames[name] {
		return
	}
	m.methodGeneration++
	m.Spend(len(m.classesWithCache))
	for _, class := range m.classesWithCache {
		delete(class.cache, name)
	}
}

// addMethod defines a method, and tells the class.
func (m *Machine) addMethod(class *Class, name string, defined *method) {
	switch name {
	case "initialize", "initialize_copy", "initialize_dup", "initialize_clone", "respond_to_missing?":
		if !class.isSingleton {
			defined.visibility = private
		}
	}
	if class.builtin != nil {
		m.touchShared()
	}
	m.checkRedefinition(class, name)
	m.setMethod(class, name, defined)
	m.notify(class, "method_added", name)
}

// checkRedefinition refuses to replace the methods of core classes that the evaluator and the library use without looking them up.
func (m *Machine) checkRedefinition(class *Class, name string) {
	switch class {
	case m.core.integer, m.core.float, m.core.symbol, m.core.nilClass, m.core.trueClass, m.core.falseClass, m.core.str:
		isAssumed := slices.Contains([]string{"==", "===", "<=>", "!", "eql?", "hash", "to_s"}, name)
		if isAssumed || class == m.core.nilClass && name == "to_a" {
			m.Refuse("redefining %s#%s", class.name, name)
		}
	}
}

// notify calls a hook such as method_added, or on a singleton class singleton_method_added.
func (m *Machine) notify(class *Class, hook, name string) {
	var receiver Value = class
	if class.isSingleton {
		receiver = class.attached
		hook = "singleton_" + hook
	}
	// The lookup is skipped while no code has defined such a hook, which is nearly always.
	if State[hooks](m).defined {
		m.Send(receiver, hook, Symbol(name))
	}
	switch name {
	case "method_added", "method_removed", "method_undefined",
		"singleton_method_added", "singleton_method_removed", "singleton_method_undefined":
		if state := State[hooks](m); !state.defined {
			state.defined = true
			m.Send(receiver, hook, Symbol(name))
		}
	}
}

// hooks records whether any class watches the definition of methods.
type hooks struct{ defined bool }

// DefineMethod gives a class a public method that is written in Go.
func (m *Machine) DefineMethod(class *Class, name string, builtin Builtin) {
	m.addMethod(class, name, &method{name: name, owner: class, builtin: builtin})
}

// instanceMethod is findMethod for code that names a method, and so raises if there is none.
func (m *Machine) instanceMethod(class *Class, name string) *method {
	found := m.findMethod(class, name)
	if found == nil && class.IsModule {
		found = m.findMethod(m.core.object, name)
	}
	if found == nil {
		m.raiseName(name, class, "undefined method `%s' for %s `%s'", name, kindOf(class), m.ClassName(class))
	}
	return found
}

func kindOf(class *Class) string {
	if class.IsModule {
		return "module"
	}
	return "class"
}

func (m *Machine) aliasMethod(class *Class, name, original string) {
	alias := *m.instanceMethod(class, original)
	alias.aliasedIn = class
	m.addMethod(class, name, &alias)
}

func (m *Machine) undefineMethod(class *Class, name string) {
	m.modifyMethods(class)
	if attached, ok := class.attached.(*Class); ok && m.findMethod(class, name) == nil {
		m.raiseName(name, class, "undefined method `%s' for %s `%s'", name, kindOf(attached), m.ClassName(attached))
	}
	// This raises if there is no such method.
	m.instanceMethod(class, name)
	m.checkRedefinition(class, name)
	m.setMethod(class, name, &method{name: name, owner: class, undefined: true})
	m.notify(class, "method_undefined", name)
}

func (m *Machine) removeMethod(class *Class, name string) {
	m.modifyMethods(class)
	own := class.ownMethod(name)
	if own == nil || own.undefined {
		m.raiseName(name, class, "method `%s' not defined in %s", name, m.ClassName(class))
	}
	class.methods.remove(name)
	if class.ownMethod(name) != nil {
		m.Refuse("removing a built-in method")
	}
	m.forgetMethod(class, name)
	m.notify(class, "method_removed", name)
}

func (m *Machine) setVisibility(class *Class, name string, wanted visibility) {
	found := m.instanceMethod(class, name)
	if own := class.ownMethod(name); own != nil {
		m.setMethod(class, name, withVisibility(own, wanted))
	} else if found.visibility != wanted {
		m.setMethod(class, name, &method{name: name, owner: class, visibility: wanted, inherited: true})
		m.notify(class, "method_added", name)
	}
}

// methodNames lists the methods of the given classes that pass a test. The methods of built-in classes cannot be listed exactly.
func (m *Machine) methodNames(classes []*Class, wanted func(visibility) bool) *Array {
	names := NewArray()
	seen := map[string]bool{}
	for _, class := range classes {
		if class.builtin != nil {
			m.Refuse("listing the methods of %s", m.ClassName(class))
		}
		for _, defined := range class.methods.entries {
			name := defined.name
			entry := defined.value.(*method)
			if !seen[name] && !entry.undefined && wanted(entry.visibility) {
				names.Items = append(names.Items, Symbol(name))
			}
			seen[name] = true
		}
	}
	return names
}
