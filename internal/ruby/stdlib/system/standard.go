package system

import "github.com/bunraku-project/bunraku/internal/ruby/vm"

// standardDevice is the device of STDIN, STDOUT and STDERR. The process's own are never touched, and the input is empty.
type standardDevice struct{}

func (standardDevice) peek(vm.Call) string { return "" }

func (standardDevice) skip(int) {}

func (standardDevice) write(c vm.Call, data *vm.String) { c.Print(data.Text()) }

func (standardDevice) seek(c vm.Call, _, _ int) int {
	c.Refuse("%s on this stream", c.Name)
	return 0
}

func (standardDevice) close(vm.Call) {}

func standardStreams() map[string]func(*vm.Machine) vm.Value {
	constant := func(template stream) func(*vm.Machine) vm.Value {
		return func(m *vm.Machine) vm.Value {
			own := template
			return vm.NewObject(m.Class("IO"), &own)
		}
	}
	return map[string]func(*vm.Machine) vm.Value{
		"STDIN":  constant(stream{device: standardDevice{}, readable: true}),
		"STDOUT": constant(stream{device: standardDevice{}, writable: true}),
		"STDERR": constant(stream{device: standardDevice{}, writable: true, sync: true}),
	}
}
