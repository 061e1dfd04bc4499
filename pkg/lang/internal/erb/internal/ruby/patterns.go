package ruby

import (
	"strings"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/rubyregexp"
	"github.com/bunraku-project/bunraku/internal/rubytext"
)

// patternMethod holds the methods of String that look for a part of it.
func (c *call) patternMethod(s *str) object {
	text := s.text
	switch c.name {
	case "=~":
		if is[*str](c.arg(0)) {
			c.raise("TypeError", "=~ needs a regular expression on one side")
		}
		return c.send(c.arg(0), "=~", []object{s}, nil)
	case "match", "match?":
		re, ok := c.arg(0).(*rubyregexp.Regexp)
		if !ok {
			re = c.compile(c.text(0), 0)
		}
		return c.send(re, c.name, append([]object{s}, c.rest(1)...), c.optionalBlock())
	case "sub", "gsub":
		replaced, _ := c.substitute(text)
		return c.str(replaced)
	case "sub!", "gsub!":
		if replaced, matched := c.substitute(text); matched || s.frozen {
			return c.setText(s, replaced)
		}
		return nil
	case "scan":
		return c.scan(text)
	case "split":
		return c.split(text)
	case "[]", "slice", "slice!":
		start, end, found := c.part(text, len(c.args))
		if !found {
			return nil
		}
		if c.name == "slice!" {
			c.setText(s, text[:start]+text[end:])
		}
		return c.str(text[start:end])
	case "[]=":
		c.arg(1)
		start, end, found := c.part(text, len(c.args)-1)
		if !found {
			c.raise("IndexError", "the string has no such part")
		}
		return c.setText(s, text[:start]+c.text(len(c.args)-1)+text[end:])
	case "index", "rindex":
		length, from := utf8.RuneCountInString(text), 0
		if c.name == "rindex" {
			from = length
		}
		if from = c.intOr(1, from); from < 0 {
			from += length
		}
		if c.arg(0); from < 0 || from > length && c.name == "index" {
			return nil
		}
		if start, _ := c.locate(text, byteOffset(text, from), c.name == "rindex"); start >= 0 {
			return utf8.RuneCountInString(text[:start])
		}
		return nil
	case "partition", "rpartition":
		from, backwards := 0, c.name == "rpartition"
		if backwards {
			from = len(text)
		}
		start, end := c.locate(text, from, backwards)
		if start < 0 {
			start, end = len(text)-from, len(text)-from
		}
		return c.strings([]string{text[:start], text[start:end], text[end:]})
	}
	return missing
}

// locate finds the first argument, a string or a regexp, from a byte on or back. It gives -1 if it is not there.
func (c *call) locate(text string, from int, backwards bool) (start, end int) {
	re, ok := c.arg(0).(*rubyregexp.Regexp)
	if !ok {
		wanted := c.text(0)
		if backwards {
			start = strings.LastIndex(text[:min(from+len(wanted), len(text))], wanted)
		} else if start = strings.Index(text[from:], wanted); start >= 0 {
			start += from
		}
		return start, start + len(wanted)
	}
	for ; from >= 0; from-- {
		if from < len(text) && !utf8.RuneStart(text[from]) {
			continue
		}
		if match := c.search(re, text, from); match != nil && (!backwards || len(match.Before()) == from) {
			return match.Span(0)
		}
		if !backwards {
			break
		}
	}
	return -1, -1
}

// part finds the bytes that the first n arguments of [] name.
func (c *call) part(text string, n int) (start, end int, found bool) {
	if is[*str](c.arg(0)) || is[*rubyregexp.Regexp](c.arg(0)) {
		start, end = c.locate(text, 0, false)
		if n > 1 && !is[*str](c.arg(0)) {
			if group := c.arg(1); start >= 0 {
				start, end = c.groupSpan(c.frame.match, group)
			}
		}
		return start, end, start >= 0
	}
	length := utf8.RuneCountInString(text)
	first, count, ok := c.section(n, length)
	if !ok || first > length || first == length && c.takesOne() {
		return 0, 0, false
	}
	return byteOffset(text, first), byteOffset(text, first+count), true
}

// pattern reads a regexp, or a string that stands for itself.
func (c *call) pattern(i int) *rubyregexp.Regexp {
	if re, ok := c.arg(i).(*rubyregexp.Regexp); ok {
		return re
	}
	return c.compile(rubyregexp.Escape(c.text(i)), 0)
}

// eachMatch visits the matches for as long as visit wants more, and leaves the last as $~.
func (c *call) eachMatch(re *rubyregexp.Regexp, text string, visit func(*rubyregexp.Match) bool) {
	var last *rubyregexp.Match
	for match, err := range re.All(text) {
		c.check(err)
		c.spend(stepsPerSearch)
		if c.frame.match, last = match, match; !visit(match) {
			break
		}
	}
	c.frame.match = last
}

func (c *call) substitute(text string) (replaced string, matched bool) {
	re, table := c.pattern(0), c.optional(1)
	if !c.has(1) && !c.hasBlock() {
		c.refuse("%s with neither a replacement nor a block", c.title())
	} else if c.has(1) && !is[*hash](table) {
		need[*str](c.interp, table)
	}
	var out strings.Builder
	done := 0
	c.eachMatch(re, text, func(match *rubyregexp.Match) bool {
		start, end := match.Span(0)
		c.write(&out, text[done:start])
		switch table := table.(type) {
		case *hash:
			c.write(&out, c.toS(c.fetch(table, c.group(match, 0))))
		case *str:
			c.checkText(strings.Count(table.text, `\`) * (end - start))
			expanded, err := match.Expand(table.text)
			if err != nil {
				c.raise("IndexError", "%v", err)
			}
			c.write(&out, expanded)
		default:
			c.write(&out, c.toS(c.yield(c.group(match, 0))))
		}
		done, matched = end, true
		return c.name[0] == 'g'
	})
	c.write(&out, text[done:])
	return out.String(), matched
}

func (c *call) scan(text string) object {
	found, block := c.array(), c.optionalBlock()
	c.eachMatch(c.pattern(0), text, func(match *rubyregexp.Match) bool {
		item := c.group(match, 0)
		if match.Len() > 1 {
			item = c.array(c.groups(match)[1:]...)
		}
		c.push(found, c.through(block, item))
		return true
	})
	if block != nil {
		return c.self
	}
	return found
}

func (c *call) split(text string) object {
	limit, separator := c.intOr(1, 0), " "
	c.spend(len(text) / smallHash)
	if re, ok := c.optional(0).(*rubyregexp.Regexp); ok {
		fields, err := re.Split(text, limit)
		c.check(err)
		return c.strings(fields)
	} else if c.optional(0) != nil {
		separator = c.text(0)
	}
	fields := c.array()
	for rest, more := text, text != ""; more; {
		start, width := strings.Index(rest, separator), len(separator)
		switch {
		case len(fields.items) == 0 && limit == 1:
		case separator == " ":
			rest = strings.TrimLeft(rest, rubytext.Space+"\x00")
			start = strings.IndexAny(rest, rubytext.Space+"\x00")
		case separator == "":
			if start = byteOffset(rest, 1); rest == "" {
				start = -1
			}
		}
		if more = start >= 0 && len(fields.items)+1 != limit; !more {
			start, width = len(rest), 0
		}
		c.push(fields, c.str(rest[:start]))
		rest = rest[start+width:]
	}
	for limit == 0 && len(fields.items) > 0 && c.toS(itemAt(fields.items, -1)) == "" {
		fields.items = fields.items[:len(fields.items)-1]
	}
	return fields
}
