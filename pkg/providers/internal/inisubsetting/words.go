package inisubsetting

import (
	"slices"
	"strings"
)

// split cuts a text into words, at each character of the separator.
func (s *instance) split(text string) (words []string) {
	for word := range strings.FieldsFuncSeq(text, func(c rune) bool { return strings.ContainsRune(s.between, c) }) {
		words = append(words, strings.TrimSpace(word))
	}
	return words
}

// valueStandsApart reports whether a value is a word of its own, as in "--log /var/log/a".
func (s *instance) valueStandsApart() bool {
	return s.beforeValue != "" && strings.ContainsAny(s.beforeValue[len(s.beforeValue)-1:], s.between)
}

// group makes one part of the words of this subsetting, which are several if it has the separator in it.
func (s *instance) group(words []string) (parts []string) {
	for len(words) > 0 {
		part, length := s.firstPart(words)
		parts = append(parts, part)
		words = words[length:]
	}
	return parts
}

// firstPart returns the part with which some words begin, and how many of them it takes.
func (s *instance) firstPart(words []string) (part string, length int) {
	if wanted := s.split(s.text()); s.hasValue && startsWith(words, wanted) {
		return s.text(), len(wanted)
	}
	name := s.split(s.name + s.beforeValue)
	if s.valueStandsApart() && startsWith(words, name) {
		value := valueOf(s.name, words[len(name):], max(1, len(s.split(s.value))))
		if len(value) == 0 {
			return s.name, len(name)
		}
		return s.name + s.beforeValue + strings.Join(value, s.between), len(name) + len(value)
	}
	if len(name) > 1 && len(words) >= len(name) {
		if joined := strings.Join(words[:len(name)], s.between); s.isOurs(joined) {
			return joined, len(name)
		}
	}
	return words[0], 1
}

func startsWith(words, start []string) bool {
	return len(start) > 0 && len(words) >= len(start) && slices.Equal(words[:len(start)], start)
}

// valueOf returns the words that are the value of a name, given those that follow it. The next option is never one of them.
func valueOf(name string, following []string, most int) []string {
	value := following[:min(most, len(following))]
	if next := slices.IndexFunc(value, isOption); next >= 0 && isOption(name) {
		return value[:next]
	}
	return value
}

// isOption does not take a negative number, or the lone dash of standard input, for an option.
func isOption(word string) bool {
	return strings.HasPrefix(word, "-") && strings.Trim(word[1:], "0123456789.") != ""
}
