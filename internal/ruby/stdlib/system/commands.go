package system

import (
	"io"
	"os"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

func commandDefinitions() []vm.Definition {
	return []vm.Definition{
		{Name: "Kernel", IsModule: true, Functions: vm.Methods{"`": vm.Func(1, 1, backticks), "system": vm.Func(1, vm.Many, runForSuccess)}},
		{Name: "IO", ClassMethods: vm.Methods{"popen": vm.Func(1, 4, openCommand)}},
		{Name: "Open3", IsModule: true, Functions: vm.Methods{"capture2 capture2e capture3": vm.Func(1, vm.Many, capture)}},
	}
}

func backticks(c vm.Call) vm.Value {
	l := newLaunch(c, []vm.Value{c.ToString(c.Args[0])}, nil)
	status := l.run(c)
	c.SetChildStatus(status.toObject(c.Machine))
	c.Print(l.errorOutput.String())
	return vm.NewString(l.output.String())
}

// redirect follows the options out and err, which may drop an output or join the two.
func (l *launch) redirect(c vm.Call, options map[string]vm.Value) {
	isNull := func(v vm.Value) bool { return c.Equal(v, vm.NewString(os.DevNull)) }
	switch out := options["out"]; {
	case isNull(out):
		l.Stdout = io.Discard
	case out != nil:
		c.Refuse("sending the output of a command there")
	}
	switch err := options["err"]; {
	case isNull(err):
		l.Stderr = io.Discard
	case c.Equal(err, vm.NewArray(vm.Symbol("child"), vm.Symbol("out"))):
		l.Combine = true
	case err != nil:
		c.Refuse("sending the errors of a command there")
	}
}

// runForSuccess is Kernel#system.
func runForSuccess(c vm.Call) vm.Value {
	options := c.Options("chdir", "out", "err")
	l := newLaunch(c, c.Args, options["chdir"])
	l.redirect(c, options)
	var status waitStatus
	failure := c.Rescue("SystemCallError", func() { status = l.run(c) })
	if failure != nil {
		return nil
	}
	c.SetChildStatus(status.toObject(c.Machine))
	c.Print(l.output.String() + l.errorOutput.String())
	return status == 0
}

// finishedCommand is the device behind the stream that IO.popen returns. The command has already ended, but $? is set
// only when the stream is closed.
type finishedCommand struct {
	stringDevice
	status waitStatus
}

func (f *finishedCommand) close(c vm.Call) { c.SetChildStatus(f.status.toObject(c.Machine)) }

func (*finishedCommand) seek(c vm.Call, offset, whence int) int {
	return standardDevice{}.seek(c, offset, whence)
}

func openCommand(c vm.Call) vm.Value {
	options := c.Options("chdir", "err")
	var words []vm.Value
	if _, hasVariables := c.Arg(0).(*vm.Hash); hasVariables {
		words = append(words, c.Args[0])
		c.Args = c.Args[1:]
	}
	mode := toMode(c, c.Arg(1), nil)
	if mode.writes() || mode.skipsMark || len(c.Args) == 0 || len(c.Args) > 2 || c.Equal(c.Args[0], vm.NewString("-")) {
		c.Refuse("IO.popen for anything but reading from a command")
	}
	list, isList := c.Args[0].(*vm.Array)
	if !isList {
		list = vm.NewArray(c.Args[0])
	}
	l := newLaunch(c, append(words, list.Items...), options["chdir"])
	if isList && (len(list.Items) == 1 || len(list.Items) == 2 && c.TryHash(list.Items[0]) != nil) {
		// Even a list of one word never goes to the shell.
		l.Args = []string{c.Path(list.Items[len(list.Items)-1])}
	}
	l.redirect(c, options)
	status := l.run(c)
	c.Print(l.errorOutput.String())
	device := &finishedCommand{stringDevice: stringDevice{content: vm.NewString(l.output.String())}, status: status}
	output := &stream{device: device, readable: true, encoding: mode.encoding}
	return yieldAndClose(c, vm.NewObject(c.Class("IO"), output))
}

// capture is the three methods of Open3 that return a command's output. They leave $? as it is.
func capture(c vm.Call) vm.Value {
	options := c.Options("chdir", "stdin_data", "binmode")
	l := newLaunch(c, c.Args, options["chdir"])
	if input := options["stdin_data"]; input != nil {
		if c.RespondsTo(input, "readpartial") {
			c.Refuse("a stream as the input of a command")
		}
		l.Stdin = strings.NewReader(c.ToS(input))
	}
	l.Combine = c.Name == "capture2e"
	encoding := vm.UTF8
	if vm.Truthy(options["binmode"]) {
		encoding = vm.Binary
	}
	status := l.run(c).toObject(c.Machine)
	output := vm.NewEncoded(l.output.String(), encoding)
	if c.Name == "capture3" {
		return vm.NewArray(output, vm.NewEncoded(l.errorOutput.String(), encoding), status)
	}
	c.Print(l.errorOutput.String())
	return vm.NewArray(output, status)
}
