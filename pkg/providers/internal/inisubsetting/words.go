package inisubsetting

import (
	"slices"
	"strings"
)

// split cuts a text into words, at each character of the separator.
func (s *instance) split(text string) (words []string) {
	isSeparator := func(c rune) bool { return strings.ContainsRune(s.separator, c) }
	for word := range strings.FieldsFuncSeq(text, isSeparator) {
		words = append(words, strings.TrimSpace(word))
	}
	return words
}

// valueIsSeparateWord reports whether a value is a word of its own, as in "--log /var/log/a".
func (s *instance) valueIsSeparateWord() bool {
	return s.valueSeparator != "" && strings.ContainsAny(s.valueSeparator[len(s.valueSeparator)-1:], s.separator)
}

// group turns words into parts. Most parts are one word, but this resource's own part is several if it contains the separator.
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
	name := s.split(s.name + s.valueSeparator)
	if s.valueIsSeparateWord() && startsWith(words, name) {
		mostWords := max(1, len(s.split(s.value)))
		value := valueOf(s.name, words[len(name):], mostWords)
		if len(value) == 0 {
			return s.name, len(name)
		}
		return s.name + s.valueSeparator + strings.Join(value, s.separator), len(name) + len(value)
	}
	if len(name) > 1 && len(words) >= len(name) {
		if joined := strings.Join(words[:len(name)], s.separator); s.isOurs(joined) {
			return joined, len(name)
		}
	}
	return words[0], 1
}

func startsWith(words, start []string) bool {
	return len(start) > 0 && len(words) >= len(start) && slices.Equal(words[:len(start)], start)
}

// valueOf returns the words that are the value of a name, given the words that follow the name. The next option is never one of them.
func valueOf(name string, following []string, most int) []string {
	value := following[:min(most, len(following))]
	if next := slices.IndexFunc(value, isOption); next >= 0 && isOption(name) {
		return value[:next]
	}
	return value
}

// isOption reports whether a word is a command-line option. A negative number is not, and neither is a lone dash.
func isOption(word string) bool {
	return strings.HasPrefix(word, "-") && strings.Trim(word[1:], "0123456789.") != ""
}
