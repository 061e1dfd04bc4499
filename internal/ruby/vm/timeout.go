package vm

import (
	"context"
	"time"
)

// deadline is one call of [Machine.WithTimeout].
type deadline struct {
	ctx, outer context.Context
	// interrupt, if set, raises in the running code in place of stopping it. It does so only once.
	interrupt   func()
	interrupted bool
}

// WithTimeout runs body, which is stopped once the time has passed. Its ensure clauses run, but it cannot rescue the timeout.
func (m *Machine) WithTimeout(limit time.Duration, body func() Value) (result Value, timedOut bool) {
	return m.withDeadline(limit, body, nil)
}

// WithInterrupt runs body, and calls interrupt from within it once the time has passed. interrupt must raise an exception,
// which body may rescue.
func (m *Machine) WithInterrupt(limit time.Duration, body func() Value, interrupt func()) Value {
	result, _ := m.withDeadline(limit, body, interrupt)
	return result
}

func (m *Machine) withDeadline(limit time.Duration, body func() Value, interrupt func()) (result Value, timedOut bool) {
	outer := m.options.Context
	ctx, cancel := context.WithTimeout(outer, limit)
	this := &deadline{ctx: ctx, outer: outer, interrupt: interrupt}
	m.options.Context = ctx
	m.deadlines = append(m.deadlines, this)
	defer func() {
		cancel()
		m.options.Context = outer
		m.deadlines = m.deadlines[:len(m.deadlines)-1]
	}()
	result = m.untilExit(this, body)
	// CheckTime exits with the deadline itself as the value, which no body can return.
	return result, result == Value(this)
}

// CheckTime stops the running code if [Machine.Context] has ended. A method that waits calls it afterwards.
func (m *Machine) CheckTime() {
	if m.options.Context.Err() == nil {
		return
	}
	for i, passed := range m.deadlines {
		if m.base.Err() != nil || passed.ctx.Err() == nil || passed.interrupted {
			continue
		}
		if passed.interrupt == nil {
			// The ensure clauses on the way must be able to work.
			m.options.Context = m.base
			m.unwind(&exit{target: passed, value: passed})
		}
		if i < len(m.deadlines)-1 {
			// If the code within an inner time limit rescued the exception, that limit could not go on counting.
			m.Refuse("a timeout with a class of its own that ends within another timeout")
		}
		passed.interrupted = true
		m.options.Context = passed.outer
		passed.interrupt()
	}
	m.Abort(context.Cause(m.options.Context))
}

// SetContext replaces [Options.Context], either between runs or for a run that is nested in another. It returns a function
// that restores the old context.
func (m *Machine) SetContext(ctx context.Context) (restore func()) {
	base := m.base
	current := m.options.Context
	deadlines := m.deadlines
	m.base = ctx
	m.options.Context = ctx
	m.deadlines = nil
	return func() {
		m.base = base
		m.options.Context = current
		m.deadlines = deadlines
	}
}
