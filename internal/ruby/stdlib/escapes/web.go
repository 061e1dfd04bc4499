package escapes

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

func webDefinitions() []vm.Definition {
	return []vm.Definition{
		{Name: "CGI", ClassMethods: vm.Methods{
			"escape": vm.Func(1, 1, func(c vm.Call) vm.Value {
				text := c.ToString(c.Args[0])
				return vm.NewEncoded(FormEncode(c.Machine, text.Text(), "-._~"), text.Encoding)
			}),
			"unescape":                 vm.Func(1, 1, unescapeForm),
			"escapeHTML escape_html h": vm.Func(1, 1, func(c vm.Call) vm.Value { return escapeHTML(c.Machine, c.ToString(c.Args[0])) }),
		}},
		{Name: "ERB", Constants: map[string]func(*vm.Machine) vm.Value{
			// This constant is private in Ruby, so the list of known names lacks it.
			"VERSION": func(m *vm.Machine) vm.Value { return m.Refuse("ERB::VERSION") },
		}},
		{Name: "ERB::Util", IsModule: true, Functions: vm.Methods{
			"html_escape h": vm.Func(1, 1, func(c vm.Call) vm.Value { return escapeHTML(c.Machine, c.Stringify(c.Args[0])) }),
			"url_encode u": vm.Func(1, 1, func(c vm.Call) vm.Value {
				return vm.NewEncoded(PercentEncode(c.Machine, c.ToS(c.Args[0]), "-._~"), vm.Binary)
			}),
		}},
	}
}

func escapeHTML(m *vm.Machine, text *vm.String) vm.Value {
	charge(m, text.Text(), len("&quot;"))
	entities := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&quot;", "'", "&#39;")
	return vm.NewEncoded(entities.Replace(text.Text()), text.Encoding)
}

func unescapeForm(c vm.Call) vm.Value {
	source := c.ToString(c.Args[0])
	text := PercentDecode(c.Machine, strings.ReplaceAll(source.Text(), "+", " "))
	if utf8.ValidString(text) {
		return vm.NewString(text)
	}
	return vm.NewEncoded(text, source.Encoding)
}

// PercentEncode writes each byte as %XX, unless it is a letter, a digit or one of the characters in kept.
func PercentEncode(m *vm.Machine, text, kept string) string {
	const digits = "0123456789ABCDEF"
	charge(m, text, len("%XX"))
	out := make([]byte, 0, len(text))
	for _, next := range []byte(text) {
		if isAlphanumeric(next) || strings.IndexByte(kept, next) >= 0 {
			out = append(out, next)
		} else {
			out = append(out, '%', digits[next>>4], digits[next&15])
		}
	}
	return string(out)
}

// FormEncode is [PercentEncode], except that a space becomes a plus.
func FormEncode(m *vm.Machine, text, kept string) string {
	return strings.ReplaceAll(PercentEncode(m, text, kept+" "), " ", "+")
}

// EscapedByte reads the %XX that starts text, if there is one.
func EscapedByte(text string) (byte, bool) {
	if len(text) < len("%XX") || text[0] != '%' {
		return 0, false
	}
	number, err := strconv.ParseUint(text[1:3], 16, 8)
	return byte(number), err == nil
}

// PercentDecode turns each %XX into its byte. Any other percent sign stays.
func PercentDecode(m *vm.Machine, text string) string {
	m.SpendBytes(len(text))
	out := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		next, isEscape := EscapedByte(text[i:])
		if isEscape {
			i += len("XX")
		} else {
			next = text[i]
		}
		out = append(out, next)
	}
	return string(out)
}
