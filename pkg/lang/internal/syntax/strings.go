package syntax

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// quoting says how to read the inside of a double-quoted string or a heredoc.
type quoting struct {
	// escapes lists the characters that a backslash escapes. "L" stands for a line break.
	escapes      string
	interpolates bool
	// quoted is set if a double quote ends the text; otherwise it runs up to end.
	quoted bool
	end    int
	// margin is dropped from the start of each line.
	margin string
}

func (p *parser) scanSingleQuoted() Node {
	start := p.offset
	escaped := false
	for i := start + 1; i < len(p.text); i++ {
		switch p.text[i] {
		case '\\':
			escaped = true
			i++
		case '\'':
			p.offset = i + 1
			text := p.text[start+1 : i]
			if escaped {
				text = unescapeSingleQuoted(text)
			}
			return &Literal{At: p.at(start), Value: value.String(text)}
		}
	}
	p.fail(start, "this string is not closed with '")
	return nil
}

func unescapeSingleQuoted(text string) string {
	plain := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && (text[i+1] == '\\' || text[i+1] == '\'') {
			i++
		}
		plain = append(plain, text[i])
	}
	return string(plain)
}

func (p *parser) scanDoubleQuoted() Node {
	start := p.offset
	p.offset++
	// A string with no escape and no interpolation is used as it stands, without a copy.
	length := strings.IndexAny(p.text[p.offset:], `"\$`)
	if length >= 0 && p.text[p.offset+length] == '"' {
		p.offset += length + 1
		return &Literal{At: p.at(start), Value: value.String(p.text[start+1 : p.offset-1])}
	}
	text := p.scanQuoted(start, quoting{escapes: `\"'$nrtsuL`, interpolates: true, quoted: true, end: len(p.text)})
	if p.byteAt(p.offset) != '"' {
		p.fail(start, `this string is not closed with "`)
	}
	p.offset++
	return text
}

// scanQuoted reads the inside of a double-quoted string or a heredoc, with its escapes and interpolations.
func (p *parser) scanQuoted(start int, q quoting) Node {
	var parts []Node
	var plain []byte
	for p.offset < q.end && (!q.quoted || p.text[p.offset] != '"') {
		c := p.text[p.offset]
		if q.margin != "" && p.text[p.offset-1] == '\n' && p.lookingAt(q.margin) {
			p.offset += len(q.margin)
			continue
		}
		if c == '\\' && q.escapes != "" && p.offset+1 < q.end {
			plain = p.scanEscape(plain, q.escapes)
			continue
		}
		if c == '$' && q.interpolates {
			if part := p.scanInterpolated(q.end); part != nil {
				parts = p.appendPlain(parts, start, plain)
				parts = append(parts, part)
				plain = plain[:0]
				continue
			}
		}
		plain = append(plain, c)
		p.offset++
	}
	if parts == nil {
		return &Literal{At: p.at(start), Value: value.String(plain)}
	}
	return &Interpolation{At: p.at(start), Parts: p.appendPlain(parts, start, plain)}
}

func (p *parser) appendPlain(parts []Node, start int, plain []byte) []Node {
	if len(plain) == 0 {
		return parts
	}
	return append(parts, &Literal{At: p.at(start), Value: value.String(plain)})
}

// scanEscape appends the text that an escape stands for. An escape that it does not know keeps its backslash.
func (p *parser) scanEscape(plain []byte, escapes string) []byte {
	p.offset++
	c := p.text[p.offset]
	if strings.Contains(escapes, "L") && (c == '\n' || p.lookingAt("\r\n")) {
		p.offset += strings.IndexByte(p.text[p.offset:], '\n') + 1
		return plain
	}
	p.offset++
	if c == 'L' || strings.IndexByte(escapes, c) < 0 {
		return append(plain, '\\', c)
	}
	if c == 'u' {
		return p.scanUnicodeEscape(plain)
	}
	if control := strings.IndexByte("nrts", c); control >= 0 {
		c = "\n\r\t "[control]
	}
	return append(plain, c)
}

// scanUnicodeEscape reads the four digits after \u, or up to six digits in braces. Anything else stays as it is written.
func (p *parser) scanUnicodeEscape(plain []byte) []byte {
	rest := p.text[p.offset:]
	digits := rest[:min(4, len(rest))]
	length := 4
	const longestInBraces = len("{10FFFF}")
	head := rest[:min(longestInBraces, len(rest))]
	if closing := strings.IndexByte(head, '}'); closing > 0 && rest[0] == '{' {
		digits = rest[1:closing]
		length = closing + 1
	}
	code, err := strconv.ParseUint(digits, 16, 31)
	if err != nil || length > len(rest) {
		return append(plain, `\u`...)
	}
	if !utf8.ValidRune(rune(code)) {
		p.report(p.offset-2, "there is no Unicode character %s", digits)
	}
	p.offset += length
	return utf8.AppendRune(plain, rune(code))
}

// scanInterpolated reads "$name" or "${code}", and returns nil for a lone "$".
func (p *parser) scanInterpolated(end int) Node {
	if p.byteAt(p.offset+1) != '{' {
		return p.scanVariable()
	}
	outer := p.lexer
	start := p.offset
	depth := p.depth
	p.descend()
	p.lexer = lexer{text: p.text[:end], offset: start + len("${")}
	p.advance()
	// Alone, or before "[" or ".", a bare word is a variable: ${name}, ${list[0]}.
	_, isLiteral := p.token.node.(*Literal)
	isNumber := isLiteral && isDigit(p.token.text[0])
	isBare := p.token.kind == name || p.token.kind == word || p.token.isKeyword() || isNumber
	if isBare && (p.lookingAt("[") || p.followedBy("}", ".")) {
		p.token.node = p.variable(p.token.offset, p.token.text)
		p.token.kind = operand
	}
	code := p.assignment()
	if !p.token.is("}") {
		p.unexpected("'}' to end the interpolation")
	}
	outer.offset = p.offset
	p.lexer = outer
	p.depth = depth
	return code
}
