package core

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/rubytext"
	"github.com/bunraku-project/bunraku/internal/text/rawtext"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/value"
	"github.com/bunraku-project/bunraku/pkg/value/rubyregexp"
)

// conversion is one %... of a scanf format.
type conversion struct {
	// discarded is set by "*", which reads a value and leaves it out of the result.
	discarded bool
	// width is the most characters to read, or 0 for no limit.
	width int
	verb  byte
	// class is the set of characters for the verb '[', with its brackets.
	class string
}

func scanf(c *function.Call) (value.Value, error) {
	input := c.Text(0)
	format := c.Text(1)
	found := value.Array{}
	for format != "" {
		trimmed := strings.TrimLeft(format, rubytext.Space)
		conv, rest, isConversion := readConversion(trimmed)
		// Only %c and %[...] read white space, and only if the format has none before them.
		keepsSpace := trimmed == format && (conv.verb == 'c' || conv.verb == '[')
		if !keepsSpace {
			input = strings.TrimLeft(input, rubytext.Space)
		}
		format = rest
		if !isConversion {
			literal := strings.TrimSuffix(trimmed, rest)
			literal = strings.Replace(literal, "%%", "%", 1)
			if !strings.HasPrefix(input, literal) {
				break
			}
			input = input[len(literal):]
			continue
		}
		v, length, err := conv.read(c, input)
		if err != nil {
			return nil, err
		}
		if length == 0 {
			break
		}
		input = input[length:]
		if !conv.discarded {
			found = append(found, v)
		}
	}
	return applyLambda(c, found)
}

// readConversion reads the conversion that starts format, or else its next literal text.
func readConversion(format string) (conv conversion, rest string, ok bool) {
	if rest, ok = strings.CutPrefix(format, "%%"); ok || format == "" {
		return conv, rest, false
	}
	spec, ok := strings.CutPrefix(format, "%")
	spec, conv.discarded = strings.CutPrefix(spec, "*")
	rest = strings.TrimLeft(spec, "0123456789")
	if !ok || rest == "" {
		// Literal text runs to the next "%" or white space. The added space makes it end at the end of the format too.
		end := 1 + strings.IndexAny(format[1:]+" ", "%"+rubytext.Space)
		return conv, format[end:], false
	}
	// With no digits, the width stays 0.
	digits := spec[:len(spec)-len(rest)]
	conv.width, _ = strconv.Atoi(digits)
	length := 1
	conv.verb = rest[0]
	if conv.verb == '[' {
		length = strings.IndexByte(rest, ']') + 1
		// A class such as [[:alpha:]] ends at the second bracket.
		if strings.HasPrefix(rest, "[[:") && length < len(rest) {
			length++
		}
		conv.class = rest[:length]
	}
	return conv, rest[max(length, 1):], true
}

// read returns the value that starts input and its length in bytes, which is 0 if there is none.
func (conv conversion) read(c *function.Call, input string) (v value.Value, length int, err error) {
	if conv.verb == 'c' {
		conv.width = max(conv.width, 1)
	}
	if conv.width > 0 {
		input = rawtext.Slice(input, 0, conv.width)
	}
	switch conv.verb {
	case 'd', 'u', 'i', 'o', 'x', 'X':
		// The scanner would take "_" for a separator of digits, as Ruby code does, but here it ends the number.
		input, _, _ = strings.Cut(input, "_")
		// The verb 'i' gets the base 0, which lets the number's prefix decide.
		base := map[byte]int{'d': 10, 'u': 10, 'o': 8, 'x': 16, 'X': 16}[conv.verb]
		n, rest, err := rubytext.ScanInteger(input, base)
		if rest != input && err != nil {
			return nil, 0, fmt.Errorf("scanf() cannot read a number: %w", err)
		}
		return value.Integer(n), len(input) - len(rest), nil
	case 'f', 'e', 'g', 'a', 'F', 'E', 'G', 'A':
		input, _, _ = strings.Cut(input, "_")
		f, rest, _ := rubytext.ScanFloat(input)
		return value.Float(f), len(input) - len(rest), nil
	case 's':
		length = strings.IndexAny(input+" ", rubytext.Space)
	case 'c':
		length = len(input)
	case '[':
		var re *rubyregexp.Regexp
		if re, err = regexpOf(c, value.String(`\A`+conv.class+"+"), 0); err != nil {
			return nil, 0, err
		}
		var m *rubyregexp.Match
		if m, err = re.Find(input, 0); m != nil {
			_, length = m.Span(0)
		}
	}
	return value.String(input[:length]), length, err
}
