package text

import (
	"errors"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
	"github.com/bunraku-project/bunraku/pkg/value/rubyregexp"
)

func searchMethods() vm.Methods {
	return vm.Methods{
		"include?": vm.Method(1, 1, func(c vm.Call, s *vm.String) vm.Value {
			sought := searchText(c, s, c.Args[0])
			c.SpendBytes(len(s.Text()))
			return strings.Contains(s.Text(), sought)
		}),
		"start_with?": vm.Method(0, vm.Many, startsWith),
		"end_with?": vm.Method(0, vm.Many, func(c vm.Call, s *vm.String) vm.Value {
			for _, argument := range c.Args {
				suffix := searchText(c, s, argument)
				if strings.HasSuffix(s.Text(), suffix) {
					return true
				}
			}
			return false
		}),
		"index":      vm.Method(1, 2, index),
		"rindex":     vm.Method(1, 2, lastIndex),
		"partition":  vm.Method(1, 1, partition),
		"rpartition": vm.Method(1, 1, lastPartition),
		"=~": vm.Method(1, 1, func(c vm.Call, s *vm.String) vm.Value {
			switch other := c.Args[0].(type) {
			case *vm.String:
				c.Raise("TypeError", "wrong argument type String (expected Regexp)")
			case *vm.Regexp:
				return matchIndex(c, other, s)
			}
			return c.Send(c.Args[0], "=~", s)
		}),
		"match": vm.Method(1, 2, func(c vm.Call, s *vm.String) vm.Value {
			return matchFrom(c, toRegexp(c, c.Args[0]), s)
		}),
		"match?": vm.Method(1, 2, func(c vm.Call, s *vm.String) vm.Value {
			return isMatching(c, toRegexp(c, c.Args[0]), s)
		}),
	}
}

// toRegexp converts the argument of match, where a string is the source of a pattern.
func toRegexp(c vm.Call, v vm.Value) *vm.Regexp {
	if pattern, ok := v.(*vm.Regexp); ok {
		return pattern
	}
	return compile(c, patternText(c, v), 0)
}

// patternText converts to a string an argument that may be either a string or a Regexp. Its TypeError names Regexp, as Ruby's does.
func patternText(c vm.Call, v vm.Value) *vm.String {
	text := c.TryString(v)
	if text == nil {
		c.Raise("TypeError", "wrong argument type %s (expected Regexp)", c.TypeName(v))
	}
	return text
}

// checkSubject raises or refuses unless the pattern can be run on the string.
func checkSubject(c vm.Call, pattern *vm.Regexp, s *vm.String) {
	if !s.IsValid() {
		raiseInvalidBytes(c, s)
	}
	if s.Encoding == vm.Binary && !s.IsASCII() {
		c.Refuse("matching a regular expression against binary data")
	}
	if s.IsASCII() && pattern.Compiled.IsASCII() {
		return
	}
	source := pattern.Compiled.Source()
	const severalLetters = "ßẞİﬀﬁﬂﬃﬄﬅﬆ"
	hasInlineFlag := strings.Contains(source, "(?i") || strings.Contains(source, "(?mi")
	mayIgnoreCase := pattern.Compiled.Flags()&rubyregexp.IgnoreCase != 0 || hasInlineFlag
	if mayIgnoreCase && (strings.ContainsAny(source, severalLetters) || strings.ContainsAny(s.Text(), severalLetters)) {
		c.Refuse("ignoring the case of a letter that stands for several")
	}
}

func raiseInvalidBytes(c vm.Call, s *vm.String) {
	c.Raise("ArgumentError", "invalid byte sequence in %s", encodingName(s.Encoding))
}

// checkSearch ends the run if a search has failed.
func checkSearch(c vm.Call, err error) {
	if err == nil {
		return
	}
	if _, timedOut := errors.AsType[*rubyregexp.TimeoutError](err); timedOut {
		c.Abort(err)
	}
	c.Refuse("this use of a regular expression: %v", err)
}

// search returns the first match from a byte offset on, or nil. It leaves $~ alone.
func search(c vm.Call, pattern *vm.Regexp, s *vm.String, from int) *vm.Match {
	checkSubject(c, pattern, s)
	if pattern.LastMiss != "" && pattern.LastMiss == s.Text() {
		c.SpendBytes(len(s.Text()))
		return nil
	}
	find := pattern.Compiled.Find
	if s.IsASCII() {
		find = pattern.Compiled.FindInASCII
	}
	found, err := find(s.Text(), from)
	checkSearch(c, err)
	if found == nil {
		c.SpendBytes(len(s.Text()) - from)
		// \G matches where the search starts, so such a pattern may still match from another offset.
		if from == 0 && !strings.Contains(pattern.Compiled.Source(), `\G`) {
			pattern.LastMiss = s.Text()
		}
		return nil
	}
	_, end := found.Span(0)
	c.SpendBytes(end - from)
	return &vm.Match{Found: found, Encoding: s.Encoding}
}

