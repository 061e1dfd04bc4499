// Package fileutils holds the common methods of FileUtils. They reach the disk only through File and Dir.
package fileutils

import (
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// Definitions returns the classes of this package.
func Definitions() []vm.Definition {
	return []vm.Definition{{Name: "FileUtils", IsModule: true, Functions: vm.Methods{
		"mkdir":                   operation(1, "mode", onEach(makeFolder)),
		"mkdir_p makedirs mkpath": operation(1, "mode", onEach(makeFolders)),
		"touch":                   operation(1, "", onEach(touch)),
		"rm remove":               operation(1, "force", onEach(removeFile)),
		"rm_f safe_unlink":        operation(1, "", forced(onEach(removeFile))),
		"rm_r":                    operation(1, "force", onEach(removeTree)),
		"rm_rf rmtree":            operation(1, "", forced(onEach(removeTree))),
		"remove_entry":            operation(1, "", removeEntry),
		"chmod":                   operation(2, "", changeMode),
		"chown":                   operation(3, "", changeOwner),
		"cp copy":                 operation(2, "", onPairs(copyFile)),
		"mv move":                 operation(2, "", onPairs(move)),
		"ln_s symlink":            operation(2, "force", onPairs(link)),
		"ln_sf":                   operation(2, "", forced(onPairs(link))),
	}}}
}

// task is one call of a method.
type task struct {
	vm.Call
	mode  vm.Value
	force bool
}

// operation returns a method with so many arguments, and the named keywords.
func operation(count int, keywords string, run func(t task) vm.Value) vm.Builtin {
	return vm.Func(count, count+1, func(c vm.Call) vm.Value {
		options := c.Options(strings.Fields(keywords)...)
		if len(c.Args) != count {
			c.Refuse("FileUtils.%s with these arguments", c.Name)
		}
		c.BeforeEffect("FileUtils." + c.Name)
		return run(task{c, options["mode"], vm.Truthy(options["force"])})
	})
}

func forced(run func(t task) vm.Value) func(t task) vm.Value {
	return func(t task) vm.Value {
		t.force = true
		return run(t)
	}
}

// onEach returns the operation that acts on each path of the last argument, and gives their list.
func onEach(act func(t task, path vm.Value)) func(t task) vm.Value {
	return func(t task) vm.Value {
		given := t.Send(vm.NewArray(t.Args[len(t.Args)-1]), "flatten")
		var paths []vm.Value
		for _, path := range t.ToArray(given).Items {
			paths = append(paths, t.file("path", path))
		}
		for _, path := range paths {
			act(t, path)
		}
		return vm.NewArray(paths...)
	}
}

// onPairs returns the operation that takes a source, or a list of them, to a target or into it.
func onPairs(act func(t task, source, target vm.Value) vm.Value) func(t task) vm.Value {
	return func(t task) vm.Value {
		target := t.file("path", t.Args[1])
		within := func(source vm.Value) vm.Value { return t.file("join", target, t.file("basename", source)) }
		if sources := t.TryArray(t.Args[0]); sources != nil {
			for _, source := range sources.Items {
				act(t, t.file("path", source), within(source))
			}
			return sources
		}
		source := t.file("path", t.Args[0])
		if t.is("directory?", target) {
			return act(t, source, within(source))
		}
		return act(t, source, target)
	}
}

func (t task) file(name string, args ...vm.Value) vm.Value {
	return t.Send(t.Class("File"), name, args...)
}

func (t task) dir(name string, args ...vm.Value) vm.Value {
	return t.Send(t.Class("Dir"), name, args...)
}

func (t task) is(question string, args ...vm.Value) bool { return vm.Truthy(t.file(question, args...)) }

func (t task) isRealFolder(path vm.Value) bool {
	return t.is("directory?", path) && !t.is("symlink?", path)
}

// attempt runs a step whose failure is ignored if the task is forced.
func (t task) attempt(step func()) {
	if t.force {
		t.Rescue("SystemCallError", step)
	} else {
		step()
	}
}

func makeFolder(t task, path vm.Value) {
	if t.mode == nil {
		t.dir("mkdir", path)
		return
	}
	t.dir("mkdir", path, t.mode)
	// The umask may have taken some of the mode away.
	t.file("chmod", t.mode, path)
}

func makeFolders(t task, path vm.Value) {
	if t.is("directory?", path) {
		return
	}
	if parent := t.file("dirname", path); !t.Equal(parent, path) {
		makeFolders(t, parent)
	}
	failure := t.Rescue("SystemCallError", func() { makeFolder(t, path) })
	if failure != nil && !t.is("directory?", path) {
		t.RaiseException(failure)
	}
}

func touch(t task, path vm.Value) {
	if t.Rescue("Errno::ENOENT", func() { t.file("utime", nil, nil, path) }) != nil {
		t.Send(t.file("new", path, vm.NewString("a")), "close")
	}
}

func removeFile(t task, path vm.Value) { t.attempt(func() { t.file("unlink", path) }) }

// removeTree never follows a link.
func removeTree(t task, path vm.Value) {
	if !t.isRealFolder(path) {
		removeFile(t, path)
		return
	}
	t.attempt(func() {
		for _, name := range t.ToArray(t.dir("children", path)).Items {
			removeTree(t, t.file("join", path, name))
		}
		t.dir("rmdir", path)
	})
}

// removeEntry gives nil. For a folder, Ruby happens to give a list of its private objects.
func removeEntry(t task) vm.Value {
	removeTree(t, t.file("path", t.Args[0]))
	return nil
}

func changeMode(t task) vm.Value {
	if _, isNumber := t.Args[0].(int); !isNumber {
		t.Refuse("FileUtils.chmod with a mode in letters")
	}
	return onEach(func(t task, path vm.Value) {
		t.refuseLink(path)
		t.file("chmod", t.Args[0], path)
	})(t)
}

func changeOwner(t task) vm.Value {
	user, group := t.accountID(t.Args[0], "getpwnam", "uid"), t.accountID(t.Args[1], "getgrnam", "gid")
	return onEach(func(t task, path vm.Value) {
		t.refuseLink(path)
		t.file("chown", user, group, path)
	})(t)
}

// refuseLink is for the methods with which Ruby changes the link itself.
func (t task) refuseLink(path vm.Value) {
	if t.is("symlink?", path) {
		t.Refuse("FileUtils.%s on a link", t.Name)
	}
}

func (t task) accountID(given vm.Value, lookup, member string) vm.Value {
	name, isName := given.(*vm.String)
	if !isName {
		return given
	}
	if name.Text() != "" && strings.Trim(name.Text(), "0123456789") == "" {
		return t.Send(name, "to_i")
	}
	return t.Send(t.Send(t.Class("Etc"), lookup, name), member)
}

func (t task) checkDifferent(source, target vm.Value) {
	if t.is("identical?", source, target) {
		t.Raise("ArgumentError", "same file: %s and %s", t.Text(source), t.Text(target))
	}
}

func copyFile(t task, source, target vm.Value) vm.Value {
	t.checkDifferent(source, target)
	content := t.file("binread", source)
	output := t.file("new", target, vm.NewString("wb"), t.Send(t.file("stat", source), "mode"))
	t.Ensure(func() { t.Send(output, "write", content) }, func() { t.Send(output, "close") })
	return nil
}

func move(t task, source, target vm.Value) vm.Value {
	t.checkDifferent(source, target)
	if t.isRealFolder(target) {
		t.Raise("Errno::EEXIST", "File exists - %s", t.Text(target))
	}
	if t.Rescue("Errno::EXDEV", func() { t.file("rename", source, target) }) != nil {
		t.Refuse("FileUtils.%s to another file system", t.Name)
	}
	return 0
}

func link(t task, source, target vm.Value) vm.Value {
	if t.force {
		removeFile(t, target)
	}
	return t.file("symlink", source, target)
}
