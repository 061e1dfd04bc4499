package parse

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/diag"
)

const (
	maxNesting = 1000
	maxErrors  = 20
)

// UnsupportedError is the cause of an error about Ruby that may well be valid, but that the engine does not run.
type UnsupportedError struct{ What string }

func (e *UnsupportedError) Error() string {
	return "the built-in ERB engine does not support " + e.What
}

type parser struct {
	template *Template
	script   *script
	src      string
	pos      int
	scope    *scope
	depth    int
	// outerDo is set where a do belongs to an enclosing loop or command.
	outerDo bool
	// afterHeredocs is where the next line starts, if heredocs were opened on this one.
	afterHeredocs int
	assigned      []string
}

// scope holds the local variables of a function. Only a block's has an outer one.
type scope struct {
	function *Function
	names    map[string]int
	outer    *scope
	// numbered is the highest of _1 to _9 that a block reads.
	numbered int
}

// failure unwinds the parser. A follow-on one is what an earlier mistake may have caused.
type failure struct {
	err      *diag.Error
	followOn bool
}

// Parse reads a template. The error joins its mistakes, at most one a tag.
func Parse(source *diag.Source) (*Template, error) {
	if !utf8.ValidString(source.Text) {
		offset := 0
		for r, size := utf8.DecodeRuneInString(source.Text); r != utf8.RuneError || size > 1; r, size = utf8.DecodeRuneInString(source.Text[offset:]) {
			offset += size
		}
		if strings.LastIndex(source.Text[:offset], "<%") > strings.LastIndex(source.Text[:offset], "%>") {
			return nil, diag.Errorf(source.At(offset), "%w", &UnsupportedError{"code that is not UTF-8"})
		}
	}
	script := translate(source.Text)
	p := &parser{template: &Template{Source: source, Main: &Function{}}, script: script, src: script.code.String()}
	p.scope = &scope{function: p.template.Main}
	p.declare("_erbout")
	var errs []error
	for len(errs) < maxErrors {
		failed := p.program()
		if failed == nil {
			break
		}
		if len(errs) == 0 || !failed.followOn {
			errs = append(errs, failed.err)
		}
		next, _ := slices.BinarySearch(script.tagEnds, p.pos+1)
		if _, beyond := errors.AsType[*UnsupportedError](failed.err); beyond || next == len(script.tagEnds) {
			break
		}
		p.pos, p.depth, p.outerDo, p.afterHeredocs = script.tagEnds[next], 0, false, 0
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	p.template.Constants = slices.DeleteFunc(p.template.Constants, func(c *Constant) bool { return slices.Contains(p.assigned, c.Name) })
	return p.template, nil
}

func (p *parser) program() (failed *failure) {
	defer func() {
		if r := recover(); r != nil {
			var ours bool
			if failed, ours = r.(*failure); !ours {
				panic(r)
			}
		}
	}()
	for _, line := range strings.SplitN(p.template.Source.Text, "\n", 2)[:1] {
		if strings.HasPrefix(line, "<%#") && (strings.Contains(line, "frozen_string_literal: true") ||
			strings.Contains(line, "coding:") && !strings.Contains(strings.ToLower(line), "utf-8")) {
			p.refuse("this magic comment")
		}
	}
	p.template.Main.Body = p.statements()
	if p.pos < len(p.src) {
		p.unexpected("")
	}
	return nil
}

func (p *parser) here() At { return At(p.script.templateOffset(p.pos)) }

func (p *parser) failAt(at At, format string, args ...any) {
	panic(&failure{err: diag.Errorf(p.template.Source.At(min(int(at), len(p.template.Source.Text))), format, args...)})
}

func (p *parser) fail(format string, args ...any) { p.failAt(p.here(), format, args...) }

// refuse gives up on the whole template.
func (p *parser) refuse(what string) { p.fail("%w", &UnsupportedError{what}) }

func (p *parser) unsupported(at At, what string) Node {
	node := &Unsupported{at, what}
	p.template.Unsupported = append(p.template.Unsupported, node)
	return node
}

func (p *parser) unexpected(wanted string) {
	found := "'" + p.word() + "'"
	switch c := p.peek(0); {
	case p.pos >= len(p.src):
		found = "end of the template"
	case c == textMark || c == valueMark:
		found = "template text"
	case c == '\n':
		found = "end of the line"
	case p.template.Source.Text != "" && strings.HasPrefix(p.template.Source.Text[min(int(p.here()), len(p.template.Source.Text)):], "%>"):
		found = "end of the tag"
	case found == "''":
		r, _ := utf8.DecodeRuneInString(p.src[p.pos:])
		found = fmt.Sprintf("%q", r)
	}
	if wanted != "" {
		wanted = "; expected " + wanted
	}
	err := diag.Errorf(p.template.Source.At(min(int(p.here()), len(p.template.Source.Text))), "Ruby syntax error: unexpected %s%s", found, wanted)
	panic(&failure{err, p.atCloser() && (wanted == "" || p.pos >= len(p.src))})
}

func (p *parser) enter() {
	if p.depth++; p.depth > maxNesting {
		p.fail("this code nests more than %d deep, which is the limit", maxNesting)
	}
}

func (p *parser) peek(ahead int) byte {
	if p.pos+ahead < len(p.src) {
		return p.src[p.pos+ahead]
	}
	return 0
}

func (p *parser) looking(text string) bool { return strings.HasPrefix(p.src[p.pos:], text) }

func isDigit(c byte) bool     { return c >= '0' && c <= '9' }
func isUpper(c byte) bool     { return c >= 'A' && c <= 'Z' }
func isWordStart(c byte) bool { return c >= 'a' && c <= 'z' || isUpper(c) || c == '_' || c >= 0x80 }
func isWord(c byte) bool      { return isWordStart(c) || isDigit(c) }
func isSpace(c byte) bool     { return c == ' ' || c >= '\t' && c <= '\r' }

// space skips blanks and a comment, but not the end of the line.
func (p *parser) space() {
	for {
		switch c := p.peek(0); {
		case c != '\n' && isSpace(c):
			p.pos++
		case c == '#':
			p.pos = p.lineEnd(p.pos)
		case p.looking("\\\n") || p.looking("\\\r\n"):
			p.pos = p.lineEnd(p.pos)
			p.newline()
		default:
			return
		}
	}
}

func (p *parser) lineEnd(from int) int {
	if i := strings.IndexByte(p.src[from:], '\n'); i >= 0 {
		return from + i
	}
	return len(p.src)
}

func (p *parser) newline() {
	p.pos, p.afterHeredocs = max(p.pos+1, p.afterHeredocs), 0
	if p.looking("=begin") {
		i := strings.Index(p.src[p.pos:], "\n=end")
		if i < 0 {
			p.fail("this =begin has no =end")
		}
		p.pos = p.lineEnd(p.pos + i + 1)
	}
}

// lines skips blanks, comments and line ends.
func (p *parser) lines() {
	for p.space(); p.peek(0) == '\n'; p.space() {
		p.newline()
	}
}

func (p *parser) separators() {
	for p.lines(); p.peek(0) == ';'; p.lines() {
		p.pos++
	}
}

func (p *parser) accept(text string) bool {
	if p.space(); !p.looking(text) {
		return false
	}
	p.pos += len(text)
	return true
}

func (p *parser) expect(text string) {
	if p.lines(); !p.accept(text) {
		p.unexpected("'" + text + "'")
	}
}

// name returns the letters and digits that come next.
func (p *parser) name() string {
	n := 0
	for isWord(p.peek(n)) {
		n++
	}
	return p.src[p.pos : p.pos+n]
}

// word is name, with the ? or ! that ends a method's.
func (p *parser) word() string {
	n := len(p.name())
	if c := p.peek(n); n > 0 && (c == '?' || c == '!') && (p.peek(n+1) != '=' || strings.IndexByte("=~>", p.peek(n+2)) >= 0) {
		n++
	}
	return p.src[p.pos : p.pos+n]
}

func (p *parser) keyword(word string) bool {
	if p.space(); !p.looking(word) || p.word() != word {
		return false
	}
	p.pos += len(word)
	return true
}

func (p *parser) end(opener string, at At) {
	if !p.keyword("end") {
		p.unexpected(fmt.Sprintf("the 'end' of the '%s' on line %d", opener, p.template.Source.At(int(at)).Line()))
	}
}

func (p *parser) atCloser() bool {
	switch p.word() {
	case "end", "else", "elsif", "when", "in", "rescue", "ensure":
		return true
	}
	return p.pos >= len(p.src) || p.peek(0) == '}' || p.peek(0) == ')'
}

func (p *parser) lookup(name string) *Local {
	depth := 0
	for s := p.scope; s != nil; s, depth = s.outer, depth+1 {
		if slot, found := s.names[name]; found {
			return &Local{p.here(), depth, slot}
		}
	}
	return nil
}

// declare makes a variable in the innermost scope.
func (p *parser) declare(name string) *Local {
	s := p.scope
	if s.names == nil {
		s.names = map[string]int{}
	}
	s.names[name] = s.function.Slots
	s.function.Slots++
	return &Local{p.here(), 0, s.names[name]}
}

func (p *parser) variable(name string) *Local {
	if local := p.lookup(name); local != nil {
		return local
	}
	return p.declare(name)
}
