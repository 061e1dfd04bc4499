package plugins

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/bunraku-project/bunraku/internal/model/valuetree"
	"github.com/bunraku-project/bunraku/internal/ruby"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/types"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// leadingArguments is the number of arguments that the operation call_function takes before the function's own.
const leadingArguments = 5

// rubyFunction describes a function's file, before the function is called. It is shared between compiles.
type rubyFunction struct {
	name, path value.Value
	// what names the function in messages.
	what     string
	isLegacy bool
	// dispatcher checks arguments against the signatures, and results holds the type of each one's result, or nil.
	dispatcher *function.Dispatcher
	results    []value.Type
	// shortcuts holds, for each signature, the shortcut to its Ruby method. It is used for calls without a lambda.
	shortcuts []*ruby.Shortcut
	// overridesCall is set if the function overrides "call". Ruby then asks which signature fits, so it is not chosen in
	// advance.
	overridesCall bool
}

// Call calls the function that a Ruby file defines. Its arguments are checked here, as for any other.
func (b *Bridge) Call(c *function.Call, path string) (value.Value, error) {
	f, err := b.function(c, path)
	if err != nil {
		return nil, err
	}
	request := ruby.Request{Plugin: path, What: f.what}
	if f.isLegacy {
		request.Operation = "call_legacy_function"
		request.Args = value.Array{f.name, f.path, c.Scope, ruby.Copied{Value: function.LegacyArguments(c.Args)}}
		// Puppet gives such a function its own copy of a frozen string, and shares any other string.
		restore := c.Scope.Changes().Protect(c.Scope.IsFrozen)
		defer restore()
		result, err := b.call(c.Scope, c.Pos, request)
		copied := valuetree.Copy(result)
		return asReference(copied), err
	}
	var chosen, block value.Value = value.Undef{}, value.Undef{}
	var resultType value.Type
	if !f.overridesCall {
		position, err := f.dispatcher.Choose(c)
		if err != nil {
			return nil, unknownOr(c, ruby.Raise{Class: "ArgumentError", Err: err})
		}
		chosen = value.Integer(position)
		resultType = f.results[position]
		if c.Block == nil {
			request.Shortcut = f.shortcuts[position]
		}
	}
	if c.Block != nil {
		block = &lambda{c.Block}
	}
	request.Operation = "call_function"
	request.Args = make(value.Array, 0, leadingArguments+len(c.Args))
	request.Args = append(request.Args, f.name, f.path, chosen, c.Scope, block)
	for i := range c.Args {
		request.Args = append(request.Args, lendArgument(c, i))
	}
	result, err := b.call(c.Scope, c.Pos, request)
	if err == nil && resultType != nil && !resultType.IsInstance(result) {
		return nil, fmt.Errorf("the result of %s() %s", f.name, types.DescribeMismatch(resultType, result))
	}
	return asReference(result), err
}

// asReference turns a resource of the catalog, which a function may return, into the reference that Puppet code can use.
func asReference(v value.Value) value.Value {
	r, ok := v.(function.Resource)
	if !ok {
		return v
	}
	reference := value.NewReference(r.Reference().Type, r.Reference().Title)
	reference.Passed = true
	return reference
}

// unknownOr returns the error of an unknown fact among the arguments, or else mismatch. An unknown fact fits no type,
// so it is the real cause of the mismatch.
func unknownOr(c *function.Call, mismatch error) error {
	if err := value.CheckKnown(c.Args); err != nil {
		return err
	}
	return mismatch
}

// lendArgument returns an argument for Ruby. An empty string may have no identity by which to track changes, so it is
// wrapped with a callback that records a change in the call.
func lendArgument(c *function.Call, position int) value.Value {
	if text, isText := c.Args[position].(value.String); !isText || text != "" {
		return c.Args[position]
	}
	return ruby.Lent{Value: c.Args[position], Replace: func(changed value.Value) {
		c.Args[position] = changed
		c.Changed = append(c.Changed, position)
	}}
}

// function describes a file, once for all compiles. Only success is kept, since a failure may be this compile's alone.
func (b *Bridge) function(c *function.Call, path string) (*rubyFunction, error) {
	if known, found := b.functions.Load(path); found {
		return known.(*rubyFunction), nil
	}
	folder := filepath.ToSlash(filepath.Dir(path))
	f := &rubyFunction{
		name:     value.String(c.Name),
		path:     value.String(path),
		what:     "the function " + c.Name + "()",
		isLegacy: strings.HasSuffix(folder, "/lib/puppet/parser/functions"),
	}
	if !f.isLegacy {
		request := ruby.Request{Plugin: path, What: f.what, Operation: "describe_function", Args: value.Array{f.name, f.path}, Uncounted: true}
		description, err := b.call(c.Scope, c.Pos, request)
		if err != nil {
			return nil, err
		}
		if err := f.readSignatures(description.(value.Array), c.Scope.Top()); err != nil {
			return nil, fmt.Errorf("%s declares a type that is not valid (%s): %w", f.what, path, err)
		}
	}
	b.functions.Store(path, f)
	return f, nil
}

// readSignatures reads the result of Bunraku::Operations.describe_function.
func (f *rubyFunction) readSignatures(description value.Array, top function.Scope) error {
	localTypes, dispatches, overridesCall := description[0], description[1], description[2]
	resolve, err := withLocalTypes(localTypes.(value.Array), top.ResolveType)
	if err != nil {
		return err
	}
	// The dispatcher outlives this compile, so it must not keep its scope.
	defer func() { resolve = nil }()
	declared := function.Function{Name: f.name.String(), Resolve: func(name string) (value.Type, bool) { return resolve(name) }}
	for position, dispatch := range dispatches.(value.Array) {
		pair := dispatch.(value.Array)
		signature, resultText := pair[0].String(), pair[1].String()
		var result value.Type
		if resultText != "" {
			if result, err = types.Parse(resultText, resolve); err != nil {
				return err
			}
		}
		declared.Overloads = append(declared.Overloads, function.Overload{Signature: signature})
		f.results = append(f.results, result)
		f.shortcuts = append(f.shortcuts, &ruby.Shortcut{
			Operation: "function_target", Args: value.Array{f.name, f.path, value.Integer(position)}, Skipped: leadingArguments,
		})
	}
	f.dispatcher = function.NewDispatcher(declared)
	f.overridesCall = value.Truthy(overridesCall)
	return f.dispatcher.Check()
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
	// All the names are declared before any is resolved, so that the aliases can refer to each other.
	for _, definition := range definitions {
		name, _, _ := strings.Cut(definition.String(), "=")
		name = strings.TrimSpace(name)
		local[name] = types.NewAlias(name)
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

// lambda is a block of Puppet code, as a value that can be passed to Ruby.
type lambda struct{ function.Block }

func (*lambda) TypeName() string { return "Callable" }
func (*lambda) String() string   { return "a lambda" }
