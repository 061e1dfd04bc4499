package text

import (
	"slices"
	"strings"
	"unicode"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// noCode stands for no character.
const noCode = rune(-1)

func translationMethods() vm.Methods {
	return merge(
		withBang("tr", 2, 2, translate),
		withBang("tr_s", 2, 2, translate),
		withBang("delete", 1, vm.Many, func(c vm.Call, s *vm.String) *vm.String { return without(c, s, selection(c, s, c.Args)) }),
		withBang("squeeze", 0, vm.Many, squeeze),
		vm.Methods{"count": vm.Method(1, vm.Many, count)},
	)
}

// characterSet is an argument such as "a-z_" or "^0-9".
type characterSet struct {
	ranges  []codeRange
	negated bool
}

type codeRange struct{ first, last rune }

// parseSet reads an argument that is applied to the string s.
func parseSet(c vm.Call, s *vm.String, argument vm.Value, mayNegate bool) characterSet {
	source := c.ToString(argument)
	commonEncoding(c, s, source)
	c.Spend(len(read(c, source)))
	rest := slices.Collect(codes(source))
	var set characterSet
	if mayNegate && len(rest) > 1 && rest[0] == '^' {
		set.negated = true
		rest = rest[1:]
	}
	for len(rest) > 0 {
		if len(rest) > 1 && rest[0] == '\\' && (rest[1] == '\\' || rest[1] == '-' || rest[1] == '^') {
			rest = rest[1:]
		}
		next := codeRange{first: rest[0], last: rest[0]}
		rest = rest[1:]
		if len(rest) > 1 && rest[0] == '-' {
			next.last = rest[1]
			rest = rest[2:]
			if next.first == next.last && strings.HasPrefix(c.Name, "tr") {
				c.Refuse("%s with a range of one character, which Ruby 3.1.2 counts twice", c.Name)
			}
		}
		if next.first > next.last {
			// Ruby raises an error, but only if it gets as far as this range.
			c.Refuse("%s with a range of characters that runs backwards", c.Name)
		}
		set.ranges = append(set.ranges, next)
	}
	// Each character of the string is compared with each range.
	c.SpendBytes(len(read(c, s)) * len(set.ranges))
	return set
}

// position returns the last index of a character in the set with its ranges expanded, so that c is at 2 in "a-z". It is -1
// if the character is absent.
func (set characterSet) position(code rune) int {
	position := -1
	before := 0
	for _, r := range set.ranges {
		if r.first <= code && code <= r.last {
			position = before + int(code-r.first)
		}
		before += int(r.last-r.first) + 1
	}
	return position
}

// at returns the character at a position. The last one repeats for ever.
func (set characterSet) at(position int) rune {
	for _, r := range set.ranges {
		if position <= int(r.last-r.first) {
			return r.first + rune(position)
		}
		position -= int(r.last-r.first) + 1
	}
	return set.last()
}

func (set characterSet) last() rune { return set.ranges[len(set.ranges)-1].last }

func (set characterSet) has(code rune) bool {
	isListed := set.position(code) >= 0
	return isListed != set.negated
}

// selection returns a function that tests whether a character is in all the given sets.
func selection(c vm.Call, s *vm.String, arguments []vm.Value) func(rune) bool {
	const mayNegate = true
	sets := make([]characterSet, len(arguments))
	for i, argument := range arguments {
		sets[i] = parseSet(c, s, argument, mayNegate)
	}
	return func(code rune) bool {
		return !slices.ContainsFunc(sets, func(set characterSet) bool { return !set.has(code) })
	}
}

func count(c vm.Call, s *vm.String) vm.Value {
	isSelected := selection(c, s, c.Args)
	total := 0
	for code := range codes(s) {
		if isSelected(code) {
			total++
		}
	}
	return total
}

// without drops the characters that pass a test, which sees them in order.
func without(c vm.Call, s *vm.String, isDropped func(rune) bool) *vm.String {
	kept := make([]byte, 0, len(read(c, s)))
	for code := range codes(s) {
		if !isDropped(code) {
			kept = appendCode(kept, code, s.Encoding)
		}
	}
	return withEncodingOf(s, string(kept))
}

func squeeze(c vm.Call, s *vm.String) *vm.String {
	isSelected := selection(c, s, c.Args)
	previous := noCode
	return without(c, s, func(code rune) bool {
		repeats := code == previous
		previous = code
		return repeats && isSelected(code)
	})
}

// translate is tr, and tr_s, which also squeezes each run of a replacement into one character.
func translate(c vm.Call, s *vm.String) *vm.String {
	squeezes := strings.HasPrefix(c.Name, "tr_s")
	source := c.ToString(c.Args[0])
	target := c.ToString(c.Args[1])
	if s.Text() == "" {
		return copyOf(s)
	}
	const mayNegate = true
	from := parseSet(c, s, source, mayNegate)
	if target.Text() == "" {
		return without(c, s, from.has)
	}
	to := parseSet(c, s, target, !mayNegate)
	if commonEncoding(c, s, source) != s.Encoding || commonEncoding(c, s, target) != s.Encoding {
		c.Refuse("%s with characters of another encoding", c.Name)
	}
	if from.negated && (to.last() > unicode.MaxASCII || squeezes && !s.IsASCII()) {
		c.Refuse("%s with a negated set and characters beyond ASCII, which Ruby 3.1 garbles", c.Name)
	}
	translated := make([]byte, 0, len(s.Text()))
	previous := noCode
	changesNothing := true
	for code := range codes(s) {
		replacement := noCode
		if position := from.position(code); from.negated && position < 0 {
			replacement = to.last()
		} else if !from.negated && position >= 0 {
			replacement = to.at(position)
		}
		if replacement == noCode {
			translated = appendCode(translated, code, s.Encoding)
		} else if !squeezes || replacement != previous {
			translated = appendCode(translated, replacement, s.Encoding)
			changesNothing = false
		}
		previous = replacement
		c.CheckBytes(len(translated))
	}
	// Whether Ruby counts it as a change when a character is put in its own place depends on the string's history.
	if !changesNothing && c.Name[len(c.Name)-1] == '!' && string(translated) == s.Text() {
		c.Refuse("%s that replaces characters only with themselves", c.Name)
	}
	return withEncodingOf(s, string(translated))
}
