package text

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
	"github.com/bunraku-project/bunraku/pkg/value/rubyregexp"
)

const (
	allFlags = rubyregexp.IgnoreCase | rubyregexp.Extended | rubyregexp.Multiline
	// fixedEncoding is the option of a pattern that holds more than ASCII.
	fixedEncoding = int(rubyregexp.FixedEncoding)
)

func regexpDefinition() vm.Definition {
	number := func(n int) func(*vm.Machine) vm.Value { return func(*vm.Machine) vm.Value { return n } }
	return vm.Definition{
		Name: "Regexp",
		Constants: constants{
			"IGNORECASE": number(int(rubyregexp.IgnoreCase)), "EXTENDED": number(int(rubyregexp.Extended)),
			"MULTILINE": number(int(rubyregexp.Multiline)), "FIXEDENCODING": number(fixedEncoding), "NOENCODING": number(32),
		},
		ClassMethods: vm.Methods{
			"new compile":  vm.Method(1, 3, newRegexp),
			"escape quote": vm.Func(1, 1, func(c vm.Call) vm.Value { return escape(c, c.Args[0]) }),
			"union":        vm.Func(0, vm.Many, union),
			"last_match": vm.Func(0, 1, func(c vm.Call) vm.Value {
				match := c.LastMatch()
				if match == nil || len(c.Args) == 0 {
					return orNil(match)
				}
				return group(c, match, c.Args[0])
			}),
		},
		Methods: merge(matchingMethods(), descriptionMethods()),
	}
}

func matchingMethods() vm.Methods {
	return vm.Methods{
		"=~": vm.Method(1, 1, func(c vm.Call, pattern *vm.Regexp) vm.Value {
			if c.Args[0] == nil {
				c.SetLastMatch(nil)
				return nil
			}
			return matchIndex(c, pattern, subject(c, c.Args[0]))
		}),
		"===": vm.Method(1, 1, func(c vm.Call, pattern *vm.Regexp) vm.Value {
			s := symbolText(c.Args[0])
			if s == nil {
				s = c.TryString(c.Args[0])
			}
			if s == nil {
				c.SetLastMatch(nil)
				return false
			}
			return spanOf(c, search(c, pattern, s, 0)).start >= 0
		}),
		"match": vm.Method(1, 2, func(c vm.Call, pattern *vm.Regexp) vm.Value {
			if c.Args[0] == nil {
				c.SetLastMatch(nil)
				return nil
			}
			return matchFrom(c, pattern, subject(c, c.Args[0]))
		}),
		"match?": vm.Method(1, 2, func(c vm.Call, pattern *vm.Regexp) vm.Value {
			return c.Args[0] != nil && isMatching(c, pattern, subject(c, c.Args[0]))
		}),
	}
}

func descriptionMethods() vm.Methods {
	return vm.Methods{
		"to_s":    vm.Method(0, 0, patternToS),
		"source":  vm.Method(0, 0, sourceOf),
		"inspect": vm.Method(0, 0, inspectPattern),
		"names":   vm.Method(0, 0, func(_ vm.Call, pattern *vm.Regexp) vm.Value { return groupNames(pattern.Compiled) }),
		"hash":    vm.Func(0, 0, func(c vm.Call) vm.Value { return c.HashCode(c.Self) }),
		"casefold?": vm.Method(0, 0, func(_ vm.Call, pattern *vm.Regexp) vm.Value {
			return pattern.Compiled.Flags()&rubyregexp.IgnoreCase != 0
		}),
		"fixed_encoding?": vm.Method(0, 0, func(c vm.Call, pattern *vm.Regexp) vm.Value { return isFixed(c, pattern) }),
		"options": vm.Method(0, 0, func(c vm.Call, pattern *vm.Regexp) vm.Value {
			if isFixed(c, pattern) {
				return int(pattern.Compiled.Flags()) | fixedEncoding
			}
			return int(pattern.Compiled.Flags())
		}),
		"== eql?": vm.Method(1, 1, func(c vm.Call, pattern *vm.Regexp) vm.Value {
			other, ok := c.Args[0].(*vm.Regexp)
			return ok && isSamePattern(c, pattern.Compiled, other.Compiled)
		}),
		"named_captures": vm.Method(0, 0, func(c vm.Call, pattern *vm.Regexp) vm.Value {
			numbers := vm.NewHash()
			for i, name := range pattern.Compiled.GroupNames() {
				key := asciiIfPossible(name)
				list, found := numbers.Get(c.Machine, key)
				if !found {
					list = vm.NewArray()
					numbers.Set(c.Machine, key, list)
				}
				push(c, list.(*vm.Array), i+1)
			}
			return numbers
		}),
	}
}

