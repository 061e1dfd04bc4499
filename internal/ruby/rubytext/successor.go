package rubytext

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// Successor is Ruby's String#succ: the last letter or digit goes up, and carries to the left.
func Successor(text string) string {
	out := []byte(text)
	carried := -1
	for i := len(out) - 1; i >= 0; i-- {
		letter := lowerLetter(out[i])
		if !isDigit(out[i]) && (letter < 'a' || letter > 'z') {
			continue
		}
		// A carry crosses punctuation only from digit to digit, or from letter to letter.
		if carried > i+1 && isDigit(out[carried]) != isDigit(out[i]) {
			break
		}
		wrapped := strings.IndexByte("9zZ", out[i])
		if wrapped < 0 {
			out[i]++
			return string(out)
		}
		out[i] = "0aA"[wrapped]
		carried = i
	}
	if carried >= 0 {
		// The carry becomes a new first character: "zz" is followed by "aaa", and "99" by "100".
		return string(slices.Insert(out, carried, max(out[carried], '1')))
	}
	last, size := utf8.DecodeLastRuneInString(text)
	if size == 0 {
		return ""
	}
	return text[:len(text)-size] + string(last+1)
}
