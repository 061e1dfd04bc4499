package vm

import (
	"context"
	"time"
)

// deadline is one call of [Machine.WithTimeout].
type deadline struct{ ctx context.Context }

// WithTimeout runs body, which is stopped once the time has passed. Its ensure clauses run, but it cannot rescue that.
func (m *Machine) WithTimeout(limit time.Duration, body func() Value) (result Value, timedOut bool) {
	outer := m.options.Context
	ctx, cancel := context.WithTimeout(outer, limit)
	this := &deadline{ctx}
	m.options.Context = ctx
	m.deadlines = append(m.deadlines, this)
	defer func() {
		cancel()
		m.options.Context = outer
		m.deadlines = m.deadlines[:len(m.deadlines)-1]
	}()
	result = m.untilExit(this, body)
	return result, result == Value(this)
}

// CheckTime stops the running code if [Machine.Context] has ended. A method that waits calls it afterwards.
func (m *Machine) CheckTime() {
	if m.options.Context.Err() == nil {
		return
	}
	for _, passed := range m.deadlines {
		if m.base.Err() == nil && passed.ctx.Err() != nil {
			// The ensure clauses on the way must be able to work.
			m.options.Context = m.base
			m.unwind(&exit{target: passed, value: passed})
		}
	}
	m.Abort(context.Cause(m.options.Context))
}

// SetContext replaces the context of the options, between runs or for one within another. It returns the function that undoes that.
func (m *Machine) SetContext(ctx context.Context) (restore func()) {
	base, current, deadlines := m.base, m.options.Context, m.deadlines
	m.base, m.options.Context, m.deadlines = ctx, ctx, nil
	return func() { m.base, m.options.Context, m.deadlines = base, current, deadlines }
}
