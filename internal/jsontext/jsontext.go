// Package jsontext writes JSON strings, of which a catalog has tens of thousands, with no allocation.
package jsontext

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// AppendString appends one JSON string that holds the parts, one after another.
// In each, a run of bytes that are not UTF-8 becomes U+FFFD.
func AppendString(out []byte, parts ...string) []byte {
	out = append(out, '"')
	for _, text := range parts {
		out = appendEscaped(out, text)
	}
	return append(out, '"')
}

func appendEscaped(out []byte, text string) []byte {
	written, isValid := 0, false
	for i := range len(text) {
		c := text[i]
		if c-' ' < utf8.RuneSelf-' ' && c != '"' && c != '\\' {
			continue
		}
		if c >= utf8.RuneSelf {
			if isValid = isValid || utf8.ValidString(text[i:]); !isValid {
				return appendEscaped(out, strings.ToValidUTF8(text[written:], "\uFFFD"))
			}
			continue
		}
		out = append(out, text[written:i]...)
		written = i + 1
		if short := strings.IndexByte("\"\\\b\f\n\r\t", c); short >= 0 {
			out = append(out, '\\', `"\bfnrt`[short])
		} else {
			out = fmt.Appendf(out, `\u%04x`, c)
		}
	}
	return append(out, text[written:]...)
}
