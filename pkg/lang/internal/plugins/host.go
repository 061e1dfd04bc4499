package plugins

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// host answers Ruby code's questions about the compile during one call.
type host struct {
	bridge *Bridge
	// scope and pos belong to the call. A question about a scope names the scope that it means.
	scope function.Scope
	pos   diag.Pos
}

// Answer implements [ruby.Host].
func (h *host) Answer(q *ruby.Question) (value.Value, error) {
	switch q.Operation {
	case "top_scope":
		return h.scope.Top(), nil
	case "log":
		h.scope.Log(h.pos, q.Text(0), q.Text(1))
		return value.Undef{}, nil
	case "context":
		return h.callMethod(q)
	case "context!":
		// The result is the value that was just cached, which Ruby already has.
		_, err := h.callMethod(q)
		return value.Undef{}, err
	case "context_source":
		lookupContext := q.Arg(0).(interface{ SourceKey() string })
		return value.String(lookupContext.SourceKey()), nil
	case "setting":
		return h.setting(q.Text(0))
	case "call_stack":
		stack := value.Array{}
		for _, place := range h.scope.CallStack() {
			stack = append(stack, value.Array{value.String(place.File), value.Integer(place.Line)})
		}
		return stack, nil
	case "call_site":
		return value.Array{value.String(h.pos.File()), value.Integer(h.pos.Line())}, nil
	case "fact", "fact?":
		return h.ownFact(q)
	}
	for _, answer := range [...]func(*ruby.Question) (value.Value, error){
		h.answerScope, h.answerFunctions, h.answerCatalog, h.answerResource, h.answerEnvironment, h.answerTypes, h.answerValues,
	} {
		if v, err := answer(q); v != nil || err != nil {
			return v, err
		}
	}
	return nil, ruby.Unimplemented(fmt.Sprintf("'%s' in a compile", strings.TrimSuffix(q.Operation, "!")))
}

// orUndef converts an interface that may be nil.
func orUndef(v value.Value) value.Value {
	if v == nil {
		return value.Undef{}
	}
	return v
}

// answerScope answers the questions whose first argument is a scope. Like the other answer methods, it returns nil for
// a question that it does not handle.
func (h *host) answerScope(q *ruby.Question) (value.Value, error) {
	scope, ok := q.Arg(0).(function.Scope)
	if !ok {
		return nil, nil
	}
	switch q.Operation {
	case "variable":
		return variable(scope, q.Text(1))
	case "variable?":
		_, found := scope.Variable(q.Text(1))
		return value.Boolean(found), nil
	case "variables":
		return ruby.LazyHash{Entries: definedVariables{scope.VisibleVariables()}}, nil
	case "own_variables":
		return ruby.LazyHash{Entries: definedVariables{scope.VisibleVariables().Own()}}, nil
	case "assign!":
		return value.Undef{}, scope.SetVariable(q.Text(1), q.Arg(2))
	case "function!", "function_directly!":
		return h.callFunction(scope, q)
	case "add_resource!":
		return value.Undef{}, h.addResource(scope, q)
	case "container":
		return scope.Container(), nil
	case "global_scope":
		return globalScope(scope), nil
	case "parent_scope":
		return orUndef(scope.Parent()), nil
	case "defaults":
		return scope.Defaults(value.Capitalize(q.Text(1))), nil
	case "set_default!":
		typeName, attribute := value.Capitalize(q.Text(1)), q.Text(2)
		return value.Undef{}, scope.SetDefault(h.pos, typeName, attribute, q.Arg(3))
	case "override_defaults!":
		scope.OverrideDefaults(h.defaultsFrom(q.Arg(1)))
		return value.Undef{}, nil
	}
	return nil, nil
}

// addResource answers Catalog#add_resource.
func (h *host) addResource(scope function.Scope, q *ruby.Question) error {
	typeName, title, parameters := q.Text(1), q.Text(2), q.Arg(3).(*value.Hash)
	err := scope.AddUncontained(h.pos, typeName, title, parameters)
	if errors.Is(err, function.ErrNotNative) {
		return ruby.Unimplemented("Catalog#add_resource for a class or a defined type")
	}
	return errorForRuby(err, "Puppet::ParseError")
}

// globalScope returns the nearest scope that is the node's or the top.
func globalScope(scope function.Scope) function.Scope {
	for scope.Parent() != nil && scope.Container().Reference().Type != "Node" {
		scope = scope.Parent()
	}
	return scope
}

func variable(scope function.Scope, name string) (value.Value, error) {
	v, found := scope.Variable(name)
	isNumber := name != "" && strings.Trim(name, "0123456789") == ""
	if !found && isNumber {
		return nil, ruby.Unimplemented("reading the match variable $" + name + " of Puppet code")
	}
	if unknown, ok := v.(value.Unknown); ok {
		return nil, ruby.Fatal{Err: unknown.Err()}
	}
	return lend(scope, name, v), nil
}

