// Package rawtext handles text that need not be UTF-8, such as a file's name or a fact.
// The standard library would turn each stray byte into U+FFFD, and so make two such texts one.
package rawtext

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Show returns text for people to read, with each byte that is not UTF-8 written as in "caf\xe9".
func Show(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	var shown strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && size == 1 {
			fmt.Fprintf(&shown, `\x%02x`, text[0])
		} else {
			shown.WriteString(text[:size])
		}
		text = text[size:]
	}
	return shown.String()
}

// Map is [strings.Map] that keeps the bytes that are not UTF-8.
func Map(mapping func(rune) rune, text string) string {
	if utf8.ValidString(text) {
		return strings.Map(mapping, text)
	}
	var mapped strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && size == 1 {
			mapped.WriteByte(text[0])
		} else {
			mapped.WriteString(strings.Map(mapping, text[:size]))
		}
		text = text[size:]
	}
	return mapped.String()
}
