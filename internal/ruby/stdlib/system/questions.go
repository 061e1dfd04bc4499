package system

import (
	"io/fs"
	"os"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// stepsPerAccess is what a call to the system counts for.
const stepsPerAccess = 100

// located converts the argument that names a file.
func located(c vm.Call, v vm.Value) string {
	c.Spend(stepsPerAccess)
	return Locate(c.Machine, c.Path(v))
}

// fileTests are the questions that both File and FileTest answer.
func fileTests() vm.Methods {
	test := func(stat func(string) (fs.FileInfo, error), holds func(fs.FileInfo) bool) vm.Builtin {
		return vm.Func(1, 1, func(c vm.Call) vm.Value {
			info, err := stat(located(c, c.Args[0]))
			return err == nil && holds(info)
		})
	}
	hasMode := func(mode fs.FileMode) func(fs.FileInfo) bool {
		return func(info fs.FileInfo) bool { return info.Mode()&mode == mode }
	}
	return vm.Methods{
		"exist? exists?": test(os.Stat, hasMode(0)),
		"file?":          test(os.Stat, func(info fs.FileInfo) bool { return info.Mode().IsRegular() }),
		"directory?":     test(os.Stat, fs.FileInfo.IsDir),
		"symlink?":       test(os.Lstat, hasMode(fs.ModeSymlink)),
		"socket?":        test(os.Stat, hasMode(fs.ModeSocket)),
		"pipe?":          test(os.Stat, hasMode(fs.ModeNamedPipe)),
		"chardev?":       test(os.Stat, hasMode(fs.ModeCharDevice)),
		"blockdev?":      test(os.Stat, func(info fs.FileInfo) bool { return info.Mode().Type() == fs.ModeDevice }),
		"zero? empty?":   test(os.Stat, func(info fs.FileInfo) bool { return info.Size() == 0 }),
		"size": vm.Func(1, 1, func(c vm.Call) vm.Value {
			info, err := os.Stat(located(c, c.Args[0]))
			if err != nil {
				c.RaiseSystemError(err, "@ rb_file_s_size - "+c.Path(c.Args[0]))
			}
			return int(info.Size())
		}),
		"size?": vm.Func(1, 1, func(c vm.Call) vm.Value {
			if info, err := os.Stat(located(c, c.Args[0])); err == nil && info.Size() > 0 {
				return int(info.Size())
			}
			return nil
		}),
	}
}
