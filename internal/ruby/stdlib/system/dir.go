package system

import (
	"errors"
	"io"
	"os"
	"slices"
	"syscall"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// namesPerRead is how many names of a folder are read before the limits are checked.
const namesPerRead = 1024

func dirMethods() vm.Methods {
	return vm.Methods{
		"pwd getwd":      vm.Func(0, 0, func(c vm.Call) vm.Value { return vm.NewString(WorkingFolder(c.Machine)) }),
		"exist? exists?": fileTests()["directory?"],
		"glob":           vm.Func(1, 3, glob),
		"[]":             vm.Func(1, vm.Many, glob),
		"chdir":          vm.Func(0, 1, changeFolder),
		"home":           vm.Func(0, 1, home),
		"tmpdir":         vm.Func(0, 0, func(c vm.Call) vm.Value { return vm.NewString(temporaryFolder(c)) }),
		"entries children": vm.Func(1, 2, func(c vm.Call) vm.Value {
			return vm.NewStrings(listing(c, c.Name == "entries"))
		}),
		"foreach each_child": vm.Func(1, 2, func(c vm.Call) vm.Value {
			if c.Block == nil {
				return enumerator(c)
			}
			for _, name := range listing(c, c.Name == "foreach") {
				c.Yield(c.Block, vm.NewString(name))
			}
			return nil
		}),
		"empty?": vm.Func(1, 1, func(c vm.Call) vm.Value {
			names, err := namesIn(c, pathArgument(c, c.Args[0]))
			if errors.Is(err, syscall.ENOTDIR) {
				return false
			}
			zeroOrRaise(c, err, "@ rb_dir_s_empty_p - "+c.Path(c.Args[0]))
			return len(names) == 0
		}),
	}
}

// listing returns the names in the order of the system, as Ruby does, except that "." and ".." always come first.
func listing(c vm.Call, withDots bool) []string {
	c.Options()
	c.CheckArity(len(c.Args), 1, 1)
	names, err := namesIn(c, pathArgument(c, c.Args[0]))
	zeroOrRaise(c, err, "@ dir_initialize - "+c.Path(c.Args[0]))
	if withDots {
		return slices.Concat([]string{".", ".."}, names)
	}
	return names
}

func namesIn(c vm.Call, location string) ([]string, error) {
	if location == "" {
		return nil, syscall.ENOENT
	}
	// The slash makes opening fail for anything but a folder, where a named pipe would make it wait.
	folder, err := os.Open(location + "/")
	if err != nil {
		return nil, err
	}
	defer func() { _ = folder.Close() }()
	var names []string
	for err == nil {
		var more []string
		more, err = folder.Readdirnames(namesPerRead)
		c.Spend(stepsPerName * len(more))
		c.CheckLength(len(names) + len(more))
		names = append(names, more...)
	}
	if errors.Is(err, io.EOF) {
		return names, nil
	}
	return nil, err
}

// changeFolder is Dir.chdir. It changes only the machine's working folder and not that of the process, so it does not
// count as an effect outside the machine.
func changeFolder(c vm.Call) vm.Value {
	if len(c.Args) == 0 {
		c.Refuse("Dir.chdir without a folder")
	}
	name := c.Path(c.Args[0])
	context := "@ dir_s_chdir - " + name
	target := realPath(c, name, context)
	// A stat within the folder fails for the same reasons as changing into it would.
	_, err := os.Stat(target + "/.")
	zeroOrRaise(c, err, context)
	folder := vm.State[workingFolder](c.Machine)
	previous := folder.path
	folder.path = target
	if c.Block == nil {
		if c.HasRuby() {
			folder.path = previous
			// A worker that took over a later call would start from the old folder.
			c.Refuse("Dir.chdir without a block where Ruby may have to take over")
		}
		return 0
	}
	defer func() { folder.path = previous }()
	return c.Yield(c.Block, vm.NewString(name))
}

func home(c vm.Call) vm.Value {
	refuseOnWindows(c)
	if c.Arg(0) == nil || c.Text(c.Args[0]) == "" {
		folder, found := Environment(c.Machine).Lookup("HOME")
		if !found {
			c.Refuse("Dir.home without HOME")
		}
		return vm.NewString(folder)
	}
	user := existingUser(c, c.Text(c.Args[0]))
	return vm.NewString(user.Home)
}

// temporaryFolder is Dir.tmpdir: the first of the usual places that can be written, and where others cannot remove our files.
func temporaryFolder(c vm.Call) string {
	var candidates []string
	for _, variable := range []string{"TMPDIR", "TMP", "TEMP"} {
		if folder, _ := Environment(c.Machine).Lookup(variable); folder != "" {
			candidates = append(candidates, folder)
		}
	}
	for _, candidate := range append(candidates, "/tmp") {
		expanded := c.Send(c.Class("File"), "expand_path", vm.NewString(candidate))
		folder := c.Text(expanded)
		info, err := os.Stat(folder)
		if err != nil || !info.IsDir() || !isAllowed(c, folder, mayWrite) {
			continue
		}
		if info.Mode()&mayWrite == 0 || info.Mode()&os.ModeSticky != 0 {
			return folder
		}
	}
	c.Refuse("Dir.tmpdir where none of the usual folders will do")
	return ""
}
