package collections

import (
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// fields is the Native of an OpenStruct.
type fields struct{ table }

// Copy lets clone copy an OpenStruct.
func (f fields) Copy() any { return fields{f.copied()} }

func openStructDefinition() vm.Definition {
	return vm.Definition{
		Name: "OpenStruct",
		Methods: vm.Methods{
			"initialize":     vm.Func(0, 1, initializeOpenStruct),
			"method_missing": vm.Method(1, vm.Many, missingField),
			"[]":             vm.Method(1, 1, func(c vm.Call, f fields) vm.Value { return f.get(fieldName(c, c.Args[0])) }),
			"[]=":            vm.Method(2, 2, func(c vm.Call, f fields) vm.Value { return f.set(c, fieldName(c, c.Args[0]), c.Args[1]) }),
			"dig": vm.Method(1, vm.Many, func(c vm.Call, f fields) vm.Value {
				name := vm.Symbol(c.ToName(c.Args[0]))
				return digInto(c, f.get(name))
			}),
			"delete_field": vm.Method(1, 1, deleteField),
			"to_h": vm.Method(0, 0, func(c vm.Call, f fields) vm.Value {
				if c.Block != nil {
					return mapEntries(c, f.entries)
				}
				return f.entries.Copy(c.Machine)
			}),
			"each_pair": orEnumerator(unknownSize, vm.Method(0, 0, func(c vm.Call, f fields) vm.Value {
				return yieldEach(c, pairsOf(c.Machine, f.entries))
			})),
			"dup":          vm.Method(0, 0, duplicateOpenStruct),
			"freeze":       vm.Func(0, 0, func(c vm.Call) vm.Value { return c.Freeze(c.Self) }),
			"==":           comparingFields((*vm.Machine).Equal),
			"eql?":         comparingFields((*vm.Machine).Eql),
			"hash":         vm.Method(0, 0, func(c vm.Call, f fields) vm.Value { return contentHash(c, f.entries) }),
			"inspect to_s": vm.Method(0, 0, inspectOpenStruct),
		},
	}
}

func fieldName(c vm.Call, v vm.Value) vm.Symbol {
	name, ok := c.Send(v, "to_sym").(vm.Symbol)
	if !ok {
		c.Refuse("a field of an OpenStruct whose name is no symbol")
	}
	return name
}

func initializeOpenStruct(c vm.Call) vm.Value {
	object := c.Self.(*vm.Object)
	if c.ClassOf(object) != c.Class("OpenStruct") || object.Native != nil {
		c.Refuse("a subclass of OpenStruct")
	}
	c.Modify(object)
	f := fields{newTable(c.Machine)}
	object.Native = f
	if !vm.Truthy(c.Arg(0)) {
		return nil
	}
	for e := range yieldedBy(c, c.Args[0], "each_pair", vm.Arguments{}) {
		pair := vm.NewArray(c.Spread(e.value)...)
		name := fieldName(c, itemAt(pair, 0))
		f.set(c, name, itemAt(pair, 1))
	}
	return nil
}

func (f fields) get(name vm.Symbol) vm.Value {
	v, _ := f.entries.Get(f.machine, name)
	return v
}

// set gives a new field methods of its own, which hide any methods of the same name that every object has.
func (f fields) set(c vm.Call, name vm.Symbol, v vm.Value) vm.Value {
	if !f.entries.Has(c.Machine, name) {
		isReserved := name == "class" || name == "method_missing" || name == "singleton_method_added"
		if strings.HasSuffix(string(name), "!") || isReserved {
			c.Refuse("a field of an OpenStruct with the name %s", name)
		}
		singleton := c.SingletonClass(c.Self)
		if singleton.Frozen {
			c.Modify(c.Self)
		}
		reader := vm.Method(0, 0, func(_ vm.Call, f fields) vm.Value { return f.get(name) })
		c.DefineMethod(singleton, string(name), reader)
		writer := vm.Method(1, 1, func(c vm.Call, f fields) vm.Value { return f.set(c, name, c.Args[0]) })
		c.DefineMethod(singleton, string(name)+"=", writer)
	}
	f.writable(c).Set(c.Machine, name, v)
	return v
}

func missingField(c vm.Call, f fields) vm.Value {
	name := fieldName(c, c.Args[0])
	if field, assigns := strings.CutSuffix(string(name), "="); assigns {
		c.CheckArity(len(c.Args)-1, 1, 1)
		return f.set(c, vm.Symbol(field), c.Args[1])
	}
	if len(c.Args) > 1 {
		exception := c.NewException("NoMethodError", "undefined method `"+string(name)+"' for an instance of OpenStruct")
		vm.SetDetail(exception, "name", name)
		vm.SetDetail(exception, "receiver", c.Self)
		c.RaiseException(exception)
	}
	return f.get(name)
}

func deleteField(c vm.Call, f fields) vm.Value {
	name := fieldName(c, c.Args[0])
	if !f.entries.Has(c.Machine, name) {
		c.Refuse("deleting a field that an OpenStruct does not have")
	}
	c.Send(c.SingletonClass(c.Self), "remove_method", name, name+"=")
	v, _ := f.writable(c).Delete(c.Machine, name)
	return v
}

// duplicateOpenStruct builds the copy anew, since dup leaves out the methods of the fields.
func duplicateOpenStruct(c vm.Call, f fields) vm.Value {
	if len(c.InstanceVariableNames(c.Self)) > 0 {
		c.Refuse("copying an OpenStruct that has instance variables")
	}
	return c.Send(c.ClassOf(c.Self), "new", f.entries)
}

func comparingFields(same equality) vm.Builtin {
	return vm.Method(1, 1, func(c vm.Call, f fields) vm.Value {
		other, ok := vm.As[fields](c.Args[0])
		return ok && sameEntries(c, f.entries, other.entries, same)
	})
}

func inspectOpenStruct(c vm.Call, f fields) vm.Value {
	w := newWriter(c, "#<OpenStruct")
	visited := c.Visit("inspect", c.Self, nil, func() {
		separator := " "
		for name, v := range f.entries.All(c.Machine) {
			w.write(vm.NewString(separator + c.ToS(name) + "="))
			w.inspect("", v)
			separator = ", "
		}
	})
	if !visited {
		w.text.Append(" ...")
	}
	return vm.NewString(w.text.Text() + ">")
}
