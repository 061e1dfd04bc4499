package worker

import (
	"context"
	"errors"
	"fmt"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// Handler answers the calls that Ruby makes while it answers one of ours.
type Handler func(operation string, args value.Array) (value.Value, error)

// Unwind marks an error from a [Handler] that Ruby code must not rescue, such as a break().
// If it comes back from Ruby, [Worker.Call] returns the error inside.
type Unwind struct{ Err error }

func (u Unwind) Error() string { return u.Err.Error() }

// Raise is an error from a [Handler] that Ruby sees as an exception of the given class.
// If it comes back from Ruby, [Worker.Call] returns the error inside.
type Raise struct {
	Class, Message string
	Err            error
}

func (r Raise) Error() string { return r.Message }

// Error is an exception that Ruby code did not rescue.
type Error struct {
	Class, Message string
	// File and Line are the innermost place in a plugin or a template, if there is one.
	File string
	Line int
	// IsStandard is set for a StandardError or a ScriptError.
	IsStandard bool
}

func (e *Error) Error() string {
	if e.File == "" {
		return e.Message
	}
	return fmt.Sprintf("%s (%s:%d)", e.Message, e.File, e.Line)
}

// Call runs an operation. An exception becomes an [*Error].
// An error from the handler that Ruby does not rescue is returned as it was.
func (w *Worker) Call(ctx context.Context, handler Handler, operation string, args ...value.Value) (value.Value, error) {
	if w.broken != nil {
		return nil, w.broken
	}
	encoded := w.encode(append(value.Array{}, args...))
	w.write(value.Array{value.String("call"), value.String(operation), encoded})
	for w.broken == nil {
		message, err := w.read(ctx)
		if err != nil {
			w.broken = err
			break
		}
		switch message[0].String() {
		case "return":
			return w.decode(message[1])
		case "raise":
			details, _ := message[1].(*value.Hash)
			return nil, w.raised(details)
		}
		w.write(w.answer(handler, message))
	}
	return nil, w.broken
}

// answer runs the handler for a call from Ruby, and returns the "return" or "raise" message to send back.
func (w *Worker) answer(handler Handler, call value.Array) value.Array {
	result, err := w.decode(call[len(call)-1])
	if args, ok := result.(value.Array); ok && err == nil {
		result, err = handler(call[1].String(), args)
	}
	if err == nil {
		return value.Array{value.String("return"), w.encode(result)}
	}
	details := value.NewHash(4).
		Put("id", value.Integer(len(w.relayed))).
		Put("message", w.encode(value.String(err.Error())))
	if unwind, ok := errors.AsType[Unwind](err); ok {
		details.Put("unwinds", value.Boolean(true))
		err = unwind.Err
	} else if raise, ok := errors.AsType[Raise](err); ok {
		details.Put("class", value.String(raise.Class))
		err = raise.Err
	}
	w.relayed = append(w.relayed, err)
	return value.Array{value.String("raise"), details}
}

// raised turns the details of a "raise" message into an error.
func (w *Worker) raised(details *value.Hash) error {
	field := func(name string) value.Value {
		v, _ := details.Lookup(name)
		return v
	}
	if id, ok := field("id").(value.Integer); ok && int(id) < len(w.relayed) {
		return w.relayed[id]
	}
	line, _ := field("line").(value.Integer)
	err := &Error{
		Class:      field("class").String(),
		Message:    field("message").String(),
		File:       field("file").String(),
		Line:       int(line),
		IsStandard: value.Truthy(field("standard")),
	}
	if value.Truthy(field("broken")) {
		// It was interrupted at an arbitrary point, so its state cannot be trusted.
		w.broken = err
		kill(w.process.Process)
	}
	return err
}

// Forget drops the values and errors that Ruby was given handles to.
func (w *Worker) Forget() {
	w.forgotten += len(w.handles)
	w.handles = nil
	w.relayed = nil
	clear(w.handleNumbers)
}