// definedVariables is Scope#to_hash, which templates call in loops to read a single variable.
type definedVariables struct{ function.Visible }

// Hash implements [ruby.Entries].
func (d definedVariables) Hash() *value.Hash {
	visible := d.Visible.Hash()
	defined := value.NewHash(visible.Len())
	for name, v := range visible.All() {
		if !value.IsUndef(v) {
			defined.Set(name, v)
		}
	}
	return defined
}

// defaultsFrom returns the function that asks a Ruby lambda for the defaults of a type.
func (h *host) defaultsFrom(callable value.Value) function.DefaultsOverride {
	return func(typeName string) (*value.Hash, error) {
		request := ruby.Request{What: "a plugin's resource defaults", Operation: "invoke", Args: value.Array{callable, value.String(typeName)}}
		defaults, err := h.bridge.call(h.scope, h.pos, request.For(callable))
		hash, _ := defaults.(*value.Hash)
		return hash, err
	}
}

// callFunction calls a Puppet function for Ruby code. An error is raised there with the class that it has under Puppet.
func (h *host) callFunction(scope function.Scope, q *ruby.Question) (value.Value, error) {
	name := q.Text(1)
	args, _ := q.Arg(2).(value.Array)
	// The arguments are copied, since a function may change them and they are also the elements of a Ruby array.
	args = append(value.Array(nil), args...)
	call := scope.Call
	if q.Operation == "function_directly!" {
		call = scope.CallDirectly
	}
	result, err := call(h.pos, name, args, q.Block)
	class := "Puppet::ParseError"
	if raise, ok := errors.AsType[ruby.Raise](err); ok {
		class = raise.Class
	} else if name == "lookup" {
		class = "Puppet::DataBinding::LookupError"
	} else if err != nil && !scope.HasFunction(strings.TrimPrefix(name, "::")) {
		class = "ArgumentError"
	}
	return result, errorForRuby(err, class)
}

func (h *host) answerFunctions(q *ruby.Question) (value.Value, error) {
	switch q.Operation {
	case "function?":
		return value.Boolean(h.scope.HasFunction(q.Text(0))), nil
	case "built_in_function?":
		return value.Boolean(h.scope.IsBuiltInFunction(q.Text(0))), nil
	case "legacy_function_path":
		return textOrUndef(h.scope.LegacyFunctionPath(q.Text(0))), nil
	case "choose_dispatch":
		return h.chooseDispatch(q)
	case "yield!":
		args, _ := q.Arg(1).(value.Array)
		result, err := q.Arg(0).(*lambda).Call(args...)
		return result, errorForRuby(err, "Puppet::ParseError")
	case "lambda_arity":
		least, most := q.Arg(0).(*lambda).Arity()
		if most == math.MaxInt {
			return value.Array{value.Integer(least), value.Undef{}}, nil
		}
		return value.Array{value.Integer(least), value.Integer(most)}, nil
	}
	return nil, nil
}

func textOrUndef(text string) value.Value {
	if text == "" {
		return value.Undef{}
	}
	return value.String(text)
}

// chooseDispatch tells a function that overrides "call" which of its signatures the arguments fit.
func (h *host) chooseDispatch(q *ruby.Question) (value.Value, error) {
	known, found := h.bridge.functions.Load(q.Text(0))
	if !found {
		return nil, ruby.Unimplemented("calling a function that was not loaded from its own file")
	}
	f := known.(*rubyFunction)
	args, _ := q.Arg(1).(value.Array)
	chosen, err := f.dispatcher.Choose(&function.Call{Name: f.name.String(), Args: args, Block: q.Block})
	if err != nil {
		return nil, ruby.Raise{Class: "ArgumentError", Err: err}
	}
	return value.Integer(chosen), nil
}

// callMethod calls a method of an object such as the context of a Hiera back end.
func (h *host) callMethod(q *ruby.Question) (value.Value, error) {
	receiver, name := q.Arg(0), q.Text(1)
	method, _ := receiver.(function.Receiver).Method(name)
	call := &function.Call{Name: name, Receiver: receiver, Args: q.Args[2:], Block: q.Block, Scope: h.scope, Pos: h.pos}
	result, err := method.Call(call)
	// The error of not_found gets no location, so that it passes through Ruby as a jump.
	if err != nil && name != "not_found" {
		if _, located := errors.AsType[*diag.Error](err); !located && !ruby.IsJump(err) {
			err = diag.Errorf(h.pos, "%w", err)
		}
	}
	return result, errorForRuby(err, "Puppet::DataBinding::LookupError")
}
