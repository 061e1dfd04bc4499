// Package locks holds Ruby's Mutex and Monitor. A machine has one thread, so they only keep count.
package locks

import "github.com/bunraku-project/bunraku/internal/ruby/vm"

// lock counts how often the one thread holds it.
type lock struct {
	held      int
	reentrant bool
}

// Definitions returns Mutex and Monitor.
func Definitions() []vm.Definition {
	isHeld := vm.Method(0, 0, func(_ vm.Call, l *lock) vm.Value { return l.held > 0 })
	try := vm.Method(0, 0, func(_ vm.Call, l *lock) vm.Value { return l.try() })
	step := func(run func(*lock, *vm.Machine)) vm.Builtin {
		return vm.Method(0, 0, func(c vm.Call, l *lock) vm.Value {
			run(l, c.Machine)
			if l.reentrant {
				return nil
			}
			return c.Self
		})
	}
	return []vm.Definition{
		{Name: "Object", Constants: map[string]func(*vm.Machine) vm.Value{
			"Mutex": func(m *vm.Machine) vm.Value { return m.Class("Thread::Mutex") },
		}},
		{
			Name:     "Thread::Mutex",
			Allocate: func(class *vm.Class) vm.Value { return vm.NewObject(class, &lock{}) },
			Methods: vm.Methods{
				"initialize":     vm.Func(0, 0, func(vm.Call) vm.Value { return nil }),
				"lock":           step((*lock).acquire),
				"unlock":         step((*lock).release),
				"try_lock":       try,
				"locked? owned?": isHeld,
				"synchronize":    vm.Method(0, 0, synchronize),
			},
		},
		{
			Name:     "Monitor",
			Allocate: func(class *vm.Class) vm.Value { return vm.NewObject(class, &lock{reentrant: true}) },
			Methods: vm.Methods{
				"enter mon_enter":                       step((*lock).acquire),
				"exit mon_exit":                         step((*lock).release),
				"try_enter try_mon_enter mon_try_enter": try,
				"mon_locked? mon_owned?":                isHeld,
				"synchronize mon_synchronize":           vm.Method(0, 0, synchronize),
			},
		},
	}
}

func (l *lock) try() bool {
	if l.held > 0 && !l.reentrant {
		return false
	}
	l.held++
	return true
}

func (l *lock) acquire(m *vm.Machine) {
	if !l.try() {
		m.Raise("ThreadError", "deadlock; recursive locking")
	}
}

func (l *lock) release(m *vm.Machine) {
	if l.held == 0 {
		m.Raise("ThreadError", "Attempt to unlock a mutex which is not locked")
	}
	l.held--
}

func synchronize(c vm.Call, l *lock) vm.Value {
	if c.Block == nil && !l.reentrant {
		c.Raise("ThreadError", "must be called with a block")
	}
	block := c.NeedBlock()
	before := l.held
	l.acquire(c.Machine)
	// A refusal runs no ensure clauses, and must not leave the lock held for the machine's next run.
	defer func() { l.held = min(l.held, before) }()
	var result vm.Value
	c.Ensure(func() { result = c.Yield(block) }, func() { l.release(c.Machine) })
	return result
}
