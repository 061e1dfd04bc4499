package rubyregexp

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// escape reads the escape that follows a backslash outside brackets.
func (p *parser) escape() (*node, error) {
	if p.rest == "" {
		return nil, errors.New("it ends with a backslash")
	}
	if c, err := p.classEscape(); c != nil || err != nil {
		return p.classNode(c), err
	}
	switch c := p.rest[0]; {
	case strings.IndexByte("AzZbBGK", c) >= 0:
		return p.anchor(p.next()), nil
	case p.accept("R"):
		// \R is any line break, and never takes CRLF apart.
		crlf := &node{op: opSequence, children: []*node{p.char('\r'), p.char('\n')}}
		single := p.classNode(&class{ranges: runeSet{{'\n', '\r'}, {0x85, 0x85}, {0x2028, 0x2029}}})
		return p.special("(?>", &node{op: opAlternate, children: []*node{crlf, single}}), nil
	case c == 'X', strings.HasPrefix(p.rest, "g<"), strings.HasPrefix(p.rest, "g'"):
		return nil, fmt.Errorf(`\%c is not supported`, c)
	case p.accept("k"):
		return p.namedReference(), nil
	case c >= '1' && c <= '9':
		// A number above 9 is a back-reference only if that many groups came before. Otherwise it is a character's escape.
		number, rest := leadingDigits(p.rest)
		groupsSoFar := len(p.plain) + len(p.names)
		if number <= max(9, groupsSoFar) {
			p.rest = rest
			return p.reference(number, ""), nil
		}
	}
	r, err := p.charEscape()
	return p.char(r), err
}

// namedReference reads the rest of \k<name> or \k<number>, in which a negative number counts back from the last group.
func (p *parser) namedReference() *node {
	name, ok := p.name()
	if !ok {
		return p.char('k')
	}
	number, err := strconv.Atoi(name)
	switch {
	case err != nil:
		return p.reference(0, name)
	case number < 0:
		number += len(p.plain) + 1
	}
	return p.reference(number, "")
}

func (p *parser) reference(number int, name string) *node {
	ref := &node{op: opReference, number: number, text: name, ignoreCase: p.flags&IgnoreCase != 0}
	p.references = append(p.references, ref)
	p.needsBacktracking = true
	return ref
}

// classEscape reads \d, \h, \s, \w, \p{...} or a negation of one, or returns nil.
func (p *parser) classEscape() (*class, error) {
	if p.rest == "" {
		return nil, nil
	}
	letter := p.rest[0]
	isUpperCase := letter < 'a'
	c := class{negated: isUpperCase, keepsCase: true}
	switch letter {
	case 'd', 'D':
		c.ranges = runeSet{{'0', '9'}}
	case 'h', 'H':
		c.ranges = hexDigits()
	case 's', 'S':
		c.ranges = runeSet{{'\t', '\r'}, {' ', ' '}}
	case 'w', 'W':
		c.ranges = runeSet{{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}}
	case 'p', 'P':
		if !strings.HasPrefix(p.rest[1:], "{") {
			return nil, nil
		}
		name, rest, closed := strings.Cut(p.rest[2:], "}")
		name, negated := strings.CutPrefix(name, "^")
		property := propertyClass(name)
		if !closed || property == nil {
			return nil, fmt.Errorf("the character property '%s' is not known", name)
		}
		p.rest = rest
		return &class{negated: c.negated != negated, members: []*class{property}}, nil
	default:
		return nil, nil
	}
	p.next()
	return &c, nil
}

// charEscape reads an escape that stands for one character.
func (p *parser) charEscape() (rune, error) {
	if p.rest == "" {
		return 0, errors.New("it ends with a backslash")
	}
	if at := strings.IndexByte("abtnvfre", p.rest[0]); at >= 0 {
		p.next()
		return rune("\a\b\t\n\v\f\r\x1b"[at]), nil
	}
	switch c := p.rest[0]; {
	case c == 'x', c >= '0' && c <= '7':
		return p.byteEscapes()
	case p.accept("u"):
		return p.unicodeEscape()
	case p.accept("c"), p.accept("C-"):
		if p.rest == "" || p.rest[0] >= utf8.RuneSelf || p.rest[0] == '\\' {
			return 0, errors.New("a control escape needs an ASCII character")
		}
		// A control character has the low five bits of its letter.
		return p.next() & 0x1f, nil
	case c == 'M', c == 'C':
		return 0, fmt.Errorf(`\%c is not supported`, c)
	}
	return p.next(), nil
}

