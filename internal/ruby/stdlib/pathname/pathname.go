// Package pathname holds Pathname. It works on the text of paths, and leaves all disk access to File and Dir.
package pathname

import (
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// pathname is the Native of a Pathname.
type pathname struct {
	text     string
	encoding vm.Encoding
}

// Definitions returns the classes of this package.
func Definitions() []vm.Definition {
	return []vm.Definition{
		{Name: "Kernel", IsModule: true, Functions: vm.Methods{"Pathname": vm.Func(1, 1, func(c vm.Call) vm.Value {
			if c.ClassOf(c.Args[0]) == c.Class("Pathname") {
				return c.Args[0]
			}
			return c.Send(c.Class("Pathname"), "new", c.Args[0])
		})}},
		{Name: "Pathname", Allocate: func(class *vm.Class) vm.Value { return vm.NewObject(class, nil) }, Methods: valueMethods()},
		{Name: "Pathname", Methods: textMethods()},
		{Name: "Pathname", Methods: diskMethods(), ClassMethods: classMethods()},
	}
}

func (p pathname) toString() *vm.String { return vm.NewEncoded(p.text, p.encoding) }

// derive returns a new Pathname in the encoding of p. Ruby writes a lone dot from a literal, which is in ASCII.
func (p pathname) derive(c vm.Call, text string) vm.Value {
	c.CheckBytes(len(text))
	c.SpendBytes(len(text))
	encoding := p.encoding
	if text == "." {
		encoding = vm.ASCII
	} else if encoding == vm.ASCII && !vm.IsASCII(text) {
		encoding = vm.UTF8
	}
	return vm.NewObject(c.ClassOf(c.Self), pathname{text, encoding})
}

func toPathname(c vm.Call, v vm.Value) pathname {
	if p, ok := vm.As[pathname](v); ok {
		return p
	}
	if converted, found := c.TrySend(v, "to_path"); found {
		v = converted
	}
	text := c.ToString(v)
	if strings.Contains(text.Text(), "\x00") {
		c.Raise("ArgumentError", "pathname contains null byte")
	}
	return pathname{text: text.Text(), encoding: text.Encoding}
}

// plain returns the text of a path that is to be taken apart. Ruby has further rules for drives, and for several leading slashes.
func (p pathname) plain(c vm.Call) string {
	c.Spend(len(p.text))
	onWindows := runtime.GOOS == "windows" && strings.ContainsAny(p.text, `\:`)
	isText := p.toString().IsValid() && (p.encoding != vm.Binary || vm.IsASCII(p.text))
	if onWindows || strings.HasPrefix(p.text, "//") || !isText {
		c.Refuse("Pathname#%s for such a path", c.Name)
	}
	return p.text
}

func valueMethods() vm.Methods {
	return vm.Methods{
		"initialize": vm.Func(1, 1, func(c vm.Call) vm.Value {
			c.Modify(c.Self)
			c.Self.(*vm.Object).Native = toPathname(c, c.Args[0])
			return nil
		}),
		"to_s to_path": vm.Method(0, 0, func(_ vm.Call, p pathname) vm.Value { return p.toString() }),
		"freeze":       vm.Func(0, 0, func(c vm.Call) vm.Value { return c.Freeze(c.Self) }),
		"hash":         vm.Method(0, 0, func(c vm.Call, p pathname) vm.Value { return c.HashCode(p.toString()) }),
		"inspect": vm.Method(0, 0, func(_ vm.Call, p pathname) vm.Value {
			return vm.NewEncoded("#<Pathname:"+p.text+">", p.encoding)
		}),
		"== === eql?": vm.Method(1, 1, func(c vm.Call, p pathname) vm.Value {
			other, ok := vm.As[pathname](c.Args[0])
			return ok && c.Equal(p.toString(), other.toString())
		}),
		"<=>": vm.Method(1, 1, func(c vm.Call, p pathname) vm.Value {
			other, ok := vm.As[pathname](c.Args[0])
			if !ok {
				return nil
			}
			// A slash sorts before all else, so that a folder's contents follow it.
			return strings.Compare(strings.ReplaceAll(p.text, "/", "\x00"), strings.ReplaceAll(other.text, "/", "\x00"))
		}),
	}
}

func textMethods() vm.Methods {
	return vm.Methods{
		"absolute?": vm.Method(0, 0, func(c vm.Call, p pathname) vm.Value { return p.isAbsolute(c) }),
		"relative?": vm.Method(0, 0, func(c vm.Call, p pathname) vm.Value { return !p.isAbsolute(c) }),
		"root?":     vm.Method(0, 0, func(c vm.Call, p pathname) vm.Value { return p.plain(c) == "/" }),
		"+ /": vm.Method(1, 1, func(c vm.Call, p pathname) vm.Value {
			left := p.plain(c)
			right := toPathname(c, c.Args[0]).plain(c)
			return p.derive(c, plus(left, right))
		}),
		"parent": vm.Method(0, 0, func(c vm.Call, p pathname) vm.Value { return p.derive(c, plus(p.plain(c), "..")) }),
		"join":   vm.Method(0, vm.Many, join),
		"cleanpath": vm.Method(0, 1, func(c vm.Call, p pathname) vm.Value {
			if vm.Truthy(c.Arg(0)) {
				c.Refuse("Pathname#cleanpath that considers links")
			}
			return p.derive(c, path.Clean(p.plain(c)))
		}),
		"relative_path_from": vm.Method(1, 1, relativePathFrom),
		"ascend descend":     vm.Method(0, 0, walkPathAndParents),
		"each_filename": vm.Method(0, 0, func(c vm.Call, p pathname) vm.Value {
			if c.Block == nil {
				return c.Send(c.Self, "enum_for", vm.Symbol(c.Name))
			}
			for _, name := range components(p.plain(c)) {
				c.Yield(c.Block, vm.NewEncoded(name, p.encoding))
			}
			return nil
		}),
		"sub": vm.Method(1, 2, func(c vm.Call, p pathname) vm.Value {
			if c.Block != nil {
				c.Refuse("Pathname#sub with a block")
			}
			// This match must not change the caller's $~.
			callersMatch := c.LastMatch()
			defer c.SetLastMatch(callersMatch)
			return wrap(c, c.SendWith(p.toString(), "sub", c.Arguments))
		}),
		"sub_ext": vm.Method(1, 1, func(c vm.Call, p pathname) vm.Value {
			extension := c.Text(c.Send(c.Class("File"), "extname", p.toString()))
			if extension == "." || strings.HasSuffix(p.plain(c), "/") {
				c.Refuse("Pathname#sub_ext for such a path")
			}
			replacement := c.Path(c.ToString(c.Args[0]))
			return p.derive(c, strings.TrimSuffix(p.text, extension)+replacement)
		}),
	}
}

func (p pathname) isAbsolute(c vm.Call) bool {
	if runtime.GOOS == "windows" && !isAbsolute(p.text) {
		return vm.Truthy(c.Send(c.Class("File"), "absolute_path?", p.toString()))
	}
	return isAbsolute(p.text)
}

// join adds from the right, as Ruby does, which shows in how dots are resolved.
func join(c vm.Call, p pathname) vm.Value {
	if len(c.Args) == 0 {
		return c.Self
	}
	last := len(c.Args) - 1
	joined := toPathname(c, c.Args[last]).plain(c)
	for i := last - 1; i >= 0 && !isAbsolute(joined); i-- {
		joined = plus(toPathname(c, c.Args[i]).plain(c), joined)
		c.CheckBytes(len(joined))
		c.SpendBytes(len(joined))
	}
	return p.derive(c, plus(p.plain(c), joined))
}

func relativePathFrom(c vm.Call, p pathname) vm.Value {
	target := p.plain(c)
	base := toPathname(c, c.Args[0]).plain(c)
	if isAbsolute(target) != isAbsolute(base) {
		prefixes := map[bool]string{true: "/"}
		shownBase := c.Inspect(vm.NewString(path.Clean(base)))
		c.Raise("ArgumentError", "different prefix: %q and %s", prefixes[isAbsolute(target)], shownBase)
	}
	way, found := relativePath(target, base)
	if !found {
		shownBase := c.Inspect(vm.NewString(path.Clean(base)))
		c.Raise("ArgumentError", "base_directory has ..: %s", shownBase)
	}
	return p.derive(c, way)
}

func walkPathAndParents(c vm.Call, p pathname) vm.Value {
	if c.Block == nil {
		return c.Send(c.Self, "enum_for", vm.Symbol(c.Name))
	}
	names := pathAndParents(p.plain(c))
	if c.Name == "descend" {
		slices.Reverse(names)
	}
	for _, name := range names {
		c.Yield(c.Block, p.derive(c, name))
	}
	return nil
}
