// Package strscan is Ruby's StringScanner.
package strscan

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
	"github.com/bunraku-project/bunraku/pkg/value/rubyregexp"
)

// Definitions returns StringScanner and its error.
func Definitions() []vm.Definition {
	methods := vm.Methods{"initialize": vm.Func(1, 2, func(c vm.Call) vm.Value {
		// No option is known, so this refuses any.
		c.Options()
		c.Self.(*vm.Object).Native = &scanner{source: c.ToString(c.Args[0])}
		return nil
	})}
	for _, group := range []vm.Methods{searchMethods(), positionMethods(), matchMethods()} {
		maps.Copy(methods, group)
	}
	return []vm.Definition{
		{Name: "StringScanner", Methods: methods},
		{Name: "StringScanner::Error", Superclass: "StandardError"},
	}
}

type scanner struct {
	source *vm.String
	at     int
	// last is nil unless the last search found something.
	last *match
}

// match has offsets into the whole string. The search began at from.
type match struct {
	from, start, end int
	// found is nil where no pattern was used.
	found *rubyregexp.Match
}

// Copy lets dup and clone copy a scanner.
func (s *scanner) Copy() any {
	copied := *s
	return &copied
}

func (s *scanner) size() int { return len(s.source.Text()) }

// method wraps a method of the scanner. It refuses if other code has shortened the string, so that all offsets are
// within the string.
func method(least, most int, run func(c vm.Call, s *scanner) vm.Value) vm.Builtin {
	return vm.Method(least, most, func(c vm.Call, s *scanner) vm.Value {
		if s.at > s.size() || s.last != nil && s.last.end > s.size() {
			c.Refuse("a StringScanner whose string has become shorter")
		}
		return run(c, s)
	})
}

// anchoredPatterns holds, for each pattern of a machine, a version of it that matches only at the start.
type anchoredPatterns struct {
	byPattern map[*rubyregexp.Regexp]*rubyregexp.Regexp
}

func anchored(m *vm.Machine, pattern *rubyregexp.Regexp) *rubyregexp.Regexp {
	known := vm.State[anchoredPatterns](m)
	if known.byPattern == nil {
		known.byPattern = map[*rubyregexp.Regexp]*rubyregexp.Regexp{}
	}
	if known.byPattern[pattern] == nil {
		ending := ")"
		if pattern.Flags()&rubyregexp.Extended != 0 {
			// The pattern may end in a comment.
			ending = "\n)"
		}
		known.byPattern[pattern] = m.NewRegexp(`\A(?:`+pattern.Source()+ending, pattern.Flags()).Compiled
	}
	return known.byPattern[pattern]
}

// search matches a pattern against the rest of the string. The pattern sees that rest as the whole subject, so \A matches at
// the scanner's position.
func (s *scanner) search(m *vm.Machine, pattern vm.Value, atStart bool) *match {
	rest := s.source.Text()[s.at:]
	isMidCharacter := rest != "" && !utf8.RuneStart(rest[0])
	if !s.source.IsASCII() && (s.source.Encoding != vm.UTF8 || !s.source.IsValid() || isMidCharacter) {
		m.Refuse("a StringScanner over bytes that are not text")
	}
	regexp, isRegexp := pattern.(*vm.Regexp)
	if !isRegexp && !atStart {
		m.Raise("TypeError", "wrong argument type %s (expected Regexp)", m.TypeName(pattern))
	}
	if !isRegexp {
		prefix := m.Text(pattern)
		if !strings.HasPrefix(rest, prefix) {
			return nil
		}
		return &match{from: s.at, start: s.at, end: s.at + len(prefix)}
	}
	compiled := regexp.Compiled
	if atStart {
		compiled = anchored(m, compiled)
	}
	find := compiled.FindInASCII
	if !s.source.IsASCII() {
		find = compiled.Find
		m.SpendBytes(len(rest))
	}
	found, err := find(rest, 0)
	if err != nil {
		m.Abort(err)
	}
	if found == nil {
		if !atStart {
			m.SpendBytes(len(rest))
		}
		return nil
	}
	start, end := found.Span(0)
	m.SpendBytes(end)
	return &match{from: s.at, start: s.at + start, end: s.at + end, found: found}
}

func searchMethods() vm.Methods {
	type searchMode struct{ atStart, advances, givesText bool }
	search := func(mode searchMode) vm.Builtin {
		return method(1, 1, func(c vm.Call, s *scanner) vm.Value {
			s.last = s.search(c.Machine, c.Args[0], mode.atStart)
			if s.last == nil {
				return nil
			}
			if mode.advances {
				s.at = s.last.end
			}
			if mode.givesText {
				return s.source.Slice(s.last.from, s.last.end)
			}
			return s.last.end - s.last.from
		})
	}
	return vm.Methods{
		"scan":        search(searchMode{atStart: true, advances: true, givesText: true}),
		"skip":        search(searchMode{atStart: true, advances: true}),
		"check":       search(searchMode{atStart: true, givesText: true}),
		"match?":      search(searchMode{atStart: true}),
		"scan_until":  search(searchMode{advances: true, givesText: true}),
		"skip_until":  search(searchMode{advances: true}),
		"check_until": search(searchMode{givesText: true}),
		"exist?":      search(searchMode{}),
		"get_byte":    method(0, 0, func(_ vm.Call, s *scanner) vm.Value { return s.take(1) }),
		"getch": method(0, 0, func(_ vm.Call, s *scanner) vm.Value {
			if s.source.Encoding != vm.UTF8 {
				return s.take(1)
			}
			_, size := utf8.DecodeRuneInString(s.source.Text()[s.at:])
			return s.take(size)
		}),
	}
}