// searchBack returns the last match that starts at or before a byte offset, or nil.
func searchBack(c vm.Call, pattern *vm.Regexp, s *vm.String, from int) *vm.Match {
	checkSubject(c, pattern, s)
	source := pattern.Compiled.Source()
	if strings.Contains(source, `\G`) || strings.Contains(source, `\K`) {
		c.Refuse(`searching backwards for a pattern with \G or \K`)
	}
	found, err := pattern.Compiled.FindLast(read(c, s), from, func(bytes int) { c.Spend(1 + bytes) })
	checkSearch(c, err)
	if found == nil {
		return nil
	}
	return &vm.Match{Found: found, Encoding: s.Encoding}
}

// spanOf sets $~, and returns the place of the match. The span starts at -1 if match is nil.
func spanOf(c vm.Call, match *vm.Match) span {
	c.SetLastMatch(match)
	if match == nil {
		return span{start: -1, end: -1}
	}
	start, end := match.Found.Span(0)
	return span{start, end}
}

// findFirst looks for the first argument, which is a pattern or a string. The result starts at -1 if it is not found.
func findFirst(c vm.Call, s *vm.String, from int) span {
	if pattern, ok := c.Args[0].(*vm.Regexp); ok {
		return spanOf(c, search(c, pattern, s, from))
	}
	sought := searchText(c, s, c.Args[0])
	mustBeValid(c, s)
	skipped := strings.Index(s.Text()[from:], sought)
	if skipped < 0 {
		c.SpendBytes(len(s.Text()) - from)
		return span{start: -1, end: -1}
	}
	c.SpendBytes(skipped)
	return span{start: from + skipped, end: from + skipped + len(sought)}
}

// findLast is findFirst in the other direction.
func findLast(c vm.Call, s *vm.String, from int) span {
	if pattern, ok := c.Args[0].(*vm.Regexp); ok {
		return spanOf(c, searchBack(c, pattern, s, from))
	}
	sought := searchText(c, s, c.Args[0])
	text := read(c, s)
	start := strings.LastIndex(text[:min(from+len(sought), len(text))], sought)
	return span{start: start, end: start + len(sought)}
}

func startsWith(c vm.Call, s *vm.String) vm.Value {
	for _, argument := range c.Args {
		pattern, isPattern := argument.(*vm.Regexp)
		if !isPattern {
			prefix := searchText(c, s, argument)
			if strings.HasPrefix(s.Text(), prefix) {
				return true
			}
			continue
		}
		if spanOf(c, searchBack(c, pattern, s, 0)).start == 0 {
			return true
		}
	}
	return false
}

// startOffset reads the optional second argument, the index at which a search starts. It is -1 outside the string.
func startOffset(c vm.Call, s *vm.String) int {
	if len(c.Args) < 2 {
		return 0
	}
	return offsetOf(c, s, c.ToInt(c.Args[1]))
}

// notSearched is the result of index or rindex for a start before the string.
func notSearched(c vm.Call) vm.Value {
	if _, isPattern := c.Args[0].(*vm.Regexp); isPattern {
		c.SetLastMatch(nil)
	}
	return nil
}

func indexOrNil(c vm.Call, s *vm.String, place span) vm.Value {
	if place.start < 0 {
		return nil
	}
	return indexAt(c, s, place.start)
}

func index(c vm.Call, s *vm.String) vm.Value {
	from := startOffset(c, s)
	if from < 0 {
		if c.ToInt(c.Args[1]) < 0 {
			return notSearched(c)
		}
		if _, isPattern := c.Args[0].(*vm.Regexp); !isPattern {
			// An argument that is not a string raises, although there is nothing to search.
			searchText(c, s, c.Args[0])
		}
		return nil
	}
	return indexOrNil(c, s, findFirst(c, s, from))
}

func lastIndex(c vm.Call, s *vm.String) vm.Value {
	from := len(s.Text())
	if len(c.Args) > 1 {
		start := min(c.ToInt(c.Args[1]), length(c, s))
		from = offsetOf(c, s, start)
	}
	if from < 0 {
		return notSearched(c)
	}
	return indexOrNil(c, s, findLast(c, s, from))
}

func partition(c vm.Call, s *vm.String) vm.Value {
	place := findFirst(c, s, 0)
	if place.start < 0 {
		return vm.NewArray(copyOf(s), withEncodingOf(s, ""), withEncodingOf(s, ""))
	}
	return threeParts(c, s, place)
}

func lastPartition(c vm.Call, s *vm.String) vm.Value {
	place := findLast(c, s, len(s.Text()))
	if place.start < 0 {
		return vm.NewArray(withEncodingOf(s, ""), withEncodingOf(s, ""), copyOf(s))
	}
	return threeParts(c, s, place)
}

func threeParts(c vm.Call, s *vm.String, place span) vm.Value {
	middle := s.Slice(place.start, place.end)
	if separator, ok := c.Args[0].(*vm.String); ok {
		middle = separator
	}
	return vm.NewArray(s.Slice(0, place.start), middle, s.Slice(place.end, len(s.Text())))
}
