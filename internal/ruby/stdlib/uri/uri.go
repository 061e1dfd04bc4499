// Package uri is Ruby's URI library, for generic, HTTP, FTP and file URIs.
package uri

import (
	"strings"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/ruby/stdlib/escapes"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

const parserClass = "URI::RFC2396_Parser"

// Definitions returns the module URI, the classes within it, and Kernel#URI.
func Definitions() []vm.Definition {
	defaultPort := func(port vm.Value) map[string]func(*vm.Machine) vm.Value {
		return map[string]func(*vm.Machine) vm.Value{"DEFAULT_PORT": func(*vm.Machine) vm.Value { return port }}
	}
	builder := vm.Methods{"build": vm.Method(1, 1, build)}
	return []vm.Definition{
		moduleDefinition(),
		{Name: "Kernel", Functions: vm.Methods{"URI": vm.Func(1, 1, func(c vm.Call) vm.Value { return toURI(c.Machine, c.Args[0]) })}},
		{Name: genericClass, Includes: []string{"URI"}, Methods: genericMethods(), ClassMethods: builder, Constants: defaultPort(nil)},
		{Name: genericClass, Methods: vm.Methods{"initialize": vm.Func(9, 11, initialize)}},
		{Name: "URI::HTTP", Superclass: genericClass, Methods: httpMethods(), ClassMethods: builder, Constants: defaultPort(80)},
		{Name: "URI::HTTPS", Superclass: "URI::HTTP", Constants: defaultPort(443)},
		{Name: ftpClass, Superclass: genericClass, Methods: ftpMethods(), Constants: defaultPort(21)},
		{Name: fileClass, Superclass: genericClass, Constants: defaultPort(nil)},
		{Name: "URI::Error", Superclass: "StandardError"},
		{Name: invalidURI, Superclass: "URI::Error"},
		{Name: "URI::InvalidComponentError", Superclass: "URI::Error"},
		{Name: "URI::BadURIError", Superclass: "URI::Error"},
		{Name: parserClass, Methods: vm.Methods{
			"initialize": vm.Func(0, 1, func(c vm.Call) vm.Value {
				if len(c.Args) > 0 {
					c.Refuse("a parser of URIs with patterns of its own")
				}
				return nil
			}),
			"escape":      vm.Func(1, 2, escape),
			"unescape":    vm.Func(1, 2, unescape),
			"make_regexp": vm.Func(0, 1, makeRegexp),
		}},
	}
}

func moduleDefinition() vm.Definition {
	return vm.Definition{
		Name: "URI", IsModule: true,
		Constants: map[string]func(*vm.Machine) vm.Value{
			"Parser":         func(m *vm.Machine) vm.Value { return m.Class(parserClass) },
			"DEFAULT_PARSER": func(m *vm.Machine) vm.Value { return m.Freeze(vm.NewObject(m.Class(parserClass), nil)) },
		},
		ClassMethods: vm.Methods{
			"parse":  vm.Func(1, 1, func(c vm.Call) vm.Value { return parse(c.Machine, c.Args[0]) }),
			"regexp": vm.Func(0, 1, makeRegexp),
			"join": vm.Func(1, vm.Many, func(c vm.Call) vm.Value {
				joined := toURI(c.Machine, c.Args[0])
				for _, reference := range c.Args[1:] {
					joined = c.Send(joined, "merge", reference)
				}
				return joined
			}),
			"encode_www_form":           oneArgument(encodeForm),
			"decode_www_form":           oneArgument(decodeForm),
			"decode_www_form_component": oneArgument(decodeComponent),
			"encode_www_form_component": oneArgument(func(c vm.Call) vm.Value {
				return vm.NewEncoded(encodeComponent(c.Machine, c.Args[0]), vm.ASCII)
			}),
		},
	}
}

// oneArgument returns a method that refuses any encoding or options after its first argument.
func oneArgument(run func(c vm.Call) vm.Value) vm.Builtin {
	return vm.Func(1, 3, func(c vm.Call) vm.Value {
		if len(c.Args) > 1 {
			c.Refuse("URI.%s with an encoding or options", c.Name)
		}
		return run(c)
	})
}

func validText(c vm.Call) *vm.String {
	text, ok := c.Args[0].(*vm.String)
	if !ok || !text.IsValid() {
		c.Refuse("%s of what is no valid string", c.Name)
	}
	return text
}

func escape(c vm.Call) vm.Value {
	text := validText(c)
	if len(c.Args) == 1 {
		return vm.NewEncoded(escapes.PercentEncode(c.Machine, text.Text(), "-_.!~*'();/?:@&=+$,[]"), vm.ASCII)
	}
	unsafe := c.Args[1]
	if _, isPattern := unsafe.(*vm.Regexp); !isPattern {
		quoted := c.Send(c.Class("Regexp"), "quote", unsafe)
		unsafe = c.NewRegexp("["+c.Text(quoted)+"]", 0)
	}
	// The search is this method's own, so the caller's last match must outlive it.
	callersMatch := c.LastMatch()
	defer c.SetLastMatch(callersMatch)
	everyByte := vm.NewBlock(func(given vm.Arguments) vm.Value {
		const hexadecimal = "0123456789ABCDEF"
		var out []byte
		for _, next := range []byte(c.Text(given.Arg(0))) {
			out = append(out, '%', hexadecimal[next>>4], hexadecimal[next&15])
		}
		return vm.NewString(string(out))
	})
	escaped := c.SendWith(text, "gsub", vm.Arguments{Args: []vm.Value{unsafe}, Block: everyByte})
	return vm.NewEncoded(c.Text(escaped), vm.ASCII)
}

func unescape(c vm.Call) vm.Value {
	if len(c.Args) > 1 {
		c.Refuse("unescape with a pattern")
	}
	text := validText(c)
	plain := escapes.PercentDecode(c.Machine, text.Text())
	if text.Encoding == vm.ASCII && !vm.IsASCII(plain) {
		return vm.NewString(plain)
	}
	return vm.NewEncoded(plain, text.Encoding)
}

func encodeComponent(m *vm.Machine, v vm.Value) string {
	return escapes.FormEncode(m, m.ToS(v), "*-._")
}

func encodeForm(c vm.Call) vm.Value {
	form := vm.NewEncoded("", vm.ASCII)
	separator := ""
	add := func(field string) {
		c.CheckBytes(len(form.Text()) + len(field))
		c.Spend(1)
		c.SpendBytes(len(field))
		form.Append(separator + field)
		separator = "&"
	}
	for _, item := range c.ToArray(c.Send(c.Args[0], "to_a")).Items {
		pair := vm.Arguments{Args: c.Spread(item)}
		key := encodeComponent(c.Machine, pair.Arg(0))
		if pair.Arg(1) == nil {
			add(key)
			continue
		}
		values := c.Spread(pair.Arg(1))
		if len(values) == 0 {
			add("")
		}
		for _, v := range values {
			if v == nil {
				add("")
			} else {
				add(key + "=" + encodeComponent(c.Machine, v))
			}
		}
	}
	return form
}

func decodeField(m *vm.Machine, text string) string {
	return escapes.PercentDecode(m, strings.ReplaceAll(text, "+", " "))
}

func decodeComponent(c vm.Call) vm.Value {
	text := validText(c).Text()
	for i := range len(text) {
		_, isEscape := escapes.EscapedByte(text[i:])
		if text[i] == '%' && !isEscape {
			c.Raise("ArgumentError", "invalid %%-encoding")
		}
	}
	return vm.NewString(decodeField(c.Machine, text))
}

func decodeForm(c vm.Call) vm.Value {
	form := validText(c)
	if !form.IsASCII() {
		c.Raise("ArgumentError", "the input of URI.decode_www_form must be ASCII only string")
	}
	pairs := vm.NewArray()
	for rest := form.Text(); rest != ""; {
		var field string
		field, rest, _ = strings.Cut(rest, "&")
		key, v, _ := strings.Cut(field, "=")
		key = decodeField(c.Machine, key)
		v = decodeField(c.Machine, v)
		if !utf8.ValidString(key) || !utf8.ValidString(v) {
			c.Refuse("a form that is not in UTF-8")
		}
		c.CheckLength(len(pairs.Items) + 1)
		c.Spend(1)
		pairs.Items = append(pairs.Items, vm.NewStrings([]string{key, v}))
	}
	return pairs
}
