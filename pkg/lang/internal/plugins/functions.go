package plugins

import (
	"fmt"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/types"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Call calls the function that a Ruby file defines. Its arguments are checked here, as for any other.
func (b *Bridge) Call(c *function.Call, path string) (value.Value, error) {
	s := function.State[session](c.Scope)
	if s.functions[path] == nil {
		f := rubyFunction{b, c.Name, path, fmt.Sprintf("the function %s() is written in Ruby (%s)", c.Name, path)}
		dispatcher, err := f.describe(c)
		if err != nil {
			return nil, err
		}
		if s.functions == nil {
			s.functions = map[string]*function.Dispatcher{}
		}
		s.functions[path] = dispatcher
	}
	return s.functions[path].Call(c)
}

type rubyFunction struct {
	bridge           *Bridge
	name, path, what string
}

func (f rubyFunction) describe(c *function.Call) (*function.Dispatcher, error) {
	answer, err := f.bridge.call(c.Scope, c.Pos, f.what, "describe_function", value.String(f.name), value.String(f.path))
	if err != nil {
		return nil, err
	}
	description := answer.(*value.Hash)
	if arity, legacy := description.Lookup("arity"); legacy {
		overload := function.Overload{Signature: legacySignature(int(arity.(value.Integer))), Run: f.run(0, nil)}
		return function.NewDispatcher(function.Function{Name: f.name, Legacy: true, Overloads: []function.Overload{overload}}), nil
	}
	aliases, _ := description.Lookup("aliases")
	resolve, err := withLocalTypes(aliases.(value.Array), c.Scope.Top().ResolveType)
	declared := function.Function{Name: f.name, Resolve: resolve}
	dispatches, _ := description.Lookup("dispatches")
	for i, dispatch := range dispatches.(value.Array) {
		signature, resultText := dispatch.(value.Array)[0].String(), dispatch.(value.Array)[1].String()
		var result value.Type
		if resultText != "" && err == nil {
			result, err = types.Parse(resultText, resolve)
		}
		declared.Overloads = append(declared.Overloads, function.Overload{Signature: signature, Run: f.run(i, result)})
	}
	if err != nil {
		return nil, fmt.Errorf("%s, and declares a type that is not valid: %w", f.what, err)
	}
	return function.NewDispatcher(declared), nil
}

// legacySignature reads an arity, in which -n stands for at least n-1.
func legacySignature(arity int) string {
	if arity >= 0 {
		return strings.Repeat("Any $argument, ", arity)
	}
	return strings.Repeat("Any $argument, ", -arity-1) + "Any *$arguments"
}

// withLocalTypes adds a function's own aliases, each given as "Name = Type".
func withLocalTypes(definitions value.Array, outer func(string) (value.Type, bool)) (func(string) (value.Type, bool), error) {
	local := map[string]*types.Alias{}
	resolve := func(name string) (value.Type, bool) {
		if alias, found := local[name]; found {
			return alias, true
		}
		return outer(name)
	}
	for _, definition := range definitions {
		name, _, _ := strings.Cut(definition.String(), "=")
		local[strings.TrimSpace(name)] = types.NewAlias(strings.TrimSpace(name))
	}
	for _, definition := range definitions {
		name, text, _ := strings.Cut(definition.String(), "=")
		t, err := types.Parse(strings.TrimSpace(text), resolve)
		if err == nil {
			err = local[strings.TrimSpace(name)].Resolve(t)
		}
		if err != nil {
			return resolve, err
		}
	}
	return resolve, nil
}

func (f rubyFunction) run(dispatch int, result value.Type) func(*function.Call) (value.Value, error) {
	return func(c *function.Call) (value.Value, error) {
		var block value.Value = value.Undef{}
		if c.Block != nil {
			block = lambda{c.Block}
		}
		v, err := f.bridge.call(c.Scope, c.Pos, f.what, "call_function",
			value.String(f.name), value.String(f.path), value.Integer(dispatch), append(value.Array{}, c.Args...), block)
		if err == nil && result != nil && !result.IsInstance(v) {
			return nil, fmt.Errorf("the result of %s() %s", f.name, types.DescribeMismatch(result, v))
		}
		return v, err
	}
}
