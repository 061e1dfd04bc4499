package syntax

import "strings"

// scanHeredoc reads @(TAG:syntax/escapes), and its text from the lines that follow.
func (p *parser) scanHeredoc() Node {
	start := p.offset
	line, _, _ := strings.Cut(p.text[start:], "\n")
	header, _, closed := strings.Cut(line[len("@("):], ")")
	if !closed {
		p.fail(start, "this heredoc's tag is not closed with )")
	}
	header, flags, hasEscapes := strings.Cut(header, "/")
	tag, syntax, hasSyntax := strings.Cut(header, ":")
	tag = strings.TrimSpace(tag)
	syntax = strings.TrimSpace(syntax)
	var q quoting
	if len(tag) >= 2 && tag[0] == '"' && tag[len(tag)-1] == '"' {
		tag = strings.TrimSpace(tag[1 : len(tag)-1])
		q.interpolates = true
	}
	if tag == "" || hasSyntax && (syntax == "" || !isLower(syntax[0])) {
		p.fail(start, "a heredoc starts with @(TAG), @(TAG:syntax) or @(TAG/escapes)")
	}
	if hasEscapes {
		q.escapes = p.heredocEscapes(start, strings.TrimSpace(flags))
	}

	afterTag := start + strings.IndexByte(line, ')') + 1
	// The text starts on the next line, or after an earlier heredoc whose tag is on this line too.
	p.offset = max(start+len(line)+1, p.heredocEnd)
	resume := p.findHeredocEnd(start, tag, &q)
	text := p.scanQuoted(start, q)
	// Parsing goes on after the tag, and jumps over the text when it reaches the end of the line.
	p.offset = afterTag
	p.heredocEnd = resume
	if hasSyntax {
		return &CheckedText{At: p.at(start), Syntax: syntax, Text: text}
	}
	return text
}

// heredocEscapes checks a heredoc's flags, and returns the characters that a backslash escapes in it.
func (p *parser) heredocEscapes(start int, flags string) string {
	const all = "trnsuL$"
	if flags == "" {
		flags = all
	}
	for i, flag := range flags {
		if !strings.ContainsRune(all, flag) || strings.ContainsRune(flags[:i], flag) {
			p.fail(start, "a heredoc's escapes are each of %s at most once, and %q is not", all, flag)
		}
	}
	return flags + `\`
}

// findHeredocEnd fills in the end and the margin, and returns the offset after the closing line.
func (p *parser) findHeredocEnd(start int, tag string, q *quoting) int {
	offset := min(p.offset, len(p.text))
	for line := range strings.Lines(p.text[offset:]) {
		// The closing line has the form "  |- TAG", in which the bar and the dash are optional. It is read from its end.
		before, found := strings.CutSuffix(strings.TrimRight(line, " \t\r\n"), tag)
		before, trims := strings.CutSuffix(strings.TrimRight(before, " \t"), "-")
		indent, hasMargin := strings.CutSuffix(strings.TrimRight(before, " \t"), "|")
		// As in Puppet, any line that ends with the tag closes the text.
		if !found {
			offset += len(line)
			continue
		}
		if hasMargin {
			q.margin = indent[len(strings.TrimRight(indent, " \t")):]
		}
		text := p.text[p.offset:offset]
		if trims {
			text = strings.TrimSuffix(text, "\n")
			text = strings.TrimSuffix(text, "\r")
		}
		q.end = p.offset + len(text)
		return offset + len(line)
	}
	p.fail(start, "no line ends this heredoc with %s", tag)
	return 0
}
