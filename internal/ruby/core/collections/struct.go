package collections

import (
	"slices"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// layout is the Native of a class that Struct.new has made.
type layout struct {
	members []vm.Symbol
	// byKeywords is the option keyword_init.
	byKeywords vm.Value
}

// record is the Native of an instance of such a class.
type record struct {
	*layout
	values []vm.Value
}

// Copy lets dup and clone copy a struct.
func (r *record) Copy() any { return &record{layout: r.layout, values: slices.Clone(r.values)} }

func structDefinition() vm.Definition {
	return vm.Definition{
		Name: "Struct", Includes: []string{"Enumerable"},
		Allocate:     allocateStruct,
		ClassMethods: vm.Methods{"new": vm.Method(1, vm.Many, newStructClass)},
		Methods: vm.Methods{
			"initialize":              vm.Method(0, vm.Many, initializeStruct),
			"members":                 vm.Method(0, 0, func(_ vm.Call, r *record) vm.Value { return r.names() }),
			"size length":             vm.Method(0, 0, func(_ vm.Call, r *record) vm.Value { return len(r.values) }),
			"to_a values deconstruct": sequenceMethod(structValues, 0, 0, toArray),
			"each":                    orSizedEnumerator(sequenceMethod(structValues, 0, 0, yieldEach)),
			"select filter":           orSizedEnumerator(sequenceMethod(structValues, 0, 0, selectElements)),
			"each_pair":               orSizedEnumerator(vm.Method(0, 0, eachMember)),
			"[]":                      vm.Method(1, 1, func(c vm.Call, r *record) vm.Value { return r.values[r.position(c)] }),
			"[]=":                     vm.Method(2, 2, func(c vm.Call, r *record) vm.Value { return r.set(c, r.position(c), c.Args[1]) }),
			"dig":                     vm.Method(1, vm.Many, digStruct),
			"to_h": vm.Method(0, 0, func(c vm.Call, r *record) vm.Value {
				if c.Block != nil {
					return mapEntries(c, r.toHash(c))
				}
				return r.toHash(c)
			}),
			"==":           comparingStructs((*vm.Machine).Equal),
			"eql?":         comparingStructs((*vm.Machine).Eql),
			"hash":         vm.Method(0, 0, func(c vm.Call, r *record) vm.Value { return contentHash(c, vm.NewArray(r.values...)) }),
			"inspect to_s": vm.Method(0, 0, inspectStruct),
		},
	}
}

func allocateStruct(class *vm.Class) vm.Value {
	for ancestor := class; ancestor != nil; ancestor = ancestor.Superclass() {
		if l, ok := ancestor.Native.(*layout); ok {
			return vm.NewObject(class, &record{layout: l, values: make([]vm.Value, len(l.members))})
		}
	}
	return vm.NewObject(class, nil)
}

func (l *layout) names() *vm.Array {
	names := vm.NewArray()
	for _, member := range l.members {
		names.Items = append(names.Items, member)
	}
	return names
}

// layoutOf reads the arguments of Struct.new.
func layoutOf(c vm.Call) *layout {
	l := &layout{byKeywords: c.Options("keyword_init")["keyword_init"]}
	if _, ok := c.Arg(0).(vm.Symbol); !ok || len(c.Args) > vm.MaxNesting {
		c.Refuse("Struct.new with the name of a class, or with no members or very many")
	}
	if l.byKeywords != nil {
		l.byKeywords = vm.Truthy(l.byKeywords)
	}
	for _, argument := range c.Args {
		if _, isHash := argument.(*vm.Hash); isHash {
			c.Refuse("options of Struct.new that are not written as keywords")
		}
		name := c.ToName(argument)
		if slices.Contains(l.members, vm.Symbol(name)) {
			c.Raise("ArgumentError", "duplicate member: %s", name)
		}
		if !isPlainName(name) {
			c.Refuse("a member of a struct with the name %s", name)
		}
		l.members = append(l.members, vm.Symbol(name))
	}
	return l
}

// isPlainName reports whether a name is made of ASCII letters, digits and underscores, and starts with no digit.
func isPlainName(name string) bool {
	for i, r := range name {
		isLetter := r == '_' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
		isDigit := '0' <= r && r <= '9'
		if !isLetter && (!isDigit || i == 0) {
			return false
		}
	}
	return name != ""
}

func newStructClass(c vm.Call, parent *vm.Class) vm.Value {
	l := layoutOf(c)
	if !c.IsBuiltinMethod(parent, "inherited") {
		c.Refuse("Struct.new on a class that watches its subclasses")
	}
	class := c.NewClass(parent)
	class.Native = l
	defineStructClassMethods(c, class, l)
	for i, member := range l.members {
		reader := vm.Method(0, 0, func(_ vm.Call, r *record) vm.Value { return r.values[i] })
		c.DefineMethod(class, string(member), reader)
		writer := vm.Method(1, 1, func(c vm.Call, r *record) vm.Value { return r.set(c, i, c.Args[0]) })
		c.DefineMethod(class, string(member)+"=", writer)
	}
	if c.Block != nil {
		c.ClassExec(class, c.Block, vm.Arguments{Args: []vm.Value{class}})
	}
	return class
}

func defineStructClassMethods(c vm.Call, class *vm.Class, l *layout) {
	singleton := c.SingletonClass(class)
	instantiate := vm.Method(0, vm.Many, func(c vm.Call, class *vm.Class) vm.Value {
		c.Spend(len(l.members))
		instance := allocateStruct(class)
		c.SendWith(instance, "initialize", c.Arguments)
		return instance
	})
	c.DefineMethod(singleton, "new", instantiate)
	c.DefineMethod(singleton, "[]", instantiate)
	c.DefineMethod(singleton, "members", vm.Func(0, 0, func(vm.Call) vm.Value { return l.names() }))
	c.DefineMethod(singleton, "keyword_init?", vm.Func(0, 0, func(vm.Call) vm.Value { return l.byKeywords }))
	c.DefineMethod(singleton, "inspect", vm.Method(0, 0, func(c vm.Call, class *vm.Class) vm.Value {
		if l.byKeywords == true {
			return vm.NewString(c.ClassName(class) + "(keyword_init: true)")
		}
		return vm.NewString(c.ClassName(class))
	}))
}

func initializeStruct(c vm.Call, r *record) vm.Value {
	c.Modify(c.Self)
	if r.byKeywords == true && len(c.Args) > 0 {
		return r.setByKeywords(c)
	}
	if len(c.Args) > len(r.values) {
		c.Raise("ArgumentError", "struct size differs")
	}
	clear(r.values)
	copy(r.values, c.Args)
	return nil
}

func (r *record) setByKeywords(c vm.Call) vm.Value {
	given, ok := c.Args[0].(*vm.Hash)
	if !ok || len(c.Args) > 1 {
		// This always raises, with the message that Ruby gives here.
		c.CheckArity(len(c.Args), 0, 0)
	}
	clear(r.values)
	unknown := vm.NewArray()
	for key, v := range given.All(c.Machine) {
		name, isName := memberName(key)
		if !isName {
			c.Refuse("a keyword of a struct that is no name")
		}
		if i := slices.Index(r.members, name); i >= 0 {
			r.values[i] = v
		} else {
			push(c, unknown, key)
		}
	}
	if len(unknown.Items) > 0 {
		list := join(c, unknown, vm.NewString(", "))
		c.Raise("ArgumentError", "unknown keywords: %s", c.ToS(list))
	}
	return nil
}

func memberName(v vm.Value) (vm.Symbol, bool) {
	if text, ok := v.(*vm.String); ok {
		return vm.Symbol(text.Text()), true
	}
	name, ok := v.(vm.Symbol)
	return name, ok
}

// position finds the member that the first argument selects, by name or by index.
func (r *record) position(c vm.Call) int {
	if name, ok := memberName(c.Args[0]); ok {
		i := slices.Index(r.members, name)
		if i < 0 {
			exception := c.NewException("NameError", "no member '"+string(name)+"' in struct")
			vm.SetDetail(exception, "name", c.Args[0])
			vm.SetDetail(exception, "receiver", c.Self)
			c.RaiseException(exception)
		}
		return i
	}
	i := c.ToInt(c.Args[0])
	size := len(r.values)
	if i < -size {
		c.Raise("IndexError", "offset %d too small for struct(size:%d)", i, size)
	}
	if i >= size {
		c.Raise("IndexError", "offset %d too large for struct(size:%d)", i, size)
	}
	return (i + size) % size
}

func (r *record) set(c vm.Call, position int, v vm.Value) vm.Value {
	c.Modify(c.Self)
	r.values[position] = v
	return v
}

func digStruct(c vm.Call, r *record) vm.Value {
	values := vm.NewArray(r.values...)
	name, isName := memberName(c.Args[0])
	if !isName {
		return digInto(c, itemAt(values, c.ToInt(c.Args[0])))
	}
	i := slices.Index(r.members, name)
	return digInto(c, orNil(itemAt(values, i), i >= 0))
}

func structValues(c vm.Call) sequence {
	r, ok := vm.As[*record](c.Self)
	if !ok {
		c.Refuse("%s on a struct that has no members", c.Name)
	}
	// The array shares the values, so that the walk sees what its block assigns.
	return itemsOf(c.Machine, vm.NewArray(r.values...))
}

func eachMember(c vm.Call, r *record) vm.Value {
	if needsSeveral(c.Block) {
		c.Refuse("each_pair with a lambda that takes several values")
	}
	for i, member := range r.members {
		c.Yield(c.Block, vm.NewArray(member, r.values[i]))
	}
	return c.Self
}

func (r *record) toHash(c vm.Call) *vm.Hash {
	hash := vm.NewHash()
	for i, member := range r.members {
		hash.Set(c.Machine, member, r.values[i])
	}
	return hash
}

func comparingStructs(same equality) vm.Builtin {
	return vm.Method(1, 1, func(c vm.Call, r *record) vm.Value {
		other, ok := vm.As[*record](c.Args[0])
		if !ok || c.ClassOf(c.Self) != c.ClassOf(c.Args[0]) {
			return false
		}
		equal := true
		c.Visit(c.Name, c.Self, c.Args[0], func() {
			ours := vm.NewArray(r.values...)
			theirs := vm.NewArray(other.values...)
			equal = sameItems(c, ours, theirs, same)
		})
		return equal
	})
}

// contentHash implements the method hash for an object that equals any other of its class with the same contents.
func contentHash(c vm.Call, contents vm.Value) vm.Value {
	var code int
	visited := c.Visit("hash", c.Self, nil, func() {
		classAndContents := vm.NewArray(c.ClassOf(c.Self), contents)
		code = c.HashCode(classAndContents)
	})
	if !visited {
		c.Refuse("the hash of an object that holds itself")
	}
	return code
}

func inspectStruct(c vm.Call, r *record) vm.Value {
	name := c.ClassOf(c.Self).Name()
	if name != "" && name[0] == '#' {
		name = ""
	}
	w := newWriter(c, "#<struct "+name)
	visited := c.Visit("inspect", c.Self, nil, func() {
		if name != "" {
			w.text.Append(" ")
		}
		for i, member := range r.members {
			if i > 0 {
				w.text.Append(", ")
			}
			w.write(vm.NewString(string(member) + "="))
			w.inspect("", r.values[i])
		}
	})
	if !visited {
		return vm.NewString("#<struct " + className(c, c.Self) + ":...>")
	}
	w.text.Append(">")
	return w.text
}
