package vm

import (
	"maps"
	"math"
	"slices"
	"strings"
)

// Many is the upper bound for a method that takes any number of arguments.
const Many = math.MaxInt

// Call is one call of a built-in method.
type Call struct {
	*Machine
	// Name is the name under which the method was defined.
	Name string
	Self Value
	Arguments
}

// Arguments holds the arguments and the block that are passed to a method or a block.
type Arguments struct {
	// Args is valid only during the call, so a method must copy the slice before it keeps or changes it.
	Args []Value
	// Block is nil if there is none.
	Block *Proc
	// Keywords says that the last of Args is a *Hash that was written as keywords.
	Keywords bool
}

// Arg returns argument i, or nil if it was left out.
func (a Arguments) Arg(i int) Value {
	if i >= len(a.Args) {
		return nil
	}
	return a.Args[i]
}

// Options takes the keywords off the arguments and returns them by name.
// A keyword that is not listed is refused, since real Ruby may know it.
func (c *Call) Options(known ...string) map[string]Value {
	if !c.Keywords {
		return nil
	}
	last := len(c.Args) - 1
	options := map[string]Value{}
	for key, v := range c.Args[last].(*Hash).All(c.Machine) {
		name, ok := key.(Symbol)
		if !ok || !slices.Contains(known, string(name)) {
			c.Refuse("the option %s of %s", c.Inspect(key), c.Name)
		}
		options[string(name)] = v
	}
	c.Args = c.Args[:last]
	c.Keywords = false
	return options
}

// NeedBlock returns the block, and raises LocalJumpError if there is none.
func (c Call) NeedBlock() *Proc {
	if c.Block == nil {
		c.Raise("LocalJumpError", "no block given (yield)")
	}
	return c.Block
}

// Builtin is a method that is written in Go.
type Builtin struct {
	// Least and Most bound the number of arguments, among which keywords count as one.
	Least, Most int
	Run         func(c Call) Value
	// WithText, if set, is tried before Run when the only argument is a literal in UTF-8. That spares making a string which
	// would only be read. It reports whether it has handled the call, in which case its result is the same as Run's.
	WithText func(m *Machine, self Value, text string) (v Value, done bool)
}

// OrWithText returns the method with its WithText set.
func (b Builtin) OrWithText(run func(m *Machine, self Value, text string) (v Value, done bool)) Builtin {
	b.WithText = run
	return b
}

// Func returns a method that does not check or convert its receiver.
func Func(least, most int, run func(c Call) Value) Builtin {
	return Builtin{Least: least, Most: most, Run: run}
}

// Method returns a method whose receiver is a T, or an object with a T behind it.
func Method[T any](least, most int, run func(c Call, self T) Value) Builtin {
	return Func(least, most, func(c Call) Value {
		self, ok := As[T](c.Self)
		if !ok {
			c.Refuse("%s on an instance of %s that was not set up", c.Name, c.ClassName(c.ClassOf(c.Self)))
		}
		return run(c, self)
	})
}

// Methods maps names to methods. A key may hold several names, with spaces between them.
type Methods map[string]Builtin

// Definition describes a built-in class or module, or adds to one. Definitions of the same name are merged.
type Definition struct {
	// Name is the full name, such as "Digest::MD5".
	Name string
	// Superclass is Object if it is left out.
	Superclass string
	IsModule   bool
	Includes   []string
	// Functions are module functions: public on the module, and private where it is included.
	Methods, ClassMethods, Functions Methods
	// Constants are made when a machine first reads them.
	Constants map[string]func(m *Machine) Value
	// Allocate makes an empty instance for "new", which then calls initialize. Subclasses inherit it.
	Allocate func(class *Class) Value
}

// Library is a set of built-in classes. It is safe for concurrent use.
type Library struct {
	classes map[string]*builtinClass
	known   *knownNames
}

// builtinClass is the part of a class that machines share.
type builtinClass struct {
	name, superclass string
	isModule         bool
	includes         []string
	instance, class  builtinMethods
	constants        map[string]func(m *Machine) Value
	allocate         func(class *Class) Value
	real             *knownClass
}

// builtinMethods holds the instance methods, or the class methods, of a built-in class.
type builtinMethods struct {
	public, private map[string]Builtin
}

