package text

import (
	"iter"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/ruby/rubytext"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

func splitMethods() vm.Methods {
	return merge(
		vm.Methods{"split": vm.Method(0, 2, split)},
		withEach("lines", "each_line", 2, lines),
		withEach("chars", "each_char", 0, characters),
		withEach("bytes", "each_byte", 0, func(_ vm.Call, s *vm.String) iter.Seq[vm.Value] { return codeValues(bytesOf(s)) }),
		withEach("codepoints", "each_codepoint", 0, func(c vm.Call, s *vm.String) iter.Seq[vm.Value] {
			mustBeValid(c, s)
			return codeValues(s)
		}),
	)
}

// withEach returns a method that lists the parts of a string, and one that enumerates them. Both yield them to a block.
func withEach(list, each string, most int, parts func(c vm.Call, s *vm.String) iter.Seq[vm.Value]) vm.Methods {
	method := vm.Method(0, most, func(c vm.Call, s *vm.String) vm.Value {
		if c.Block == nil && c.Name == each {
			return enumerator(c)
		}
		all := vm.NewArray()
		// The parts come from a copy, since the block may change the string.
		original := copyOf(s)
		for part := range parts(c, original) {
			if c.Block == nil {
				push(c, all, part)
			} else {
				c.Yield(c.Block, part)
			}
			// Only the walk by bytes follows such changes in Ruby.
			if list == "bytes" && s.Text() != original.Text() {
				c.Refuse("changing a string during %s", c.Name)
			}
		}
		if c.Block != nil {
			return s
		}
		return all
	})
	return vm.Methods{list: method, each: method}
}

func codeValues(s *vm.String) iter.Seq[vm.Value] {
	return func(yield func(vm.Value) bool) {
		for code := range codes(s) {
			if !yield(int(code)) {
				return
			}
		}
	}
}

func characters(c vm.Call, s *vm.String) iter.Seq[vm.Value] {
	return func(yield func(vm.Value) bool) {
		for start := 0; start < len(s.Text()); {
			end := advance(c, s, start, 1)
			if !yield(s.Slice(start, end)) {
				return
			}
			start = end
		}
	}
}

func lines(c vm.Call, s *vm.String) iter.Seq[vm.Value] {
	chomps := vm.Truthy(c.Options("chomp")["chomp"])
	c.CheckArity(len(c.Args), 0, 1)
	separator := "\n"
	if len(c.Args) > 0 {
		if c.Args[0] == nil {
			return func(yield func(vm.Value) bool) { yield(s) }
		}
		separator = searchText(c, s, c.Args[0])
	}
	if separator == "" {
		c.Refuse("cutting a string into paragraphs")
	}
	c.SpendBytes(len(s.Text()))
	return func(yield func(vm.Value) bool) {
		for line := range strings.SplitAfterSeq(s.Text(), separator) {
			if line == "" {
				return
			}
			if bare, ended := strings.CutSuffix(line, separator); chomps && ended {
				line = bare
				if separator == "\n" {
					line = strings.TrimSuffix(line, "\r")
				}
			}
			if !yield(withEncodingOf(s, line)) {
				return
			}
		}
	}
}

func split(c vm.Call, s *vm.String) vm.Value {
	limit := 0
	if len(c.Args) > 1 {
		limit = c.ToInt(c.Args[1])
	}
	if limit > math.MaxInt32 || limit < math.MinInt32 {
		c.Raise("RangeError", "integer %d too big to convert to `int'", limit)
	}
	fields := splitFields(c, s, limit)
	for limit == 0 && len(fields) > 0 && fields[len(fields)-1] == "" {
		fields = fields[:len(fields)-1]
	}
	all := &vm.Array{Items: make([]vm.Value, 0, len(fields))}
	for _, field := range fields {
		push(c, all, withEncodingOf(s, field))
	}
	if c.Block == nil {
		return all
	}
	for _, field := range all.Items {
		c.Yield(c.Block, field)
	}
	return s
}

// splitFields cuts a string at the first argument. A positive limit bounds the number of fields.
func splitFields(c vm.Call, s *vm.String, limit int) []string {
	text := s.Text()
	c.SpendBytes(len(text))
	if limit == 1 {
		if text == "" {
			return nil
		}
		return []string{text}
	}
	if pattern, ok := c.Arg(0).(*vm.Regexp); ok {
		if pattern.Compiled.Source() != "" {
			return splitAtPattern(c, s, pattern, limit)
		}
		// An empty pattern counts as an empty string, and so leaves $~ alone.
		c.Args = []vm.Value{withEncodingOf(s, "")}
	}
	separator := " "
	if c.Arg(0) != nil {
		sought := patternText(c, c.Args[0])
		if !s.IsValid() && !isCompatible(s, sought) {
			raiseInvalidBytes(c, s)
		}
		separator = searchText(c, s, sought)
	}
	if separator == " " {
		mustBeValid(c, s)
		return splitAtSpace(c, text, limit)
	}
	if !s.IsValid() {
		raiseInvalidBytes(c, s)
	}
	if text == "" {
		return nil
	}
	var fields []string
	for text != "" && len(fields)+1 != limit {
		end := strings.Index(text, separator)
		if end < 0 {
			break
		}
		if separator == "" {
			end = 1
			if s.Encoding == vm.UTF8 {
				_, end = utf8.DecodeRuneInString(text)
			}
		}
		c.CheckLength(len(fields))
		fields = append(fields, text[:end])
		text = text[end+len(separator):]
	}
	return append(fields, text)
}

func splitAtPattern(c vm.Call, s *vm.String, pattern *vm.Regexp, limit int) []string {
	checkSubject(c, pattern, s)
	// Each character may end a field and bring every group along.
	mostFields := len(s.Text()) * (1 + strings.Count(pattern.Compiled.Source(), "("))
	if mostFields > vm.MaxLength {
		c.Refuse("splitting so long a string at a regular expression")
	}
	fields, err := pattern.Compiled.Split(s.Text(), limit)
	checkSearch(c, err)
	c.SetLastMatch(matchAtLimit(c, s, pattern, limit))
	return fields
}

// matchAtLimit returns the value that split leaves in $~: the match at which it reached its limit, or nil if it ran out of matches.
func matchAtLimit(c vm.Call, s *vm.String, pattern *vm.Regexp, limit int) *vm.Match {
	if limit <= 0 {
		return nil
	}
	fields := 1
	fieldStart := 0
	for found, err := range pattern.Compiled.All(s.Text()) {
		checkSearch(c, err)
		if _, end := found.Span(0); end > fieldStart {
			fields++
			fieldStart = end
		}
		if fields == limit {
			return &vm.Match{Found: found, Encoding: s.Encoding}
		}
	}
	return nil
}

// splitAtSpace cuts at runs of white space, and ignores any at the start.
func splitAtSpace(c vm.Call, text string, limit int) []string {
	if text == "" {
		return nil
	}
	var fields []string
	for {
		text = strings.TrimLeft(text, rubytext.Space)
		end := strings.IndexAny(text, rubytext.Space)
		if end < 0 || len(fields)+1 == limit {
			return append(fields, text)
		}
		c.CheckLength(len(fields))
		fields = append(fields, text[:end])
		text = text[end:]
	}
}
