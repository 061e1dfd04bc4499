package vm

import (
	"fmt"
	"slices"
)

// Class is a class, a singleton class or a module.
type Class struct {
	Header
	name       string
	IsModule   bool
	superclass *Class
	// Native is the data that a built-in class keeps about a class that it made, such as the members of a Struct.
	Native any

	// SharesInstances says that all files reach the same instances, so that their variables and singleton methods are shared state.
	SharesInstances bool

	isSingleton bool
	// attached is the one instance of a singleton class.
	attached Value

	// builtin is set for a built-in class, and for its singleton class.
	builtin *builtinClass
	// methods holds a *method for each name that Ruby code has defined.
	methods        variables
	constants      variables
	classVariables variables
	// included and prepended are in the order of lookup, and hold the modules' own ancestors too.
	included, prepended []*Class

	// inUse is set once any class has cached this one among its ancestors. From then on, a change to it has to clear
	// caches.
	inUse     bool
	ancestors []*Class
	cache     map[string]*method
}

// Superclass returns the superclass, or nil.
func (c *Class) Superclass() *Class { return c.superclass }

// Name returns the full name, which is empty for an anonymous class.
func (c *Class) Name() string { return c.name }

// Class returns a built-in class or module by its full name.
func (m *Machine) Class(name string) *Class {
	if class := m.classes[name]; class != nil {
		return class
	}
	builtin := m.library.classes[name]
	if builtin == nil {
		m.Refuse("the class %s", name)
	}
	class := &Class{name: name, IsModule: builtin.isModule, builtin: builtin}
	m.classes[name] = class
	if !builtin.isModule && name != "BasicObject" {
		class.superclass = m.Class(builtin.superclass)
	}
	for _, module := range builtin.includes {
		included := m.Class(module)
		class.included = slices.Concat([]*Class{included}, included.included, class.included)
	}
	return class
}

// NewClass returns an anonymous class, after calling the hook "inherited" of its superclass.
func (m *Machine) NewClass(superclass *Class) *Class {
	class := m.newClass(superclass)
	m.Send(superclass, "inherited", class)
	return class
}

func (m *Machine) newClass(parent Value) *Class {
	superclass := m.superclassArgument(parent)
	switch {
	case superclass.isSingleton:
		m.Raise("TypeError", "can't make subclass of singleton class")
	case superclass == m.core.class:
		m.Raise("TypeError", "can't make subclass of Class")
	}
	// Each level lengthens every list of ancestors below it.
	m.Spend(stepsPerEntry * len(m.Ancestors(superclass)))
	return &Class{superclass: superclass}
}

func (m *Machine) superclassArgument(v Value) *Class {
	class, ok := v.(*Class)
	if !ok || class.IsModule {
		m.Raise("TypeError", "superclass must be an instance of Class (given an instance of %s)", m.ClassName(m.ClassOf(v)))
	}
	return class
}

// modifyMethods must be called before the methods or the modules of a class change. It raises FrozenError for a frozen one.
func (m *Machine) modifyMethods(class *Class) {
	if !class.Frozen {
		return
	}
	var frozen Value = class
	kind := kindOf(class)
	if class.isSingleton {
		frozen = class.attached
		kind = "object"
	}
	if attached, ok := class.attached.(*Class); ok {
		kind = m.ClassOf(attached).name
	}
	m.raiseFrozenAs(frozen, kind, m.ToS(frozen))
}

// ClassOf returns the class of v, as the method "class" does.
func (m *Machine) ClassOf(v Value) *Class {
	if class, ok := v.(*Class); ok && !class.IsModule {
		return m.core.class
	}
	class := m.lookupClass(v)
	for class.isSingleton {
		class = class.superclass
	}
	return class
}

// lookupClass returns the class in which the search for a method of v starts.
func (m *Machine) lookupClass(v Value) *Class {
	var own, core *Class
	switch v := v.(type) {
	case *String:
		own = v.class
		core = m.core.str
	case *Object:
		return v.class
	case *Array:
		own = v.class
		core = m.core.array
	case *Hash:
		own = v.class
		core = m.core.hash
	case int:
		return m.core.integer
	case Symbol:
		return m.core.symbol
	case nil:
		return m.core.nilClass
	case bool:
		if v {
			return m.core.trueClass
		}
		return m.core.falseClass
	case *Class:
		return m.SingletonClass(v)
	case float64:
		return m.core.float
	case *Proc:
		own = v.class
		core = m.core.proc
	case *Regexp:
		own = v.class
		core = m.core.regexp
	case *Match:
		own = v.class
		core = m.core.match
	case *Range:
		own = v.class
		core = m.core.span
	default:
		// The only other kind of value is a *big.Int.
		return m.core.integer
	}
	if own != nil {
		return own
	}
	return core
}

// SingletonClass returns the class that holds the methods of v alone.
func (m *Machine) SingletonClass(v Value) *Class {
	header := HeaderOf(v)
	if header == nil {
		if _, isBoolean := v.(bool); isBoolean || v == nil {
			return m.lookupClass(v)
		}
		m.Raise("TypeError", "can't define singleton")
	}
	if header.class != nil && header.class.isSingleton && header.class.attached == v {
		return header.class
	}
	if text, ok := v.(*String); ok && mayBeShared(text) {
		m.Refuse("the singleton class of a frozen string")
	}
	m.touchIfShared(v)
	singleton := &Class{isSingleton: true, attached: v}
	singleton.Frozen = header.Frozen
	class, isClass := v.(*Class)
	switch {
	case !isClass:
		singleton.superclass = m.lookupClass(v)
	case class.IsModule && class.class != nil:
		singleton.superclass = class.class
	case class.IsModule:
		singleton.superclass = m.core.module
	case class.superclass == nil:
		singleton.superclass = m.core.class
	default:
		singleton.superclass = m.SingletonClass(class.superclass)
	}
	if isClass && !class.isSingleton {
		singleton.builtin = class.builtin
	}
	header.class = singleton
	return singleton
}

