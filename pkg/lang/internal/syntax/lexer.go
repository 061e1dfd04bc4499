package syntax

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// lexer is the parser's place in the text. It reads one token ahead. The code
// inside "${}" is parsed with a lexer of its own, while the string is scanned.
type lexer struct {
	text   string
	offset int
	token  token
	// consumed is the offset at which the token before this one ends.
	consumed int
	// heredocEnd, if set, is where the text goes on once the current line ends.
	heredocEnd int
	// inTemplate is set between the tags of an EPP template.
	inTemplate bool
	// inText is set when the next thing to scan is a template's literal text.
	inText bool
	// rendering is set inside a <%= tag.
	rendering bool
}

func (p *parser) byteAt(offset int) byte {
	if offset < len(p.text) {
		return p.text[offset]
	}
	return 0
}

func (p *parser) lookingAt(prefix string) bool { return strings.HasPrefix(p.text[p.offset:], prefix) }

// advance consumes the current token and returns it.
func (p *parser) advance() token {
	left := p.token
	switch {
	case left.is("{"):
		p.openBraces++
	case left.is("}"):
		p.openBraces--
	}
	p.scanning++
	p.token = p.scan(left)
	p.scanning--
	p.consumed = left.offset + len(left.text)
	return left
}

// textFrom returns the code from an offset to the end of the last token that was consumed.
func (p *parser) textFrom(start int) string {
	end := min(p.consumed, len(p.text))
	return p.text[start:max(start, end)]
}

// scan reads the next token. The previous one decides whether a "/" divides or starts a regular expression.
func (p *parser) scan(previous token) token {
	for {
		if p.inText {
			if t, found := p.scanText(); found {
				return t
			}
		}
		start := p.offset
		startsLine := p.skipSpace()
		t := token{offset: p.offset, spaced: p.offset > start, startsLine: startsLine}
		if p.inTemplate && p.closesTag() {
			if !p.rendering {
				continue
			}
			p.rendering = false
			t.kind = symbol
			t.text = "%>"
			return t
		}
		if p.offset == len(p.text) {
			if p.inTemplate {
				p.fail(p.offset, "this template's last tag is not closed with %%>")
			}
			return t
		}
		t.kind, t.node = p.scanToken(previous)
		t.text = p.text[t.offset:p.offset]
		return t
	}
}

// skipSpace skips white space and comments, and reports whether it passed the end of a line.
func (p *parser) skipSpace() (newLine bool) {
	for p.offset < len(p.text) {
		switch c := p.text[p.offset]; {
		case c == ' ' || c == '\t' || c == '\r':
			p.offset++
		case c == '\n':
			newLine = true
			p.offset = max(p.offset+1, p.heredocEnd)
			p.heredocEnd = 0
		case c == '#':
			// In a template too, the comment takes the whole line, a closing tag included.
			comment, _, _ := strings.Cut(p.text[p.offset:], "\n")
			p.offset += len(comment)
		case c == '/' && p.byteAt(p.offset+1) == '*':
			length := strings.Index(p.text[p.offset+len("/*"):], "*/")
			if length < 0 {
				p.fail(p.offset, "this comment is not closed with */")
			}
			p.offset += len("/*") + length + len("*/")
		case c >= utf8.RuneSelf:
			r, size := utf8.DecodeRuneInString(p.text[p.offset:])
			if !unicode.Is(unicode.Zs, r) {
				return newLine
			}
			p.offset += size
		default:
			return newLine
		}
	}
	return newLine
}

// followedBy reports whether the text after the current token starts with one of the prefixes.
func (p *parser) followedBy(prefixes ...string) bool {
	offset := p.offset
	heredocEnd := p.heredocEnd
	p.skipSpace()
	rest := p.text[p.offset:]
	p.offset = offset
	p.heredocEnd = heredocEnd
	for _, prefix := range prefixes {
		if strings.HasPrefix(rest, prefix) {
			return true
		}
	}
	return false
}

func (p *parser) scanToken(previous token) (kind, Node) {
	start := p.offset
	c := p.text[start]
	first := c
	if p.lookingAt("::") {
		first = p.byteAt(start + 2)
	}
	switch {
	case isLower(first) || first == '_':
		return p.scanWord(), nil
	case isUpper(first):
		p.scanTypeName()
		return typeName, nil
	case isDigit(c):
		return operand, p.scanNumber()
	case c == '$':
		variable := p.scanVariable()
		if variable == nil {
			p.fail(start, "a variable's name must follow the $")
		}
		return operand, variable
	case c == '\'':
		return operand, p.scanSingleQuoted()
	case c == '"':
		return operand, p.scanDoubleQuoted()
	case p.lookingAt("@("):
		return operand, p.scanHeredoc()
	case c == '/' && !previous.endsOperand():
		if regexp := p.scanRegexp(); regexp != nil {
			return operand, regexp
		}
	}
	text := symbolAt(p.text[start:])
	if text == "" {
		r, _ := utf8.DecodeRuneInString(p.text[start:])
		p.fail(start, "the character %q has no meaning here", r)
	}
	p.offset += len(text)
	return symbol, nil
}

