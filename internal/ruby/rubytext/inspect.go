package rubytext

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// ToS returns the result of Ruby's to_s on the object that stands for v.
func ToS(v value.Value) string {
	switch v := v.(type) {
	case value.Array, *value.Hash:
		return Inspect(v)
	case value.Regexp:
		literal := v.String()
		return "(?-mix:" + literal[1:len(literal)-1] + ")"
	}
	return v.String()
}

// Inspect returns the result of Ruby's inspect, as of Ruby 3.3.
func Inspect(v value.Value) string {
	var parts []string
	switch v := v.(type) {
	case value.Undef:
		return "nil"
	case value.Default:
		return ":default"
	case value.String:
		return Quote(string(v))
	case value.Sensitive:
		return "#<" + v.String() + ">"
	case value.Array:
		for _, element := range v {
			parts = append(parts, Inspect(element))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case *value.Hash:
		for key, element := range v.All() {
			parts = append(parts, Inspect(key)+"=>"+Inspect(element))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return v.String()
}

// Quote is String#inspect.
func Quote(text string) string {
	var out strings.Builder
	out.WriteByte('"')
	for i := 0; i < len(text); {
		c, size := utf8.DecodeRuneInString(text[i:])
		// These characters have an escape of one letter, which is at the same place in the list below.
		short := strings.IndexRune("\"\\\n\r\t\f\v\b\a\x1b", c)
		switch {
		case short >= 0:
			out.WriteByte('\\')
			out.WriteByte(`"\nrtfvbae`[short])
		case c == '#' && i+1 < len(text) && strings.IndexByte("{$@", text[i+1]) >= 0:
			out.WriteString(`\#`)
		case c == utf8.RuneError && size == 1, c == 0x7f:
			fmt.Fprintf(&out, `\x%02X`, text[i])
		case unicode.IsGraphic(c) || unicode.In(c, unicode.Cf, unicode.Co):
			out.WriteRune(c)
		case c > 0xffff:
			fmt.Fprintf(&out, `\u{%X}`, c)
		default:
			fmt.Fprintf(&out, `\u%04X`, c)
		}
		i += size
	}
	out.WriteByte('"')
	return out.String()
}

// Join is Array#join: nested arrays are joined in place.
func Join(elements value.Array, separator string) string {
	parts := make([]string, len(elements))
	for i, element := range elements {
		if nested, ok := element.(value.Array); ok {
			parts[i] = Join(nested, separator)
		} else {
			parts[i] = ToS(element)
		}
	}
	return strings.Join(parts, separator)
}
