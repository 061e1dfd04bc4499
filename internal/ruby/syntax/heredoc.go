package syntax

import (
	"math"
	"strings"
)

const tabWidth = 8

// heredocHead holds the options that an opener such as "<<~'TAG'" sets for the body.
type heredocHead struct {
	at  At
	tag string
	// quote is zero if the tag has none.
	quote byte
	// indented lets the closing tag be indented, and dedent removes the body's common indentation.
	indented, dedent bool
}

// heredocLine is a line of a body. An interpolation may stretch it over several lines of the source.
type heredocLine struct {
	indentation string
	content     content
}

func (p *parser) atHeredoc() bool {
	c := p.peek(2)
	if c == '-' || c == '~' {
		c = p.peek(3)
	}
	return p.lookingAt("<<") && (isWord(c) || isQuote(c) || c == '`')
}

func (p *parser) heredoc(at At) Node {
	head := p.heredocHead(at)
	resume := p.pos
	if p.afterHeredocs > 0 {
		p.pos = p.afterHeredocs
	} else {
		p.pos = min(p.lineEnd(p.pos)+1, len(p.src))
	}
	p.afterHeredocs = 0
	lines, margin := p.heredocBody(head, resume)
	p.afterHeredocs = p.pos
	p.pos = resume

	whole := &content{at: at}
	for i := range lines {
		lines[i].appendTo(whole, margin)
	}
	if head.quote == '`' {
		return p.shellCommand(at, p.stringOf(whole))
	}
	return p.adjacent(whole)
}

func (p *parser) heredocHead(at At) heredocHead {
	p.pos += len("<<")
	head := heredocHead{at: at, indented: oneOf(p.peek(0), "-~"), dedent: p.peek(0) == '~'}
	if head.indented {
		p.pos++
	}
	if isWord(p.peek(0)) {
		head.tag = p.take(len(p.name()))
		return head
	}
	head.quote = p.take(1)[0]
	length := strings.IndexByte(p.src[p.pos:], head.quote)
	if length < 0 || strings.Contains(p.src[p.pos:p.pos+length], "\n") {
		p.invalid(at, "this literal is never closed")
	}
	head.tag = p.take(length)
	p.pos++
	return head
}

// heredocBody reads up to and including the closing tag. The margin is the width of the indentation to remove.
func (p *parser) heredocBody(head heredocHead, resume int) (lines []heredocLine, margin int) {
	if head.dedent {
		margin = math.MaxInt
	}
	continued := false
	for {
		end := p.lineEnd(p.pos)
		text := p.src[p.pos:end]
		isTag := text == head.tag || head.indented && strings.TrimLeft(text, blanks) == head.tag
		if isTag && !continued && !p.atEnd() {
			p.pos = min(end+1, len(p.src))
			return lines, margin
		}
		if end == len(p.src) {
			p.pos = resume
			p.invalid(head.at, "this heredoc has no line '%s' to end it", head.tag)
		}
		rest := strings.TrimLeft(text, " \t")
		line := heredocLine{indentation: p.take(len(text) - len(rest)), content: content{at: head.at}}
		if rest != "" {
			width, _ := measure(line.indentation, math.MaxInt)
			margin = min(margin, width)
		}
		if head.quote == '\'' {
			p.rawLine(&line.content, end)
		} else {
			continued = p.interpolatedLine(&line.content)
		}
		lines = append(lines, line)
	}
}

// interpolatedLine reads the rest of a line, and reports whether a backslash joins it to the next.
func (p *parser) interpolatedLine(c *content) bool {
	p.readContent(c, &quoting{interpolate: true, line: true})
	continued := p.peek(0) == '\\'
	if continued {
		p.pos++
	} else {
		c.addText("\n")
	}
	p.passLineEnd()
	return continued
}

func (p *parser) rawLine(c *content, end int) {
	text := p.take(end + 1 - p.pos)
	if p.script.isTemplate && strings.ContainsAny(text, textMark+valueMark) {
		p.invalid(c.at, "this literal is not closed within its tag")
	}
	c.addText(text)
}

// appendTo adds the line to the whole text, after removing up to margin columns of its indentation.
func (l *heredocLine) appendTo(whole *content, margin int) {
	_, removed := measure(l.indentation, margin)
	whole.addText(l.indentation[removed:])
	for _, part := range l.content.parts {
		if text, ok := part.(*Text); ok {
			whole.addText(text.Text)
		} else {
			whole.addCode(part)
		}
	}
	whole.addText(l.content.takeText())
}

// measure returns the width and the length in bytes of the longest prefix of an indentation that is at most limit columns wide.
func measure(indentation string, limit int) (width, length int) {
	for ; length < len(indentation); length++ {
		next := width + 1
		if indentation[length] == '\t' {
			next = width - width%tabWidth + tabWidth
		}
		if next > limit {
			break
		}
		width = next
	}
	return width, length
}