func (p *parser) skipWordBytes() {
	for isWordByte(p.byteAt(p.offset)) {
		p.offset++
	}
}

// scanWord reads a keyword, a name or a word. A hyphen inside it, or a segment that starts with "_", makes it a word.
func (p *parser) scanWord() kind {
	start := p.offset
	result := name
	for {
		if p.lookingAt("::") {
			p.offset += 2
		}
		if p.text[p.offset] == '_' {
			result = word
		}
		p.skipWordBytes()
		for p.byteAt(p.offset) == '-' {
			rest := strings.TrimLeft(p.text[p.offset:], "-")
			if rest == "" || !isWordByte(rest[0]) {
				break
			}
			result = word
			p.offset = len(p.text) - len(rest)
			p.skipWordBytes()
		}
		next := p.byteAt(p.offset + len("::"))
		hasNextSegment := p.lookingAt("::") && (isLower(next) || next == '_')
		if !hasNextSegment {
			break
		}
	}
	if isKeyword(p.text[start:p.offset]) {
		return symbol
	}
	return result
}

func (p *parser) scanTypeName() {
	for {
		if p.lookingAt("::") {
			p.offset += 2
		}
		p.skipWordBytes()
		if !p.lookingAt("::") || !isUpper(p.byteAt(p.offset+2)) {
			return
		}
	}
}

func (p *parser) scanNumber() Node {
	start := p.offset
	p.skipWordBytes()
	hexadecimal := strings.HasPrefix(p.text[start:], "0x") || strings.HasPrefix(p.text[start:], "0X")
	if !hexadecimal && p.byteAt(p.offset) == '.' && isDigit(p.byteAt(p.offset+1)) {
		p.offset++
		p.skipWordBytes()
	}
	last := p.text[p.offset-1]
	endsInExponent := !hexadecimal && (last == 'e' || last == 'E')
	if endsInExponent && p.byteAt(p.offset) == '-' {
		p.offset++
		p.skipWordBytes()
	}
	text := p.text[start:p.offset]
	number, err := ParseNumber(text)
	if err != nil {
		p.report(start, "%s %v", text, err)
		number = value.Integer(0)
	}
	return &Literal{At: p.at(start), Value: number}
}

// scanVariable returns nil, and stays where it is, if no name follows the "$".
func (p *parser) scanVariable() Node {
	start := p.offset
	p.offset++
	for isWordByte(p.byteAt(p.offset)) || p.lookingAt("::") && isWordByte(p.byteAt(p.offset+2)) {
		if p.lookingAt("::") {
			p.offset += 2
		}
		p.skipWordBytes()
	}
	if p.offset == start+1 {
		p.offset = start
		return nil
	}
	return p.variable(start, p.text[start+1:p.offset])
}

func (p *parser) variable(offset int, text string) Node {
	// The first byte is tested before Atoi is tried, since few names are numbers and each failure allocates an error.
	if text != "" && text[0] <= '9' {
		if group, err := strconv.Atoi(text); err == nil && (text[0] != '0' || text == "0") {
			return &MatchVariable{At: p.at(offset), Group: group}
		}
	}
	if !isVariableName(text) {
		p.report(offset, "$%s is not a valid variable name: it must start with a lower-case letter or an underscore, "+
			"and hold only letters, digits and underscores", text)
	}
	return &Variable{At: p.at(offset), Name: text}
}

// scanRegexp returns nil if the "/" is not closed, and so must be a division.
func (p *parser) scanRegexp() Node {
	start := p.offset
	var source strings.Builder
	for i := start + 1; i < len(p.text); i++ {
		switch c := p.text[i]; {
		case c == '/':
			p.offset = i + 1
			regexp, err := value.NewRegexp(source.String())
			if err != nil {
				p.report(start, "this regular expression is not valid: %v", err)
			}
			return &Literal{At: p.at(start), Value: regexp}
		case c == '\\' && i+1 < len(p.text):
			i++
			if p.text[i] != '/' {
				source.WriteByte(c)
			}
			source.WriteByte(p.text[i])
		default:
			source.WriteByte(c)
		}
	}
	return nil
}
