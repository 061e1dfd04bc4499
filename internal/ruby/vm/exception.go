package vm

import (
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/bunraku-project/bunraku/pkg/diag"
)

// maxBacktraceFrames bounds a backtrace, so that raising costs the same however deep the stack is.
const maxBacktraceFrames = 64

// exception is the Native of an Exception.
type exception struct {
	message Value
	// trace is where it was first raised, innermost first.
	trace []traceLine
	// backtrace is set by set_backtrace, or made from the trace when it is first read.
	backtrace Value
	cause     Value
	wasRaised bool
	// details holds the values that methods such as "key" and "name" return.
	details variables
}

type traceLine struct {
	pos   diag.Pos
	label string
}

// Copy lets dup and clone copy an exception.
func (e *exception) Copy() any {
	copied := *e
	copied.details = *e.details.clone()
	return &copied
}

func exceptionOf(object *Object) *exception { return object.Native.(*exception) }

// position returns the innermost line of the user's code in the trace.
func (e *exception) position() diag.Pos {
	for _, line := range e.trace {
		if isUserCode(line.pos.Source) {
			return line.pos
		}
	}
	return diag.Pos{}
}

// NewException returns an exception of a built-in class, without raising it.
func (m *Machine) NewException(class, message string) *Object {
	return NewObject(m.Class(class), &exception{message: NewString(message)})
}

// SetDetail sets the value that one of an exception's methods returns, such as the "key" of a KeyError.
func SetDetail(object *Object, name string, v Value) { exceptionOf(object).details.set(name, v) }

// Raise raises an exception of a built-in class.
// It never returns, and has a result only so that it can stand in a return statement.
func (m *Machine) Raise(class, format string, args ...any) Value {
	m.RaiseException(m.NewException(class, fmt.Sprintf(format, args...)))
	return nil
}

// RaiseException raises an exception from where the running code is.
func (m *Machine) RaiseException(object *Object) {
	e := exceptionOf(object)
	if !e.wasRaised {
		e.wasRaised = true
		e.trace = m.trace()
		if e.cause == nil && m.handling != nil && m.handling != object {
			e.cause = m.handling
		}
	}
	m.unwind(raisedException{object})
}

func (m *Machine) trace() []traceLine {
	var lines []traceLine
	for f := m.frame; f.caller != nil && len(lines) < maxBacktraceFrames; f = f.caller {
		label := "<main>"
		if running := f.methodFrame(); running != nil {
			label = running.method.name
		}
		if f.outer != nil {
			label = "block in " + label
		}
		lines = append(lines, traceLine{pos: f.lexical.program.Source.At(f.at), label: label})
	}
	m.Spend(len(lines))
	return lines
}

func (m *Machine) raiseName(name string, receiver Value, format string, args ...any) {
	m.raiseNamed("NameError", Symbol(name), receiver, fmt.Sprintf(format, args...))
}

func (m *Machine) raiseNamed(class string, name, receiver Value, message string) {
	object := m.NewException(class, message)
	SetDetail(object, "name", name)
	SetDetail(object, "receiver", receiver)
	m.RaiseException(object)
}

// raiseNoMethod is the default method_missing.
func (m *Machine) raiseNoMethod(receiver Value, name string) Value {
	reason := m.missing
	class := "NoMethodError"
	format := "undefined method `%s' for %s"
	switch {
	case reason.visibility == private:
		format = "private method `%s' called for %s"
	case reason.visibility == protected:
		format = "protected method `%s' called for %s"
	case reason.style == bareCall:
		class = "NameError"
		format = "undefined local variable or method `%s' for %s"
	case reason.style == superCall:
		format = "super: no superclass method `%s' for %s"
	}
	message := fmt.Sprintf(format, name, m.describeReceiver(receiver))
	m.raiseNamed(class, Symbol(name), receiver, message)
	return nil
}

// describeReceiver leaves out the contents of strings, collections and objects, as Ruby does from 3.3, since they may be secrets.
func (m *Machine) describeReceiver(receiver Value) string {
	class := m.ClassName(m.ClassOf(receiver))
	switch receiver := receiver.(type) {
	case nil, bool:
		return m.TypeName(receiver) + ":" + class
	case *Class:
		return m.ClassName(receiver) + ":" + class
	}
	if receiver == Value(m.main) {
		return "main:Object"
	}
	return "an instance of " + class
}

// errnos are the system's errors that have a class.
func errnos() map[string]syscall.Errno {
	return map[string]syscall.Errno{
		"EPERM": syscall.EPERM, "ENOENT": syscall.ENOENT, "ESRCH": syscall.ESRCH, "EINTR": syscall.EINTR, "EIO": syscall.EIO,
		"ENXIO": syscall.ENXIO, "ENOEXEC": syscall.ENOEXEC, "EBADF": syscall.EBADF, "ECHILD": syscall.ECHILD, "EAGAIN": syscall.EAGAIN,
		"ENOMEM": syscall.ENOMEM, "EACCES": syscall.EACCES, "EBUSY": syscall.EBUSY, "EEXIST": syscall.EEXIST, "EXDEV": syscall.EXDEV,
		"ENODEV": syscall.ENODEV, "ENOTDIR": syscall.ENOTDIR, "EISDIR": syscall.EISDIR, "EINVAL": syscall.EINVAL, "ENOSPC": syscall.ENOSPC,
		"EROFS": syscall.EROFS, "EPIPE": syscall.EPIPE, "EDOM": syscall.EDOM, "ERANGE": syscall.ERANGE, "ENAMETOOLONG": syscall.ENAMETOOLONG,
		"ENOTEMPTY": syscall.ENOTEMPTY, "ELOOP": syscall.ELOOP, "ETIMEDOUT": syscall.ETIMEDOUT, "ECONNREFUSED": syscall.ECONNREFUSED,
		"ECONNRESET": syscall.ECONNRESET, "EHOSTUNREACH": syscall.EHOSTUNREACH, "ENETUNREACH": syscall.ENETUNREACH,
		"EHOSTDOWN": syscall.EHOSTDOWN, "EADDRNOTAVAIL": syscall.EADDRNOTAVAIL,
	}
}

// errnoText returns the system's text for an error. Go starts it in lower case, and Ruby with a capital.
func errnoText(number syscall.Errno) string {
	text := number.Error()
	return strings.ToUpper(text[:1]) + text[1:]
}

// RaiseSystemError raises the Errno class of a Go error. The context follows the system's text, as in "@ rb_sysopen - /a/file".
func (m *Machine) RaiseSystemError(err error, context string) Value {
	if number, ok := errors.AsType[syscall.Errno](err); ok {
		for name, known := range errnos() {
			if known == number {
				message := strings.TrimSpace(errnoText(number) + " " + context)
				m.Raise("Errno::"+name, "%s", message)
			}
		}
	}
	return m.Refuse("this error of the system: %v", err)
}
