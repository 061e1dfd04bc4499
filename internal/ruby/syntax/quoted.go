package syntax

import (
	"strings"
	"unicode/utf8"
)

// quoting says how the inside of a literal is read.
type quoting struct {
	// open is zero unless the delimiters are brackets, which nest.
	open, close byte
	nesting     int

	interpolate, regexp bool
	// word ends the reading at white space, and line at a heredoc's line end, which a backslash may escape.
	word, line bool
}

// content collects the text and the interpolations of a literal.
type content struct {
	at    At
	parts []Node
	// Text that is one piece of the source is kept in single, to save copying it. Any other is in pieces.
	single string
	pieces []byte
}

func (c *content) addText(text string) {
	if c.single == "" && len(c.pieces) == 0 {
		c.single = text
		return
	}
	c.pieces = append(c.pieces, c.single...)
	c.pieces = append(c.pieces, text...)
	c.single = ""
}

// takeText returns the text that was added since the last interpolation, and forgets it.
func (c *content) takeText() string {
	text := c.single + string(c.pieces)
	c.single = ""
	c.pieces = c.pieces[:0]
	return text
}

func (c *content) flush() {
	if text := c.takeText(); text != "" {
		c.parts = append(c.parts, &Text{c.at, text})
	}
}

func (c *content) addCode(code Node) {
	c.flush()
	c.parts = append(c.parts, code)
}

// stringOf finishes a literal as a *Text, or as an *Interpolation if it contains #{...}.
func (p *parser) stringOf(c *content) Node {
	if c.parts == nil {
		return p.checkEncoding(&Text{At: c.at, Text: c.takeText()})
	}
	c.flush()
	for i, part := range c.parts {
		if text, ok := part.(*Text); ok {
			c.parts[i] = p.checkEncoding(text)
		}
	}
	return &Interpolation{At: c.at, Parts: c.parts}
}

// checkEncoding refuses text whose bytes may mean other characters than they do in UTF-8.
func (p *parser) checkEncoding(text *Text) Node {
	if p.encoding != "" && !isASCII(text.Text) {
		return p.unsupported(text.At, "text in the encoding "+p.encoding)
	}
	return text
}

// symbolOf turns a string that was just read into a symbol.
func symbolOf(at At, node Node) Node {
	switch node := node.(type) {
	case *Text:
		return &Literal{At: at, Value: Symbol(node.Text)}
	case *Interpolation:
		node.Symbol = true
	}
	return node
}

// quoted reads a string, symbol, regular expression, command or list of words.
func (p *parser) quoted(at At) Node {
	c := p.peek(0)
	switch {
	case isQuote(c):
		return p.adjacent(&content{at: at})
	case c == ':':
		return p.symbol(at)
	case c == '/':
		p.pos++
		return p.delimited(at, 'r', quoting{close: c})
	case c == '`':
		p.pos++
		return p.delimited(at, 'x', quoting{close: c})
	case c == '%':
		return p.percent(at)
	case p.atCharacter():
		return p.character(at)
	case p.atHeredoc():
		return p.heredoc(at)
	}
	p.unexpected("a value")
	return nil
}

// adjacent adds the strings in quotes that come next, since Ruby joins them, and finishes the literal.
func (p *parser) adjacent(c *content) Node {
	for isQuote(p.peekNonSpace()) {
		start := p.pos
		p.inQuotes(c)
		p.lastQuoted.start = start
		p.lastQuoted.end = p.pos
	}
	return p.stringOf(c)
}

func (p *parser) inQuotes(c *content) {
	quote := p.peek(0)
	p.pos++
	p.readContent(c, &quoting{close: quote, interpolate: quote == '"'})
	p.pos++
}

// atCharacter tells the literal ?a from the "?" of a ternary.
func (p *parser) atCharacter() bool {
	if p.peek(0) != '?' || p.pos+1 >= len(p.src) {
		return false
	}
	c := p.peek(1)
	startsName := c < utf8.RuneSelf && isWord(c) && isWord(p.peek(2))
	return !isSpace(c) && !startsName
}

func (p *parser) character(at At) Node {
	p.pos++
	c := &content{at: at}
	if p.peek(0) == '\\' {
		c.addText(p.escape())
	} else {
		_, size := utf8.DecodeRuneInString(p.src[p.pos:])
		c.addText(p.take(size))
	}
	return p.adjacent(c)
}

func (p *parser) symbol(at At) Node {
	p.pos++
	switch p.peek(0) {
	case '"', '\'':
		c := &content{at: at}
		p.inQuotes(c)
		return symbolOf(at, p.stringOf(c))
	case '@', '$':
		return &Literal{At: at, Value: Symbol(p.sigilName())}
	}
	return &Literal{At: at, Value: Symbol(p.methodName("a symbol's name"))}
}

