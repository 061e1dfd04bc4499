package ruby

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/rubyregexp"
	"github.com/bunraku-project/bunraku/internal/rubytext"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
)

// scannedPerStep is how many bytes of text are searched or compared for one step.
const scannedPerStep = 128

func isASCII(text string) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

func (c *call) stringMethod(s *str) object {
	if result := c.byteMethod(s); result != missing {
		return result
	}
	c.spend(len(s.text) / scannedPerStep)
	if !utf8.ValidString(s.text) || s.binary && !isASCII(s.text) {
		if !recorded("Object", c.name) {
			c.refuse("%s on text that is not UTF-8", c.title())
		}
		return missing
	}
	if text, ok := c.transformed(s.text); ok {
		return c.str(text)
	}
	if result := c.stringQuery(s.text); result != missing {
		return result
	}
	if result := c.patternMethod(s); result != missing {
		return result
	}
	return c.stringMutation(s)
}

// byteMethod holds the methods that do not care for characters.
func (c *call) byteMethod(s *str) object {
	switch c.name {
	case "to_s", "to_str":
		return s
	case "empty?":
		return s.text == ""
	case "+":
		sum := c.str(s.text + c.text(0))
		sum.binary = s.binary && !isASCII(s.text)
		return sum
	case "<<", "concat":
		if code, ok := c.arg(0).(int); ok && !s.binary && utf8.ValidRune(rune(code)) {
			c.appendText(s, string(rune(code)))
		} else {
			c.appendText(s, c.text(0))
		}
		return s
	case "+@":
		if s.frozen {
			return c.duplicate(s)
		}
		return s
	case "bytesize":
		return len(s.text)
	case "bytes":
		c.checkLength(len(s.text))
		return c.array(mapped([]byte(s.text), func(b byte) object { return int(b) })...)
	case "each_byte":
		return c.eachOf(c.send(s, "bytes", nil, nil))
	case "sum":
		total := 0
		for _, b := range []byte(s.text) {
			total = (total + int(b)) & 0xFFFF
		}
		c.spend(len(s.text) / scannedPerStep)
		return total
	case "unpack":
		return c.unpack(s.text, c.text(0))
	case "unpack1":
		return itemAt(c.unpack(s.text, c.text(0)).items, 0)
	case "dump":
		return c.str(escapeBytes(s.text, !s.binary))
	case "b":
		return c.binary(s.text)
	case "ascii_only?":
		return isASCII(s.text)
	case "valid_encoding?":
		return s.binary || utf8.ValidString(s.text)
	case "force_encoding", "encode":
		name := strings.ToUpper(c.textOr(0, "UTF-8"))
		if c.name == "encode" && name == "UTF-8" && !s.binary {
			return c.duplicate(s)
		}
		if c.name == "force_encoding" && (name == "UTF-8" || name == "BINARY" || name == "ASCII-8BIT") {
			s.binary = name != "UTF-8"
			return s
		}
		return c.refuse("%s with %s", c.title(), name)
	}
	return missing
}

// eachOf gives the block the elements of an array, and returns self.
func (c *call) eachOf(list object) object {
	if !c.hasBlock() {
		return c.enumerator()
	}
	c.yieldEach(list.(*array).items)
	return c.self
}

// transformed holds the methods that make text from text.
func (c *call) transformed(text string) (string, bool) {
	switch strings.TrimSuffix(c.name, "!") {
	case "upcase":
		text = rubytext.Upcase(text)
	case "downcase":
		text = rubytext.Downcase(text)
	case "capitalize":
		text = rubytext.Capitalize(text)
	case "swapcase":
		text = joinWith(c.interp, []rune(text), "", func(r rune) string {
			if unicode.IsUpper(r) {
				return rubytext.Downcase(string(r))
			}
			return rubytext.Upcase(string(r))
		})
	case "strip":
		text = rubytext.Strip(text)
	case "lstrip":
		text = rubytext.Lstrip(text)
	case "rstrip":
		text = rubytext.Rstrip(text)
	case "chop":
		text = rubytext.Chop(text)
	case "chomp":
		text = chomp(text, c.textOr(0, "\n"))
	case "delete_prefix":
		text = strings.TrimPrefix(text, c.text(0))
	case "delete_suffix":
		text = strings.TrimSuffix(text, c.text(0))
	case "reverse":
		runes := []rune(text)
		slices.Reverse(runes)
		text = string(runes)
	case "succ", "next":
		text = c.successor(text)
	case "tr", "tr_s", "delete", "squeeze":
		text = c.translate(text)
	default:
		return c.padded(text)
	}
	return text, !strings.HasSuffix(c.name, "!")
}

func chomp(text, ending string) string {
	switch ending {
	case "\n":
		return rubytext.Chomp(text)
	case "":
		for strings.HasSuffix(text, "\n") {
			text = rubytext.Chomp(text)
		}
	}
	return strings.TrimSuffix(text, ending)
}

