package parse

import (
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/rubyregexp"
)

// quoting says how the inside of a literal is read.
type quoting struct {
	open, close         byte
	interpolate, regexp bool
	// word ends the literal at white space too.
	word bool
	// limit, if set, is where a heredoc's line ends.
	limit int
}

// quoted reads a string, symbol, regexp or word list.
func (p *parser) quoted(at At) Node {
	switch c := p.peek(0); {
	case c == '"' || c == '\'':
		var parts []Node
		for ; c == '"' || c == '\''; c = p.peek(0) {
			p.pos++
			parts = append(parts, p.delimited(at, quoting{close: c, interpolate: c == '"'})...)
			end, afterHeredocs := p.pos, p.afterHeredocs
			if p.space(); p.peek(0) != '"' && p.peek(0) != '\'' {
				p.pos, p.afterHeredocs = end, afterHeredocs
			}
		}
		return joined(at, parts)
	case c == '`':
		p.pos++
		return p.percent(at, 'x', quoting{close: c})
	case c == '/':
		p.pos++
		return p.percent(at, 'r', quoting{close: c})
	case c == ':':
		return p.symbol(at)
	case c == '?' && p.peek(1) > ' ':
		if p.pos++; p.peek(0) == '\\' {
			return &Text{at, p.escape()}
		}
		_, size := utf8.DecodeRuneInString(p.src[p.pos:])
		p.pos += size
		return &Text{at, p.src[p.pos-size : p.pos]}
	case c == '%':
		kind, length := byte('Q'), 2
		if isWord(p.peek(1)) {
			kind, length = p.peek(1), 3
		}
		if delimiter := p.peek(length - 1); delimiter > ' ' && !isWord(delimiter) {
			p.pos += length
			if i := strings.IndexByte("([{<", delimiter); i >= 0 {
				return p.percent(at, kind, quoting{open: delimiter, close: ")]}>"[i]})
			}
			return p.percent(at, kind, quoting{close: delimiter})
		}
	case p.atHeredoc():
		return p.heredoc(at)
	}
	p.unexpected("a value")
	return nil
}

func joined(at At, parts []Node) Node {
	var text strings.Builder
	for _, part := range parts {
		plain, ok := part.(*Text)
		if !ok {
			return &Interpolation{At: at, Parts: parts}
		}
		text.WriteString(plain.Text)
	}
	return &Text{at, text.String()}
}

func (p *parser) symbol(at At) Node {
	p.pos++
	if c := p.peek(0); c == '"' || c == '\'' {
		p.pos++
		return &Interpolation{At: at, Parts: p.delimited(at, quoting{close: c, interpolate: c == '"'}), Symbol: true}
	}
	start := p.pos
	for p.peek(0) == '@' || p.peek(0) == '$' {
		p.pos++
	}
	name := p.word()
	if name == "" {
		name = p.operatorName()
	}
	if name == "" || isDigit(name[0]) {
		p.unexpected("a symbol's name")
	}
	if p.pos += len(name); isWord(p.src[p.pos-1]) && p.peek(0) == '=' && strings.IndexByte("=~>", p.peek(1)) < 0 {
		p.pos++
	}
	return &Literal{at, Symbol(p.src[start:p.pos])}
}

func (p *parser) percent(at At, kind byte, q quoting) Node {
	q.interpolate, q.regexp = isUpper(kind) || kind == 'r' || kind == 'x', kind == 'r'
	switch kind {
	case 'q', 'Q':
		return joined(at, p.delimited(at, q))
	case 's':
		return &Interpolation{At: at, Parts: p.delimited(at, q), Symbol: true}
	case 'x':
		p.delimited(at, q)
		return p.unsupported(at, "running a command")
	case 'r':
		return p.regexp(at, p.delimited(at, q))
	case 'w', 'W', 'i', 'I':
		list := &Array{At: at}
		for q.word = true; ; {
			for isSpace(p.peek(0)) {
				p.pos++
			}
			if p.peek(0) == q.close {
				p.pos++
				return list
			}
			list.Elements = append(list.Elements, &Interpolation{At: at, Parts: p.parts(at, q), Symbol: kind|0x20 == 'i'})
		}
	}
	p.failAt(at, "Ruby syntax error: there is no literal %%%c", kind)
	return nil
}

func (p *parser) regexp(at At, parts []Node) Node {
	options := p.name()
	p.pos += len(options)
	var flags rubyregexp.Flags
	for _, option := range options {
		if i := strings.IndexRune("ixm", option); i >= 0 {
			flags |= 1 << i
		} else if option != 'u' {
			return p.unsupported(at, "the regular expression option "+string(option))
		}
	}
	text, constant := joined(at, parts).(*Text)
	if !constant {
		return &Interpolation{At: at, Parts: parts, Regexp: true, Flags: flags}
	}
	re, err := rubyregexp.Compile(text.Text, flags)
	if err != nil {
		return p.unsupported(at, "this regular expression: "+err.Error())
	}
	return &Literal{at, re}
}

func (p *parser) delimited(at At, q quoting) []Node {
	parts := p.parts(at, q)
	p.pos++
	return parts
}

// parts reads up to the closing delimiter.
func (p *parser) parts(at At, q quoting) (parts []Node) {
	var text strings.Builder
	for nesting := 0; q.limit == 0 || p.pos < q.limit; {
		c := p.peek(0)
		if p.pos >= len(p.src) {
			p.failAt(at, "Ruby syntax error: this literal is never closed")
		}
		if q.limit == 0 && nesting == 0 && c == q.close || q.word && isSpace(c) {
			break
		}
		switch {
		case c == textMark || c == valueMark:
			p.failAt(at, "Ruby syntax error: this literal is not closed within its tag")
		case c == '\\':
			text.WriteString(p.backslash(q))
		case c == '#' && q.interpolate && p.atInterpolation():
			parts = append(parts, &Text{at, text.String()}, p.interpolation())
			text.Reset()
		case p.looking("\r\n"):
			p.pos++
		default:
			if q.open != 0 && c == q.open {
				nesting++
			} else if c == q.close {
				nesting--
			}
			text.WriteByte(c)
			p.pos++
		}
	}
	return append(parts, &Text{at, text.String()})
}

