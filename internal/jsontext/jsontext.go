// Package jsontext writes JSON strings, of which a catalog has tens of thousands, with no allocation.
package jsontext

import (
	"encoding/binary"
	"fmt"
	"math/bits"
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

// plainUntil returns the position of the next byte that is not printable ASCII or needs an escape, or else the length.
func plainUntil(text string, i int) int {
	// Eight bytes are tested at once: a byte's top bit comes out set if a subtraction takes it below zero.
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(text); i += 8 {
		w := binary.LittleEndian.Uint64([]byte(text[i : i+8]))
		if found := (w | (w - ones*' ') | ((w ^ ones*'"') - ones) | ((w ^ ones*'\\') - ones)) & tops; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(text) && text[i]-' ' < utf8.RuneSelf-' ' && text[i] != '"' && text[i] != '\\' {
		i++
	}
	return i
}

func appendEscaped(out []byte, text string) []byte {
	written, isValid := 0, false
	for i := plainUntil(text, 0); i < len(text); i = plainUntil(text, i+1) {
		c := text[i]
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
