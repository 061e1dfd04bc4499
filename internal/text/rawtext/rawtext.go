// Package rawtext handles text that need not be UTF-8, such as a file's name or a fact.
// The standard library would turn each stray byte, one that is not UTF-8, into U+FFFD, and so make different texts equal.
package rawtext

import (
	"fmt"
	"io/fs"
	"strings"
	"unicode"
	"unicode/utf8"
)

// IsStray reports whether the character that starts at a position is a byte that is not UTF-8.
func IsStray(text string, at int) bool {
	r, size := utf8.DecodeRuneInString(text[at:])
	return r == utf8.RuneError && size == 1
}

// Show returns text for people to read, with each byte that is not UTF-8 written as in "caf\xe9".
func Show(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	var shown strings.Builder
	for i, r := range text {
		if IsStray(text, i) {
			fmt.Fprintf(&shown, `\x%02x`, text[i])
		} else {
			shown.WriteRune(r)
		}
	}
	return shown.String()
}

// Map replaces each character of a text, and keeps the bytes that are not UTF-8.
func Map(mapping func(rune) rune, text string) string {
	var mapped strings.Builder
	for i, r := range text {
		if IsStray(text, i) {
			mapped.WriteByte(text[i])
		} else {
			mapped.WriteRune(mapping(r))
		}
	}
	return mapped.String()
}

// ToLower is [strings.ToLower] that keeps the bytes that are not UTF-8.
func ToLower(text string) string {
	if utf8.ValidString(text) {
		return strings.ToLower(text)
	}
	return Map(unicode.ToLower, text)
}

// Slice returns the characters of a text from one count up to another. A byte that is not UTF-8 counts as one.
func Slice(text string, from, to int) string {
	start := len(text)
	count := 0
	for i := range text {
		if count == from {
			start = i
		}
		if count == to {
			return text[start:i]
		}
		count++
	}
	return text[start:]
}

// IsValidPath is [fs.ValidPath] for a path that need not be UTF-8.
func IsValidPath(path string) bool { return fs.ValidPath(strings.ToValidUTF8(path, "?")) }
