package syntax

import (
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/model/mistake"
	"github.com/bunraku-project/bunraku/pkg/diag"
)

const (
	// MaxNesting bounds the depth of a tree, so that walking it cannot exhaust the stack.
	MaxNesting = 2000
	// maxErrors is the number of mistakes after which the parser gives up.
	maxErrors = 20
)

// Options choose the dialect.
type Options struct {
	// Legacy accepts, with a warning, node inheritance and hyphens in class names.
	Legacy bool
}

type parser struct {
	lexer
	source  *diag.Source
	options Options
	program Program
	errors  []*diag.Error

	depth      int
	openBraces int
	// scanning is above zero while a token is being read, where there is no way to recover.
	scanning int
	// nesting counts the enclosing blocks that are not classes; classes lists the enclosing classes.
	nesting int
	classes []string
	// inParameterPipes is set between the bars of a parameter list, where a bar starts no lambda.
	inParameterPipes bool
}

// bailout is the panic that unwinds the parser to the enclosing statement, after an error has been recorded. A fatal
// one ends the parse.
type bailout struct{ fatal bool }

func newParser(source *diag.Source, options Options) *parser {
	return &parser{lexer: lexer{text: source.Text}, source: source, options: options}
}

// Parse parses a manifest. The error joins every mistake that was found.
func Parse(source *diag.Source, options Options) (*Program, error) {
	p := newParser(source, options)
	// A byte order mark is skipped.
	p.offset = len(p.text) - len(strings.TrimPrefix(p.text, "\uFEFF"))
	err := p.run(func() { p.program.Body = p.statements("") })
	return &p.program, err
}

// run reads the first token, calls parse, and returns all the mistakes in the order of their lines.
func (p *parser) run(parse func()) error {
	p.attempt(func() {
		p.checkEncoding()
		p.advance()
		parse()
	})
	slices.SortStableFunc(p.errors, func(a, b *diag.Error) int { return a.Line - b.Line })
	all := make([]error, len(p.errors))
	for i, err := range p.errors {
		all[i] = err
	}
	return errors.Join(all...)
}

// attempt runs parse, and returns its bailout, or nil if it finished.
func (p *parser) attempt(parse func()) (bailedOut *bailout) {
	defer func() {
		if caught := recover(); caught != nil {
			signal, ours := caught.(bailout)
			if !ours {
				panic(caught)
			}
			bailedOut = &signal
		}
	}()
	parse()
	return nil
}

func (p *parser) checkEncoding() {
	if strings.HasPrefix(p.text, "\xff\xfe") || strings.HasPrefix(p.text, "\xfe\xff") {
		const fatal = true
		err := diag.ErrorAt(diag.Location{File: p.source.Name, Line: 1}, "this file is in UTF-16; save it as UTF-8")
		panic(p.record(err, fatal))
	}
	if utf8.ValidString(p.text) {
		return
	}
	for offset, c := range p.text {
		if c == utf8.RuneError && !strings.HasPrefix(p.text[offset:], "\uFFFD") {
			// This makes the failure end the parse.
			p.scanning++
			p.fail(offset, "the byte 0x%02X is not valid UTF-8; save the file as UTF-8", p.text[offset])
		}
	}
}

func (p *parser) at(offset int) At { return At(p.source.At(offset)) }

// record notes a mistake, and returns the bailout for a caller that cannot go on.
func (p *parser) record(err *diag.Error, fatal bool) bailout {
	if err.Cause == nil {
		err.Cause = mistake.New(mistake.Syntax, "", "%s", err.Message)
	}
	p.errors = append(p.errors, err)
	if len(p.errors) == maxErrors {
		panic(bailout{fatal: true})
	}
	return bailout{fatal}
}

// report records a mistake after which parsing can simply go on.
func (p *parser) report(offset int, format string, args ...any) {
	const fatal = false
	p.record(diag.Errorf(p.source.At(offset), format, args...), fatal)
}

// fail records a mistake and abandons the statement.
func (p *parser) fail(offset int, format string, args ...any) {
	err := diag.Errorf(p.source.At(offset), format, args...)
	fatal := p.scanning > 0 || p.token.kind == endOfFile
	panic(p.record(err, fatal))
}

func (p *parser) unexpected(wanted string) {
	if p.token.kind == endOfFile && len(p.errors) > 0 {
		// An earlier mistake has probably consumed a closing brace, so this error would only repeat it.
		panic(bailout{fatal: true})
	}
	p.fail(p.token.offset, "expected %s, found %s", wanted, p.token.describe())
}

func (p *parser) accept(text string) bool {
	if !p.token.is(text) {
		return false
	}
	p.advance()
	return true
}

func (p *parser) expect(text, where string) {
	if !p.accept(text) {
		p.unexpected("'" + text + "' " + where)
	}
}

// descend counts one level of the tree; the caller restores p.depth.
func (p *parser) descend() {
	p.depth++
	if p.depth > MaxNesting {
		// This makes the failure end the parse.
		p.scanning++
		p.fail(p.token.offset, "expressions nest more than %d deep", MaxNesting)
	}
}

// list parses items between commas, up to and including the closing symbol.
func (p *parser) list(closing, what string, item func()) {
	for !p.accept(closing) {
		item()
		if !p.accept(",") && !p.token.is(closing) {
			p.unexpected("',' or '" + closing + "' after " + what)
		}
	}
}
