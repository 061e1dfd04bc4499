package rubytext

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// JSONLayout holds the options of Ruby's JSON generator. The zero value writes compact JSON.
type JSONLayout struct {
	Indent, Space, SpaceBefore, ObjectBreak, ArrayBreak string
	// MaxNesting is no limit if it is below 1.
	MaxNesting int
}

// JSONNesting is Ruby's usual limit.
const JSONNesting = 100

// PrettyJSON is the layout of JSON.pretty_generate.
func PrettyJSON() JSONLayout {
	return JSONLayout{Indent: "  ", Space: " ", ObjectBreak: "\n", ArrayBreak: "\n", MaxNesting: JSONNesting}
}

// Texts lists the options that are strings, under their names in Ruby.
func (l *JSONLayout) Texts() map[string]*string {
	return map[string]*string{
		"indent": &l.Indent, "space": &l.Space, "space_before": &l.SpaceBefore, "object_nl": &l.ObjectBreak, "array_nl": &l.ArrayBreak,
	}
}

// JSONNumber is written as it stands. It may be beyond 64 bits.
type JSONNumber string

// TypeName implements [value.Value].
func (JSONNumber) TypeName() string { return "Numeric" }

func (n JSONNumber) String() string { return string(n) }

// Generate writes v as Ruby 3.1 does, which breaks even empty collections over lines.
func (l JSONLayout) Generate(v value.Value) (string, error) {
	out, err := l.append(nil, v, 0)
	return string(out), err
}

func (l JSONLayout) append(out []byte, v value.Value, depth int) ([]byte, error) {
	switch v := v.(type) {
	case value.Array:
		return l.appendCollection(out, "[]", l.ArrayBreak, nil, v, depth)
	case *value.Hash:
		return l.appendCollection(out, "{}", l.ObjectBreak, v.Keys(), v.Values(), depth)
	case value.Regexp:
		return l.append(out, value.String(ToS(v)), depth)
	case JSONNumber:
		return append(out, v...), nil
	case value.String:
		if !utf8.ValidString(string(v)) {
			return nil, errors.New("JSON cannot hold a string that is not UTF-8")
		}
	}
	return value.AppendJSON(out, v), nil
}

// appendCollection writes an array, which has no keys, or a hash.
func (l JSONLayout) appendCollection(
	out []byte, brackets, lineBreak string, keys, elements value.Array, depth int,
) (_ []byte, err error) {
	if 0 < l.MaxNesting && l.MaxNesting <= depth {
		return nil, fmt.Errorf("the data for JSON nests more than %d deep", l.MaxNesting)
	}
	// Each level has written its margin, so the check below bounds this one too.
	margin := lineBreak + strings.Repeat(l.Indent, depth)
	out = append(out, brackets[0])
	if len(elements) == 0 && brackets == "[]" {
		// An empty array holds a blank line.
		out = append(out, lineBreak...)
	}
	for i, element := range elements {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(out, margin...)
		out = append(out, l.Indent...)
		if len(out) > maxResult {
			return nil, fmt.Errorf("the JSON is longer than %d MiB, which is the limit", maxResult>>20)
		}
		if len(keys) > 0 {
			if out, err = l.append(out, value.String(ToS(keys[i])), depth); err != nil {
				return nil, err
			}
			out = append(out, l.SpaceBefore+":"+l.Space...)
		}
		if out, err = l.append(out, element, depth+1); err != nil {
			return nil, err
		}
	}
	out = append(out, margin...)
	return append(out, brackets[1]), nil
}

// ParseJSON is JSON.parse, which takes more than the standard does.
func ParseJSON(text string) (value.Value, error) { return value.ParseJSON(standardJSON(text)) }

// standardJSON drops the extensions that Ruby's JSON parser accepts: comments, and backslashes that escape nothing.
func standardJSON(text string) []byte {
	out := make([]byte, 0, len(text))
	inString := false
	for i := 0; i < len(text); i++ {
		rest := text[i:]
		switch {
		case inString && rest[0] == '\\' && len(rest) > 1:
			i++
			if strings.IndexByte(`"\bfnrtu`, text[i]) >= 0 {
				out = append(out, '\\')
			}
		case rest[0] == '"':
			inString = !inString
		case !inString && (strings.HasPrefix(rest, "//") || strings.HasPrefix(rest, "/*")):
			ending := "\n"
			if rest[1] == '*' {
				ending = "*/"
			}
			length := strings.Index(rest[2:], ending)
			if length < 0 {
				return append(out, rest...)
			}
			comment := rest[:2+length+len(ending)]
			// The line ends stay, so that an error names the right line.
			lineEnds := strings.Repeat("\n", strings.Count(comment, "\n"))
			out = append(out, " "+lineEnds...)
			i += len(comment) - 1
			continue
		}
		out = append(out, text[i])
	}
	return out
}
