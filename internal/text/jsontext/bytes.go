package jsontext

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/text/rawtext"
)

// strayBase, added to a byte that is not UTF-8, gives the code of its escape.
const strayBase = 0xdc00

// escapeLength is the length of an escape such as \u00e9.
const escapeLength = 6

// appendWithStrayBytes is appendEscaped for a text that has bytes that are not UTF-8.
func appendWithStrayBytes(out []byte, text string) []byte {
	start := 0
	for i := range text {
		if rawtext.IsStray(text, i) {
			out = appendEscaped(out, text[start:i])
			out = fmt.Appendf(out, `\u%04x`, strayBase+int(text[i]))
			start = i + 1
		}
	}
	return appendEscaped(out, text[start:])
}

// Unquote returns the text of a JSON string that is known to be well formed. Bytes that are not UTF-8 stay as they are.
func Unquote(quoted []byte) string {
	rest := string(quoted[1 : len(quoted)-1])
	text := make([]byte, 0, len(rest))
	for {
		at := strings.IndexByte(rest, '\\')
		if at < 0 {
			return string(append(text, rest...))
		}
		text = append(text, rest[:at]...)
		rest = rest[at:]
		if rest[1] == 'u' {
			text, rest = appendCoded(text, rest)
		} else {
			// The two strings list, in the same order, the escaped characters and the letters that stand for them.
			which := strings.IndexByte(`"\/bfnrt`, rest[1])
			text = append(text, "\"\\/\b\f\n\r\t"[which])
			rest = rest[2:]
		}
	}
}

// appendCoded decodes the \u escape, or the surrogate pair of escapes, at the start of rest, and appends the result.
func appendCoded(text []byte, rest string) ([]byte, string) {
	code := codeOf(rest)
	rest = rest[escapeLength:]
	if pair := utf16.DecodeRune(code, codeOf(rest)); pair != utf8.RuneError {
		return utf8.AppendRune(text, pair), rest[escapeLength:]
	}
	switch {
	case code >= strayBase+0x80 && code <= strayBase+0xff:
		return append(text, byte(code-strayBase)), rest
	case utf16.IsSurrogate(code):
		// Half of a surrogate pair is not a character. Ruby writes it as three bytes all the same, by the rules of UTF-8.
		return append(text, 0xe0|byte(code>>12), 0x80|byte(code>>6)&0x3f, 0x80|byte(code)&0x3f), rest
	}
	return utf8.AppendRune(text, code), rest
}

// codeOf returns the code of the escape at the start of a text, or 0 if there is none.
func codeOf(text string) rune {
	if !strings.HasPrefix(text, `\u`) {
		return 0
	}
	// The string is known to be well formed, so parsing cannot fail.
	code, _ := strconv.ParseUint(text[2:escapeLength], 16, 16)
	return rune(code)
}