func (c *call) padded(text string) (string, bool) {
	switch c.name {
	case "*":
		c.checkText(min(c.count(0), function.MaxStringBytes+1) * len(text))
		return strings.Repeat(text, c.count(0)), true
	case "ljust", "rjust", "center":
		filler, width := []rune(c.textOr(1, " ")), max(c.int(0), 0)
		if len(filler) == 0 {
			c.raise("ArgumentError", "%s cannot pad with an empty string", c.title())
		}
		c.checkText(width)
		pad := func(n int) string {
			return strings.Repeat(string(filler), n/len(filler)) + string(filler[:n%len(filler)])
		}
		gap, left := max(width-utf8.RuneCountInString(text), 0), 0
		switch c.name {
		case "rjust":
			left = gap
		case "center":
			left = gap / 2
		}
		return pad(left) + text + pad(gap-left), true
	case "chr":
		return text[:byteOffset(text, 1)], true
	case "shellescape":
		return shellEscape(text), true
	}
	return "", false
}

// byteOffset finds a character, or the end.
func byteOffset(text string, index int) int {
	for offset := range text {
		if index--; index < 0 {
			return offset
		}
	}
	return len(text)
}

func (c *call) stringQuery(text string) object {
	switch c.name {
	case "length", "size":
		return utf8.RuneCountInString(text)
	case "include?":
		return strings.Contains(text, need[*str](c.interp, c.arg(0)).text)
	case "start_with?", "end_with?":
		return slices.ContainsFunc(c.rest(0), func(affix object) bool {
			if c.name == "end_with?" {
				return strings.HasSuffix(text, need[*str](c.interp, affix).text)
			}
			if re, ok := affix.(*rubyregexp.Regexp); ok {
				match := c.search(re, text, 0)
				return match != nil && match.Before() == ""
			}
			return strings.HasPrefix(text, need[*str](c.interp, affix).text)
		})
	case "to_sym", "intern":
		return symbol(text)
	case "to_i":
		n, _, _ := c.scanInteger(text, c.base(0))
		return n
	case "hex":
		n, _, _ := c.scanInteger(text, 16)
		return n
	case "oct":
		n, rest, _ := c.scanInteger(text, 8)
		if n == 0 && rest != text {
			n, _, _ = c.scanInteger(text, 0)
		}
		return n
	case "to_f":
		f, _, _ := rubytext.ScanFloat(text)
		return f
	case "ord":
		if text == "" {
			c.raise("ArgumentError", "an empty string has no ord")
		}
		r, _ := utf8.DecodeRuneInString(text)
		return int(r)
	case "%":
		if a, ok := c.arg(0).(*array); ok {
			return c.format(text, a.items)
		}
		return c.format(text, c.args[:1])
	case "casecmp", "casecmp?":
		other, ok := c.arg(0).(*str)
		switch {
		case !ok:
			return nil
		case !isASCII(text) || !isASCII(other.text):
			return c.refuse("%s beyond ASCII", c.title())
		case c.name == "casecmp?":
			return strings.EqualFold(text, other.text)
		}
		return strings.Compare(strings.ToLower(text), strings.ToLower(other.text))
	case "count":
		chosen, n := c.characterSets(), 0
		for _, r := range text {
			if chosen(r) {
				n++
			}
		}
		return n
	case "chars":
		c.checkLength(len(text))
		return c.strings(strings.Split(text, ""))
	case "each_char":
		return c.eachOf(c.send(c.self, "chars", nil, nil))
	case "lines":
		return c.lines(text)
	case "each_line":
		if lines := c.lines(text); c.hasBlock() {
			return c.eachOf(lines)
		} else if len(c.args) == 0 {
			return &enumerator{self: lines, name: "each"}
		}
	case "upto":
		return c.eachOf(c.array(c.spanItems(span{from: c.self, to: c.arg(0)}, -1)...))
	}
	return missing
}

func (c *call) lines(text string) *array {
	chomped := truthy(c.option("chomp"))
	ending, lines := c.textOr(0, "\n"), c.array()
	if ending == "" {
		c.refuse("%s by paragraphs", c.title())
	}
	for line := range strings.SplitAfterSeq(text, ending) {
		if line == "" {
			continue
		}
		if chomped && strings.HasSuffix(line, ending) {
			line = chomp(line, ending)
		}
		c.push(lines, c.str(line))
	}
	return lines
}

func (c *call) stringMutation(s *str) object {
	switch c.name {
	case "replace":
		return c.setText(s, c.text(0))
	case "prepend":
		return c.setText(s, c.text(0)+s.text)
	case "clear":
		return c.setText(s, "")
	case "insert":
		i, length := c.int(0), utf8.RuneCountInString(s.text)
		if i < 0 {
			i += length + 1
		}
		if i < 0 || i > length {
			c.raise("IndexError", "this index lies outside the string")
		}
		i = byteOffset(s.text, i)
		return c.setText(s, s.text[:i]+c.text(1)+s.text[i:])
	}
	name, inPlace := strings.CutSuffix(c.name, "!")
	if !inPlace || name == "" || !recorded("String", c.name) {
		return missing
	}
	before := s.text
	c.setText(s, c.toS(c.as(s, name)))
	if s.text == before && name != "reverse" && name != "succ" && name != "next" && name != "encode" {
		return nil
	}
	return s
}
