package ruby

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/bunraku-project/bunraku/internal/model/valuetree"
	"github.com/bunraku-project/bunraku/internal/ruby/worker"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/support/command"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// remote is a session's worker.
type remote struct {
	session *Session
	worker  *worker.Worker
	// replayedShared counts the session's shared calls that this worker has made.
	replayedShared int
	// depth counts the calls that are under way.
	depth int
	// lent holds the values that the worker watches for changes, by the numbers that it knows them by.
	lent    []Lent
	numbers map[valuetree.Identity]int
}

func newRemote(s *Session, started *worker.Worker) *remote {
	return &remote{session: s, worker: started, numbers: map[valuetree.Identity]int{}}
}

// configure tells the worker of the session. A Deferred function sees the changes that the run's providers have made to ENV.
func (r *remote) configure() error {
	ctx := r.session.options.Context
	changes := command.ChangesIn(ctx)
	variables := value.NewHash(len(changes))
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		if text := changes[name]; text != nil {
			variables.Put(name, value.String(*text))
		} else {
			variables.Put(name, value.Undef{})
		}
	}
	_, err := r.worker.Call(ctx, nil, "configure", value.Boolean(r.session.options.Debug), variables)
	if err == nil && r.session.runtime.PretendsWindows {
		_, err = r.worker.Call(ctx, nil, "pretend_windows")
	}
	return err
}

// repeat makes a finished call again, so that the worker reaches the same state as the interpreter.
func (r *remote) repeat(a *attempt) {
	a.isRepeat = true
	a.journal.rewind()
	// Its error has been reported already.
	again, _ := r.run(a)
	moveObject(a.result, again)
}

// moveObject makes an object of the interpreter stand for the one that the same call has made in the worker.
// The compile, or the journal of a call that is under way, may still hold the first.
func moveObject(first, again value.Value) {
	local, wasObject := first.(*Object)
	made, isObject := again.(*Object)
	if wasObject && isObject {
		local.local = nil
		local.remote = made.remote
	}
}

func (r *remote) run(a *attempt) (value.Value, error) {
	operation := a.request.Operation
	args := a.request.Args
	if template := a.request.Template; template != nil {
		variables, err := templateVariablesFor(a)
		if err != nil {
			return nil, err
		}
		operation = "render"
		args = value.Array{value.String(template.Source.Text), value.String(template.Source.Name), a.file(), args[0], variables}
	}
	result, err := r.call(a, operation, args)
	if a.fatal != nil {
		return nil, a.fatal
	}
	if err != nil && r.worker.Broken() {
		return nil, Fatal{fmt.Errorf("%s failed in real Ruby: %w", a.request.What, err)}
	}
	return result, err
}

// templateVariablesFor prepares a template's variables for the worker. Real Ruby cannot report that an instance
// variable is read, so an unknown fact counts as read if the template's text names it.
func templateVariablesFor(a *attempt) (value.Value, error) {
	pairs := value.Array{}
	for name, v := range a.startVariables().All() {
		unknown, isUnknown := v.(value.Unknown)
		if !isUnknown {
			lent := a.request.Variables.Variable(name.String())
			lent.Value = v
			pairs = append(pairs, value.Array{name, lent})
			continue
		}
		mention := regexp.MustCompile(`@` + regexp.QuoteMeta(name.String()) + `\b|instance_variable`)
		if mention.MatchString(a.request.Template.Source.Text) {
			return nil, Fatal{unknown.Err()}
		}
	}
	return pairs, nil
}

func (r *remote) call(a *attempt, operation string, args value.Array) (value.Value, error) {
	sent := make(value.Array, len(args))
	for i, arg := range args {
		var err error
		if sent[i], err = r.outgoing(arg); err != nil {
			return nil, err
		}
	}
	r.depth++
	handler := func(operation string, args value.Array) (value.Value, error) { return r.answer(a, operation, args) }
	result, err := r.worker.Call(r.session.options.Context, handler, operation, sent...)
	r.depth--
	if raised, ok := err.(*worker.Error); ok { //nolint:errorlint // An error of the host comes back as it was.
		return nil, &Error{
			Class: raised.Class, Message: raised.Message, Location: diag.Location{File: raised.File, Line: raised.Line},
			IsStandard: raised.IsStandard, IsNameError: raised.Class == "NameError" || raised.Class == "NoMethodError",
		}
	}
	if err != nil {
		return nil, withoutClass(err)
	}
	return r.incoming(a, result), nil
}

// answer handles a call from the worker to the host. A block, if there is one, comes as the last argument.
func (r *remote) answer(a *attempt, operation string, args value.Array) (value.Value, error) {
	q := &Question{Context: r.session.options.Context, Operation: operation}
	if last := len(args) - 1; last >= 0 {
		if block, ok := args[last].(worker.Block); ok {
			args = args[:last]
			q.Block = remoteBlock{r, a, block}
		}
	}
	q.Args = r.incoming(a, args).(value.Array)
	if operation == "changed" {
		r.takeChange(a, q)
		return value.Undef{}, nil
	}
	answer, err := a.ask(q)
	if err == nil {
		if answer, err = r.outgoing(answer); err != nil {
			a.fatal = err
		}
	}
	if jump, isJump := errors.AsType[Jump](err); isJump {
		return nil, worker.Unwind{Err: jump.Err}
	}
	if _, isFatal := errors.AsType[Fatal](err); isFatal {
		return nil, worker.Unwind{Err: err}
	}
	if err != nil {
		class, message := describeForRuby(err)
		return nil, worker.Raise{Class: class, Message: message, Err: err}
	}
	return answer, nil
}

