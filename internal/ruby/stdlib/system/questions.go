package system

import (
	"io/fs"
	"os"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// stepsPerAccess is the cost of a system call, in steps of the run's work limit.
const stepsPerAccess = 100

// The kinds of access to a file, as the bits of a mode.
const (
	mayRead    = 4
	mayWrite   = 2
	mayExecute = 1
)

// pathArgument converts the argument that names a file.
func pathArgument(c vm.Call, v vm.Value) string {
	c.Spend(stepsPerAccess)
	return Locate(c.Machine, c.Path(v))
}

// statPredicate computes a result, such as that of "directory?", from a file's stat information.
type statPredicate = func(c vm.Call, info fs.FileInfo) vm.Value

// statPredicates returns the predicates that File, FileTest and File::Stat all have, by name.
func statPredicates() map[string]statPredicate {
	hasType := func(kind fs.FileMode) statPredicate {
		return func(_ vm.Call, info fs.FileInfo) vm.Value { return info.Mode().Type() == kind }
	}
	hasBit := func(bit fs.FileMode) statPredicate {
		return func(_ vm.Call, info fs.FileInfo) vm.Value { return info.Mode()&bit != 0 }
	}
	allowsAll := func(access int) statPredicate {
		return func(c vm.Call, info fs.FileInfo) vm.Value {
			if detailsOf(c, info).mode&access == 0 {
				return nil
			}
			return int(info.Mode().Perm())
		}
	}
	return map[string]statPredicate{
		"file?": hasType(0), "directory?": hasBit(fs.ModeDir), "symlink?": hasType(fs.ModeSymlink), "socket?": hasType(fs.ModeSocket),
		"pipe?": hasType(fs.ModeNamedPipe), "chardev?": hasBit(fs.ModeCharDevice), "blockdev?": hasType(fs.ModeDevice),
		"setuid?": hasBit(fs.ModeSetuid), "setgid?": hasBit(fs.ModeSetgid), "sticky?": hasBit(fs.ModeSticky),
		"world_readable?": allowsAll(mayRead), "world_writable?": allowsAll(mayWrite),
		"owned?": func(c vm.Call, info fs.FileInfo) vm.Value { return detailsOf(c, info).uid == os.Geteuid() },
		"zero?":  func(_ vm.Call, info fs.FileInfo) vm.Value { return info.Size() == 0 },
		"size?": func(_ vm.Call, info fs.FileInfo) vm.Value {
			if info.Size() == 0 {
				return nil
			}
			return int(info.Size())
		},
	}
}

// predicateMethod returns the method that applies a predicate to the file at a path, which may not exist.
func predicateMethod(name string, predicate statPredicate) vm.Builtin {
	stat := os.Stat
	var whenAbsent vm.Value = false
	switch name {
	case "symlink?":
		stat = os.Lstat
	case "size?", "world_readable?", "world_writable?":
		whenAbsent = nil
	}
	return vm.Func(1, 1, func(c vm.Call) vm.Value {
		info, err := stat(pathArgument(c, c.Args[0]))
		if err != nil {
			return whenAbsent
		}
		return predicate(c, info)
	})
}

// fileTests are the methods that both File and FileTest have.
func fileTests() vm.Methods {
	allows := func(access uint32) vm.Builtin {
		return vm.Func(1, 1, func(c vm.Call) vm.Value { return isAllowed(c, pathArgument(c, c.Args[0]), access) })
	}
	methods := vm.Methods{
		"exist? exists?": predicateMethod("exist?", func(vm.Call, fs.FileInfo) vm.Value { return true }),
		"readable?":      allows(mayRead), "writable?": allows(mayWrite), "executable?": allows(mayExecute),
		"size": vm.Func(1, 1, func(c vm.Call) vm.Value { return c.Send(statOf(c), "size") }),
		"identical?": vm.Func(2, 2, func(c vm.Call) vm.Value {
			return isSameFile(pathArgument(c, c.Args[0]), pathArgument(c, c.Args[1]))
		}),
	}
	for name, predicate := range statPredicates() {
		methods[name] = predicateMethod(name, predicate)
	}
	methods["empty?"] = methods["zero?"]
	return methods
}

func isSameFile(one, other string) bool {
	first, firstErr := os.Stat(one)
	second, secondErr := os.Stat(other)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}
