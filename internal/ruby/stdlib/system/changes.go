package system

import (
	"io/fs"
	"os"
	"runtime"
	"syscall"
	"time"

	"github.com/bunraku-project/bunraku/internal/ruby/stdlib/clock"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// effect returns a method that changes something outside the machine.
func effect(least, most int, run func(c vm.Call) vm.Value) vm.Builtin {
	return vm.Func(least, most, func(c vm.Call) vm.Value {
		c.BeforeEffect("changing files with " + c.Name)
		return run(c)
	})
}

// fileChanges are the class methods of File that change files other than by writing.
func fileChanges() vm.Methods {
	return vm.Methods{
		"delete unlink": effect(0, vm.Many, func(c vm.Call) vm.Value { return changeEach(c, c.Args, syscall.Unlink) }),
		"chmod": effect(1, vm.Many, func(c vm.Call) vm.Value {
			permissions := toPermissions(c, c.Args[0])
			return changeEach(c, c.Args[1:], func(path string) error { return os.Chmod(path, permissions) })
		}),
		"chown": effect(2, vm.Many, func(c vm.Call) vm.Value {
			user := toOwner(c, c.Args[0])
			group := toOwner(c, c.Args[1])
			return changeEach(c, c.Args[2:], func(path string) error { return os.Chown(path, user, group) })
		}),
		"utime": effect(2, vm.Many, func(c vm.Call) vm.Value {
			accessed := toFileTime(c, c.Args[0])
			modified := toFileTime(c, c.Args[1])
			return changeEach(c, c.Args[2:], func(path string) error { return os.Chtimes(path, accessed, modified) })
		}),
		"rename": effect(2, 2, func(c vm.Call) vm.Value {
			err := rename(pathArgument(c, c.Args[0]), pathArgument(c, c.Args[1]))
			return changedPair(c, err)
		}),
		"link": effect(2, 2, func(c vm.Call) vm.Value {
			err := os.Link(pathArgument(c, c.Args[0]), pathArgument(c, c.Args[1]))
			return changedPair(c, err)
		}),
		"symlink": effect(2, 2, func(c vm.Call) vm.Value {
			err := os.Symlink(c.Path(c.Args[0]), pathArgument(c, c.Args[1]))
			return changedPair(c, err)
		}),
	}
}

func dirChanges() vm.Methods {
	return vm.Methods{
		"mkdir": effect(1, 2, func(c vm.Call) vm.Value {
			permissions := fs.ModePerm
			if len(c.Args) > 1 {
				permissions = toPermissions(c, c.Args[1])
			}
			err := os.Mkdir(pathArgument(c, c.Args[0]), permissions)
			return zeroOrRaise(c, err, "@ dir_s_mkdir - "+c.Path(c.Args[0]))
		}),
		"rmdir delete unlink": effect(1, 1, func(c vm.Call) vm.Value {
			err := syscall.Rmdir(pathArgument(c, c.Args[0]))
			return zeroOrRaise(c, err, "@ dir_s_rmdir - "+c.Path(c.Args[0]))
		}),
	}
}

// rename goes straight to the system where it can, since os.Rename will not replace an empty folder.
func rename(from, to string) error {
	if runtime.GOOS == "windows" {
		return os.Rename(from, to)
	}
	return syscall.Rename(from, to)
}

// changeEach converts all the paths before it changes the first, and returns the number of paths.
func changeEach(c vm.Call, paths []vm.Value, change func(location string) error) vm.Value {
	locations := make([]string, len(paths))
	for i, path := range paths {
		locations[i] = pathArgument(c, path)
	}
	for i, location := range locations {
		zeroOrRaise(c, change(location), "@ apply2files - "+c.Path(paths[i]))
	}
	return len(paths)
}

// changedPair is zeroOrRaise for a method whose message names both its paths.
func changedPair(c vm.Call, err error) vm.Value {
	return zeroOrRaise(c, err, "@ rb_file_s_"+c.Name+" - ("+c.Path(c.Args[0])+", "+c.Path(c.Args[1])+")")
}

func toFileTime(c vm.Call, v vm.Value) time.Time {
	if v == nil {
		return time.Now()
	}
	at, _ := clock.TimeOf(c.Send(c.Class("Time"), "at", v))
	return at
}
