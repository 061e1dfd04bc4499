// Package fileutils implements the common methods of Ruby's FileUtils. They reach the disk only
// by calling Ruby's File and Dir, so they share the checks and exceptions of those classes.
//
// In this package, Raise raises a Ruby exception, and Refuse aborts the run because the
// interpreter does not support something. Neither returns.
package fileutils

import (
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// Definitions returns the module FileUtils. Names that share a key are aliases.
func Definitions() []vm.Definition {
	return []vm.Definition{{Name: "FileUtils", IsModule: true, Functions: vm.Methods{
		"mkdir":                   method(1, "mode", forEachPath(makeDir)),
		"mkdir_p makedirs mkpath": method(1, "mode", forEachPath(makeDirAll)),
		"touch":                   method(1, "", forEachPath(touch)),
		"rm remove":               method(1, "force", forEachPath(removeFile)),
		"rm_f safe_unlink":        method(1, "", forced(forEachPath(removeFile))),
		"rm_r":                    method(1, "force", forEachPath(removeTree)),
		"rm_rf rmtree":            method(1, "", forced(forEachPath(removeTree))),
		"remove_entry":            method(1, "", removeEntry),
		"chmod":                   method(2, "", changeMode),
		"chown":                   method(3, "", changeOwner),
		"cp copy":                 method(2, "", forEachSource(copyFile)),
		"mv move":                 method(2, "", forEachSource(move)),
		"ln_s symlink":            method(2, "force", forEachSource(link)),
		"ln_sf":                   method(2, "", forced(forEachSource(link))),
	}}}
}

// invocation is one call of a FileUtils method, with the values of its mode: and force: keywords.
type invocation struct {
	vm.Call
	mode  vm.Value
	force bool
}

// method returns a Ruby method that takes argCount positional arguments
// and accepts the keywords in a space-separated list.
func method(argCount int, keywords string, run func(call invocation) vm.Value) vm.Builtin {
	// Keywords arrive as one more argument, which Options removes.
	return vm.Func(argCount, argCount+1, func(c vm.Call) vm.Value {
		options := c.Options(strings.Fields(keywords)...)
		if len(c.Args) != argCount {
			c.Refuse("FileUtils.%s with these arguments", c.Name)
		}
		// This refuses the call if real Ruby might rerun the code later and change the disk twice.
		c.BeforeEffect("FileUtils." + c.Name)
		return run(invocation{Call: c, mode: options["mode"], force: vm.Truthy(options["force"])})
	})
}

// forced makes run behave as if it had been called with force: true.
func forced(run func(call invocation) vm.Value) func(call invocation) vm.Value {
	return func(call invocation) vm.Value {
		call.force = true
		return run(call)
	}
}

// forEachPath returns a method body that calls act for each path in the last argument,
// which is a path or a list of paths. The method returns the paths as a list.
func forEachPath(act func(call invocation, path vm.Value)) func(call invocation) vm.Value {
	return func(call invocation) vm.Value {
		given := call.Send(vm.NewArray(call.Args[len(call.Args)-1]), "flatten")
		var paths []vm.Value
		for _, path := range call.ToArray(given).Items {
			paths = append(paths, call.callFile("path", path))
		}
		for _, path := range paths {
			act(call, path)
		}
		return vm.NewArray(paths...)
	}
}

// forEachSource returns the body of a method such as cp, whose arguments are a source and a target.
// If the source is a list or the target is a directory, each source goes into the target under its
// own base name.
func forEachSource(act func(call invocation, source, target vm.Value) vm.Value) func(call invocation) vm.Value {
	return func(call invocation) vm.Value {
		target := call.callFile("path", call.Args[1])
		pathInTarget := func(source vm.Value) vm.Value {
			return call.callFile("join", target, call.callFile("basename", source))
		}
		if sources := call.TryArray(call.Args[0]); sources != nil {
			for _, source := range sources.Items {
				act(call, call.callFile("path", source), pathInTarget(source))
			}
			return sources
		}
		source := call.callFile("path", call.Args[0])
		if call.fileTest("directory?", target) {
			return act(call, source, pathInTarget(source))
		}
		return act(call, source, target)
	}
}

// callFile calls a class method of Ruby's File.
func (call invocation) callFile(name string, args ...vm.Value) vm.Value {
	return call.Send(call.Class("File"), name, args...)
}

// callDir calls a class method of Ruby's Dir.
func (call invocation) callDir(name string, args ...vm.Value) vm.Value {
	return call.Send(call.Class("Dir"), name, args...)
}

// fileTest calls a predicate of Ruby's File, such as "directory?".
func (call invocation) fileTest(predicate string, args ...vm.Value) bool {
	return vm.Truthy(call.callFile(predicate, args...))
}

// isRealDir reports whether path is a directory and not a link to one.
func (call invocation) isRealDir(path vm.Value) bool {
	return call.fileTest("directory?", path) && !call.fileTest("symlink?", path)
}

// ignoreErrorIfForced runs step. With force: true, it ignores a failed system call.
func (call invocation) ignoreErrorIfForced(step func()) {
	if call.force {
		call.Rescue("SystemCallError", step)
	} else {
		step()
	}
}

func makeDir(call invocation, path vm.Value) {
	if call.mode == nil {
		call.callDir("mkdir", path)
		return
	}
	call.callDir("mkdir", path, call.mode)
	// The umask may have taken some of the mode away.
	call.callFile("chmod", call.mode, path)
}

func makeDirAll(call invocation, path vm.Value) {
	if call.fileTest("directory?", path) {
		return
	}
	if parent := call.callFile("dirname", path); !call.Equal(parent, path) {
		makeDirAll(call, parent)
	}
	failure := call.Rescue("SystemCallError", func() { makeDir(call, path) })
	// The failure does not matter if another process created the directory meanwhile.
	if failure != nil && !call.fileTest("directory?", path) {
		call.RaiseException(failure)
	}
}

func touch(call invocation, path vm.Value) {
	notFound := call.Rescue("Errno::ENOENT", func() { call.callFile("utime", nil, nil, path) })
	if notFound != nil {
		created := call.callFile("new", path, vm.NewString("a"))
		call.Send(created, "close")
	}
}

func removeFile(call invocation, path vm.Value) {
	call.ignoreErrorIfForced(func() { call.callFile("unlink", path) })
}

// removeTree removes path and everything under it. It removes a link itself, never the link's target.
func removeTree(call invocation, path vm.Value) {
	if !call.isRealDir(path) {
		removeFile(call, path)
		return
	}
	call.ignoreErrorIfForced(func() {
		for _, name := range call.ToArray(call.callDir("children", path)).Items {
			removeTree(call, call.callFile("join", path, name))
		}
		call.callDir("rmdir", path)
	})
}

// removeEntry always returns nil. For a directory, real Ruby happens to return a list of
// FileUtils' internal objects, which is not worth imitating.
func removeEntry(call invocation) vm.Value {
	removeTree(call, call.callFile("path", call.Args[0]))
	return nil
}

func changeMode(call invocation) vm.Value {
	if _, isNumber := call.Args[0].(int); !isNumber {
		call.Refuse("FileUtils.chmod with a mode in letters")
	}
	change := forEachPath(func(call invocation, path vm.Value) {
		call.refuseLink(path)
		call.callFile("chmod", call.Args[0], path)
	})
	return change(call)
}

func changeOwner(call invocation) vm.Value {
	user := call.accountID(call.Args[0], "getpwnam", "uid")
	group := call.accountID(call.Args[1], "getgrnam", "gid")
	change := forEachPath(func(call invocation, path vm.Value) {
		call.refuseLink(path)
		call.callFile("chown", user, group, path)
	})
	return change(call)
}

// refuseLink aborts the run if path is a link. Real Ruby's FileUtils.chmod and chown change
// the link itself, whereas File.chmod and File.chown would change its target.
func (call invocation) refuseLink(path vm.Value) {
	if call.fileTest("symlink?", path) {
		call.Refuse("FileUtils.%s on a link", call.Name)
	}
}

// accountID turns a user or group into its numeric ID. A name is looked up with the given method
// of Ruby's Etc. Anything but a string, such as an ID or nil, is returned unchanged.
func (call invocation) accountID(given vm.Value, etcMethod, idField string) vm.Value {
	name, isName := given.(*vm.String)
	if !isName {
		return given
	}
	isNumeric := name.Text() != "" && strings.Trim(name.Text(), "0123456789") == ""
	if isNumeric {
		return call.Send(name, "to_i")
	}
	account := call.Send(call.Class("Etc"), etcMethod, name)
	return call.Send(account, idField)
}

func (call invocation) checkDifferent(source, target vm.Value) {
	if call.fileTest("identical?", source, target) {
		call.Raise("ArgumentError", "same file: %s and %s", call.Text(source), call.Text(target))
	}
}

func copyFile(call invocation, source, target vm.Value) vm.Value {
	call.checkDifferent(source, target)
	content := call.callFile("binread", source)
	mode := call.Send(call.callFile("stat", source), "mode")
	output := call.callFile("new", target, vm.NewString("wb"), mode)
	call.Ensure(func() { call.Send(output, "write", content) }, func() { call.Send(output, "close") })
	return nil
}

func move(call invocation, source, target vm.Value) vm.Value {
	call.checkDifferent(source, target)
	if call.isRealDir(target) {
		call.Raise("Errno::EEXIST", "File exists - %s", call.Text(target))
	}
	crossDevice := call.Rescue("Errno::EXDEV", func() { call.callFile("rename", source, target) })
	if crossDevice != nil {
		call.Refuse("FileUtils.%s to another file system", call.Name)
	}
	// Ruby's mv returns the result of File.rename, which is 0.
	return 0
}

func link(call invocation, source, target vm.Value) vm.Value {
	if call.force {
		removeFile(call, target)
	}
	return call.callFile("symlink", source, target)
}