// takeChange handles the worker's report that a value has changed. Its arguments are the value's number and its new
// contents.
func (r *remote) takeChange(a *attempt, q *Question) {
	number, _ := q.Arg(0).(value.Integer)
	if a.isRepeat || int(number) >= len(r.lent) {
		return
	}
	lent := &r.lent[number]
	changed := q.Arg(1)
	// An empty array or string needs memory of its own to have an identity, by which later changes are tracked.
	if array, ok := changed.(value.Array); ok && cap(array) == 0 {
		changed = make(value.Array, 0, 1)
	}
	if changed == value.String("") {
		changed = valuetree.NewString("")
	}
	r.session.options.Changes.Record(lent.Value, changed)
	if lent.Replace != nil {
		lent.Replace(changed)
	}
	outdated, _ := valuetree.Identify(lent.Value)
	delete(r.numbers, outdated)
	lent.Value = changed
	if id, identified := valuetree.Identify(changed); identified {
		r.numbers[id] = int(number)
	}
}

// outgoing prepares a value for the wire.
func (r *remote) outgoing(v value.Value) (value.Value, error) {
	if text, isString := v.(value.String); isString {
		return r.lend(v, r.textFor(text)), nil
	}
	switch v := v.(type) {
	case Lent:
		if v.Frozen {
			contents, err := r.outgoing(v.Value)
			return worker.Frozen{Value: contents}, err
		}
		_, isText := v.Value.(value.String)
		_, isArray := v.Value.(value.Array)
		if _, identified := valuetree.Identify(v.Value); identified || !isText && !isArray {
			return r.outgoing(v.Value)
		}
		// An empty string or array has no identity, so it gets a new number each time that it is lent.
		r.lent = append(r.lent, v)
		if isText {
			return worker.Shared{Number: len(r.lent) - 1, Value: r.textFor(v.Value.(value.String))}, nil
		}
		return worker.Shared{Number: len(r.lent) - 1, Value: v.Value}, nil
	case LazyHash:
		return r.outgoing(v.Hash())
	case Copied:
		const isCopy = true
		return r.outgoingCollection(v.Value, isCopy)
	case value.Array, *value.Hash:
		const isCopy = false
		return r.outgoingCollection(v, isCopy)
	case value.Sensitive:
		secret, err := r.outgoing(v.Unwrap())
		return value.NewSensitive(secret), err
	case *Object:
		if v.remote == nil {
			const message = "an object that %s made in the interpreter cannot be handed to real Ruby; --real-ruby runs everything there"
			return nil, Fatal{fmt.Errorf(message, v.plugin)}
		}
		return v.remote, nil
	case value.Unknown:
		return worker.Handle{Value: v, Class: "Bunraku::UnknownFact"}, nil
	}
	if worker.IsPlain(v) {
		return v, nil
	}
	return worker.Handle{Value: v, Class: r.session.options.Kind(v)}, nil
}

func (r *remote) textFor(text value.String) value.Value {
	if r.session.isBinary(text) {
		return worker.Bytes(text)
	}
	return text
}

// outgoingCollection prepares an array or a hash. The worker does not watch a copy, nor the collections within one.
func (r *remote) outgoingCollection(v value.Value, isCopy bool) (value.Value, error) {
	var failure error
	convert := func(element value.Value) value.Value {
		switch element.(type) {
		case value.Array, *value.Hash:
			if isCopy {
				element = Copied{element}
			}
		}
		converted, err := r.outgoing(element)
		if err != nil {
			failure = err
			return value.Undef{}
		}
		return converted
	}
	var contents value.Value
	if array, ok := v.(value.Array); ok {
		converted := make(value.Array, len(array))
		for i, element := range array {
			converted[i] = convert(element)
		}
		contents = converted
	} else {
		converted := value.NewHash(v.(*value.Hash).Len())
		for key, element := range v.(*value.Hash).All() {
			if text, isString := key.(value.String); isString {
				// Ruby copies a string that is a key, so there is nothing to watch.
				key = r.textFor(text)
			} else {
				key = convert(key)
			}
			converted.Set(key, convert(element))
		}
		contents = converted
	}
	if isCopy {
		return contents, failure
	}
	return r.lend(v, contents), failure
}

// lend gives the worker the contents of v. If v has an identity, the contents go with a number by which the worker reports a change.
func (r *remote) lend(v, contents value.Value) value.Value {
	id, identified := valuetree.Identify(v)
	if !identified {
		return contents
	}
	number, known := r.numbers[id]
	if !known {
		number = len(r.lent)
		r.numbers[id] = number
		r.lent = append(r.lent, Lent{Value: v})
	}
	return worker.Shared{Number: number, Value: contents}
}

// incoming converts a value that has come from the worker.
func (r *remote) incoming(a *attempt, v value.Value) value.Value {
	return valuetree.Map(v, func(v value.Value) value.Value {
		switch v := v.(type) {
		case worker.Shared:
			return r.session.options.Changes.Current(r.lent[v.Number].Value)
		case worker.Bytes:
			return r.session.markBinary(string(v))
		case worker.Symbol:
			return r.session.symbol(string(v))
		case worker.Object:
			r.session.hasRubyValues = true
			return &Object{text: v.String(), plugin: a.request.Plugin, remote: v}
		case value.Sensitive:
			return value.NewSensitive(r.incoming(a, v.Unwrap()))
		}
		return v
	})
}

// remoteBlock lends a block of the worker to the host.
type remoteBlock struct {
	remote  *remote
	attempt *attempt
	block   worker.Block
}

// Arity implements [Block].
func (b remoteBlock) Arity() (least, most int) { return 0, max(1, b.block.Arity) }

// Call implements [Block].
func (b remoteBlock) Call(args ...value.Value) (value.Value, error) {
	blockAndArgs := append(value.Array{&Object{remote: b.block.Object}}, args...)
	return b.remote.call(b.attempt, "invoke", blockAndArgs)
}
