package ruby

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/rubyregexp"
)

const (
	stepsPerSearch  = 8
	stepsPerCompile = 500
)

type patternKey struct {
	source string
	flags  rubyregexp.Flags
}

// compile makes a regexp from text that is known only while rendering.
func (in *interp) compile(source string, flags rubyregexp.Flags) *rubyregexp.Regexp {
	key := patternKey{source, flags}
	re, known := in.patterns[key]
	if known {
		return re
	}
	in.spend(stepsPerCompile + len(source)*stepsPerSearch)
	re, err := in.scope.Environment().Regexp(source, flags)
	if err != nil {
		in.refuse("this regular expression: %v", err)
	}
	put(&in.patterns, key, re)
	return re
}

func (in *interp) find(re *rubyregexp.Regexp, text string, from int) *rubyregexp.Match {
	in.spend(stepsPerSearch + len(text)/bytesPerStep)
	match, err := re.Find(text, from)
	in.check(err)
	return match
}

// search is find that sets $~.
func (in *interp) search(re *rubyregexp.Regexp, text string, from int) *rubyregexp.Match {
	in.frame.match = in.find(re, text, from)
	return in.frame.match
}

func (c *call) regexpMethod(re *rubyregexp.Regexp) object {
	switch c.name {
	case "source":
		return c.str(re.Source())
	case "names":
		return c.strings(re.Names())
	case "match?":
		return c.arg(0) != nil && c.find(re, c.word(0), 0) != nil
	case "=~", "match":
		block := c.optionalBlock()
		if c.frame.match = nil; c.arg(0) == nil || c.search(re, c.word(0), 0) == nil {
			return nil
		}
		if c.name == "=~" {
			return utf8.RuneCountInString(c.frame.match.Before())
		}
		return c.through(block, c.frame.match)
	}
	return missing
}

// groupSpan finds a group by its number or name.
func (in *interp) groupSpan(match *rubyregexp.Match, key object) (start, end int) {
	if !is[*str](key) && !is[symbol](key) {
		i := in.toInt(key)
		if i < 0 {
			i += match.Len()
		}
		if i < 0 || i >= match.Len() {
			return -1, -1
		}
		return match.Span(i)
	}
	names := match.Regexp().Names()
	if !slices.Contains(names, in.toS(key)) {
		in.raise("IndexError", "the regular expression has no group named '%s'", in.toS(key))
	}
	if len(names) != match.Len()-1 {
		in.refuse("several groups of one name")
	}
	return match.Span(slices.Index(names, in.toS(key)) + 1)
}

// group returns the text of a group, or nil. The match may be nil.
func (in *interp) group(match *rubyregexp.Match, key object) object {
	if match == nil {
		return nil
	}
	if start, end := in.groupSpan(match, key); start >= 0 {
		return in.str(match.Subject()[start:end])
	}
	return nil
}

func (in *interp) groups(match *rubyregexp.Match) []object {
	groups := make([]object, match.Len())
	for i := range groups {
		groups[i] = in.group(match, i)
	}
	return groups
}

func (c *call) matchMethod(match *rubyregexp.Match) object {
	switch c.name {
	case "[]":
		if c.takesOne() {
			return c.group(match, c.arg(0))
		}
		return c.as(c.array(c.groups(match)...), c.name)
	case "to_a":
		return c.array(c.groups(match)...)
	case "captures":
		return c.array(c.groups(match)[1:]...)
	case "values_at":
		return c.array(mapped(c.rest(0), func(key object) object { return c.group(match, key) })...)
	case "names":
		return c.strings(match.Regexp().Names())
	case "named_captures":
		return c.hashOfPairs(mapped(match.Regexp().Names(), func(name string) object { return c.array(c.str(name), c.group(match, symbol(name))) }))
	case "pre_match":
		return c.str(match.Before())
	case "post_match":
		return c.str(match.After())
	case "string":
		return c.str(match.Subject())
	case "size", "length":
		return match.Len()
	case "begin", "end":
		offset, end := c.groupSpan(match, c.arg(0))
		if c.name == "end" {
			offset = end
		}
		if offset >= 0 {
			return utf8.RuneCountInString(match.Subject()[:offset])
		}
	}
	return missing
}

func (c *call) regexpClassMethod() object {
	switch c.name {
	case "escape", "quote":
		return c.str(rubyregexp.Escape(c.word(0)))
	case "new", "compile":
		if re, ok := c.arg(0).(*rubyregexp.Regexp); ok {
			return re
		}
		flags, numeric := c.optional(1).(int)
		if !numeric && truthy(c.optional(1)) {
			flags = int(rubyregexp.IgnoreCase)
		}
		return c.compile(c.text(0), rubyregexp.Flags(flags&7))
	case "union":
		parts := c.flatten(c.rest(0), 1)
		if len(parts) == 0 {
			return c.compile("(?!)", 0)
		}
		if len(parts) == 1 && is[*rubyregexp.Regexp](parts[0]) {
			return parts[0]
		}
		return c.compile(joinWith(c.interp, parts, "|", func(part object) string {
			if is[*rubyregexp.Regexp](part) {
				return c.toS(part)
			}
			return rubyregexp.Escape(need[*str](c.interp, part).text)
		}), 0)
	case "last_match":
		if c.has(0) {
			return c.group(c.frame.match, c.arg(0))
		}
		return c.global("~")
	}
	return missing
}

// regexpParts gives the source with its slashes escaped, and the letters of the flags that are on and off.
func regexpParts(re *rubyregexp.Regexp) (source, on, off string) {
	for i, flag := range []rubyregexp.Flags{rubyregexp.Multiline, rubyregexp.IgnoreCase, rubyregexp.Extended} {
		if re.Flags()&flag != 0 {
			on += "mix"[i : i+1]
		} else {
			off += "mix"[i : i+1]
		}
	}
	return strings.NewReplacer(`\\`, `\\`, `\/`, `\/`, `/`, `\/`).Replace(re.Source()), on, off
}

func inspectRegexp(re *rubyregexp.Regexp) string {
	source, on, _ := regexpParts(re)
	return "/" + source + "/" + on
}

// embeddedRegexp is Regexp#to_s.
func (in *interp) embeddedRegexp(re *rubyregexp.Regexp) string {
	source, on, off := regexpParts(re)
	if off != "" {
		off = "-" + off
	}
	return "(?" + on + off + ":" + source + ")"
}
