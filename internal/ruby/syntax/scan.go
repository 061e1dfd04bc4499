package syntax

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

func isDigit(c byte) bool     { return c >= '0' && c <= '9' }
func isUpper(c byte) bool     { return c >= 'A' && c <= 'Z' }
func isWordStart(c byte) bool { return c >= 'a' && c <= 'z' || isUpper(c) || c == '_' || c >= 0x80 }
func isWord(c byte) bool      { return isWordStart(c) || isDigit(c) }
func isSpace(c byte) bool     { return c == ' ' || c >= '\t' && c <= '\r' }
func isQuote(c byte) bool     { return c == '"' || c == '\'' }

func oneOf(c byte, set string) bool { return strings.IndexByte(set, c) >= 0 }

func isASCII(text string) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// isIdentifier reports whether a method's name could also be that of a variable or a constant.
func isIdentifier(name string) bool { return name != "" && isWord(name[len(name)-1]) }

func isConstantName(name string) bool {
	if !isIdentifier(name) {
		return false
	}
	if name[0] < utf8.RuneSelf {
		return isUpper(name[0])
	}
	r, _ := utf8.DecodeRuneInString(name)
	return unicode.In(r, unicode.Upper, unicode.Title, unicode.Other_Uppercase)
}

func isLocalName(name string) bool {
	return isIdentifier(name) && isWordStart(name[0]) && !isConstantName(name) && !isKeyword(name)
}

func isKeyword(word string) bool {
	switch word {
	case "nil", "true", "false", "self", "__FILE__", "__LINE__", "__ENCODING__", "case", "for", "begin",
		"def", "class", "module", "alias", "undef", "BEGIN", "END", "next", "break", "return", "redo",
		"retry", "yield", "super", "not", "defined?":
		return true
	}
	return isModifier(word) || isConnective(word)
}

// isModifier reports whether a keyword can both start an expression and follow a statement.
func isModifier(word string) bool {
	return word == "if" || word == "unless" || word == "while" || word == "until"
}

// isConnective reports whether a word is a keyword that never starts an expression.
func isConnective(word string) bool {
	return isCloser(word) || word == "then" || word == "do" || word == "and" || word == "or"
}

func isCloser(word string) bool {
	switch word {
	case "end", "else", "elsif", "when", "in", "rescue", "ensure":
		return true
	}
	return false
}

// peek returns a byte that lies ahead, or zero beyond the end.
func (p *parser) peek(ahead int) byte {
	if p.pos+ahead < len(p.src) {
		return p.src[p.pos+ahead]
	}
	return 0
}

func (p *parser) atEnd() bool { return p.pos >= len(p.src) }

func (p *parser) lookingAt(text string) bool { return strings.HasPrefix(p.src[p.pos:], text) }

// take consumes a number of bytes and returns them.
func (p *parser) take(length int) string {
	p.pos += length
	return p.src[p.pos-length : p.pos]
}

// space skips blanks and a comment, but not the end of the line.
func (p *parser) space() {
	// The parser tries many tokens at each place, so the space has mostly been skipped already. This test is small enough to be inlined.
	if p.pos != p.spaceEnd {
		p.scanSpace()
	}
}

func (p *parser) scanSpace() {
	for {
		p.spaceEnd = p.pos
		switch p.peek(0) {
		case ' ', '\t', '\v', '\f', '\r':
			p.pos++
		case '#':
			p.pos = p.lineEnd(p.pos)
		case '\\':
			if p.peek(1) != '\n' {
				return
			}
			p.pos++
			p.newline()
		default:
			return
		}
	}
}

// peekNonSpace skips blanks and a comment, and returns the next byte without consuming it.
func (p *parser) peekNonSpace() byte {
	p.space()
	return p.peek(0)
}

// nextAt skips space and returns the position after it.
func (p *parser) nextAt() At {
	p.space()
	return p.here()
}

func (p *parser) lineEnd(from int) int {
	i := strings.IndexByte(p.src[from:], '\n')
	if i < 0 {
		return len(p.src)
	}
	return from + i
}

// passLineEnd consumes a line end, and the bodies of the heredocs that were opened before it.
func (p *parser) passLineEnd() {
	p.pos = max(p.pos+1, p.afterHeredocs)
	p.afterHeredocs = 0
}

// newline consumes a line end in code.
func (p *parser) newline() {
	p.passLineEnd()
	p.lineStart()
}