// percent reads a literal such as %w[a b].
func (p *parser) percent(at At) Node {
	kind := byte('Q')
	length := len("%(")
	if isWord(p.peek(1)) && p.peek(1) != '_' {
		kind = p.peek(1)
		length = len("%w(")
	}
	delimiter := p.peek(length - 1)
	if delimiter == 0 || isWord(delimiter) && delimiter != '_' {
		p.unexpected("a value")
	}
	p.pos += length
	q := quoting{close: delimiter}
	if i := strings.IndexByte("([{<", delimiter); i >= 0 {
		q = quoting{open: delimiter, close: ")]}>"[i]}
	}
	return p.delimited(at, kind, q)
}

// delimited reads a literal after its opening delimiter. The kind is the letter that it has after a "%".
func (p *parser) delimited(at At, kind byte, q quoting) Node {
	if !oneOf(kind, "qQwWiIrsx") {
		p.invalid(at, "there is no literal %%%c", kind)
	}
	q.interpolate = oneOf(kind, "QWIrx")
	q.regexp = kind == 'r'
	q.word = oneOf(kind, "wWiI")
	if q.word {
		return p.words(at, &q, oneOf(kind, "iI"))
	}
	c := &content{at: at}
	p.readContent(c, &q)
	p.pos++
	switch kind {
	case 's':
		return symbolOf(at, p.stringOf(c))
	case 'x':
		return p.shellCommand(at, p.stringOf(c))
	case 'r':
		return p.regexp(at, p.stringOf(c))
	}
	return p.adjacent(c)
}

func (p *parser) shellCommand(at At, text Node) Node {
	if _, isPlain := text.(*Text); isPlain {
		// Ruby passes a command that has no interpolation as a frozen string.
		text = &Call{At: at, Receiver: text, Name: "freeze", Site: p.nextCallSite()}
	}
	return &Call{At: at, Name: "`", Args: []Node{text}, Site: p.nextCallSite()}
}

func (p *parser) words(at At, q *quoting, symbols bool) Node {
	list := &Array{At: at}
	for {
		switch c := p.peek(0); {
		case c == q.close && q.nesting == 0:
			p.pos++
			return list
		case c == '\n':
			p.passLineEnd()
		case isSpace(c):
			p.pos++
		default:
			word := &content{at: at}
			p.readContent(word, q)
			element := p.stringOf(word)
			if symbols {
				element = symbolOf(at, element)
			}
			list.Elements = append(list.Elements, element)
		}
	}
}

// readContent reads up to the closing delimiter, or to the end of a word or line if the quoting says so.
func (p *parser) readContent(c *content, q *quoting) {
	for {
		p.plainText(c, q)
		if p.atEnd() {
			p.invalid(c.at, "this literal is never closed")
		}
		next := p.peek(0)
		switch {
		case !q.line && next == q.close && q.nesting == 0, q.word && isSpace(next):
			return
		case p.atOutput():
			p.invalid(c.at, "this literal is not closed within its tag")
		case q.line && (next == '\n' || p.lookingAt("\\\n")):
			return
		case next == '\\':
			c.addText(p.backslash(q))
		case next == '#' && q.interpolate && p.atInterpolation():
			c.addCode(p.interpolation())
		case next == '\n':
			c.addText("\n")
			p.passLineEnd()
		default:
			q.count(next)
			c.addText(p.take(1))
		}
	}
}

// count keeps track of the brackets that are open within a literal.
func (q *quoting) count(c byte) {
	switch {
	case q.open == 0:
	case c == q.open:
		q.nesting++
	case c == q.close:
		q.nesting--
	}
}

// plainText adds the bytes up to the next one that may have a meaning.
func (p *parser) plainText(c *content, q *quoting) {
	end := p.pos
	for ; end < len(p.src); end++ {
		b := p.src[end]
		isSpecial := b < ' ' || b == '\\' || b == q.close || b == q.open
		if isSpecial || b == '#' && q.interpolate || b == ' ' && q.word {
			break
		}
	}
	text := p.take(end - p.pos)
	if p.encoding == "" && !utf8.ValidString(text) {
		p.invalid(c.at, "this literal is not valid UTF-8")
	}
	if text != "" {
		c.addText(text)
	}
}

func (p *parser) atInterpolation() bool { return p.peek(1) == '{' || p.sigilLength(1) > 0 }

func (p *parser) interpolation() Node {
	p.pos += len("#")
	if p.peek(0) != '{' {
		return p.sigilVariable()
	}
	p.pos += len("{")
	p.enter()
	code := p.statements()
	p.leave()
	p.expect("}")
	return code
}
