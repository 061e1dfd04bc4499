package system

import (
	"path"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

func separators() map[string]func(*vm.Machine) vm.Value {
	text := func(separator string) func(*vm.Machine) vm.Value {
		return func(m *vm.Machine) vm.Value {
			if separator == "" {
				return nil
			}
			return m.Freeze(vm.NewEncoded(separator, vm.ASCII))
		}
	}
	alternative := ""
	if runtime.GOOS == "windows" {
		alternative = `\`
	}
	return map[string]func(*vm.Machine) vm.Value{
		"SEPARATOR":      text("/"),
		"Separator":      text("/"),
		"ALT_SEPARATOR":  text(alternative),
		"PATH_SEPARATOR": text(string(filepath.ListSeparator)),
	}
}

func isAbsolute(name string) bool { return strings.HasPrefix(name, "/") || filepath.IsAbs(name) }

// pathMethods are the methods of File that only work on the text of a path.
func pathMethods() vm.Methods {
	return vm.Methods{
		"join":     vm.Func(0, vm.Many, func(c vm.Call) vm.Value { return inEncodingOf(c, join(c, c.Args, 0)) }),
		"dirname":  vm.Func(1, 2, dirnameMethod),
		"extname":  vm.Func(1, 1, extnameMethod),
		"path":     vm.Func(1, 1, func(c vm.Call) vm.Value { return inEncodingOf(c, c.Path(c.Args[0])) }),
		"basename": vm.Func(1, 2, basenameMethod),
		"split": vm.Func(1, 1, func(c vm.Call) vm.Value {
			name := textOfPath(c, c.Args[0])
			return vm.NewStrings([]string{dirname(name), basename(name)})
		}),
		"expand_path absolute_path": vm.Func(1, 2, func(c vm.Call) vm.Value {
			name := expand(c, c.Args[0], c.Arg(1))
			return vm.NewEncoded(name, encodingOfExpanded(c, name))
		}),
		"fnmatch fnmatch?": vm.Func(2, 3, fnmatch),
		"absolute_path?":   vm.Func(1, 1, func(c vm.Call) vm.Value { return isAbsolute(textOfPath(c, c.Args[0])) }),
	}
}

// inEncodingOf returns a path in the encoding of the first argument, unless a later one has brought text beyond ASCII.
func inEncodingOf(c vm.Call, name string) vm.Value {
	encoding := vm.UTF8
	decided := false
	for i, argument := range c.Args {
		text, ok := argument.(*vm.String)
		if !ok || i > 0 && text.IsASCII() {
			continue
		}
		if decided && text.Encoding != encoding {
			c.Refuse("a path of parts in different encodings")
		}
		encoding = text.Encoding
		decided = !text.IsASCII()
	}
	if !decided && !vm.IsASCII(name) {
		encoding = vm.UTF8
	}
	return vm.NewEncoded(name, encoding)
}

func extnameMethod(c vm.Call) vm.Value {
	if found := extension(textOfPath(c, c.Args[0])); found != "" {
		return inEncodingOf(c, found)
	}
	return vm.NewEncoded("", vm.Binary)
}

// textOfPath converts a path that is to be taken apart. Ruby has further rules for the drives and backslashes of Windows.
func textOfPath(c vm.Call, v vm.Value) string {
	name := c.Path(v)
	c.SpendBytes(len(name))
	isDrive := len(name) <= 3 && strings.Contains(name, ":")
	if runtime.GOOS == "windows" && (strings.Contains(name, `\`) || strings.HasPrefix(name, "//") || isDrive) {
		c.Refuse("taking apart this path of Windows")
	}
	return name
}

func join(c vm.Call, parts []vm.Value, depth int) string {
	if depth > vm.MaxNesting {
		c.Raise("ArgumentError", "recursive array")
	}
	var joined []byte
	for i, part := range parts {
		var text string
		if plain, ok := part.(*vm.String); ok && strings.Contains(plain.Text(), "\x00") {
			c.Raise("ArgumentError", "string contains null byte")
		}
		if nested, ok := part.(*vm.Array); ok {
			text = join(c, nested.Items, depth+1)
		} else {
			text = c.Path(part)
		}
		c.CheckBytes(len(joined) + len(text))
		c.Spend(1 + len(text)/16)
		switch {
		case i == 0:
		case strings.HasPrefix(text, "/"):
			for len(joined) > 0 && joined[len(joined)-1] == '/' {
				joined = joined[:len(joined)-1]
			}
		case len(joined) == 0 || !isSeparator(joined[len(joined)-1]):
			joined = append(joined, '/')
		}
		joined = append(joined, text...)
	}
	return string(joined)
}

func isSeparator(c byte) bool { return c == '/' || c == filepath.Separator }

func dirnameMethod(c vm.Call) vm.Value {
	name := textOfPath(c, c.Args[0])
	levels := 1
	if len(c.Args) > 1 {
		levels = c.ToInt(c.Args[1])
	}
	if levels < 1 {
		c.Refuse("File.dirname with a level below 1")
	}
	for range min(levels, len(name)+1) {
		name = dirname(name)
	}
	if name == "." && !strings.Contains(strings.TrimRight(c.Path(c.Args[0]), "/"), "/") {
		return vm.NewEncoded(name, vm.ASCII)
	}
	return inEncodingOf(c, name)
}

func dirname(name string) string {
	root := ""
	if strings.HasPrefix(name, "/") {
		root = "/"
	}
	name = strings.Trim(name, "/")
	last := strings.LastIndexByte(name, '/')
	switch {
	case last >= 0:
		return root + strings.TrimRight(name[:last], "/")
	case root == "":
		return "."
	}
	return root
}

func basename(name string) string {
	if name == "" {
		return ""
	}
	return path.Base(name)
}

func basenameMethod(c vm.Call) vm.Value {
	name := basename(textOfPath(c, c.Args[0]))
	if len(c.Args) == 1 {
		return inEncodingOf(c, name)
	}
	suffix := c.Text(c.Args[1])
	if len(suffix) == 2 && suffix[1] == '*' {
		if suffix[0] != '.' {
			c.Refuse("File.basename with such a pattern")
		}
		suffix = extension(name)
	}
	if name != suffix {
		name = strings.TrimSuffix(name, suffix)
	}
	return inEncodingOf(c, name)
}

func extension(name string) string {
	return path.Ext(strings.TrimLeft(basename(name), "."))
}

// expand is File.expand_path, and also File.absolute_path, which does not expand "~".
func expand(c vm.Call, given, base vm.Value) string {
	name := textOfPath(c, given)
	if strings.HasPrefix(name, "~") && c.Name == "expand_path" {
		first, _, _ := strings.Cut(name, "/")
		name = homeOf(c, first[1:]) + name[len(first):]
	}
	switch {
	case isAbsolute(name):
	case base != nil:
		name = expand(c, base, nil) + "/" + name
	default:
		name = WorkingFolder(c.Machine) + "/" + name
	}
	if strings.HasPrefix(name, "//") && isAbsolute(c.Path(given)) {
		c.Refuse("expanding a path that starts with two slashes")
	}
	return path.Clean(name)
}

// encodingOfExpanded returns the encoding that Ruby gives an expanded path. It mostly comes from the argument that the path starts with.
func encodingOfExpanded(c vm.Call, expanded string) vm.Encoding {
	given, base := encodingOfPath(c.Args[0]), encodingOfPath(c.Arg(1))
	if !vm.IsASCII(expanded) {
		if given == vm.Binary || base == vm.Binary {
			c.Refuse("expanding a binary path that is not ASCII")
		}
		return vm.UTF8
	}
	startsWith := func(path vm.Value, test func(string) bool) bool {
		text, isText := path.(*vm.String)
		return isText && test(text.Text())
	}
	isHome := func(path string) bool { return strings.HasPrefix(path, "~") && c.Name == "expand_path" }
	switch {
	case startsWith(c.Args[0], isHome):
		return vm.UTF8
	case startsWith(c.Args[0], isAbsolute), base == vm.ASCII && startsWith(c.Arg(1), isAbsolute):
		return given
	case startsWith(c.Arg(1), isHome):
		return vm.UTF8
	case base == vm.Binary, c.Arg(1) == nil && given == vm.Binary:
		return vm.Binary
	}
	return vm.UTF8
}

// encodingOfPath takes a path that is no string, such as a Pathname, for UTF-8.
func encodingOfPath(path vm.Value) vm.Encoding {
	if text, isText := path.(*vm.String); isText {
		return text.Encoding
	}
	return vm.UTF8
}

// homeOf returns the folder that "~user" stands for. If user is empty, it returns HOME.
func homeOf(c vm.Call, user string) string {
	if user == "" {
		home, found := Environment(c.Machine).Lookup("HOME")
		if !found || !isAbsolute(home) {
			c.Refuse("expanding this ~")
		}
		return home
	}
	home := existingUser(c, user).Home
	if !isAbsolute(home) || path.Clean(home) != home {
		c.Refuse("expanding ~%s, whose home is not a plain absolute path", user)
	}
	return home
}