// lineStart handles the markers that count only in the first column.
func (p *parser) lineStart() {
	switch {
	case p.atMarker("=begin"):
		p.blockComment()
	case p.lookingAt("__END__") && p.lineEnd(p.pos) == p.pos+len("__END__"):
		if p.script.isTemplate {
			p.refuse(p.here(), "__END__ in a template")
		}
		p.src = p.src[:p.pos]
	}
}

// atMarker reports whether a marker comes next, with white space or the end of the code after it.
func (p *parser) atMarker(marker string) bool {
	return p.lookingAt(marker) && (p.pos+len(marker) == len(p.src) || isSpace(p.peek(len(marker))))
}

func (p *parser) blockComment() {
	start := p.pos
	for !p.atMarker("=end") {
		if p.atEnd() {
			p.pos = start
			p.failAt(p.here(), "this =begin has no =end")
		}
		p.pos = min(p.lineEnd(p.pos)+1, len(p.src))
	}
	p.pos = p.lineEnd(p.pos)
}

// skipNewlines skips line ends, along with any blanks and comments.
func (p *parser) skipNewlines() {
	for p.peekNonSpace() == '\n' {
		p.newline()
	}
}

// separators skips whatever may stand between two statements.
func (p *parser) separators() {
	p.skipNewlines()
	for p.accept(";") {
		p.skipNewlines()
	}
}

// accept skips space, and consumes the text if it comes next.
func (p *parser) accept(text string) bool {
	if p.peekNonSpace() != text[0] || !p.lookingAt(text) {
		return false
	}
	p.pos += len(text)
	return true
}

// comma consumes a comma and the line ends after it, if one comes next.
func (p *parser) comma() bool {
	if !p.accept(",") {
		return false
	}
	p.skipNewlines()
	return true
}

func (p *parser) expect(text string) {
	p.skipNewlines()
	if !p.accept(text) {
		p.unexpected("'" + text + "'")
	}
}

// name returns the letters and digits that come next.
func (p *parser) name() string {
	end := p.pos
	for end < len(p.src) && isWord(p.src[end]) {
		end++
	}
	return p.src[p.pos:end]
}

// word is name, with the ? or ! that may end a method's name.
func (p *parser) word() string {
	n := len(p.name())
	c := p.peek(n)
	if n > 0 && (c == '?' || c == '!') && p.peek(n+1) != '=' {
		n++
	}
	return p.src[p.pos : p.pos+n]
}

// label returns the name of the "name:" that comes next, or "" if there is none.
func (p *parser) label() string {
	if !isWordStart(p.peek(0)) || p.pos == p.jumpValueStart {
		return ""
	}
	word := p.word()
	if p.peek(len(word)) != ':' || p.peek(len(word)+1) == ':' {
		return ""
	}
	return word
}

// atKeyword skips space and reports whether the keyword comes next.
func (p *parser) atKeyword(word string) bool { return p.peekNonSpace() == word[0] && p.word() == word }

// keyword skips space, and consumes the keyword if that comes next.
func (p *parser) keyword(word string) bool {
	if !p.atKeyword(word) {
		return false
	}
	p.pos += len(word)
	return true
}

func (p *parser) end(opener string, at At) {
	if !p.keyword("end") {
		p.unexpected(fmt.Sprintf("the 'end' of the '%s' on line %d", opener, p.line(at)))
	}
}

// atCloser reports whether the next token ends a list of statements.
func (p *parser) atCloser() bool {
	return p.atEnd() || p.peek(0) == '}' || p.peek(0) == ')' || isCloser(p.word())
}

// atTerminator skips space and reports whether a line end or a semicolon comes next.
func (p *parser) atTerminator() bool {
	c := p.peekNonSpace()
	return c == '\n' || c == ';'
}

// atValue reports whether an expression starts here, given that no operand comes before it.
func (p *parser) atValue() bool {
	c := p.peek(0)
	switch {
	case isWord(c):
		return !isConnective(p.word())
	case c == ':':
		return !isSpace(p.peek(1)) && p.peek(1) != '#'
	case c == '<':
		return p.atHeredoc()
	case c == '.':
		return p.peek(1) == '.'
	case c == '!':
		return p.peek(1) != '=' && p.peek(1) != '~'
	case c == '?':
		return p.atCharacter()
	}
	return oneOf(c, "@$\"'`([{-+/%~") || p.atOutput()
}
