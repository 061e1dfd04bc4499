package terminal

import (
	"fmt"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// EscapeJSON returns JSON of the same meaning that is safe on a terminal. An encoder
// escapes only ASCII's controls, and terminals also obey those from U+0080 to U+009F.
func EscapeJSON(encoded []byte) []byte {
	safe := make([]byte, 0, len(encoded)+1)
	// A byte that is not UTF-8 becomes U+FFFD, as it would for a decoder.
	for _, r := range string(encoded) {
		if r <= '~' || unicode.IsGraphic(r) {
			safe = utf8.AppendRune(safe, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			safe = fmt.Appendf(safe, `\u%04x`, unit)
		}
	}
	return safe
}
