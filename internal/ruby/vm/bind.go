package vm

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/syntax"
)

// CheckArity raises ArgumentError unless the number of arguments is within bounds.
func (m *Machine) CheckArity(given, least, most int) {
	if given < least || given > most {
		m.raiseArity(given, least, most, nil)
	}
}

// raiseArity raises the ArgumentError for a wrong number of arguments. Its message also names the keywords that are required.
func (m *Machine) raiseArity(given, least, most int, keywords []syntax.Parameter) {
	expected := fmt.Sprintf("%d..%d", least, most)
	switch most {
	case least:
		expected = fmt.Sprint(least)
	case Many:
		expected = fmt.Sprintf("%d+", least)
	}
	var required []string
	for _, keyword := range keywords {
		if keyword.Default == nil {
			required = append(required, keyword.Name)
		}
	}
	if len(required) > 0 {
		expected += "; required " + listKeywords(required)
	}
	m.Raise("ArgumentError", "wrong number of arguments (given %d, expected %s)", given, expected)
}

// bind gives the parameters of a frame their values. A block that is not a lambda accepts any number of arguments.
func (m *Machine) bind(f *frame, given Arguments, strict bool) {
	code := f.code
	args := given.Args
	var keywords *Hash
	takesKeywords := len(code.Keywords) > 0 || code.RestKeywords != nil
	if takesKeywords && given.Keywords {
		last := len(args) - 1
		keywords = args[last].(*Hash)
		args = args[:last]
		if code.RestKeywords != nil && code.RestKeywords.Name == syntax.NoKeywords {
			m.Raise("ArgumentError", "no keywords accepted")
		}
	}
	if strict {
		most := len(code.Positional)
		if code.HasRest {
			most = Many
		}
		if len(args) < code.Required || len(args) > most {
			m.raiseArity(len(args), code.Required, most, code.Keywords)
		}
	} else if len(args) == 1 && code.Spreads && keywords == nil {
		args = m.Spread(args[0])
	}
	if code.Simple && !takesKeywords && code.Block == nil {
		copy(f.slots[:len(code.Positional)], args)
		return
	}
	if code.Block != nil && given.Block != nil {
		given.Block.isLiteral = false
		m.assign(code.Block.Target, given.Block, f)
	}
	m.bindPositional(f, args)
	if takesKeywords {
		m.bindKeywords(f, keywords)
	}
}

func requiresKeyword(code *syntax.Function) bool {
	return slices.ContainsFunc(code.Keywords, func(p syntax.Parameter) bool { return p.Default == nil })
}

func (m *Machine) bindPositional(f *frame, args []Value) {
	// spare counts the arguments that are left for the optional parameters and the rest.
	spare := max(0, len(args)-f.code.Required)
	for i := range f.code.Positional {
		parameter := &f.code.Positional[i]
		var v Value
		switch {
		case parameter.Rest:
			m.Spend(spare)
			v = NewArray(slices.Clone(args[:spare])...)
			args = args[spare:]
			spare = 0
		case parameter.Default != nil && spare == 0:
			v = m.eval(parameter.Default, f)
		case len(args) > 0:
			v = args[0]
			args = args[1:]
			if parameter.Default != nil {
				spare--
			}
		}
		if parameter.Target != nil {
			m.assign(parameter.Target, v, f)
		}
	}
}

func (m *Machine) bindKeywords(f *frame, given *Hash) {
	rest := NewHash()
	if given != nil {
		rest = given.Copy(m)
	}
	var missing []Value
	var defaulted []*syntax.Parameter
	for i := range f.code.Keywords {
		parameter := &f.code.Keywords[i]
		v, found := rest.Delete(m, Symbol(parameter.Name))
		switch {
		case found:
			m.assign(parameter.Target, v, f)
		case parameter.Default == nil:
			missing = append(missing, Symbol(parameter.Name))
		default:
			defaulted = append(defaulted, parameter)
		}
	}
	m.rejectKeywords("missing", missing)
	if f.code.RestKeywords == nil {
		m.rejectKeywords("unknown", rest.Keys(m))
	} else if f.code.RestKeywords.Target != nil {
		m.assign(f.code.RestKeywords.Target, rest, f)
	}
	// Defaults are evaluated last, since they may read other parameters.
	for _, parameter := range defaulted {
		m.assign(parameter.Target, m.eval(parameter.Default, f), f)
	}
}

func (m *Machine) rejectKeywords(fault string, keys []Value) {
	if len(keys) == 0 {
		return
	}
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = m.Inspect(key)
	}
	m.Raise("ArgumentError", "%s %s", fault, listKeywords(names))
}

func listKeywords(names []string) string {
	if len(names) == 1 {
		return "keyword: " + names[0]
	}
	return "keywords: " + strings.Join(names, ", ")
}

// arityOf returns the result of Ruby's method arity for code. Ruby writes "n or more" as -n-1, and counts required keywords
// as one argument.
func arityOf(code *syntax.Function, strict bool) int {
	required := code.Required
	hasOptional := len(code.Positional) > required
	if requiresKeyword(code) {
		if hasOptional && (strict || code.HasRest) {
			return -required - 2
		}
		return required + 1
	}
	takesKeywords := len(code.Keywords) > 0 || code.RestKeywords != nil && code.RestKeywords.Name != syntax.NoKeywords
	if code.HasRest || strict && (hasOptional || takesKeywords) {
		return -required - 1
	}
	return required
}

// parametersOf returns the result of Ruby's method parameters for code.
func parametersOf(code *syntax.Function, strict bool) *Array {
	list := NewArray()
	add := func(kind Symbol, name string) {
		pair := NewArray(kind)
		if name != "" {
			pair.Items = append(pair.Items, Symbol(name))
		} else if kind == "opt" {
			pair.Items = append(pair.Items, nil)
		}
		list.Items = append(list.Items, pair)
	}
	for _, parameter := range code.Positional {
		switch {
		case parameter.Rest:
			add("rest", parameter.Name)
		case parameter.Default != nil || !strict:
			add("opt", parameter.Name)
		default:
			add("req", parameter.Name)
		}
	}
	for _, parameter := range code.Keywords {
		if parameter.Default == nil {
			add("keyreq", parameter.Name)
		}
	}
	for _, parameter := range code.Keywords {
		if parameter.Default != nil {
			add("key", parameter.Name)
		}
	}
	if code.RestKeywords != nil && code.RestKeywords.Name == syntax.NoKeywords {
		add("nokey", "")
	} else if code.RestKeywords != nil {
		add("keyrest", code.RestKeywords.Name)
	}
	if code.Block != nil {
		add("block", code.Block.Name)
	}
	return list
}