// NewLibrary returns the library of the given classes, beside those of this package.
func NewLibrary(definitions ...Definition) *Library {
	l := &Library{classes: map[string]*builtinClass{}, known: readKnownNames()}
	for _, definition := range slices.Concat(ownDefinitions(), definitions) {
		l.add(definition)
	}
	return l
}

func (l *Library) add(d Definition) {
	class := l.class(d.Name)
	class.isModule = class.isModule || d.IsModule
	class.includes = append(class.includes, d.Includes...)
	if d.Superclass != "" {
		class.superclass = d.Superclass
	}
	if d.Allocate != nil {
		class.allocate = d.Allocate
	}
	maps.Copy(class.constants, d.Constants)
	addMethods(&class.instance.public, d.Methods)
	addMethods(&class.instance.private, d.Functions)
	addMethods(&class.class.public, d.Functions)
	addMethods(&class.class.public, d.ClassMethods)
}

// class returns the class of a name. A new one becomes a constant of the module that its name puts it in.
func (l *Library) class(name string) *builtinClass {
	if class := l.classes[name]; class != nil {
		return class
	}
	class := &builtinClass{
		name:       name,
		superclass: "Object",
		constants:  map[string]func(*Machine) Value{},
		real:       l.known.classes[name],
	}
	l.classes[name] = class
	outer, leaf := splitConstant(name)
	l.class(outer).constants[leaf] = func(m *Machine) Value { return m.Class(name) }
	return class
}

// splitConstant splits a full name such as "Digest::MD5" at its last "::". A name without one belongs to Object.
func splitConstant(name string) (outer, leaf string) {
	separator := strings.LastIndex(name, "::")
	if separator < 0 {
		return "Object", name
	}
	return name[:separator], name[separator+len("::"):]
}

func addMethods(table *map[string]Builtin, methods Methods) {
	if *table == nil && len(methods) > 0 {
		*table = make(map[string]Builtin, len(methods))
	}
	for names, method := range methods {
		for name := range strings.FieldsSeq(names) {
			(*table)[name] = method
		}
	}
}

// Unknown lists the classes of the library that real Ruby does not have under that name. For such a class, a method that the
// interpreter lacks could not be told from a method that does not exist.
func (l *Library) Unknown() []string {
	var names []string
	for _, name := range slices.Sorted(maps.Keys(l.classes)) {
		if l.classes[name].real == nil {
			names = append(names, name)
		}
	}
	return names
}

// LacksConstant reports whether real Ruby has a constant of that full name, and the library does not.
func (l *Library) LacksConstant(name string) bool {
	outer, leaf := splitConstant(name)
	class := l.classes[outer]
	return class != nil && class.constants[leaf] == nil && class.real != nil && class.real.constants.has(leaf)
}

func ownDefinitions() []Definition {
	return slices.Concat(coreHierarchy(), exceptionDefinitions(), []Definition{
		basicObjectDefinition(), objectDefinition(), kernelDefinition(), loadingDefinition(),
		moduleDefinition(), moduleMethodsDefinition(), classDefinition(),
		procDefinition(), methodDefinition(), unboundMethodDefinition(),
	})
}

// coreHierarchy declares the classes that literals make. Their methods come from other packages.
func coreHierarchy() []Definition {
	return []Definition{
		{Name: "Object", Superclass: "BasicObject", Includes: []string{"Kernel"}},
		{Name: "Comparable", IsModule: true},
		{Name: "Enumerable", IsModule: true},
		{Name: "NilClass"},
		{Name: "TrueClass"},
		{Name: "FalseClass"},
		{Name: "Numeric", Includes: []string{"Comparable"}},
		{Name: "Integer", Superclass: "Numeric"},
		{Name: "Float", Superclass: "Numeric"},
		{Name: "Symbol", Includes: []string{"Comparable"}},
		{Name: "String", Includes: []string{"Comparable"}, Allocate: func(class *Class) Value {
			return &String{Header: Header{class: class}, Encoding: Binary}
		}},
		{Name: "Array", Includes: []string{"Enumerable"}, Allocate: func(class *Class) Value { return &Array{Header: Header{class: class}} }},
		{Name: "Hash", Includes: []string{"Enumerable"}, Allocate: func(class *Class) Value { return &Hash{Header: Header{class: class}} }},
		{Name: "Range", Includes: []string{"Enumerable"}, Allocate: func(class *Class) Value { return &Range{Header: Header{class: class}} }},
		{Name: "Regexp"},
		{Name: "MatchData"},
	}
}
