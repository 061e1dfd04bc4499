package pathname

import (
	"slices"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// wrap converts a string to a Pathname, or an array of strings to an array of Pathnames.
func wrap(c vm.Call, v vm.Value) vm.Value {
	if names, ok := v.(*vm.Array); ok {
		paths := make([]vm.Value, len(names.Items))
		for i, name := range names.Items {
			paths[i] = wrap(c, name)
		}
		return vm.NewArray(paths...)
	}
	class, isClass := c.Self.(*vm.Class)
	if !isClass {
		class = c.ClassOf(c.Self)
	}
	return c.Send(class, "new", v)
}

// callClassMethod calls a class method with the path before the other arguments.
func (p pathname) callClassMethod(c vm.Call, class, name string) vm.Value {
	given := c.Arguments
	given.Args = slices.Concat([]vm.Value{p.toString()}, c.Args)
	return c.SendWith(c.Class(class), name, given)
}

func (p pathname) isFolder(c vm.Call) bool {
	return vm.Truthy(c.Send(c.Class("File"), "directory?", p.toString()))
}

func classMethods() vm.Methods {
	return vm.Methods{
		"pwd getwd": vm.Func(0, 0, func(c vm.Call) vm.Value { return wrap(c, c.Send(c.Class("Dir"), "pwd")) }),
		"glob": vm.Func(1, 3, func(c vm.Call) vm.Value {
			names := c.SendWith(c.Class("Dir"), "glob", vm.Arguments{Args: c.Args, Keywords: c.Keywords})
			return yieldOrReturn(c, wrap(c, names))
		}),
	}
}

func yieldOrReturn(c vm.Call, paths vm.Value) vm.Value {
	if c.Block == nil {
		return paths
	}
	c.SendWith(paths, "each", vm.Arguments{Block: c.Block})
	return nil
}

func diskMethods() vm.Methods {
	// These call the method of the same name in File or Dir. With givingPaths its result becomes a Pathname.
	sameName := func(class string, most int) vm.Builtin {
		return vm.Method(0, most, func(c vm.Call, p pathname) vm.Value { return p.callClassMethod(c, class, c.Name) })
	}
	givingPaths := func(class string, most int) vm.Builtin {
		return vm.Method(0, most, func(c vm.Call, p pathname) vm.Value { return wrap(c, p.callClassMethod(c, class, c.Name)) })
	}
	// pathLast calls a method of File that takes the path after the other arguments.
	pathLast := func(count int, name string) vm.Builtin {
		return vm.Method(count, count, func(c vm.Call, p pathname) vm.Value {
			args := slices.Concat(c.Args, []vm.Value{p.toString()})
			return c.Send(c.Class("File"), name, args...)
		})
	}
	return vm.Methods{
		"exist? file? directory? symlink? socket? pipe? chardev? blockdev? zero? size size? setuid? setgid? sticky? owned?": sameName("File", 0),
		"readable? writable? executable? world_readable? world_writable? stat lstat ftype atime ctime mtime extname":        sameName("File", 0),
		"read binread readlines open write binwrite rename":                                                                 sameName("File", vm.Many),
		"mkdir rmdir":                   sameName("Dir", 1),
		"dirname readlink split":        givingPaths("File", 0),
		"basename expand_path realpath": givingPaths("File", 1),
		"entries":                       givingPaths("Dir", 0),
		"chmod":                         pathLast(1, "chmod"),
		"chown":                         pathLast(2, "chown"),
		"make_symlink":                  pathLast(1, "symlink"),
		"each_line":                     vm.Method(0, vm.Many, func(c vm.Call, p pathname) vm.Value { return p.callClassMethod(c, "File", "foreach") }),
		"children":                      vm.Method(0, 1, children),
		"glob":                          vm.Method(1, 2, globWithin),
		"each_child": vm.Method(0, 1, func(c vm.Call, p pathname) vm.Value {
			return c.SendWith(children(c, p), "each", vm.Arguments{Block: c.Block})
		}),
		"fnmatch fnmatch?": vm.Method(1, 2, func(c vm.Call, p pathname) vm.Value {
			args := slices.Insert(slices.Clone(c.Args), 1, vm.Value(p.toString()))
			return c.Send(c.Class("File"), "fnmatch", args...)
		}),
		"empty?": vm.Method(0, 0, func(c vm.Call, p pathname) vm.Value {
			if p.isFolder(c) {
				return p.callClassMethod(c, "Dir", "empty?")
			}
			return p.callClassMethod(c, "File", "empty?")
		}),
		"unlink delete": vm.Method(0, 0, func(c vm.Call, p pathname) vm.Value {
			var result vm.Value
			notFolder := c.Rescue("Errno::ENOTDIR", func() { result = p.callClassMethod(c, "Dir", "unlink") })
			if notFolder != nil {
				return p.callClassMethod(c, "File", "unlink")
			}
			return result
		}),
		"mkpath": vm.Method(0, 1, func(c vm.Call, p pathname) vm.Value {
			p.callClassMethod(c, "FileUtils", "mkpath")
			return nil
		}),
		"rmtree": vm.Method(0, 0, func(c vm.Call, p pathname) vm.Value {
			p.callClassMethod(c, "FileUtils", "rm_r")
			return nil
		}),
	}
}

func children(c vm.Call, p pathname) vm.Value {
	names := c.ToArray(c.Send(c.Class("Dir"), "children", p.toString()))
	withFolder := len(c.Args) == 0 || vm.Truthy(c.Args[0])
	if withFolder && p.text != "." {
		for i, name := range names.Items {
			names.Items[i] = c.Send(c.Class("File"), "join", p.toString(), name)
		}
	}
	return wrap(c, names)
}

func globWithin(c vm.Call, p pathname) vm.Value {
	options := vm.NewHash()
	options.Set(c.Machine, vm.Symbol("base"), p.toString())
	given := vm.Arguments{Args: slices.Concat(c.Args, []vm.Value{options}), Keywords: true}
	found := c.ToArray(c.SendWith(c.Class("Dir"), "glob", given))
	for i, name := range found.Items {
		found.Items[i] = c.Send(c.Self, "+", name)
	}
	return yieldOrReturn(c, found)
}
