package hocon

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// reserved lists the characters that unquoted text cannot hold.
const reserved = "$\"{}[]:=,+#`^?!@*&\\"

type parser struct {
	source *diag.Source
	text   string
	offset int
	// path leads to the field whose value is being read.
	path  []string
	depth int
}

func (p *parser) rest() string { return p.text[p.offset:] }

func (p *parser) accept(prefix string) bool {
	found := strings.HasPrefix(p.rest(), prefix)
	if found {
		p.offset += len(prefix)
	}
	return found
}

func (p *parser) expected(what string) { fail(p.source, p.offset, "expected %s", what) }

func isBlank(c rune) bool { return c != '\n' && (unicode.IsSpace(c) || c == '\uFEFF') }

// blanks consumes white space up to the end of the line, and returns it.
func (p *parser) blanks() string {
	start := p.offset
	p.offset = len(p.text) - len(strings.TrimLeftFunc(p.rest(), isBlank))
	return p.text[start:p.offset]
}

// skipSpace skips white space and comments, and reports whether a line ended.
func (p *parser) skipSpace() (newLine bool) {
	for {
		p.blanks()
		if p.accept("#") || p.accept("//") {
			comment, _, _ := strings.Cut(p.rest(), "\n")
			p.offset += len(comment)
		}
		if !p.accept("\n") {
			return newLine
		}
		newLine = true
	}
}

func (p *parser) document() node {
	p.skipSpace()
	if !strings.HasPrefix(p.rest(), "{") && !strings.HasPrefix(p.rest(), "[") {
		return p.object("")
	}
	root := p.part()
	p.skipSpace()
	if p.rest() != "" {
		p.expected("the end of the file")
	}
	return root
}

// items reads up to the closing bracket, or up to the end of the file if closing is empty.
func (p *parser) items(closing string, item func()) {
	p.depth++
	if p.depth+len(p.path) > maxNesting {
		fail(p.source, p.offset, "values nest more than %d deep", maxNesting)
	}
	for separated := true; ; {
		p.skipSpace()
		endsWithFile := closing == "" && p.rest() == ""
		if endsWithFile || closing != "" && p.accept(closing) {
			p.depth--
			return
		}
		if !separated || p.rest() == "" {
			p.expected("a comma, a new line or a closing bracket")
		}
		item()
		separated = p.skipSpace()
		separated = p.accept(",") || separated
	}
}

func (p *parser) object(closing string) *object {
	o := &object{}
	p.items(closing, func() { p.field(o) })
	return o
}

func (p *parser) field(o *object) {
	start := p.offset
	// If an operator follows the word "include", the word is an ordinary key.
	after, startsWithInclude := strings.CutPrefix(p.rest(), "include ")
	if startsWithInclude && strings.IndexAny(strings.TrimSpace(after), "=:{+") != 0 {
		panic(failure{diag.ErrorAt(placeOf(p.source, start), "%w", ErrInclude)})
	}
	key := p.key()
	outer := p.path
	p.path = slices.Concat(outer, key)
	p.skipSpace()
	appends := p.accept("+=")
	hasOperator := appends || p.accept("=") || p.accept(":")
	// An object needs no operator before it.
	startsValue := hasOperator || strings.HasPrefix(p.rest(), "{")
	if !startsValue || len(p.path) > maxNesting {
		p.expected("'=', ':' or '{' after the key")
	}
	p.skipSpace()
	v := p.value()
	if appends {
		// "a += b" is short for "a = ${?a} [b]".
		earlier := substitution{offset: start, path: p.path, optional: true}
		v = concatenation{offset: start, parts: []node{earlier, list{v}}}
	}
	// "a.b = c" is short for "a { b = c }".
	for _, name := range slices.Backward(key[1:]) {
		inner := &object{}
		inner.add(name, v)
		v = inner
	}
	o.add(key[0], v)
	p.path = outer
}

