package rubytext

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Space is the characters that Ruby counts as white space.
const Space = " \t\n\v\f\r"

// These bound the width of one field and the size of a result, so that a short format cannot use up the memory.
const (
	maxWidth  = 1 << 20
	maxResult = 256 << 20
)

var errTooWide = fmt.Errorf("the format goes past the limit of %d characters a field, or %d MiB in all", maxWidth, maxResult>>20)

func oneOf(c byte, set string) bool { return strings.IndexByte(set, c) >= 0 }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// lowerLetter returns an ASCII letter in lower case. It makes no letter of any other byte.
func lowerLetter(c byte) byte { return c | 0x20 }

// leadingNumber reads the digits that start text. A huge number comes back as the largest int32.
func leadingNumber(text string) (n int, rest string, found bool) {
	rest = strings.TrimLeft(text, "0123456789")
	n, _ = strconv.Atoi(text[:len(text)-len(rest)])
	return min(n, math.MaxInt32), rest, len(rest) < len(text)
}

func padLeft(text string, width int, padding string) string {
	return strings.Repeat(padding, max(width-utf8.RuneCountInString(text), 0)) + text
}
