package ruby

import (
	"slices"
	"strings"
	"unicode"

	"github.com/bunraku-project/bunraku/internal/rubytext"
)

// characters spells out a set such as "a-z_", and says if it started with ^.
func (c *call) characters(spec string, negatable bool) (members []rune, negated bool) {
	runes := []rune(spec)
	if negated = negatable && len(runes) > 1 && runes[0] == '^'; negated {
		runes = runes[1:]
	}
	for i := 0; i < len(runes); i++ {
		if runes[i] == '\\' && i+1 < len(runes) && strings.ContainsRune(`\-^`, runes[i+1]) {
			i++
		}
		first, last := runes[i], runes[i]
		if i+2 < len(runes) && runes[i+1] == '-' {
			last, i = runes[i+2], i+2
		}
		if last < first {
			c.raise("ArgumentError", "the range %c-%c runs backwards", first, last)
		}
		c.spend(int(last-first) + 1)
		for r := first; r <= last; r++ {
			members = append(members, r)
		}
	}
	return members, negated
}

// places maps each member to where it last stands.
func places(members []rune) map[rune]int {
	index := make(map[rune]int, len(members))
	for i, r := range members {
		index[r] = i
	}
	return index
}

// characterSets tests for being in every set that the arguments name.
func (c *call) characterSets() func(rune) bool {
	var tests []func(rune) bool
	for i := range max(len(c.args), 1) {
		members, negated := c.characters(c.text(i), true)
		index := places(members)
		tests = append(tests, func(r rune) bool {
			_, found := index[r]
			return found != negated
		})
	}
	return func(r rune) bool {
		return !slices.ContainsFunc(tests, func(test func(rune) bool) bool { return !test(r) })
	}
}

// translate is tr, tr_s, delete and squeeze.
func (c *call) translate(text string) string {
	const dropped = -1
	name := strings.TrimSuffix(c.name, "!")
	chosen, replace := func(rune) bool { return true }, func(r rune) rune { return r }
	switch {
	case name == "delete":
		chosen, replace = c.characterSets(), func(rune) rune { return dropped }
	case name == "squeeze" && c.has(0):
		chosen = c.characterSets()
	case name != "squeeze":
		from, negated := c.characters(c.text(0), true)
		to, _ := c.characters(c.text(1), false)
		index := places(from)
		chosen = func(r rune) bool {
			_, found := index[r]
			return found != negated
		}
		replace = func(r rune) rune {
			if len(to) == 0 {
				return dropped
			}
			if negated {
				return to[len(to)-1]
			}
			return to[min(index[r], len(to)-1)]
		}
	}
	c.spend(len(text) / bytesPerStep)
	previous := rune(dropped)
	return strings.Map(func(r rune) rune {
		if !chosen(r) {
			previous = dropped
			return r
		}
		if r = replace(r); r == previous && (name == "squeeze" || name == "tr_s") {
			return dropped
		}
		previous = r
		return r
	}, text)
}

func isAlphanumeric(r rune) bool {
	return r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r))
}

// successor is String#succ.
func (in *interp) successor(text string) string {
	if text == "" {
		return ""
	}
	if !isASCII(text) || !strings.ContainsFunc(text, isAlphanumeric) {
		in.refuse("String#succ on text with no letter or digit, or beyond ASCII")
	}
	return rubytext.Successor(text)
}

func shellEscape(text string) string {
	if text == "" {
		return "''"
	}
	var out strings.Builder
	for _, r := range text {
		switch {
		case r == '\n':
			out.WriteString("'\n'")
		case isAlphanumeric(r) || strings.ContainsRune("_-.,:+/@", r):
			out.WriteRune(r)
		default:
			out.WriteString(`\` + string(r))
		}
	}
	return out.String()
}
