package ruby

import (
	"errors"
	"strings"

	"github.com/bunraku-project/bunraku/internal/model/valuetree"
	"github.com/bunraku-project/bunraku/internal/ruby/stdlib/system"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// interpreter is a session's machine, with the API in it.
type interpreter struct {
	*vm.Machine
	session *Session
	// attempt is the call whose Ruby code is running.
	attempt *attempt
	// bunraku is the module Bunraku. It is nil until the API has been loaded.
	bunraku *vm.Class
	classes map[string]*vm.Class
	targets map[*Shortcut]*vm.Array
	// relayed maps each exception that was made from an error of the host back to that error.
	relayed map[*vm.Object]error

	// objects maps each Puppet string and collection to its Ruby object, and handles does so for scopes and resources.
	// Converting a value twice thus gives the same object.
	objects map[valuetree.Identity]vm.Value
	handles map[value.Value]*vm.Object
	// modified lists the links whose Ruby objects have changed since they were last converted to or from Puppet.
	modified []*link
}

// interpreter returns the session's interpreter, which is made when it is first needed.
func (s *Session) interpreter() *interpreter {
	if s.local != nil {
		return s.local
	}
	in := &interpreter{
		session: s,
		classes: map[string]*vm.Class{},
		targets: map[*Shortcut]*vm.Array{},
		objects: map[valuetree.Identity]vm.Value{},
	}
	in.Machine = vm.New(Library(), vm.Options{
		Context: s.options.Context, Spend: s.options.Spend,
		LoadPath: s.runtime.libDirs, Parse: s.runtime.Parse, HasRuby: s.runtime.hasRuby, Memo: &s.runtime.memo,
		OnShared: in.onSharedState,
	})
	s.local = in
	return in
}

// onSharedState is called when a plugin touches state that other plugins can reach. That state must live in one place,
// so once a worker has started the interpreter refuses.
func (in *interpreter) onSharedState() {
	s := in.session
	if s.remote != nil {
		in.Refuse("state that a plugin in a worker may share")
	}
	if p := s.plugins[in.attempt.request.Plugin]; !p.shares {
		p.shares = true
		s.sharing = append(s.sharing, p)
	}
}

// loadAPI defines the methods of the module Bunraku that are written in Go, and loads the index of the rest of the
// API.
func (in *interpreter) loadAPI() {
	in.bunraku = &vm.Class{IsModule: true}
	in.SetConstant(in.Class("Object"), "Bunraku", in.bunraku)
	singleton := in.SingletonClass(in.bunraku)
	in.DefineMethod(singleton, "call", vm.Func(1, vm.Many, in.callHost))
	in.DefineMethod(singleton, "debug?", vm.Func(0, 0, func(vm.Call) vm.Value { return in.session.options.Debug }))
	in.DefineMethod(singleton, "share_instances", vm.Func(1, 1, func(c vm.Call) vm.Value {
		c.Args[0].(*vm.Class).SharesInstances = true
		return nil
	}))
	// The context that a command runs in has the deadline already.
	in.DefineMethod(singleton, "time_left", vm.Func(0, 0, func(vm.Call) vm.Value { return nil }))
	in.DefineMethod(singleton, "note_exit", vm.Func(1, 1, func(c vm.Call) vm.Value {
		status := c.ToInt(c.Args[0])
		c.SetChildStatus(system.NewExitStatus(c.Machine, status))
		return nil
	}))
	if in.session.runtime.PretendsWindows {
		in.SetConstant(in.Class("File"), "ALT_SEPARATOR", in.Freeze(vm.NewString(`\`)))
		in.SetConstant(in.Class("File"), "PATH_SEPARATOR", in.Freeze(vm.NewString(";")))
	}
	in.Load(vm.InternalPrefix + "index.rb")
}

// class returns a class of the API by its full name.
func (in *interpreter) class(name string) *vm.Class {
	class := in.classes[name]
	if class == nil {
		class = in.Class("Object")
		for part := range strings.SplitSeq(name, "::") {
			class = in.Constant(class, part).(*vm.Class)
		}
		in.classes[name] = class
	}
	return class
}

func (in *interpreter) run(a *attempt) (value.Value, error) {
	if template := a.request.Template; template != nil && template.Refusal != nil {
		return nil, template.Refusal
	}
	return in.enter(a, func() vm.Value {
		if in.bunraku == nil {
			in.loadAPI()
		}
		if a.request.Template != nil {
			return in.render(a)
		}
		if target := in.targetOf(a.request.Shortcut); target != nil {
			receiver := target.Items[0]
			method := in.ToName(target.Items[1])
			args := in.allToRuby(a.request.Args[a.request.Shortcut.Skipped:])
			return in.Send(receiver, method, args...)
		}
		return in.operate(a.request.Operation, a.request.Args)
	})
}

func (in *interpreter) operate(operation string, args value.Array) vm.Value {
	return in.Send(in.class("Bunraku::Operations"), operation, in.allToRuby(args)...)
}

// targetOf returns the receiver and the method of a shortcut, or nil if there are none.
func (in *interpreter) targetOf(shortcut *Shortcut) *vm.Array {
	target, known := in.targets[shortcut]
	if !known && shortcut != nil {
		target, _ = in.operate(shortcut.Operation, shortcut.Args).(*vm.Array)
		in.targets[shortcut] = target
	}
	return target
}

// enter runs Ruby code on behalf of an attempt, and converts its result or its exception.
func (in *interpreter) enter(a *attempt, body func() vm.Value) (value.Value, error) {
	outer := in.attempt
	in.attempt = a
	defer func() { in.attempt = outer }()
	var result value.Value
	_, err := in.Run(func() vm.Value {
		v := body()
		in.flushChanges()
		result = in.toPuppet(v, 0)
		return nil
	})
	if err == nil {
		return result, nil
	}
	if IsRefusal(err) {
		in.forgetChanges()
		return nil, err
	}
	return nil, in.failure(err)
}

// failure converts the error that ended a run of Ruby code. An error of the host that only passed through Ruby comes back as it was.
func (in *interpreter) failure(err error) error {
	raised, ok := err.(*vm.Error) //nolint:errorlint // Only the machine's own result is an exception.
	if !ok {
		if jump, isJump := errors.AsType[Jump](err); isJump {
			return jump.Err
		}
		return err
	}
	if original := in.relayed[raised.Exception]; original != nil {
		return original
	}
	is := func(class string) bool { return in.IsA(raised.Exception, in.Class(class)) }
	return &Error{
		Class: raised.Class, Message: raised.Message, Location: raised.Pos.Location(), cause: raised,
		IsStandard: is("StandardError") || is("ScriptError"), IsNameError: is("NameError"),
	}
}

// callHost is Bunraku.call.
func (in *interpreter) callHost(c vm.Call) vm.Value {
	q := &Question{Context: c.Context(), Operation: c.ToName(c.Args[0])}
	if hasEffect(q.Operation) {
		in.flushChanges()
	}
	q.Args = make(value.Array, len(c.Args)-1)
	for i, arg := range c.Args[1:] {
		q.Args[i] = in.toPuppet(arg, 0)
	}
	var block *localBlock
	if c.Block != nil {
		block = &localBlock{interpreter: in, attempt: in.attempt, proc: c.Block}
		q.Block = block
	}
	answer, err := in.attempt.ask(q)
	if block != nil && block.refusal != nil {
		c.Abort(block.refusal)
	}
	c.CheckTime()
	if err != nil {
		in.raise(err)
	}
	return in.toRuby(answer, nil)
}

// raise passes an error of the host on to the running Ruby code.
func (in *interpreter) raise(err error) {
	if _, isFatal := errors.AsType[Fatal](err); isFatal {
		in.Abort(err)
	}
	if _, isJump := errors.AsType[Jump](err); isJump || vm.IsJump(err) {
		in.Leave(err)
	}
	var exception *vm.Object
	if nested, ok := errors.AsType[*Error](err); ok && nested.cause != nil {
		exception = nested.cause.(*vm.Error).Exception //nolint:errorlint // The cause is never wrapped.
	} else {
		class, message := describeForRuby(err)
		exception = in.Send(in.bunraku, "exception", vm.NewString(class), vm.NewString(message)).(*vm.Object)
	}
	if in.relayed == nil {
		in.relayed = map[*vm.Object]error{}
	}
	in.relayed[exception] = withoutClass(err)
	in.RaiseException(exception)
}

// describeForRuby returns the class and the message of the exception that stands for an error.
func describeForRuby(err error) (class, message string) {
	if nested, ok := errors.AsType[*Error](err); ok {
		return nested.Class, nested.Message
	}
	class = "Puppet::ParseError"
	message = err.Error()
	if located, ok := errors.AsType[*diag.Error](err); ok {
		message = located.Message
	}
	if raise, ok := errors.AsType[Raise](err); ok {
		class = raise.Class
	}
	return class, message
}

// withoutClass removes the [Raise] around an error, which only told Ruby what class to use.
func withoutClass(err error) error {
	if raise, ok := err.(Raise); ok { //nolint:errorlint // Only the outermost is the host's instruction.
		return raise.Err
	}
	return err
}

// localBlock lends a block of the interpreter to the host.
type localBlock struct {
	*interpreter
	attempt *attempt
	proc    *vm.Proc
	// refusal is kept here, since the host may reword the errors of a block.
	refusal error
}

// Arity implements [Block]. The least is always 0, since Ruby gives nil for the arguments that a block is not passed.
func (b *localBlock) Arity() (least, most int) { return 0, max(1, b.proc.Arity()) }

// Call implements [Block].
func (b *localBlock) Call(args ...value.Value) (value.Value, error) {
	result, err := b.enter(b.attempt, func() vm.Value { return b.Yield(b.proc, b.allToRuby(args)...) })
	if IsRefusal(err) {
		b.refusal = err
	}
	return result, err
}
