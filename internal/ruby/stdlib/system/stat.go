package system

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/bunraku-project/bunraku/internal/ruby/stdlib/clock"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// details are the fields of stat that fs.FileInfo lacks.
type details struct {
	mode, uid, gid, links, inode, device int
	accessed, changed                    time.Time
}

func newStat(c vm.Call, info fs.FileInfo) vm.Value { return vm.NewObject(c.Class("File::Stat"), info) }

// statOf is File.stat, or File.lstat for those methods that do not follow a link.
func statOf(c vm.Call) vm.Value {
	stat := os.Stat
	if c.Name == "lstat" || c.Name == "ftype" {
		stat = os.Lstat
	}
	name := c.Path(c.Args[0])
	info, err := stat(pathArgument(c, vm.NewString(name)))
	zeroOrRaise(c, err, "@ rb_file_s_"+c.Name+" - "+name)
	return newStat(c, info)
}

// statMethods are the class methods of File that look at a file and raise if there is none.
func statMethods() vm.Methods {
	return vm.Methods{
		"stat lstat":              vm.Func(1, 1, statOf),
		"mtime atime ctime ftype": vm.Func(1, 1, func(c vm.Call) vm.Value { return c.Send(statOf(c), c.Name) }),
		"readlink": vm.Func(1, 1, func(c vm.Call) vm.Value {
			name := c.Path(c.Args[0])
			target, err := os.Readlink(pathArgument(c, vm.NewString(name)))
			zeroOrRaise(c, err, "@ rb_readlink - "+name)
			return vm.NewString(filepath.ToSlash(target))
		}),
		"realpath": vm.Func(1, 2, func(c vm.Call) vm.Value {
			name := c.Path(c.Args[0])
			if c.Arg(1) != nil && !isAbsolute(name) {
				name = c.Path(c.Args[1]) + "/" + name
			}
			return vm.NewString(realPath(c, name, "@ rb_check_realpath_internal - "+name))
		}),
	}
}

func realPath(c vm.Call, name, context string) string {
	if name == "" {
		c.Refuse("%s of an empty path", c.Name)
	}
	location := pathArgument(c, vm.NewString(name))
	_, err := os.Stat(location)
	if c.Name == "realpath" && errors.Is(err, syscall.ENOTDIR) {
		// Ruby then tries again by rules of its own.
		c.Refuse("the real path of something within a file")
	}
	zeroOrRaise(c, err, context)
	resolved, err := filepath.EvalSymlinks(location)
	zeroOrRaise(c, err, context)
	return filepath.ToSlash(resolved)
}

func statDefinition() vm.Definition {
	detail := func(get func(d details) int) vm.Builtin {
		return vm.Method(0, 0, func(c vm.Call, info fs.FileInfo) vm.Value { return get(detailsOf(c, info)) })
	}
	methods := vm.Methods{
		"mode":  detail(func(d details) int { return d.mode }),
		"nlink": detail(func(d details) int { return d.links }),
		"uid":   detail(func(d details) int { return d.uid }),
		"gid":   detail(func(d details) int { return d.gid }),
		"ino":   detail(func(d details) int { return d.inode }),
		"dev":   detail(func(d details) int { return d.device }),
		"size":  vm.Method(0, 0, func(_ vm.Call, info fs.FileInfo) vm.Value { return int(info.Size()) }),
		"ftype": vm.Method(0, 0, func(_ vm.Call, info fs.FileInfo) vm.Value { return vm.NewEncoded(typeName(info), vm.ASCII) }),
		"mtime": vm.Method(0, 0, func(c vm.Call, info fs.FileInfo) vm.Value { return clock.NewTime(c.Machine, info.ModTime()) }),
		"atime": vm.Method(0, 0, func(c vm.Call, info fs.FileInfo) vm.Value {
			return clock.NewTime(c.Machine, detailsOf(c, info).accessed)
		}),
		"ctime": vm.Method(0, 0, func(c vm.Call, info fs.FileInfo) vm.Value {
			return clock.NewTime(c.Machine, detailsOf(c, info).changed)
		}),
	}
	for name, q := range statPredicates() {
		methods[name] = vm.Method(0, 0, q)
	}
	return vm.Definition{Name: "File::Stat", Includes: []string{"Comparable"}, Methods: methods}
}

func typeName(info fs.FileInfo) string {
	switch info.Mode().Type() {
	case 0:
		return "file"
	case fs.ModeDir:
		return "directory"
	case fs.ModeSymlink:
		return "link"
	case fs.ModeNamedPipe:
		return "fifo"
	case fs.ModeSocket:
		return "socket"
	case fs.ModeDevice:
		return "blockSpecial"
	case fs.ModeDevice | fs.ModeCharDevice:
		return "characterSpecial"
	}
	return "unknown"
}
