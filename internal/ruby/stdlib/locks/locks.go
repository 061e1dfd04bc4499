// Package locks implements Ruby's Mutex and Monitor. The interpreter runs Ruby code on one
// thread, so a lock never has to wait and only counts how often it was acquired.
package locks

import "github.com/bunraku-project/bunraku/internal/ruby/vm"

// lock is the state of a Mutex or a Monitor.
type lock struct {
	// depth is the number of acquisitions that have not been released.
	depth int
	// reentrant is true for a Monitor, which its holder may acquire again.
	reentrant bool
}

// Definitions returns the classes Mutex and Monitor. The two numbers before a method are its
// minimum and maximum argument counts, and names that share a key are aliases.
func Definitions() []vm.Definition {
	isHeld := vm.Method(0, 0, func(_ vm.Call, l *lock) vm.Value { return l.depth > 0 })
	tryLock := vm.Method(0, 0, func(_ vm.Call, l *lock) vm.Value { return l.tryAcquire() })
	return []vm.Definition{
		{Name: "Object", Constants: map[string]func(*vm.Machine) vm.Value{
			"Mutex": func(m *vm.Machine) vm.Value { return m.Class("Thread::Mutex") },
		}},
		{
			Name:     "Thread::Mutex",
			Allocate: func(class *vm.Class) vm.Value { return vm.NewObject(class, &lock{}) },
			Methods: vm.Methods{
				"initialize":     vm.Func(0, 0, func(vm.Call) vm.Value { return nil }),
				"lock":           lockMethod((*lock).acquire),
				"unlock":         lockMethod((*lock).release),
				"try_lock":       tryLock,
				"locked? owned?": isHeld,
				"synchronize":    vm.Method(0, 0, synchronize),
			},
		},
		{
			Name:     "Monitor",
			Allocate: func(class *vm.Class) vm.Value { return vm.NewObject(class, &lock{reentrant: true}) },
			Methods: vm.Methods{
				"enter mon_enter":                       lockMethod((*lock).acquire),
				"exit mon_exit":                         lockMethod((*lock).release),
				"try_enter try_mon_enter mon_try_enter": tryLock,
				"mon_locked? mon_owned?":                isHeld,
				"synchronize mon_synchronize":           vm.Method(0, 0, synchronize),
			},
		},
	}
}

// lockMethod makes a Ruby method of acquire or release. As in Ruby, the method
// returns nil for a Monitor and the receiver for a Mutex.
func lockMethod(action func(*lock, *vm.Machine)) vm.Builtin {
	return vm.Method(0, 0, func(c vm.Call, l *lock) vm.Value {
		action(l, c.Machine)
		if l.reentrant {
			return nil
		}
		return c.Self
	})
}

func (l *lock) tryAcquire() bool {
	if l.depth > 0 && !l.reentrant {
		return false
	}
	l.depth++
	return true
}

func (l *lock) acquire(m *vm.Machine) {
	if !l.tryAcquire() {
		m.Raise("ThreadError", "deadlock; recursive locking")
	}
}

func (l *lock) release(m *vm.Machine) {
	if l.depth == 0 {
		m.Raise("ThreadError", "Attempt to unlock a mutex which is not locked")
	}
	l.depth--
}

func synchronize(c vm.Call, l *lock) vm.Value {
	if c.Block == nil && !l.reentrant {
		c.Raise("ThreadError", "must be called with a block")
	}
	block := c.NeedBlock()
	depthBefore := l.depth
	l.acquire(c.Machine)
	// If the block uses Ruby that the interpreter does not support, the run is aborted and Ensure's
	// cleanup is skipped. The interpreter may be used again, so the lock must not stay held.
	defer func() { l.depth = min(l.depth, depthBefore) }()
	var result vm.Value
	c.Ensure(func() { result = c.Yield(block) }, func() { l.release(c.Machine) })
	return result
}
