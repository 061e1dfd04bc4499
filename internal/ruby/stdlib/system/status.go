package system

import (
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// exitStatus is the Native of a Process::Status.
type exitStatus int

// NewExitStatus returns the Process::Status of a command that has exited.
func NewExitStatus(m *vm.Machine, code int) vm.Value {
	return vm.NewObject(m.Class("Process::Status"), exitStatus(code))
}

func statusDefinition() vm.Definition {
	return vm.Definition{Name: "Process::Status", Methods: vm.Methods{
		"exitstatus": vm.Method(0, 0, func(_ vm.Call, s exitStatus) vm.Value { return int(s) }),
		"success?":   vm.Method(0, 0, func(_ vm.Call, s exitStatus) vm.Value { return s == 0 }),
		"to_i":       vm.Method(0, 0, func(_ vm.Call, s exitStatus) vm.Value { return int(s) << 8 }),
		"==":         vm.Method(1, 1, func(c vm.Call, s exitStatus) vm.Value { return c.Equal(c.Args[0], int(s)<<8) }),
	}}
}
