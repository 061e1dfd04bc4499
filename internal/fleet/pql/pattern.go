package pql

import (
	"context"
	"errors"
	"regexp"
	"regexp/syntax"
	"strings"
)

// compilePattern compiles a regular expression. A short pattern with counted repeats can compile to a large program, so the
// sum for all of a query's patterns is bounded.
func (s *search) compilePattern(pattern string) (*regexp.Regexp, error) {
	const maxInstructions = 200_000
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil, err
	}
	program, err := syntax.Compile(parsed.Simplify())
	if err != nil {
		return nil, err
	}
	s.patternSize += len(program.Inst)
	if s.patternSize > maxInstructions {
		return nil, errors.New("the query's patterns are too large")
	}
	return regexp.Compile(pattern)
}

// matches reports whether a pattern is found in a text. The work can be the product of their sizes, so for a long text
// it gives up once ctx ends, and the result then means nothing.
func matches(ctx context.Context, re *regexp.Regexp, text string) bool {
	const shortText = 1 << 10
	if len(text) <= shortText {
		return re.MatchString(text)
	}
	return re.MatchReader(interruptibleText{ctx: ctx, text: strings.NewReader(text)})
}

// interruptibleText is a text that ends early when its context does.
type interruptibleText struct {
	ctx  context.Context
	text *strings.Reader
}

// ReadRune implements [io.RuneReader].
func (t interruptibleText) ReadRune() (r rune, size int, err error) {
	if err := t.ctx.Err(); err != nil {
		return 0, 0, err
	}
	return t.text.ReadRune()
}