func (p *parser) atInterpolation() bool {
	next := p.peek(1)
	return next == '{' || next == '@' && isWordStart(p.peek(2)) || next == '$' && (isWord(p.peek(2)) || strings.IndexByte("~&`'+!", p.peek(2)) >= 0)
}

func (p *parser) interpolation() Node {
	if p.pos++; p.peek(0) != '{' {
		return p.sigilled(p.here())
	}
	p.pos++
	code := p.statements()
	p.expect("}")
	return code
}

func (p *parser) backslash(q quoting) string {
	next := p.peek(1)
	delimiter := next != 0 && (next == q.close || next == q.open)
	switch {
	case q.regexp && next == '\n':
		p.pos += 2
		return ""
	case q.regexp && (!delimiter || strings.IndexByte("$*+.?^|)]}>([{<", next) >= 0):
		p.pos = min(p.pos+2, len(p.src))
		return `\` + string([]byte{next})
	case delimiter || q.word && isSpace(next) || next == '\\':
		p.pos += 2
		return string([]byte{next})
	case q.interpolate:
		return p.escape()
	}
	p.pos++
	return `\`
}

// escape reads a backslash and what follows it in double quotes.
func (p *parser) escape() string {
	if p.looking("\\\r\n") {
		p.pos++
	}
	c := p.peek(1)
	p.pos = min(p.pos+2, len(p.src))
	if i := strings.IndexByte("ntrseabfv", c); i >= 0 {
		return "\n\t\r \x1b\a\b\f\v"[i : i+1]
	}
	switch {
	case c == '\n':
		return ""
	case c >= '0' && c <= '7':
		p.pos--
		return string([]byte{byte(p.digits(8, 1, 3))})
	case c == 'x':
		return string([]byte{byte(p.digits(16, 1, 2))})
	case c == 'u' && p.peek(0) != '{':
		return string(p.digits(16, 4, 4))
	case c == 'u':
		var text []rune
		for p.pos++; !p.accept("}"); {
			text = append(text, p.digits(16, 1, 6))
		}
		return string(text)
	case c == 'c' || c == 'C' || c == 'M':
		p.refuse("control and meta escapes")
	}
	return string([]byte{c})
}

func (p *parser) digits(base, least, most int) rune {
	for n := min(most, len(p.src)-p.pos); n >= least; n-- {
		if code, err := strconv.ParseUint(p.src[p.pos:p.pos+n], base, 31); err == nil {
			p.pos += n
			return rune(code)
		}
	}
	p.fail("Ruby syntax error: this escape lacks digits")
	return 0
}

func (p *parser) atHeredoc() bool {
	c := p.peek(2)
	if c == '-' || c == '~' {
		c = p.peek(3)
	}
	return p.looking("<<") && (isWordStart(c) || c == '"' || c == '\'')
}

func (p *parser) heredoc(at At) Node {
	p.pos += 2
	dedent := p.accept("~")
	indented := dedent || p.accept("-")
	quote, tag := p.peek(0), p.name()
	if p.pos += len(tag); tag == "" {
		p.pos++
		plain, _ := joined(at, p.delimited(at, quoting{close: quote})).(*Text)
		tag = plain.Text
	}
	resume := p.pos
	starts, end := p.heredocLines(at, tag, indented)
	margin := 0
	if dedent {
		margin = math.MaxInt
		for _, start := range starts {
			if line := p.src[start:p.lineEnd(start)]; strings.TrimSpace(line) != "" {
				width, _ := indentation(line, math.MaxInt)
				margin = min(margin, width)
			}
		}
	}
	var parts []Node
	p.pos, p.afterHeredocs = 0, 0
	for _, start := range starts {
		limit := p.lineEnd(start) + 1
		if p.pos <= start {
			_, skipped := indentation(p.src[start:limit], margin)
			p.pos = start + skipped
		}
		if quote == '\'' {
			parts = append(parts, &Text{at, strings.Replace(p.src[p.pos:limit], "\r\n", "\n", 1)})
		} else {
			parts = append(parts, p.parts(at, quoting{interpolate: true, limit: limit})...)
		}
	}
	p.pos, p.afterHeredocs = resume, end
	return joined(at, parts)
}

// heredocLines returns where each line of the body starts, and where code resumes.
func (p *parser) heredocLines(at At, tag string, indented bool) (starts []int, end int) {
	for start := max(p.lineEnd(p.pos)+1, p.afterHeredocs); start < len(p.src); start = p.lineEnd(start) + 1 {
		line := strings.TrimSuffix(p.src[start:p.lineEnd(start)], "\r")
		if line == tag || indented && strings.TrimLeft(line, " \t") == tag {
			return starts, min(p.lineEnd(start)+1, len(p.src))
		}
		starts = append(starts, start)
	}
	p.failAt(at, "Ruby syntax error: this heredoc has no line '%s' to end it", tag)
	return nil, 0
}

// indentation measures the blanks that start a line, up to a width.
func indentation(line string, most int) (width, bytes int) {
	for ; bytes < len(line) && (line[bytes] == ' ' || line[bytes] == '\t'); bytes++ {
		next := width + 1
		if line[bytes] == '\t' {
			next = width/8*8 + 8
		}
		if next > most {
			break
		}
		width = next
	}
	return width, bytes
}