// isLeaf reports whether c is the singleton class of an object that is not itself a class, so that nothing inherits from it.
func (c *Class) isLeaf() bool {
	_, ofClass := c.attached.(*Class)
	return c.isSingleton && !ofClass
}

// ownAncestors lists a class and the modules that it mixes in itself.
func (c *Class) ownAncestors() []*Class {
	return slices.Concat(c.prepended, []*Class{c}, c.included)
}

// Ancestors lists the classes and modules in which methods are looked for. The caller must not change the list.
func (m *Machine) Ancestors(class *Class) []*Class {
	if class.ancestors != nil {
		return class.ancestors
	}
	var inherited []*Class
	if class.superclass != nil {
		inherited = m.Ancestors(class.superclass)
	}
	ancestors := slices.Concat(class.prepended, []*Class{class}, class.included, inherited)
	if class.isLeaf() {
		// There may be any number of such singleton classes, so they get no cache, which would need clearing.
		return ancestors
	}
	for _, ancestor := range ancestors[:len(ancestors)-len(inherited)] {
		ancestor.inUse = true
	}
	class.ancestors = ancestors
	m.classesWithCache = append(m.classesWithCache, class)
	return ancestors
}

// IsA reports whether v is an instance of a class, or of one that inherits or includes it.
func (m *Machine) IsA(v Value, class *Class) bool {
	return slices.Contains(m.Ancestors(m.lookupClass(v)), class)
}

// mixIn includes or prepends a module, with the modules that it mixes in itself.
func (m *Machine) mixIn(class, module *Class, prepend bool) {
	m.modifyMethods(class)
	added := module.ownAncestors()
	if slices.Contains(added, class) {
		m.Raise("ArgumentError", "cyclic include detected")
	}
	if class.IsModule && m.isMixedIn(class) {
		m.Refuse("mixing a module into one that is already mixed in")
	}
	list := &class.included
	present := class.ownAncestors()
	if prepend {
		list = &class.prepended
		present = class.prepended
	} else if class.superclass != nil {
		present = append(present, m.Ancestors(class.superclass)...)
	}
	// Each new module is inserted after the modules that precede it in the added list, so that their order is kept.
	position := 0
	for _, ancestor := range added {
		if at := slices.Index(*list, ancestor); at >= 0 {
			position = at + 1
		} else if !slices.Contains(present, ancestor) {
			*list = slices.Insert(slices.Clone(*list), position, ancestor)
			position++
		}
		State[mixins](m).add(ancestor)
	}
	m.forgetAncestors(class)
	m.constantGeneration++
}

// mixins is the set of modules that Ruby code has mixed into something.
type mixins struct{ modules map[*Class]bool }

func (s *mixins) add(module *Class) { put(&s.modules, module, true) }

func (m *Machine) isMixedIn(module *Class) bool {
	return module.builtin != nil || State[mixins](m).modules[module]
}

// forgetAncestors clears the caches that a change to the modules of a class has outdated.
func (m *Machine) forgetAncestors(changed *Class) {
	if !changed.inUse {
		return
	}
	m.methodGeneration++
	m.Spend(len(m.classesWithCache))
	m.classesWithCache = slices.DeleteFunc(m.classesWithCache, func(class *Class) bool {
		outdated := slices.Contains(class.ancestors, changed)
		if outdated {
			class.ancestors = nil
			class.cache = nil
		}
		return outdated
	})
}

// ClassName returns the result of to_s on a class.
func (m *Machine) ClassName(class *Class) string {
	switch attached, ofClass := class.attached.(*Class); {
	case ofClass:
		return "#<Class:" + m.ClassName(attached) + ">"
	case class.isSingleton:
		return "#<Class:" + m.plainToS(class.attached) + ">"
	case class.name == "":
		return m.plainToS(class)
	}
	return class.name
}

// plainToS is Kernel#to_s, with a number that stands in for the address.
func (m *Machine) plainToS(v Value) string {
	id := 0
	if HeaderOf(v) != nil {
		id = m.objectID(v)
	}
	return fmt.Sprintf("#<%s:0x%016x>", m.ClassName(m.ClassOf(v)), id)
}

// allocate makes an instance that is not initialized yet.
func (m *Machine) allocate(class *Class) Value {
	if class.isSingleton {
		m.Raise("TypeError", "can't create instance of singleton class")
	}
	m.Spend(stepsPerCall)
	for ancestor := class; ancestor != nil; ancestor = ancestor.superclass {
		if ancestor.builtin != nil && ancestor.builtin.allocate != nil {
			return ancestor.builtin.allocate(class)
		}
	}
	return NewObject(class, nil)
}

// allocateBare is Class#allocate. Many built-in classes forbid it, or would give an object that is not set up.
func allocateBare(c Call, class *Class) Value {
	for ancestor := class; ancestor != nil && !class.isSingleton; ancestor = ancestor.superclass {
		if ancestor.builtin != nil && ancestor.builtin.allocate != nil {
			break
		}
		if ancestor.builtin != nil && ancestor != c.core.object && ancestor != c.core.basicObject {
			c.Refuse("%s.allocate", c.ClassName(class))
		}
	}
	return c.allocate(class)
}

// HasSingletonClass reports whether an object has been given a class of its own.
func (m *Machine) HasSingletonClass(v Value) bool { return m.lookupClass(v).isSingleton }
