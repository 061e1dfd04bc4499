package text

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/ruby/core/numbers"
	"github.com/bunraku-project/bunraku/internal/ruby/rubytext"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

func conversionMethods() vm.Methods {
	return vm.Methods{
		"to_s to_str": vm.Method(0, 0, func(c vm.Call, s *vm.String) vm.Value {
			if c.ClassOf(s).Name() != "String" {
				return copyOf(s)
			}
			return s
		}),
		"to_sym intern": vm.Method(0, 0, toSymbol),
		"to_i": vm.Method(0, 1, func(c vm.Call, s *vm.String) vm.Value {
			if len(c.Args) == 0 {
				return leadingInteger(c, s, 10)
			}
			return leadingInteger(c, s, c.ToInt(c.Args[0]))
		}),
		"hex": vm.Method(0, 0, func(c vm.Call, s *vm.String) vm.Value { return leadingInteger(c, s, 16) }),
		"oct": vm.Method(0, 0, func(c vm.Call, s *vm.String) vm.Value {
			// A prefix such as 0x takes the place of the base.
			digits := strings.TrimLeft(s.Text(), rubytext.Space+"+-")
			if strings.HasPrefix(digits, "0") {
				return leadingInteger(c, s, 0)
			}
			return leadingInteger(c, s, 8)
		}),
		"to_f": vm.Method(0, 0, func(c vm.Call, s *vm.String) vm.Value {
			if strings.HasPrefix(s.Text(), "0x") {
				return 0.0
			}
			x, _, _ := numbers.ScanFloat(c.Machine, s.Text())
			return x
		}),
		"ord": vm.Method(0, 0, func(c vm.Call, s *vm.String) vm.Value {
			mustBeValid(c, s)
			for code := range codes(s) {
				return int(code)
			}
			return c.Raise("ArgumentError", "empty string")
		}),
		"sum":     vm.Method(0, 1, checksum),
		"inspect": vm.Method(0, 0, func(c vm.Call, s *vm.String) vm.Value { return vm.NewString(inspect(c, s)) }),
		"dump": vm.Method(0, 0, func(c vm.Call, s *vm.String) vm.Value {
			return withEncodingOf(s, quoteInASCII(c, s.Text(), s.Encoding))
		}),
		"crypt":   vm.Method(1, 1, hashPassword),
		"unpack":  vm.Method(1, 2, unpack),
		"unpack1": vm.Method(1, 2, unpackFirst),
	}
}

func toSymbol(c vm.Call, s *vm.String) vm.Value {
	if !s.IsValid() {
		c.Raise("EncodingError", "invalid symbol in encoding %s :%s", encodingName(s.Encoding), inspect(c, s))
	}
	if s.Encoding == vm.Binary && !s.IsASCII() {
		c.Refuse("a symbol of binary data")
	}
	return vm.Symbol(s.Text())
}

func leadingInteger(c vm.Call, s *vm.String, base int) vm.Value {
	if n, _ := numbers.ScanInteger(c.Machine, s.Text(), base); n != nil {
		return n
	}
	return 0
}

func checksum(c vm.Call, s *vm.String) vm.Value {
	bits := 16
	if len(c.Args) > 0 {
		bits = c.ToInt(c.Args[0])
	}
	c.SpendBytes(len(s.Text()))
	sum := 0
	for code := range codes(bytesOf(s)) {
		sum += int(code)
	}
	if bits <= 0 {
		return sum
	}
	return sum & (1<<bits - 1)
}

// maxEscapeBytes is how long the escape of one byte can be, as in \u0001.
const maxEscapeBytes = 6

func inspect(c vm.Call, s *vm.String) string {
	if s.Encoding != vm.UTF8 {
		return quoteInASCII(c, s.Text(), s.Encoding)
	}
	reserve(c, maxEscapeBytes, len(s.Text()))
	if !strings.ContainsAny(s.Text(), "\x7f\u0085") {
		return rubytext.Quote(s.Text())
	}
	// Quote follows a later Ruby, which writes these two characters differently.
	replacer := strings.NewReplacer(`\\`, `\\`, `\x7F`, `\u007F`, `\u0085`, "\u0085")
	return replacer.Replace(rubytext.Quote(s.Text()))
}

// quoteInASCII is String#dump, which escapes every character that is not printable ASCII.
func quoteInASCII(c vm.Call, text string, encoding vm.Encoding) string {
	reserve(c, maxEscapeBytes, len(text))
	quoted := []byte{'"'}
	for text != "" {
		code := rune(text[0])
		size := 1
		if encoding == vm.UTF8 {
			code, size = utf8.DecodeRuneInString(text)
		}
		// These characters have an escape of one letter, which is at the same place in the list below.
		short := strings.IndexByte("\"\\\n\r\t\f\v\b\a\x1b", text[0])
		switch {
		case short >= 0:
			quoted = append(quoted, '\\', `"\nrtfvbae`[short])
		case code == '#' && len(text) > 1 && strings.ContainsAny(text[1:2], "{$@"):
			quoted = append(quoted, `\#`...)
		case code >= ' ' && code <= '~':
			quoted = append(quoted, text[0])
		case size == 1:
			quoted = fmt.Appendf(quoted, `\x%02X`, text[0])
		case code > 0xffff:
			quoted = fmt.Appendf(quoted, `\u{%X}`, code)
		default:
			quoted = fmt.Appendf(quoted, `\u%04X`, code)
		}
		text = text[size:]
	}
	return string(append(quoted, '"'))
}
