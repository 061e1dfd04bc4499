package system

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// droppedCharacters finds the characters that Ruby drops from the name of a temporary file.
var droppedCharacters = regexp.MustCompile(`[^,\-.0-9A-Z_a-z~]`)

// tempfile is the Native of a Tempfile, which passes most methods on to a File.
type tempfile struct {
	file vm.Value
	// location is empty once the file has been unlinked.
	location string
}

func temporaryDefinitions() []vm.Definition {
	return []vm.Definition{
		{Name: "Dir", ClassMethods: vm.Methods{"mktmpdir": effect(0, 2, makeTemporaryFolder)}},
		{Name: "Tempfile", Allocate: allocateEmpty, Methods: tempfileMethods(), ClassMethods: vm.Methods{
			"open":   vm.Method(0, 3, func(c vm.Call, class *vm.Class) vm.Value { return yieldAndClose(c, newInstance(c, class)) }),
			"create": effect(0, 3, createTemporaryFile),
		}},
	}
}

// makeTemporary tries names until create finds one free. The arguments are a prefix, or an array of a prefix and a suffix, and a folder.
func makeTemporary(c vm.Call, prefix string, create func(path vm.Value)) *vm.String {
	c.Options()
	c.CheckArity(len(c.Args), 0, 2)
	suffix := ""
	if c.Arg(0) != nil {
		parts := vm.Arguments{Args: c.WrapInArray(c.Args[0]).Items}
		if c.TryString(parts.Arg(0)) == nil {
			c.Raise("ArgumentError", "unexpected prefix: %s", c.Inspect(parts.Arg(0)))
		}
		prefix = c.Text(parts.Arg(0))
		if parts.Arg(1) != nil {
			suffix = c.Text(parts.Arg(1))
		}
	}
	folder := c.Arg(1)
	if folder == nil {
		folder = vm.NewString(temporaryFolder(c))
	}
	now := c.Send(c.Class("Time"), "now")
	today := c.Text(c.Send(now, "strftime", vm.NewString("%Y%m%d")))
	for {
		token := strconv.FormatUint(uint64(rand.Uint32()), 36)
		name := fmt.Sprintf("%s%s-%d-%s%s", prefix, today, os.Getpid(), token, suffix)
		name = droppedCharacters.ReplaceAllString(name, "")
		path := vm.NewString(join(c, []vm.Value{folder, vm.NewString(name)}, 0))
		taken := c.Rescue("Errno::EEXIST", func() { create(path) })
		if taken == nil {
			return path
		}
	}
}

func makeTemporaryFolder(c vm.Call) (result vm.Value) {
	path := makeTemporary(c, "d", func(path vm.Value) { c.Send(c.Class("Dir"), "mkdir", path, 0o700) })
	if c.Block == nil {
		return path
	}
	location := pathArgument(c, path)
	// This is for a run that is aborted, since an abort skips the cleanup of Ensure.
	defer func() { _ = os.RemoveAll(location) }()
	c.Ensure(
		func() { result = c.Yield(c.Block, path) },
		func() { c.Send(c.Class("FileUtils"), "remove_entry", vm.NewString(location)) },
	)
	return result
}

func openTemporaryFile(c vm.Call) (object vm.Value, location string) {
	path := makeTemporary(c, "", func(path vm.Value) {
		object = c.Send(c.Class("File"), "new", path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	})
	return object, pathArgument(c, path)
}

func createTemporaryFile(c vm.Call) vm.Value {
	object, location := openTemporaryFile(c)
	if c.Block != nil {
		// The block may have moved or removed the file.
		defer func() { _ = os.Remove(location) }()
	}
	return yieldAndClose(c, object)
}

func (t *tempfile) unlink(c vm.Call) vm.Value {
	if t.location == "" {
		return nil
	}
	c.Rescue("Errno::ENOENT", func() { c.Send(c.Class("File"), "unlink", vm.NewString(t.location)) })
	delete(openResourcesOf(c.Machine).temporary, t.location)
	t.location = ""
	return true
}

func tempfileMethods() vm.Methods {
	const passedOn = "<< binmode chmod chown closed? each each_line eof eof? flush fsync gets mtime pos pos= print printf puts " +
		"read readline readlines rewind seek set_encoding stat sync sync= tell to_path truncate write"
	return vm.Methods{
		"initialize": vm.Func(0, 3, func(c vm.Call) vm.Value {
			c.BeforeEffect("making a Tempfile")
			object, location := openTemporaryFile(c)
			openResourcesOf(c.Machine).temporary[location] = true
			c.Self.(*vm.Object).Native = &tempfile{file: object, location: location}
			return nil
		}),
		passedOn:        vm.Method(0, vm.Many, func(c vm.Call, t *tempfile) vm.Value { return c.SendWith(t.file, c.Name, c.Arguments) }),
		"unlink delete": vm.Method(0, 0, func(c vm.Call, t *tempfile) vm.Value { return t.unlink(c) }),
		"close close!": vm.Method(0, 1, func(c vm.Call, t *tempfile) vm.Value {
			c.Send(t.file, "close")
			if c.Name == "close!" || vm.Truthy(c.Arg(0)) {
				return t.unlink(c)
			}
			return nil
		}),
		"path": vm.Method(0, 0, func(c vm.Call, t *tempfile) vm.Value {
			if t.location == "" {
				return nil
			}
			return c.Send(t.file, "path")
		}),
		"size length": vm.Method(0, 0, func(c vm.Call, t *tempfile) vm.Value {
			if vm.Truthy(c.Send(t.file, "closed?")) {
				return c.Send(c.Class("File"), "size", t.file)
			}
			return c.Send(t.file, "size")
		}),
		"open": vm.Method(0, 0, func(c vm.Call, t *tempfile) vm.Value {
			c.Send(t.file, "close")
			t.file = c.Send(c.Class("File"), "new", t.file, os.O_RDWR)
			return t.file
		}),
		// In Ruby a Tempfile is no Object, and has its own copies of Kernel's methods.
		"class nil? is_a? kind_of? instance_of? respond_to? extend tap": vm.Func(0, vm.Many, func(c vm.Call) vm.Value {
			method := c.Send(c.Class("Kernel"), "instance_method", vm.Symbol(c.Name))
			bound := c.Send(method, "bind", c.Self)
			return c.SendWith(bound, "call", c.Arguments)
		}),
		"!": vm.Func(0, 0, func(vm.Call) vm.Value { return false }),
	}
}
