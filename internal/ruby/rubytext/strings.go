package rubytext

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/text/rawtext"
)

// expansion returns the letters that a ligature or a sharp s becomes when its case changes, or "".
func expansion(r rune) string {
	switch {
	case r == 'ß':
		return "ss"
	case r >= 'ﬀ' && r <= 'ﬆ':
		return [...]string{"ff", "fi", "fl", "ffi", "ffl", "st", "st"}[r-'ﬀ']
	}
	return ""
}

// Upcase is String#upcase.
func Upcase(text string) string {
	var upper strings.Builder
	upper.Grow(len(text))
	for i, r := range text {
		if rawtext.IsStray(text, i) {
			upper.WriteByte(text[i])
		} else if letters := expansion(r); letters != "" {
			upper.WriteString(strings.ToUpper(letters))
		} else {
			upper.WriteRune(unicode.ToUpper(r))
		}
	}
	return upper.String()
}

// Downcase is String#downcase.
func Downcase(text string) string {
	return rawtext.ToLower(strings.ReplaceAll(text, "İ", "i\u0307"))
}

// Capitalize is String#capitalize.
func Capitalize(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if letters := expansion(first); letters != "" {
		return Capitalize(letters + text[size:])
	}
	if size == 0 {
		return ""
	}
	return rawtext.Map(unicode.ToTitle, text[:size]) + Downcase(text[size:])
}

// Strip is String#strip.
func Strip(text string) string { return Lstrip(Rstrip(text)) }

// Lstrip is String#lstrip.
func Lstrip(text string) string { return strings.TrimLeft(text, Space+"\x00") }

// Rstrip is String#rstrip.
func Rstrip(text string) string { return strings.TrimRight(text, Space+"\x00") }

// Chomp is String#chomp: it drops one line ending.
func Chomp(text string) string { return strings.TrimSuffix(strings.TrimSuffix(text, "\n"), "\r") }

// Chop is String#chop: it drops the last character, or a final CRLF.
func Chop(text string) string {
	if rest, found := strings.CutSuffix(text, "\r\n"); found {
		return rest
	}
	_, size := utf8.DecodeLastRuneInString(text)
	return text[:len(text)-size]
}
