package types

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/semver"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/uri"
	"github.com/bunraku-project/bunraku/pkg/value"
)

type formatMode int

const (
	// plain writes an alias as its name.
	plain formatMode = iota
	// expanded writes an alias with its definition.
	expanded
	// exact gives two types the same text only if they are equal.
	exact
)

type formatter struct {
	mode formatMode
	// open lists the aliases whose definitions are being written, so that a recursive one ends.
	open []*Alias
}

func format(v value.Value, mode formatMode) string {
	f := &formatter{mode: mode}
	return f.value(v)
}

// Literal writes v as it would stand in code. An alias is written as its name.
func Literal(v value.Value) string { return format(v, plain) }

func (s *formatter) value(v value.Value) string {
	switch v := v.(type) {
	case value.Undef:
		return "undef"
	case value.String, value.Timestamp, value.Timespan, semver.Version, *semver.Range:
		return Quote(v.String())
	case value.Array:
		return "[" + strings.Join(s.values(v), ", ") + "]"
	case *value.Hash:
		entries := s.values(v.Keys())
		for i, element := range s.values(v.Values()) {
			entries[i] += " => " + element
		}
		return "{" + strings.Join(entries, ", ") + "}"
	case *uri.URI:
		return "URI(" + Quote(v.String()) + ")"
	case *Alias:
		return s.alias(v)
	case dataType:
		return s.dataType(v)
	}
	return v.String()
}

func (s *formatter) values(values value.Array) []string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = s.value(v)
	}
	return texts
}

func (s *formatter) alias(a *Alias) string {
	if s.mode != expanded || a.builtin || a.target == nil {
		return a.name
	}
	if Name(a.target) == a.name || slices.Contains(s.open, a) {
		return a.name
	}
	s.open = append(s.open, a)
	defer func() { s.open = s.open[:len(s.open)-1] }()
	return a.name + " = " + s.value(a.target)
}

func (s *formatter) dataType(t dataType) string {
	name, parameters := t.expression()
	if text, ok := t.(*stringType); ok && s.mode == exact {
		parameters = append(parameters, optionalParameter(text.only)...)
	}
	if len(parameters) == 0 {
		return name
	}
	texts := s.values(parameters)
	if s.mode == exact && (is[*variantType](t) || is[*patternType](t)) {
		slices.Sort(texts)
	}
	return name + "[" + strings.Join(texts, ", ") + "]"
}

// Quote writes text in single quotes, or in double ones if it holds a control character.
func Quote(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' }) {
		return DoubleQuote(text)
	}
	quoted := make([]byte, 0, len(text)+len("''"))
	quoted = append(quoted, '\'')
	escaped := false
	for _, c := range []byte(text) {
		if c == '\'' && !escaped {
			quoted = append(quoted, '\\')
		}
		escaped = c == '\\' && !escaped
		quoted = append(quoted, c)
	}
	return string(append(quoted, '\''))
}

// DoubleQuote writes text in double quotes.
func DoubleQuote(text string) string {
	quoted := []byte{'"'}
	for _, c := range []byte(text) {
		// The two strings list, in the same order, the escaped characters and the letter that follows the backslash for each.
		switch short := strings.IndexByte("\t\n\r\"$\\", c); {
		case short >= 0:
			quoted = append(quoted, '\\', `tnr"$\`[short])
		case c < ' ':
			quoted = fmt.Appendf(quoted, `\u{%X}`, c)
		default:
			quoted = append(quoted, c)
		}
	}
	return string(append(quoted, '"'))
}
