package vm

import (
	"errors"
	"fmt"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/syntax"
	"github.com/bunraku-project/bunraku/pkg/diag"
)

// InternalPrefix starts the name of each source that is part of Bunraku. Errors skip those sources, and point at the user's code.
const InternalPrefix = "bunraku/"

// unwinder is the value of a panic that leaves Ruby code in an orderly way, so that ensure clauses run.
type unwinder interface{ unwinds() }

// raisedException is an exception on its way to a rescue clause.
type raisedException struct{ exception *Object }

// jump is a next, break, return or retry on its way to the frame that it ends.
type jump struct {
	target *frame
	kind   syntax.JumpKind
	value  Value
}

// exit ends the call that a block was given to, or a catch. Its target is a *Proc or a *catcher.
type exit struct {
	target any
	value  Value
}

// hostError is an error from outside that Ruby code cannot rescue, such as Puppet's break().
type hostError struct{ err error }

func (raisedException) unwinds() {}
func (*jump) unwinds()           {}
func (*exit) unwinds()           {}
func (hostError) unwinds()       {}

// abort ends the run at once. Not even ensure clauses see it.
type abort struct{ err error }

// Error is an exception that nothing rescued.
type Error struct {
	Exception *Object
	Class     string
	Message   string
	// Pos is the innermost place in the user's code. It is unknown if there is none.
	Pos diag.Pos
}

func (e *Error) Error() string { return e.Message }

// suspendedUnwind wraps an unwinder as an error, so that it can pass through Go code. [Machine.Leave] resumes it.
type suspendedUnwind struct{ unwinder unwinder }

func (suspendedUnwind) Error() string { return "Ruby code jumped out of a block" }

func (m *Machine) unwind(u unwinder) {
	m.unwinding = u
	panic(u)
}

// Abort ends the run with an error. No Ruby code runs on the way out.
func (m *Machine) Abort(err error) {
	m.unwinding = nil
	if _, located := errors.AsType[*diag.Error](err); !located && m.Position().Source != nil {
		err = diag.Errorf(m.Position(), "%w", err)
	}
	panic(abort{err})
}

// Refuse ends the run at something that the interpreter lacks. The text finishes "… does not support".
// It never returns, and has a result only so that it can stand in a return statement.
func (m *Machine) Refuse(format string, args ...any) Value {
	m.Abort(&syntax.UnsupportedError{What: fmt.Sprintf(format, args...)})
	return nil
}

// Leave ends the run with an error that Ruby code cannot rescue, though its ensure clauses run.
// An exception or a jump that [Machine.Run] turned into that error goes on its way instead.
func (m *Machine) Leave(err error) {
	if jumped, ok := errors.AsType[suspendedUnwind](err); ok {
		m.unwind(jumped.unwinder)
	}
	if exception, ok := errors.AsType[*Error](err); ok {
		m.unwind(raisedException{exception.Exception})
	}
	m.unwind(hostError{err})
}

// Run calls body, and turns the panics of the interpreter into errors. All Ruby code must run within such a body. Runs
// may nest. An exception comes back as an [*Error].
func (m *Machine) Run(body func() Value) (Value, error) {
	result, err := m.protect(body)
	exception, isException := errors.AsType[*Error](err)
	if !isException || exception.Class != "" {
		return result, err
	}
	exception.Class = m.ClassName(m.ClassOf(exception.Exception))
	exception.Pos = exceptionOf(exception.Exception).position()
	// The message may come from Ruby code, which may fail in turn.
	_, err = m.protect(func() Value {
		exception.Message = m.ToS(m.Send(exception.Exception, "message"))
		return nil
	})
	if _, again := errors.AsType[*Error](err); err != nil && !again {
		return nil, err
	}
	return nil, exception
}

// protect runs body, turns any panic into an error, and then puts the machine back into the state that it had before.
func (m *Machine) protect(body func() Value) (result Value, err error) {
	f := m.frame
	depth := m.depth
	handling := m.handling
	base := len(m.stack)
	defer func() {
		switch caught := recover().(type) {
		case nil:
			return
		case abort:
			err = caught.err
		case hostError:
			err = caught.err
		case raisedException:
			err = &Error{Exception: caught.exception}
		case unwinder:
			err = suspendedUnwind{caught}
		default:
			// A bug in the interpreter is reported as a refusal, because real Ruby can still do the work.
			what := fmt.Sprintf("this code, on which it failed by a fault in Bunraku (%v)", caught)
			err = diag.Errorf(m.Position(), "%w", &syntax.UnsupportedError{What: what})
		}
		m.releaseAbove(f)
		m.frame = f
		m.depth = depth
		m.handling = handling
		m.unwinding = nil
		m.stack = m.stack[:base]
	}()
	return body(), nil
}

// catch runs body, and catches an exception or a jump for which the function wanted returns true.
func (m *Machine) catch(wanted func(unwinder) bool, body func()) (caught unwinder) {
	f := m.frame
	depth := m.depth
	base := len(m.stack)
	defer func() {
		// Recovering only a wanted unwinder keeps a panic through many frames cheap.
		if m.unwinding != nil && wanted(m.unwinding) && recover() != nil {
			caught = m.unwinding
			m.frame = f
			m.depth = depth
			m.unwinding = nil
			m.stack = m.stack[:base]
		}
	}()
	body()
	return nil
}

// Rescue runs body, and returns the exception of the named class that it raised, or nil.
func (m *Machine) Rescue(class string, body func()) *Object {
	rescued := m.Class(class)
	matches := func(u unwinder) bool {
		r, ok := u.(raisedException)
		return ok && m.IsA(r.exception, rescued)
	}
	caught := m.catch(matches, body)
	if caught == nil {
		return nil
	}
	return caught.(raisedException).exception
}

// Ensure runs body and then cleanup, as an ensure clause would. Go's defer is for cleanup that must happen even on a refusal.
func (m *Machine) Ensure(body, cleanup func()) {
	always := func(unwinder) bool { return true }
	caught := m.catch(always, body)
	outer := m.handling
	if r, ok := caught.(raisedException); ok {
		m.handling = r.exception
	}
	defer func() { m.handling = outer }()
	cleanup()
	if caught != nil {
		m.unwind(caught)
	}
}

// untilExit runs body, which an exit to the target ends early.
func (m *Machine) untilExit(target any, body func() Value) (result Value) {
	isExitHere := func(u unwinder) bool {
		e, ok := u.(*exit)
		return ok && e.target == target
	}
	caught := m.catch(isExitHere, func() { result = body() })
	if caught != nil {
		return caught.(*exit).value
	}
	return result
}

// Position returns the innermost place in the user's code that is running. It is unknown if there is none.
func (m *Machine) Position() diag.Pos {
	for f := m.frame; f != nil; f = f.caller {
		if isUserCode(f.lexical.program.Source) {
			return f.lexical.program.Source.At(f.at)
		}
	}
	return diag.Pos{}
}

func isUserCode(source *diag.Source) bool {
	return source.Name != "" && !strings.HasPrefix(source.Name, InternalPrefix)
}

// IsJump reports whether an error stands for a break, a return or a throw that has left a block, for [Machine.Leave].
func IsJump(err error) bool {
	_, ok := errors.AsType[suspendedUnwind](err)
	return ok
}
