package eval

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/model/mistake"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/syntax"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func (s *scope) call(node *syntax.Call) (value.Value, error) {
	name, arguments := node.Name, node.Arguments
	if node.Type != nil {
		name = "new"
		arguments = append([]syntax.Node{node.Type}, arguments...)
	}
	args, err := s.list(arguments)
	if err != nil {
		return nil, err
	}
	if node.IsMethod && len(args) == 1 && node.Lambda == nil {
		if object, ok := args[0].(value.Attributed); ok {
			if v, found := object.Attribute(name); found {
				return v, nil
			}
		}
	}
	var block function.Block
	if node.Lambda != nil {
		block = &closure{Lambda: node.Lambda, scope: s, captured: s.callState}
	}
	if node.IsMethod && len(args) > 0 {
		if receiver, ok := args[0].(function.Receiver); ok {
			if method, found := receiver.Method(name); found {
				call := &function.Call{Name: name, Receiver: receiver, Args: args[1:], Block: block, Scope: s, Pos: node.Position()}
				return s.invoke(callable{native: method}, call)
			}
		}
	}
	call := &function.Call{Name: name, Args: args, Block: block, Scope: s, Pos: node.Position()}
	s.callSites = append(s.callSites, call.Pos)
	v, err := s.dispatch(call)
	s.callSites = s.callSites[:len(s.callSites)-1]
	// A function in Ruby may have changed arguments in place. The variables that were passed then get the new values.
	for _, changed := range call.Changed {
		// A splat can give more arguments than the code has expressions, and then the positions do not correspond.
		written := arguments[min(changed, len(arguments)-1)]
		if variable, ok := written.(*syntax.Variable); ok && !slices.ContainsFunc(arguments, isSplat) {
			s.ReplaceVariable(variable.Name, args[changed])
		}
	}
	return v, err
}

// Call implements [function.Scope].
func (s *scope) Call(pos diag.Pos, name string, args value.Array, block function.Block) (value.Value, error) {
	return s.dispatch(&function.Call{Name: name, Args: args, Block: block, Scope: s, Pos: pos})
}

// CallDirectly implements [function.Scope].
func (s *scope) CallDirectly(pos diag.Pos, name string, args value.Array, block function.Block) (value.Value, error) {
	return s.dispatch(&function.Call{Name: name, Args: args, Block: block, Scope: s, Pos: pos, IsDirect: true})
}

// CallStack implements [function.Scope].
func (s *scope) CallStack() []diag.Location {
	var stack []diag.Location
	for _, pos := range slices.Backward(s.callSites) {
		stack = append(stack, diag.Location{File: pos.File(), Line: pos.Line()})
	}
	if s.inMain && len(stack) > 0 {
		stack = append(stack, diag.Location{File: stack[len(stack)-1].File})
	}
	return stack
}

// dispatch finds a function by its name and calls it. It adds the place of the call to an error.
func (s *scope) dispatch(call *function.Call) (value.Value, error) {
	call.Name = strings.TrimPrefix(call.Name, "::")
	name, pos := call.Name, call.Pos
	f, known := s.functions[name]
	if !known {
		var err error
		if f, err = s.function(name); err != nil {
			return nil, locate(pos, err)
		}
		s.functions[name] = f
	}
	// Native functions and templates can call each other with no Puppet code between them.
	s.depth += callDepth
	if s.depth > maxDepth {
		s.depth -= callDepth
		return nil, locate(pos, errTooDeep())
	}
	s.lastPos = pos
	v, err := s.invoke(f, call)
	s.depth -= callDepth
	if err == nil {
		return v, nil
	}
	if errors.Is(err, function.ErrNotFound) {
		// Most calls of a Hiera back end finish with this error, and nobody needs to know where.
		return nil, err
	}
	located, isLocated := errors.AsType[*diag.Error](err)
	if !isLocated {
		return v, locate(pos, mistake.FromFunction{Cause: err})
	}
	if located.Location == pos.Location() {
		// The error is copied, since a cache may share it.
		marked := *located
		marked.Cause = mistake.FromFunction{Cause: err}
		return nil, &marked
	}
	isInOtherFile := located.File != pos.File() && located.File != ""
	if isInOtherFile && len(located.Chain) == 0 && call.Block == nil {
		// The mistake is in a file that the function read.
		return nil, within(err, name+"()", pos)
	}
	return v, locate(pos, err)
}

