package plugins

import (
	"errors"
	"fmt"

	"github.com/bunraku-project/bunraku/internal/diag"
	"github.com/bunraku-project/bunraku/internal/rubyworker"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// callbacks answers what Ruby asks of the compile during one call.
type callbacks struct {
	scope  function.Scope
	pos    diag.Pos
	worker *rubyworker.Worker
}

func (c *callbacks) answer(operation string, args value.Array) (value.Value, error) {
	v, err := c.perform(operation, &function.Call{Args: args})
	if _, located := errors.AsType[*diag.Error](err); err != nil && (!located && operation != "assign" || errors.Is(err, function.ErrNeedsRuby)) {
		// A mistake has a place by now. What has none is a jump, such as break() or not_found().
		err = rubyworker.Unwind{Err: err}
	}
	return v, err
}

func (c *callbacks) perform(operation string, in *function.Call) (value.Value, error) {
	switch operation {
	case "log":
		c.scope.Log(c.pos, in.Text(0), in.Text(1))
		return value.Undef{}, nil
	case "variable":
		v, found := c.scope.Variable(in.Text(0))
		return value.Array{v, value.Boolean(found)}, nil
	case "variables":
		return c.scopeFor(in.Arg(0)).VisibleVariables(), nil
	case "assign":
		return in.Arg(1), c.scope.SetVariable(in.Text(0), in.Arg(1))
	case "function":
		return c.scopeFor(in.Arg(3)).Call(c.pos, in.Text(0), arguments(in.Arg(1)), c.block(in.Arg(2)))
	case "versioncmp":
		return c.scope.Call(c.pos, "versioncmp", in.Args, nil)
	case "has_function":
		return value.Boolean(c.scope.HasFunction(in.Text(0))), nil
	case "yield":
		return in.Arg(0).(lambda).Call(arguments(in.Arg(1))...)
	case "method":
		method, found := in.Arg(0).(function.Receiver).Method(in.Text(1))
		if !found {
			return nil, diag.Errorf(c.pos, "a %s has no method %s", in.Arg(0).TypeName(), in.Text(1))
		}
		return function.NewDispatcher(method).Call(&function.Call{
			Name: method.Name, Args: arguments(in.Arg(2)), Block: c.block(in.Arg(3)), Scope: c.scope, Pos: c.pos,
		})
	case "instance":
		return value.Boolean(in.Arg(0).(value.Type).IsInstance(in.Arg(1))), nil
	}
	return c.describeCatalog(operation, in)
}

func (c *callbacks) describeCatalog(operation string, in *function.Call) (value.Value, error) {
	switch operation {
	case "classes":
		return value.Strings(c.scope.Classes()...), nil
	case "tags":
		own, all := c.scope.Tags()
		return value.Array{value.Strings(own...), value.Strings(all...)}, nil
	case "container":
		return value.Strings(c.scope.Container().Type, c.scope.Container().Title), nil
	case "resource":
		ref := catalog.NewRef(in.Text(0), in.Text(1))
		if parameters, found := c.scope.Parameters(value.NewReference(ref.Type, ref.Title)); found {
			return value.Array{value.String(ref.Type), value.String(ref.Title), parameters}, nil
		}
		return value.Undef{}, nil
	}
	return nil, fmt.Errorf("a plugin asked for %s, which a compile does not offer", operation)
}

func (c *callbacks) scopeFor(top value.Value) function.Scope {
	if value.Truthy(top) {
		return c.scope.Top()
	}
	return c.scope
}

// arguments takes a single value for a list of one, as legacy functions may pass it.
func arguments(v value.Value) value.Array {
	if list, ok := v.(value.Array); ok {
		return list
	}
	return value.Array{v}
}

// lambda lends a block of Puppet code to Ruby.
type lambda struct{ function.Block }

func (lambda) TypeName() string { return "Lambda" }
func (lambda) String() string   { return "a lambda" }

// Description implements [rubyworker.Described].
func (l lambda) Description() *value.Hash {
	least, most := l.Arity()
	return value.NewHash(1).Put("parameters", value.Integer(min(most, max(least, 2))))
}

// rubyBlock lends a Ruby block to a function.
type rubyBlock struct {
	*callbacks
	object     value.Value
	parameters int
}

func (c *callbacks) block(description value.Value) function.Block {
	lent, ok := description.(value.Array)
	if !ok {
		return nil
	}
	return rubyBlock{c, lent[0], int(lent[1].(value.Integer))}
}

// Arity is lenient downwards, since Ruby gives nil for what a block is not passed.
func (b rubyBlock) Arity() (least, most int) { return 0, b.parameters }

func (b rubyBlock) Call(args ...value.Value) (value.Value, error) {
	return b.worker.Call(b.scope.Context(), b.answer, "invoke", b.object, append(value.Array{}, args...))
}
