package system

import (
	"io"
	"os"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// wholeFileMethods are the methods of IO that open a file, use it and close it.
func wholeFileMethods() vm.Methods {
	return vm.Methods{
		"read binread":      vm.Func(1, 4, readFile),
		"readlines foreach": vm.Func(1, 4, readLines),
		"write binwrite":    vm.Func(2, 4, writeFile),
	}
}

// withFile opens the file that the first argument names, for as long as use runs.
func withFile(c vm.Call, mode openMode, use func(s *stream) vm.Value) vm.Value {
	path := c.Path(c.Args[0])
	if strings.HasPrefix(path, "|") {
		c.Refuse("a command in place of a file")
	}
	if strings.HasPrefix(c.Name, "bin") {
		mode.isBinary = true
		mode.encoding = vm.Binary
	}
	s, f := openStream(c, path, mode)
	// This is for when use does not return. Closing twice does no harm.
	defer func() { _ = f.handle.Close() }()
	f.skipMark(c)
	result := use(s)
	zeroOrRaise(c, f.handle.Close(), "- "+path)
	return result
}

func readFile(c vm.Call) vm.Value {
	options := c.Options("encoding", "mode")
	c.CheckArity(len(c.Args), 1, 3)
	offset := 0
	if c.Arg(2) != nil {
		offset = c.ToInt(c.Args[2])
	}
	if offset < 0 || c.Name == "binread" && options != nil {
		c.Refuse("File.%s with these arguments", c.Name)
	}
	return withFile(c, toMode(c, nil, options), func(s *stream) vm.Value {
		if offset > 0 {
			s.seek(c, offset, io.SeekStart)
		}
		return s.read(c, c.Arg(1))
	})
}

func readLines(c vm.Call) vm.Value {
	if c.Name == "foreach" && c.Block == nil {
		return enumerator(c)
	}
	options := c.Options("encoding", "mode", "chomp")
	c.CheckArity(len(c.Args), 1, 3)
	format := toLineFormat(c, c.Args[1:], options["chomp"])
	return withFile(c, toMode(c, nil, options), func(s *stream) vm.Value {
		if c.Name == "readlines" {
			return s.allLines(c, format)
		}
		s.yieldLines(c, format)
		return nil
	})
}

func writeFile(c vm.Call) vm.Value {
	options := c.Options("encoding", "mode", "perm")
	c.CheckArity(len(c.Args), 2, 3)
	if c.Arg(2) != nil {
		c.Refuse("writing at an offset")
	}
	mode := toMode(c, nil, options)
	if options["mode"] == nil {
		mode.flags = os.O_WRONLY | os.O_CREATE | os.O_TRUNC
	}
	return withFile(c, mode, func(s *stream) vm.Value { return s.put(c, c.Stringify(c.Args[1])) })
}
