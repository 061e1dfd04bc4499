// Package jsontext writes and reads JSON strings, and loses no byte of a text that is not UTF-8.
// A catalog has tens of thousands of strings, so writing one allocates nothing.
package jsontext

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// AppendString appends one JSON string that holds the parts, one after another.
// A byte that is not UTF-8 is written as one of the escapes \udc80 to \udcff, which no
// character has to itself. [Unquote] gives the byte back, as Python's "surrogateescape" does.
func AppendString(out []byte, parts ...string) []byte {
	out = append(out, '"')
	for _, text := range parts {
		out = appendEscaped(out, text)
	}
	return append(out, '"')
}

// plainUntil returns the position of the next byte that is not printable ASCII or needs an escape, or else the length.
func plainUntil(text string, i int) int {
	for i < len(text) && text[i] >= ' ' && text[i] < utf8.RuneSelf && text[i] != '"' && text[i] != '\\' {
		i++
	}
	return i
}

// appendEscaped appends a text as it stands between the quotes of a JSON string.
func appendEscaped(out []byte, text string) []byte {
	written := 0
	isValid := false
	for i := plainUntil(text, 0); i < len(text); i = plainUntil(text, i+1) {
		c := text[i]
		if c >= utf8.RuneSelf {
			// The rest of the text is checked only once, at its first byte that is not ASCII.
			isValid = isValid || utf8.ValidString(text[i:])
			if !isValid {
				return appendWithStrayBytes(out, text[written:])
			}
			continue
		}
		out = append(out, text[written:i]...)
		written = i + 1
		// The two strings list, in the same order, the escaped characters and the letters that stand for them.
		if short := strings.IndexByte("\"\\\b\f\n\r\t", c); short >= 0 {
			out = append(out, '\\', `"\bfnrt`[short])
		} else {
			out = fmt.Appendf(out, `\u%04x`, c)
		}
	}
	return append(out, text[written:]...)
}
