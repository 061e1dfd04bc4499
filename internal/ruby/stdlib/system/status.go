package system

import (
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// waitStatus is the Native of a Process::Status. It holds the exit status in its second byte, or else a signal in its first.
type waitStatus int

const signalBits = 0x7f

func exited(code int) waitStatus { return waitStatus(code << 8) }

func (s waitStatus) signal() int { return int(s & signalBits) }

func (s waitStatus) toObject(m *vm.Machine) vm.Value {
	return vm.NewObject(m.Class("Process::Status"), s)
}

// NewExitStatus returns the Process::Status of a command that has exited.
func NewExitStatus(m *vm.Machine, code int) vm.Value { return exited(code).toObject(m) }

func statusDefinition() vm.Definition {
	// Each of these methods applies either to a command that exited or to one that a signal killed, and returns nil for the other kind.
	answer := func(forSignal bool, get func(s waitStatus) vm.Value) vm.Builtin {
		return vm.Method(0, 0, func(_ vm.Call, s waitStatus) vm.Value {
			if forSignal != (s.signal() != 0) {
				return nil
			}
			return get(s)
		})
	}
	const afterExit, afterSignal = false, true
	return vm.Definition{Name: "Process::Status", Methods: vm.Methods{
		"exitstatus": answer(afterExit, func(s waitStatus) vm.Value { return int(s) >> 8 }),
		"success?":   answer(afterExit, func(s waitStatus) vm.Value { return s == 0 }),
		"termsig":    answer(afterSignal, func(s waitStatus) vm.Value { return s.signal() }),
		"exited?":    vm.Method(0, 0, func(_ vm.Call, s waitStatus) vm.Value { return s.signal() == 0 }),
		"signaled?":  vm.Method(0, 0, func(_ vm.Call, s waitStatus) vm.Value { return s.signal() != 0 }),
		"to_i":       vm.Method(0, 0, func(_ vm.Call, s waitStatus) vm.Value { return int(s) }),
		">>":         vm.Method(1, 1, func(c vm.Call, s waitStatus) vm.Value { return c.Send(int(s), ">>", c.ToInt(c.Args[0])) }),
		"==":         vm.Method(1, 1, func(c vm.Call, s waitStatus) vm.Value { return c.Equal(c.Args[0], int(s)) }),
	}}
}