// byteEscapes reads as many hexadecimal or octal escapes as spell one UTF-8 character.
func (p *parser) byteEscapes() (rune, error) {
	var encoded []byte
	for {
		base, width := 8, 3
		if p.accept("x") {
			base, width = 16, 2
		}
		b, digits := p.digits(base, width)
		if digits == 0 || b > 0xff {
			return 0, errors.New("a numeric escape is not valid")
		}
		encoded = append(encoded, byte(b))
		if utf8.Valid(encoded) {
			r, _ := utf8.DecodeRune(encoded)
			return r, nil
		}
		if utf8.FullRune(encoded) || !p.accept(`\`) {
			return 0, errors.New("its byte escapes do not spell a UTF-8 character")
		}
	}
}

func (p *parser) unicodeEscape() (rune, error) {
	invalid := errors.New("a Unicode escape is not valid")
	if !p.accept("{") {
		r, digits := p.digits(16, 4)
		if digits != 4 || !utf8.ValidRune(r) {
			return 0, invalid
		}
		return r, nil
	}
	p.rest = strings.TrimLeft(p.rest, " \t")
	r, digits := p.digits(16, 6)
	after := strings.TrimLeft(p.rest, " \t")
	switch {
	case digits == 0 || !utf8.ValidRune(r):
		return 0, invalid
	case strings.HasPrefix(after, "}"):
		p.rest = after[1:]
	case len(after) < len(p.rest):
		// This is a list of code points. The rest of it is put back as an escape of its own.
		p.rest = `\u{` + after
	default:
		return 0, invalid
	}
	return r, nil
}

// digits reads a number of at most width digits, and returns how many it found.
func (p *parser) digits(base, width int) (number rune, count int) {
	for ; count < width && p.rest != ""; count++ {
		digit, err := strconv.ParseUint(p.rest[:1], base, 8)
		if err != nil {
			break
		}
		number = number*rune(base) + rune(digit)
		p.next()
	}
	return number, count
}

// bracket reads a character class whose '[' has been read.
func (p *parser) bracket() (*class, error) {
	if err := p.descend(); err != nil {
		return nil, err
	}
	defer func() { p.depth-- }()
	whole := &class{negated: p.accept("^")}
	current := whole
	for first := true; ; first = false {
		switch {
		case p.rest == "":
			return nil, errors.New("a character class is not closed")
		case !first && p.accept("]"):
			return whole, nil
		case p.accept("&&"):
			current = &class{}
			whole.within = append(whole.within, current)
		default:
			if err := p.bracketItem(current); err != nil {
				return nil, err
			}
		}
	}
}

// bracketItem adds one character, range or nested class to a class.
func (p *parser) bracketItem(into *class) error {
	nested := p.rest[0] == '[' && !strings.HasPrefix(p.rest, "[:")
	low, member, err := p.bracketAtom()
	if err != nil {
		return err
	}
	ranged := len(p.rest) > 1 && p.rest[0] == '-' && p.rest[1] != ']' && !strings.HasPrefix(p.rest, "-&&")
	if member != nil {
		if ranged && !nested {
			return errors.New("a range cannot start with a class")
		}
		into.members = append(into.members, member)
		return nil
	}
	high := low
	if ranged {
		p.next()
		if high, member, err = p.bracketAtom(); err != nil {
			return err
		}
		if member != nil || high < low {
			return errors.New("a character class has an empty or malformed range")
		}
	}
	into.ranges = append(into.ranges, runeRange{low, high})
	return nil
}

// bracketAtom reads one character, or one class, inside brackets.
func (p *parser) bracketAtom() (rune, *class, error) {
	switch r := p.next(); r {
	case '\\':
		if c, err := p.classEscape(); c != nil || err != nil {
			return 0, c, err
		}
		r, err := p.charEscape()
		return r, nil, err
	case '[':
		name, rest, closed := strings.Cut(p.rest, ":]")
		isPOSIXClass := closed && strings.HasPrefix(name, ":") && !strings.Contains(name, "]")
		if isPOSIXClass {
			name, negated := strings.CutPrefix(name[1:], "^")
			c := posixClass(name)
			if c == nil {
				return r, nil, nil
			}
			p.rest = rest
			return 0, &class{negated: negated, members: []*class{c}}, nil
		}
		c, err := p.bracket()
		return 0, c, err
	default:
		return r, nil, nil
	}
}