func (s *scanner) take(size int) vm.Value {
	s.last = nil
	if s.at == s.size() {
		return nil
	}
	s.last = &match{from: s.at, start: s.at, end: s.at + size}
	s.at += size
	return s.source.Slice(s.last.start, s.at)
}

func positionMethods() vm.Methods {
	restart := func(c vm.Call, s *scanner, at int) vm.Value {
		s.at = at
		s.last = nil
		return c.Self
	}
	return vm.Methods{
		"string":      method(0, 0, func(_ vm.Call, s *scanner) vm.Value { return s.source }),
		"pos pointer": method(0, 0, func(_ vm.Call, s *scanner) vm.Value { return s.at }),
		"charpos":     method(0, 0, func(c vm.Call, s *scanner) vm.Value { return c.Send(s.source.Slice(0, s.at), "length") }),
		"eos?":        method(0, 0, func(_ vm.Call, s *scanner) vm.Value { return s.at == s.size() }),
		"rest?":       method(0, 0, func(_ vm.Call, s *scanner) vm.Value { return s.at < s.size() }),
		"rest":        method(0, 0, func(_ vm.Call, s *scanner) vm.Value { return s.source.Slice(s.at, s.size()) }),
		"rest_size":   method(0, 0, func(_ vm.Call, s *scanner) vm.Value { return s.size() - s.at }),
		"reset":       method(0, 0, func(c vm.Call, s *scanner) vm.Value { return restart(c, s, 0) }),
		"terminate":   method(0, 0, func(c vm.Call, s *scanner) vm.Value { return restart(c, s, s.size()) }),
		"beginning_of_line? bol?": method(0, 0, func(_ vm.Call, s *scanner) vm.Value {
			return s.at == 0 || s.source.Text()[s.at-1] == '\n'
		}),
		"string=": method(1, 1, func(c vm.Call, s *scanner) vm.Value {
			*s = scanner{source: c.ToString(c.Args[0])}
			return s.source
		}),
		"concat <<": method(1, 1, func(c vm.Call, s *scanner) vm.Value {
			c.Send(s.source, "<<", c.ToString(c.Args[0]))
			return c.Self
		}),
		"peek": method(1, 1, func(c vm.Call, s *scanner) vm.Value {
			size := c.ToInt(c.Args[0])
			if size < 0 {
				c.Refuse("StringScanner#peek with a negative length")
			}
			return s.source.Slice(s.at, s.at+min(size, s.size()-s.at))
		}),
		"pos= pointer=": method(1, 1, func(c vm.Call, s *scanner) vm.Value {
			at := c.ToInt(c.Args[0])
			if at < 0 {
				at += s.size()
			}
			if at < 0 || at > s.size() {
				c.Raise("RangeError", "index out of range")
			}
			s.at = at
			return at
		}),
		"unscan": method(0, 0, func(c vm.Call, s *scanner) vm.Value {
			if s.last == nil {
				c.Raise("StringScanner::Error", "unscan failed: previous match record not exist")
			}
			return restart(c, s, s.last.from)
		}),
	}
}

func matchMethods() vm.Methods {
	ifMatched := func(arguments int, run func(c vm.Call, s *scanner) vm.Value) vm.Builtin {
		return method(arguments, arguments, func(c vm.Call, s *scanner) vm.Value {
			if s.last == nil {
				return nil
			}
			return run(c, s)
		})
	}
	return vm.Methods{
		"matched?":     method(0, 0, func(_ vm.Call, s *scanner) vm.Value { return s.last != nil }),
		"matched":      ifMatched(0, func(_ vm.Call, s *scanner) vm.Value { return s.source.Slice(s.last.start, s.last.end) }),
		"matched_size": ifMatched(0, func(_ vm.Call, s *scanner) vm.Value { return s.last.end - s.last.start }),
		"pre_match":    ifMatched(0, func(_ vm.Call, s *scanner) vm.Value { return s.source.Slice(0, s.last.start) }),
		"post_match":   ifMatched(0, func(_ vm.Call, s *scanner) vm.Value { return s.source.Slice(s.last.end, s.size()) }),
		"[]":           ifMatched(1, group),
	}
}

func group(c vm.Call, s *scanner) vm.Value {
	found := s.last.found
	_, isText := c.Args[0].(*vm.String)
	_, isSymbol := c.Args[0].(vm.Symbol)
	isNumber := !isText && !isSymbol
	index := 0
	if isNumber {
		index = c.ToInt(c.Args[0])
	}
	switch {
	case isNumber && index == 0:
		return s.source.Slice(s.last.start, s.last.end)
	case found == nil:
		c.Refuse("the groups of a StringScanner that used no pattern")
	case isNumber && index < 0:
		index += found.Len()
	case !isNumber:
		name := c.ToName(c.Args[0])
		if !slices.Contains(found.Regexp().Names(), name) {
			c.Raise("IndexError", "undefined group name reference: %s", name)
		}
		text, matched := found.Named(name)
		if !matched {
			return nil
		}
		return vm.NewEncoded(text, s.source.Encoding)
	}
	return (&vm.Match{Found: found, Encoding: s.source.Encoding}).Group(index)
}
