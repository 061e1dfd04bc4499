package system

import "github.com/bunraku-project/bunraku/internal/ruby/vm"

// standard is the device of STDIN, STDOUT and STDERR. The process's own are never touched, and the input is empty.
type standard struct{}

func (standard) peek(vm.Call) string { return "" }

func (standard) skip(int) {}

func (standard) write(c vm.Call, data *vm.String) { c.Print(data.Text()) }

func (standard) seek(c vm.Call, _, _ int) int {
	c.Refuse("%s on this stream", c.Name)
	return 0
}

func (standard) close(vm.Call) {}

func standardStreams() map[string]func(*vm.Machine) vm.Value {
	constant := func(template stream) func(*vm.Machine) vm.Value {
		return func(m *vm.Machine) vm.Value {
			own := template
			return vm.NewObject(m.Class("IO"), &own)
		}
	}
	return map[string]func(*vm.Machine) vm.Value{
		"STDIN":  constant(stream{device: standard{}, readable: true}),
		"STDOUT": constant(stream{device: standard{}, writable: true}),
		"STDERR": constant(stream{device: standard{}, writable: true, sync: true}),
	}
}