// sourceOf is Regexp#source, which is UTF-8 if the pattern can only be UTF-8.
func sourceOf(c vm.Call, pattern *vm.Regexp) vm.Value {
	source := c.SourceOf(pattern.Compiled)
	if pattern.Compiled.Flags()&rubyregexp.FixedEncoding != 0 || escapesBeyondASCII(source) {
		return vm.NewString(source)
	}
	return asciiIfPossible(source)
}

// escapesBeyondASCII reports whether a pattern has a \u escape for a character that is not ASCII.
func escapesBeyondASCII(source string) bool {
	withoutBackslashPairs := strings.ReplaceAll(source, `\\`, "")
	for _, escape := range strings.Split(withoutBackslashPairs, `\u`)[1:] {
		digits := escape[:min(4, len(escape))]
		if list, inBraces := strings.CutPrefix(escape, "{"); inBraces {
			digits, _, _ = strings.Cut(list, "}")
		}
		for field := range strings.FieldsSeq(digits) {
			if code, _ := strconv.ParseUint(field, 16, 32); code > unicode.MaxASCII {
				return true
			}
		}
	}
	return false
}

func isSamePattern(c vm.Call, a, b *rubyregexp.Regexp) bool {
	return c.SourceOf(a) == c.SourceOf(b) && a.Flags() == b.Flags()
}

func groupNames(pattern *rubyregexp.Regexp) *vm.Array {
	names := vm.NewArray()
	for _, name := range pattern.Names() {
		names.Items = append(names.Items, asciiIfPossible(name))
	}
	return names
}

// isFixed is Regexp#fixed_encoding?.
func isFixed(c vm.Call, pattern *vm.Regexp) bool {
	if pattern.Compiled.Flags()&rubyregexp.FixedEncoding != 0 {
		return true
	}
	source := pattern.Compiled.Source()
	for _, escape := range []string{`\u`, `\x`, `\p`, `\P`, `\2`, `\3`} {
		if strings.Contains(source, escape) {
			c.Refuse("the encoding of a pattern with the escape %s", escape)
		}
	}
	return !vm.IsASCII(source)
}

// symbolText returns the text of a symbol, or nil for anything else.
func symbolText(v vm.Value) *vm.String {
	if name, ok := v.(vm.Symbol); ok {
		return asciiIfPossible(string(name))
	}
	return nil
}

// subject converts the string or symbol that a pattern is matched against.
func subject(c vm.Call, v vm.Value) *vm.String {
	if text := symbolText(v); text != nil {
		return text
	}
	return c.ToString(v)
}

// matchIndex is =~.
func matchIndex(c vm.Call, pattern *vm.Regexp, s *vm.String) vm.Value {
	place := spanOf(c, search(c, pattern, s, 0))
	return indexOrNil(c, s, place)
}

// matchFrom is match, whose second argument is the index to start at.
func matchFrom(c vm.Call, pattern *vm.Regexp, s *vm.String) vm.Value {
	from := 0
	if len(c.Args) > 1 {
		index := min(c.ToInt(c.Args[1]), length(c, s))
		from = offsetOf(c, s, index)
	}
	var match *vm.Match
	if from >= 0 {
		match = search(c, pattern, s, from)
	}
	c.SetLastMatch(match)
	if match == nil || c.Block == nil {
		return orNil(match)
	}
	return c.Yield(c.Block, match)
}

// isMatching is match?.
func isMatching(c vm.Call, pattern *vm.Regexp, s *vm.String) bool {
	if len(c.Args) > 1 {
		from := startOffset(c, s)
		return from >= 0 && search(c, pattern, s, from) != nil
	}
	checkSubject(c, pattern, s)
	c.SpendBytes(len(s.Text()))
	matched, err := pattern.Compiled.MatchString(s.Text())
	checkSearch(c, err)
	return matched
}

func compile(c vm.Call, source *vm.String, flags rubyregexp.Flags) *vm.Regexp {
	if source.Encoding != vm.UTF8 && !source.IsASCII() {
		c.Refuse("a regular expression of binary data")
	}
	return c.NewRegexp(source.Text(), flags)
}

func newRegexp(c vm.Call, class *vm.Class) vm.Value {
	if class.Name() != "Regexp" || len(c.Args) > 2 {
		c.Refuse("a subclass of Regexp, or a third argument for a new one")
	}
	if original, ok := c.Args[0].(*vm.Regexp); ok {
		return &vm.Regexp{Compiled: original.Compiled}
	}
	var flags rubyregexp.Flags
	if options, isNumber := c.Arg(1).(int); isNumber {
		if options&^int(allFlags) != 0 {
			c.Refuse("the options %d for a regular expression", options)
		}
		flags = rubyregexp.Flags(options)
	} else if vm.Truthy(c.Arg(1)) {
		flags = rubyregexp.IgnoreCase
	}
	return compile(c, c.ToString(c.Args[0]), flags)
}

func escape(c vm.Call, v vm.Value) *vm.String {
	s := subject(c, v)
	reserve(c, 2, len(s.Text()))
	if s.IsASCII() {
		return vm.NewEncoded(rubyregexp.Escape(s.Text()), vm.ASCII)
	}
	return withEncodingOf(s, rubyregexp.Escape(s.Text()))
}

