package syntax

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// backslash reads a backslash within a literal, and returns the text that the escape sequence stands for.
func (p *parser) backslash(q *quoting) string {
	next := p.peek(1)
	switch {
	case next == '\n' && (q.word || q.interpolate):
		p.pos++
		p.passLineEnd()
		if q.word {
			return "\n"
		}
		return ""
	case q.regexp:
		return p.regexpEscape(q)
	case q.interpolate:
		return p.escape()
	case next == '\\' || next == q.close || next != 0 && next == q.open || q.word && isSpace(next):
		p.pos++
	}
	return p.take(1)
}

// regexpEscape leaves most escapes for the regular expression's own syntax.
func (p *parser) regexpEscape(q *quoting) string {
	next := p.peek(1)
	switch {
	case oneOf(next, "cCM"):
		return fmt.Sprintf(`\x%02X`, p.escapedByte())
	case next == q.close && !oneOf(next, "$*+.?^|)]}>"):
		p.pos++
		return p.take(1)
	}
	_, size := utf8.DecodeRuneInString(p.src[p.pos+1:])
	return p.take(1 + size)
}

// escape reads an escape sequence, such as \n, in double quotes.
func (p *parser) escape() string {
	switch {
	case p.peek(1) >= utf8.RuneSelf:
		p.pos++
		_, size := utf8.DecodeRuneInString(p.src[p.pos:])
		return p.take(size)
	case p.lookingAt(`\u{`):
		return p.codePoints()
	case p.lookingAt(`\u`):
		p.pos += len(`\u`)
		return string(p.codePoint(4, 4))
	}
	return string([]byte{p.escapedByte()})
}

func (p *parser) codePoints() string {
	var text []rune
	p.pos += len(`\u{`)
	for {
		for oneOf(p.peek(0), blanks) {
			p.pos++
		}
		if p.peek(0) == '}' {
			p.pos++
			return string(text)
		}
		// A seventh digit is read so that it is reported, and not taken for another character.
		text = append(text, p.codePoint(1, 7))
	}
}

func (p *parser) codePoint(least, most int) rune {
	at := p.here()
	r := rune(p.escapeDigits(16, least, most))
	if !utf8.ValidRune(r) {
		p.invalid(at, "this is not a Unicode character")
	}
	return r
}

// escapedByte reads an escape that stands for one byte.
func (p *parser) escapedByte() byte {
	p.pos += len(`\`)
	if digitValue(p.peek(0)) < 8 {
		return byte(p.escapeDigits(8, 1, 3))
	}
	c := p.escapeCharacter()
	if i := strings.IndexByte("ntrseabfv", c); i >= 0 {
		return "\n\t\r \x1b\a\b\f\v"[i]
	}
	if c == 'C' || c == 'M' {
		if p.escapeCharacter() != '-' {
			p.invalid(p.here(), "this escape lacks its '-'")
		}
	}
	switch c {
	case 'x':
		return byte(p.escapeDigits(16, 1, 2))
	case 'M':
		// A meta escape sets the high bit of a byte, and a control escape clears the two bits below that.
		return p.modifiedByte() | 0x80
	case 'c', 'C':
		if p.peek(0) == '?' {
			p.pos++
			return 0x7f
		}
		return p.modifiedByte() & 0x9f
	}
	return c
}

// modifiedByte reads the character that a control or meta escape applies to, such as the a of \C-a. It may be another escape.
func (p *parser) modifiedByte() byte {
	if p.peek(0) != '\\' {
		return p.escapeCharacter()
	}
	p.enter()
	c := p.escapedByte()
	p.leave()
	return c
}

func (p *parser) escapeCharacter() byte {
	if p.atEnd() || p.peek(0) >= utf8.RuneSelf {
		p.invalid(p.here(), "this escape is not complete")
	}
	return p.take(1)[0]
}

func (p *parser) escapeDigits(base, least, most int) int {
	value := 0
	count := 0
	for count < most && digitValue(p.peek(count)) < base {
		value = value*base + digitValue(p.peek(count))
		count++
	}
	if count < least {
		p.invalid(p.here(), "this escape lacks digits")
	}
	p.pos += count
	return value
}
