// Package json is Ruby's JSON library, as of json 2.6.
package json

import (
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/rubytext"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

const stateClass = "JSON::Ext::Generator::State"

// Definitions returns the module JSON, and the method to_json of every object.
func Definitions() []vm.Definition {
	definitions := []vm.Definition{
		{
			Name: "JSON", IsModule: true,
			Functions: vm.Methods{
				"parse": vm.Func(1, 2, func(c vm.Call) vm.Value { return parse(c, c.Args[0]) }),
				"load_file": vm.Func(1, 2, func(c vm.Call) vm.Value {
					return parse(c, c.Send(c.Class("File"), "read", c.Args[0]))
				}),
				"load":            vm.Func(1, 3, load),
				"generate":        vm.Func(1, 2, func(c vm.Call) vm.Value { return generate(c, compactState()) }),
				"pretty_generate": vm.Func(1, 2, func(c vm.Call) vm.Value { return generate(c, &state{JSONLayout: rubytext.PrettyJSON()}) }),
				"dump":            vm.Func(1, 3, dump),
			},
		},
		{Name: "JSON::JSONError", Superclass: "StandardError"},
		{Name: "JSON::ParserError", Superclass: "JSON::JSONError"},
		{Name: "JSON::NestingError", Superclass: "JSON::ParserError"},
		{Name: "JSON::GeneratorError", Superclass: "JSON::JSONError"},
		{Name: "JSON::Ext", IsModule: true},
		{Name: "JSON::Ext::Generator", IsModule: true},
		{Name: stateClass},
		{Name: "Object", Methods: vm.Methods{"to_json": vm.Func(0, 1, func(c vm.Call) vm.Value {
			text := c.Send(c.Self, "to_s")
			return toJSON(c, c.ToString(text))
		})}},
	}
	own := vm.Func(0, 1, func(c vm.Call) vm.Value { return toJSON(c, c.Self) })
	for class := range strings.FieldsSeq("Hash Array String Integer Float TrueClass FalseClass NilClass") {
		definitions = append(definitions, vm.Definition{Name: class, Methods: vm.Methods{"to_json": own}})
	}
	return definitions
}

func parse(c vm.Call, source vm.Value) vm.Value {
	p := parser{Machine: c.Machine, maxNesting: rubytext.JSONNesting}
	p.readOptions(c.Arg(1))
	return p.document(c.Text(source))
}

// load is laxer than parse. It also takes a stream, no text at all, NaN and any depth.
func load(c vm.Call) vm.Value {
	if len(c.Args) > 1 {
		c.Refuse("JSON.load with a proc or options")
	}
	source := c.Args[0]
	if c.TryString(source) == nil && c.RespondsTo(source, "read") {
		source = c.Send(source, "read")
	}
	if source == nil {
		return nil
	}
	if c.TryString(source) == nil {
		c.Refuse("JSON.load of a %s", c.TypeName(source))
	}
	text := c.Text(source)
	if text == "" {
		return nil
	}
	p := parser{Machine: c.Machine, allowNaN: true, makesObjects: true}
	return p.document(text)
}

func generate(c vm.Call, defaults *state) vm.Value {
	g := generator{Machine: c.Machine, state: defaults.configure(c.Machine, c.Arg(1))}
	g.write(c.Args[0])
	return vm.NewString(string(g.out))
}

func toJSON(c vm.Call, v vm.Value) vm.Value {
	g := generator{Machine: c.Machine, state: compactState().configure(c.Machine, c.Arg(0))}
	g.writeCore(v)
	return vm.NewString(string(g.out))
}

func dump(c vm.Call) vm.Value {
	stream := c.Arg(1)
	if c.Arg(2) != nil || stream != nil && !c.RespondsTo(stream, "write") {
		c.Refuse("JSON.dump with a limit")
	}
	g := generator{Machine: c.Machine, state: &state{allowNaN: true}}
	g.write(c.Args[0])
	text := vm.NewString(string(g.out))
	if stream == nil {
		return text
	}
	c.Send(stream, "write", text)
	return stream
}

// nestingLimit reads the option max_nesting. Zero is no limit.
func nestingLimit(m *vm.Machine, v vm.Value) int {
	if !vm.Truthy(v) {
		return 0
	}
	limit, ok := v.(int)
	if !ok || limit < 0 {
		m.Refuse("this value of the option max_nesting")
	}
	return limit
}

func checkDepth(m *vm.Machine, depth, limit int) {
	if limit > 0 && depth > limit {
		m.Raise("JSON::NestingError", "nesting of %d is too deep", depth)
	}
	if depth > vm.MaxNesting {
		m.Refuse("JSON that nests more than %d deep", vm.MaxNesting)
	}
}