// invoke runs a function that is written in Go, in Ruby or in Puppet.
func (s *scope) invoke(f callable, call *function.Call) (value.Value, error) {
	switch {
	case f.native != nil:
		v, err := f.native.Call(call)
		if err != nil {
			return nil, err
		}
		return s.checkLimits(v)
	case f.ruby != "":
		v, err := s.library.Ruby.Call(call, f.ruby)
		if err != nil {
			return nil, err
		}
		return s.checkLimits(v)
	case f.puppet == nil:
		return nil, s.unknownFunction(call.Name)
	case call.Block != nil:
		return nil, fmt.Errorf("%s() takes no lambda", call.Name)
	}
	// A function runs in the top scope, and sees nothing of its caller.
	body := closure{Lambda: &f.puppet.Lambda, scope: s.top, captured: callState{}}
	v, err := body.run(call.Name+"()", call.Args, "next", "return")
	if _, located := errors.AsType[*diag.Error](err); located {
		return nil, within(err, call.Name+"()", call.Pos)
	}
	if wrong, isWrong := errors.AsType[argumentError](err); isWrong {
		return nil, mistake.InCall(call.Name, call.Args, wrong)
	}
	return v, err
}

// closure is a lambda with the variables that it sees. It does not outlive the call that it is given to.
type closure struct {
	*syntax.Lambda
	scope    *scope
	captured callState
}

// Arity implements [function.Block].
func (c *closure) Arity() (least, most int) {
	for i, parameter := range c.Parameters {
		if parameter.CapturesRest {
			return least, math.MaxInt
		}
		if parameter.Default == nil {
			least = i + 1
		}
	}
	return least, len(c.Parameters)
}

// Call implements [function.Block].
func (c *closure) Call(args ...value.Value) (value.Value, error) {
	// A lambda may take fewer arguments than it is given.
	_, most := c.Arity()
	return c.run("the lambda", args[:min(len(args), most)], "next")
}

// argumentError says that the arguments of a call do not fit the parameters of a lambda, or of a function written in Puppet.
type argumentError string

func (e argumentError) Error() string { return string(e) }

// run binds the arguments and evaluates the body. jumps names the functions, such as next, that end the body early.
func (c *closure) run(what string, args value.Array, jumps ...string) (value.Value, error) {
	s := c.scope
	if least, most := c.Arity(); len(args) < least || len(args) > most {
		return nil, argumentError(fmt.Sprintf("%s takes %s argument(s), and was given %d", what, function.Count(least, most), len(args)))
	}
	outer := s.callState
	defer func() { s.callState = outer }()
	s.callState = callState{locals: &frame{outer: c.captured.locals}, match: c.captured.match}
	// The two extra places are for variables that the body assigns.
	s.locals.variables.Reserve(len(c.Parameters) + 2)
	if err := s.Spend(lambdaSteps); err != nil {
		return nil, err
	}
	if err := c.bind(what, args); err != nil {
		return nil, err
	}
	v, err := s.block(c.Body)
	if v, err = catchJump(v, err, jumps...); err != nil {
		return nil, err
	}
	problem, err := s.mismatch(c.ReturnType, v)
	if problem != "" {
		return nil, diag.Errorf(c.ReturnType.Position(), "the result of %s %s", what, problem)
	}
	return v, err
}

// bind sets the parameters as variables, from the arguments or from their defaults.
func (c *closure) bind(what string, args value.Array) error {
	s := c.scope
	for i, parameter := range c.Parameters {
		var v value.Value
		var err error
		switch {
		case i >= len(args) && parameter.Default != nil:
			if v, err = s.evaluate(parameter.Default); err != nil {
				return err
			}
			if _, isArray := v.(value.Array); parameter.CapturesRest && !isArray {
				v = value.Array{v}
			}
		case parameter.CapturesRest:
			v = append(value.Array{}, args[min(i, len(args)):]...)
		default:
			v = args[i]
		}
		if err := s.checkArgument(what, parameter, v); err != nil {
			return err
		}
		if err := s.SetVariable(parameter.Name, v); err != nil {
			return locate(parameter.Position(), err)
		}
	}
	return nil
}

// checkArgument checks an argument against its parameter's type. For a parameter that captures the rest, either the
// whole array or each of its elements must be of that type.
func (s *scope) checkArgument(what string, parameter *syntax.Parameter, v value.Value) error {
	problem, err := s.mismatch(parameter.Type, v)
	if rest, ok := v.(value.Array); ok && parameter.CapturesRest && problem != "" {
		problem = ""
		for i := 0; i < len(rest) && problem == "" && err == nil; i++ {
			problem, err = s.mismatch(parameter.Type, rest[i])
		}
	}
	if problem != "" {
		return argumentError(fmt.Sprintf("parameter $%s of %s %s", parameter.Name, what, problem))
	}
	return err
}
