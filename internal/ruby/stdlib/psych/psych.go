// Package psych is Ruby's YAML library, as of Psych 4.
package psych

import (
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

const version = "4.0.3"

// Definitions returns Psych, which is also named YAML, and Object#to_yaml.
func Definitions() []vm.Definition {
	return []vm.Definition{
		{
			Name: "Psych", IsModule: true,
			Constants: map[string]func(*vm.Machine) vm.Value{
				"VERSION": func(m *vm.Machine) vm.Value { return m.Freeze(vm.NewString(version)) },
			},
			ClassMethods: vm.Methods{
				"load":             vm.Func(1, 2, fromText(dataAndSymbols)),
				"safe_load":        vm.Func(1, vm.Many, fromText(onlyData)),
				"unsafe_load":      vm.Func(1, 2, fromText(anything)),
				"load_file":        vm.Func(1, 2, fromFile(dataAndSymbols)),
				"safe_load_file":   vm.Func(1, 2, fromFile(onlyData)),
				"unsafe_load_file": vm.Func(1, 2, fromFile(anything)),
				"dump":             vm.Func(1, 3, dumpFunction),
			},
		},
		{Name: "Psych::Exception", Superclass: "RuntimeError"},
		{Name: "Psych::BadAlias", Superclass: "Psych::Exception"},
		{Name: "Psych::DisallowedClass", Superclass: "Psych::Exception"},
		{Name: "Psych::SyntaxError", Superclass: "Psych::Exception", Methods: syntaxErrorMethods()},
		{
			Name:      "Object",
			Constants: map[string]func(*vm.Machine) vm.Value{"YAML": func(m *vm.Machine) vm.Value { return m.Class("Psych") }},
			Methods: vm.Methods{
				"to_yaml": vm.Func(0, 1, func(c vm.Call) vm.Value {
					c.Args = append([]vm.Value{c.Self}, c.Args...)
					return dumpFunction(c)
				}),
			},
		},
	}
}

func syntaxErrorMethods() vm.Methods {
	methods := vm.Methods{}
	for name := range strings.FieldsSeq("file line column problem context") {
		methods[name] = vm.Func(0, 0, func(c vm.Call) vm.Value {
			v, _ := c.InstanceVariable(c.Self, "@"+name)
			return v
		})
	}
	return methods
}

// trust says which kinds of object a document may make, unless the options of the call say otherwise.
type trust int

const (
	onlyData trust = iota
	dataAndSymbols
	anything
)

func fromText(level trust) func(vm.Call) vm.Value {
	return func(c vm.Call) vm.Value {
		l := newLoader(c, level)
		source := c.Args[0]
		if _, isText := source.(*vm.String); !isText && c.RespondsTo(source, "read") {
			if l.filename == nil {
				l.filename, _ = c.TrySend(source, "path")
			}
			source = c.Send(source, "read")
		}
		return l.document(c.Text(source))
	}
}

func fromFile(level trust) func(vm.Call) vm.Value {
	return func(c vm.Call) vm.Value {
		l := newLoader(c, level)
		if l.filename == nil {
			l.filename = c.Args[0]
		}
		content := c.Send(c.Class("File"), "binread", c.Args[0])
		text := c.Text(content)
		return l.document(strings.TrimPrefix(text, byteOrderMark))
	}
}

// newLoader reads the options of a call.
func newLoader(c vm.Call, level trust) *loader {
	known := []string{"filename", "fallback", "symbolize_names", "freeze"}
	if level != anything {
		known = append(known, "permitted_classes", "permitted_symbols", "aliases")
	}
	options := c.Options(known...)
	if len(c.Args) != 1 {
		c.Refuse("options of YAML.%s that are not keywords", c.Name)
	}
	l := &loader{
		Machine:   c.Machine,
		trusted:   level == anything,
		aliases:   level == anything || vm.Truthy(options["aliases"]),
		symbolize: vm.Truthy(options["symbolize_names"]),
		freeze:    vm.Truthy(options["freeze"]),
		filename:  options["filename"],
	}
	fallback, given := options["fallback"]
	l.fallback = fallback
	if !given && level == anything {
		l.fallback = false
	}
	if classes, given := options["permitted_classes"]; given {
		l.classes = namesIn(c, classes)
	} else if level == dataAndSymbols {
		l.classes = []string{"Symbol"}
	}
	if symbols, given := options["permitted_symbols"]; given {
		l.symbols = namesIn(c, symbols)
	}
	return l
}

func namesIn(c vm.Call, list vm.Value) []string {
	array, ok := list.(*vm.Array)
	if !ok {
		c.Refuse("a list of what YAML permits that is no array")
	}
	var names []string
	for _, item := range array.Items {
		names = append(names, c.ToS(item))
	}
	return names
}
