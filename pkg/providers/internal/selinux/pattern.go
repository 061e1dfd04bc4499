package selinux

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/dlclark/regexp2"
)

// operators are the characters by which libselinux tells a regular expression from a plain path.
const operators = ".^$?*+|[({"

// pattern is a regular expression for whole paths. A policy has thousands, so each
// is compiled only when a path starts with its prefix, and then only once.
type pattern struct {
	source string
	// prefix is the text with which every match starts.
	prefix string
	// isPlain is set if the source has no operators.
	isPlain bool
	// match is nil until the pattern is compiled.
	match func(path string) (bool, error)
}

func newPattern(source string) pattern {
	p := pattern{source: source, prefix: literalPrefix(source), isPlain: true}
	depth := 0
	for i := 0; i < len(source); i++ {
		c := source[i]
		switch {
		case c == '\\':
			i++
		case c == '(':
			depth++
		case c == ')':
			depth--
		case c == '|' && depth <= 0:
			// The second alternative need not start as the first does. libselinux
			// still tries the pattern only below the top directory that it names.
			p.prefix = topDirectory(p.prefix)
		}
		if strings.IndexByte(operators, c) >= 0 {
			p.isPlain = false
		}
	}
	return p
}

// topDirectory returns "/usr/" for "/usr/bin/a", and "" for "/usr".
func topDirectory(path string) string {
	name, _, found := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	if !found {
		return ""
	}
	return "/" + name + "/"
}

// literalPrefix returns the text that a regular expression matches before its first operator.
func literalPrefix(source string) string {
	prefix := make([]byte, 0, len(source))
	for i := 0; i < len(source); i++ {
		c := source[i]
		switch {
		case c == '?' || c == '*' || c == '{':
			// These make the character before them optional.
			return string(prefix[:max(len(prefix)-1, 0)])
		case strings.IndexByte(operators, c) >= 0:
			return string(prefix)
		case c == '\\':
			i++
			// Before a letter or a digit, a backslash makes a class such as \d.
			if i == len(source) || unicode.IsLetter(rune(source[i])) || unicode.IsDigit(rune(source[i])) {
				return string(prefix)
			}
		}
		prefix = append(prefix, source[i])
	}
	return string(prefix)
}

func (p *pattern) matches(path string) (bool, error) {
	if !strings.HasPrefix(path, p.prefix) {
		return false, nil
	}
	if p.prefix == p.source {
		return path == p.source, nil
	}
	if p.match == nil {
		if err := p.compile(); err != nil {
			return false, err
		}
	}
	return p.match(path)
}

// compile tries Go's own engine first. Patterns are written for PCRE, so a few need the other one, which can look ahead.
func (p *pattern) compile() error {
	anchored := "(?s)^" + p.source + "$"
	if compiled, err := regexp.Compile(anchored); err == nil {
		p.match = func(path string) (bool, error) { return compiled.MatchString(path), nil }
		return nil
	}
	compiled, err := regexp2.Compile(anchored, regexp2.RE2)
	if err != nil {
		return fmt.Errorf("the SELinux policy has the pattern %s, which cannot be used: %w", p.source, err)
	}
	p.match = compiled.MatchString
	return nil
}
