// Package system holds the classes that reach the operating system: files, folders, commands and the environment.
//
// Each [vm.Machine] has its own environment and working folder, so that no script changes those of the process.
package system

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// Definitions returns the classes of this package.
func Definitions() []vm.Definition {
	groups := slices.Concat(fileDefinitions(), stringIODefinitions(), etcDefinitions(), commandDefinitions(), temporaryDefinitions())
	return slices.Concat(groups, []vm.Definition{
		{Name: "File", ClassMethods: pathMethods(), Constants: separators()},
		{Name: "File", ClassMethods: fileTests()},
		{Name: "File", ClassMethods: statMethods()},
		{Name: "File", ClassMethods: fileChanges()},
		statDefinition(),
		{Name: "FileTest", IsModule: true, Functions: fileTests()},
		{Name: "Dir", Includes: []string{"Enumerable"}, ClassMethods: dirMethods()},
		{Name: "Dir", ClassMethods: dirChanges()},
		{Name: "Object", Constants: map[string]func(*vm.Machine) vm.Value{"ENV": newEnv, "RUBY_PLATFORM": platform}},
		{Name: "Process", IsModule: true, Functions: processFunctions()},
		statusDefinition(),
		findDefinition(),
	})
}

// refuseOnWindows refuses the running method on Windows, where Ruby follows rules that the interpreter does not implement.
func refuseOnWindows(c vm.Call) {
	if runtime.GOOS == "windows" {
		c.Refuse("%s on Windows", c.Name)
	}
}

func platform(m *vm.Machine) vm.Value {
	processor, known := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH]
	names := map[string]string{"linux": processor + "-linux", "darwin": processor + "-darwin", "windows": "x64-mingw-ucrt"}
	name := names[runtime.GOOS]
	if !known || name == "" {
		m.Refuse("RUBY_PLATFORM on this system")
	}
	return m.Freeze(vm.NewEncoded(name, vm.ASCII))
}

func processFunctions() vm.Methods {
	number := func(get func() int) vm.Builtin {
		// Windows has no such numbers, and Ruby gives 0 there.
		return vm.Func(0, 0, func(vm.Call) vm.Value { return max(0, get()) })
	}
	return vm.Methods{
		"pid":         number(os.Getpid),
		"uid":         number(os.Getuid),
		"euid":        number(os.Geteuid),
		"gid":         number(os.Getgid),
		"egid":        number(os.Getegid),
		"last_status": vm.Func(0, 0, func(c vm.Call) vm.Value { return c.Global("$?") }),
	}
}

// workingFolder is where a machine's relative paths start.
type workingFolder struct{ path string }

// WorkingFolder returns the folder that Dir.pwd gives.
func WorkingFolder(m *vm.Machine) string {
	folder := vm.State[workingFolder](m)
	if folder.path == "" {
		path, err := os.Getwd()
		if err == nil {
			path, err = filepath.EvalSymlinks(path)
		}
		if err != nil {
			m.RaiseSystemError(err, "- getcwd")
		}
		folder.path = filepath.ToSlash(path)
	}
	return folder.path
}

// Locate resolves a script's path against the machine's working folder, so that this process can open it.
func Locate(m *vm.Machine, path string) string {
	if path == "" || isAbsolute(path) {
		return path
	}
	return WorkingFolder(m) + "/" + path
}