func union(c vm.Call) vm.Value {
	parts := c.Args
	if len(parts) == 1 {
		if list := c.TryArray(parts[0]); list != nil {
			parts = list.Items
		}
	}
	if len(parts) == 0 {
		return c.NewRegexp("(?!)", 0)
	}
	source := vm.NewString("")
	for i, part := range parts {
		if i > 0 {
			source.Append("|")
		}
		pattern, isPattern := part.(*vm.Regexp)
		switch {
		case isPattern && len(parts) == 1:
			return pattern
		case isPattern:
			c.Concat(source, vm.NewString(embeddable(c, pattern)))
		case c.RespondsTo(part, "to_regexp"):
			c.Refuse("a union of objects that have to_regexp")
		case len(parts) == 1:
			c.Concat(source, escape(c, part))
		default:
			escaped := escape(c, c.ToString(part))
			c.Concat(source, escaped)
		}
	}
	return compile(c, source, 0)
}

func inspectPattern(c vm.Call, pattern *vm.Regexp) vm.Value {
	source := c.SourceOf(pattern.Compiled)
	// Once Ruby has to look for characters to escape, it also escapes those beyond ASCII.
	if !vm.IsASCII(source) && (strings.Contains(source, "/") || strings.ContainsFunc(source, unicode.IsControl)) {
		c.Refuse("inspecting a pattern that has both slashes or control characters and text beyond ASCII")
	}
	return asciiIfPossible("/" + escapeSource(c, source) + "/" + flagLetters(pattern.Compiled.Flags()))
}

func flagLetters(flags rubyregexp.Flags) string {
	// The flags are the bits of the index: 1 for i, 2 for x and 4 for m.
	return [...]string{"", "i", "x", "ix", "m", "mi", "mx", "mix"}[flags&allFlags]
}

func patternToS(c vm.Call, pattern *vm.Regexp) vm.Value {
	if pattern.Text == nil {
		pattern.Text = asciiIfPossible(embeddable(c, pattern))
	}
	return pattern.Text.Slice(0, len(pattern.Text.Text()))
}

// embeddable is Regexp#to_s: a group that brings its own options along.
func embeddable(c vm.Call, pattern *vm.Regexp) string {
	source, flags := unwrap(c, c.SourceOf(pattern.Compiled), pattern.Compiled.Flags())
	minus := "-"
	if flags&allFlags == allFlags {
		minus = ""
	}
	return "(?" + flagLetters(flags) + minus + flagLetters(^flags) + ":" + escapeSource(c, source) + ")"
}

// unwrap moves a source's leading options into the flags if they apply to the whole source. For example, (?i:abc) becomes
// abc with the flag i.
func unwrap(c vm.Call, source string, flags rubyregexp.Flags) (string, rubyregexp.Flags) {
	rest := source
	changed := flags
	for len(rest) >= len("(?:)") && strings.HasPrefix(rest, "(?") {
		var on, off rubyregexp.Flags
		on, rest = cutFlags(rest[2:])
		if negative, found := strings.CutPrefix(rest, "-"); found {
			off, rest = cutFlags(negative)
		}
		changed = (changed | on) &^ off
		if after, closed := strings.CutPrefix(rest, ")"); closed {
			rest = after
			continue
		}
		if !strings.HasPrefix(rest, ":") || !strings.HasSuffix(rest, ")") {
			return source, flags
		}
		// The last parenthesis closes the first only if the text between them is a pattern by itself.
		inner := rest[1 : len(rest)-1]
		c.Spend(len(inner))
		if _, err := rubyregexp.Compile(inner, changed); err != nil {
			return source, flags
		}
		return inner, changed
	}
	return rest, changed
}

func cutFlags(text string) (flags rubyregexp.Flags, rest string) {
	rest = strings.TrimLeft(text, "ixm")
	for _, letter := range text[:len(text)-len(rest)] {
		flags |= 1 << strings.IndexRune("ixm", letter)
	}
	return flags, rest
}

// escapeSource escapes the slashes and the control characters of a source, so that it can stand between slashes.
func escapeSource(c vm.Call, source string) string {
	c.SpendBytes(len(source))
	needsEscape := func(r rune) bool { return r == '/' || r < '\t' || r > '\r' && r < ' ' || r == 0x7f }
	if !strings.ContainsFunc(source, needsEscape) {
		return source
	}
	var escaped strings.Builder
	afterBackslash := false
	for _, r := range source {
		switch {
		case afterBackslash || !needsEscape(r):
			escaped.WriteRune(r)
		case r == '/':
			escaped.WriteString(`\/`)
		default:
			fmt.Fprintf(&escaped, `\x%02X`, r)
		}
		afterBackslash = r == '\\' && !afterBackslash
	}
	return escaped.String()
}
