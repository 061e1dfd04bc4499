package syntax

import (
	"strings"

	"github.com/bunraku-project/bunraku/pkg/diag"
)

// ParseTemplate parses EPP. The error joins every mistake that was found.
func ParseTemplate(source *diag.Source, options Options) (*Template, error) {
	p := newParser(source, options)
	p.inText = true
	// A template counts as a block, so nothing can be defined in it.
	p.nesting = 1
	template := &Template{At: p.at(0)}
	err := p.run(func() {
		if p.token.is("|") {
			template.HasParameters = true
			template.Parameters = p.parameters("|", "|", byName)
		}
		template.Body = p.statements("")
	})
	return template, err
}

// scanText reads a template's text up to and including the next opening tag. It
// finds no token if there is no text before a plain tag.
func (p *parser) scanText() (token, bool) {
	t := token{kind: templateText, offset: p.offset, startsLine: true}
	if p.lookingAt("<%=") {
		p.offset += len("<%=")
		p.inText = false
		p.inTemplate = true
		p.rendering = true
		t.kind = symbol
		t.text = "<%="
		return t, true
	}
	for p.inText && p.offset < len(p.text) && !p.lookingAt("<%=") {
		text, _, tagged := strings.Cut(p.text[p.offset:], "<%")
		p.offset += len(text)
		t.text += strings.ReplaceAll(text, "%%>", "%>")
		if tagged {
			t.text = p.scanOpeningTag(t.text)
		}
	}
	if t.text == "" && p.lookingAt("<%=") && p.inText {
		return p.scanText()
	}
	return t, t.text != ""
}

// scanOpeningTag reads a tag that starts with "<%". It returns the preceding text, trimmed or extended as the tag
// asks.
func (p *parser) scanOpeningTag(text string) string {
	start := p.offset
	switch p.byteAt(start + 2) {
	case '=':
		return text
	case '%':
		p.offset += len("<%%")
		return text + "<%"
	case '#':
		if p.byteAt(start+3) == '-' {
			text = strings.TrimRight(text, " \t")
		}
		p.skipTemplateComment()
		return text
	case '-':
		p.offset++
		text = strings.TrimRight(text, " \t")
	}
	p.offset += len("<%")
	p.inText = false
	p.inTemplate = true
	return text
}

func (p *parser) skipTemplateComment() {
	for i := p.offset + len("<%#"); i+1 < len(p.text); i++ {
		if p.text[i] == '%' && p.text[i+1] == '>' && p.text[i-1] != '%' {
			p.offset = i + 2
			if p.text[i-1] == '-' {
				p.skipRestOfBlankLine()
			}
			return
		}
	}
	p.fail(p.offset, "this comment is not closed with %%>")
}

// closesTag reads "%>" or "-%>", if it is next.
func (p *parser) closesTag() bool {
	switch {
	case p.lookingAt("%>"):
		p.offset += len("%>")
	case p.lookingAt("-%>"):
		p.offset += len("-%>")
		p.skipRestOfBlankLine()
	default:
		return false
	}
	p.inText = true
	p.inTemplate = false
	return true
}

func (p *parser) skipRestOfBlankLine() {
	rest := strings.TrimLeft(p.text[p.offset:], " \t")
	rest = strings.TrimPrefix(rest, "\r")
	rest = strings.TrimPrefix(rest, "\n")
	p.offset = len(p.text) - len(rest)
}

func (p *parser) render() Node {
	tag := p.advance()
	render := &Render{At: p.at(tag.offset)}
	start := *p
	known := len(p.errors)
	bailedOut := p.attempt(func() { render.Value = Block{p.expression()} })
	if bailedOut != nil && (bailedOut.fatal || !start.token.is("{")) {
		panic(*bailedOut)
	}
	if bailedOut != nil {
		// It starts with a brace and is not a hash, so it is parsed again as a block of statements.
		*p = start
		p.errors = p.errors[:known]
		render.Value = p.block("a block")
	}
	p.expect("%>", "after the value to render")
	return render
}