// key reads a path, whose unquoted dots separate names.
func (p *parser) key() []string {
	path := []string{""}
	named := false
	for blanks := ""; ; blanks = p.blanks() {
		if strings.HasPrefix(p.rest(), `"`) {
			path[len(path)-1] += blanks + p.quoted()
			named = true
			continue
		}
		word := p.unquoted()
		if word == "" && !named {
			p.expected("a key")
		}
		if word == "" {
			return path
		}
		for i, name := range strings.Split(blanks+word, ".") {
			if i > 0 && !named {
				p.expected("a name between the dots of a key")
			}
			if i > 0 {
				path = append(path, "")
				named = false
			}
			path[len(path)-1] += name
			named = named || name != ""
		}
	}
}

func (p *parser) value() node {
	start := p.offset
	var parts []node
	for blanks := ""; ; blanks = p.blanks() {
		part := p.part()
		if part == nil {
			break
		}
		if blanks != "" {
			parts = append(parts, scalar{value: value.String(blanks), text: blanks, blank: true})
		}
		parts = append(parts, part)
	}
	switch len(parts) {
	case 0:
		p.expected("a value")
	case 1:
		return parts[0]
	}
	return concatenation{offset: start, parts: parts}
}

// part reads one of the values that may stand side by side, or returns nil.
func (p *parser) part() node {
	start := p.offset
	switch {
	case p.accept("{"):
		return p.object("}")
	case p.accept("["):
		elements := list{}
		p.items("]", func() { elements = append(elements, p.value()) })
		return elements
	case p.accept("${"):
		optional := p.accept("?")
		p.blanks()
		s := substitution{offset: start, path: p.key(), optional: optional}
		if !p.accept("}") {
			p.expected("'}' to end the substitution")
		}
		return s
	case strings.HasPrefix(p.rest(), `"`):
		text := p.quoted()
		return scalar{value: value.String(text), text: text}
	}
	word := p.unquoted()
	if word == "" {
		return nil
	}
	return scalar{value: wordValue(word), text: word}
}

// wordValue follows Ruby's HOCON library, in which 0644 is octal and 1.0 is an integer.
func wordValue(word string) value.Value {
	if strings.Trim(word, "-0123456789") == "" {
		if number, err := strconv.ParseInt(word, 0, 64); err == nil {
			return value.Integer(number)
		}
	}
	v, err := value.ParseJSON([]byte(word))
	if err != nil {
		return value.String(word)
	}
	if number, ok := v.(value.Float); ok && value.Float(int64(number)) == number {
		return value.Integer(number)
	}
	return v
}

func (p *parser) unquoted() string {
	start := p.offset
	rest := p.rest()
	p.offset = len(p.text)
	for i, c := range rest {
		// The "+" in a number such as 1e+5 does not end the text.
		inExponent := c == '+' && i > 1 && (rest[i-1] == 'e' || rest[i-1] == 'E') && unicode.IsDigit(rune(rest[i-2]))
		isReserved := strings.ContainsRune(reserved, c) && !inExponent
		startsComment := strings.HasPrefix(rest[i:], "//")
		if c == '\n' || isBlank(c) || isReserved || startsComment {
			p.offset = start + i
			break
		}
	}
	return p.text[start:p.offset]
}

func (p *parser) quoted() string {
	start := p.offset
	if p.accept(`"""`) {
		text, _, closed := strings.Cut(p.rest(), `"""`)
		if !closed {
			fail(p.source, start, "this string is not closed")
		}
		p.offset += len(text) + len(`"""`)
		// Any further quotes belong to the text.
		for p.accept(`"`) {
			text += `"`
		}
		return text
	}
	// The end of the string is found here, and the JSON decoder then reads its escapes.
	p.offset++
	for p.offset < len(p.text) && p.text[p.offset] != '"' && p.text[p.offset] != '\n' {
		if p.text[p.offset] == '\\' && p.offset+1 < len(p.text) {
			p.offset++
		}
		p.offset++
	}
	var text string
	if !p.accept(`"`) || json.Unmarshal([]byte(p.text[start:p.offset]), &text) != nil {
		fail(p.source, start, "this string is not closed on its line, or has an unknown escape")
	}
	return text
}
