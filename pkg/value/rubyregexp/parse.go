package rubyregexp

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// maxDepth bounds the nesting of groups and classes, and so the parser's recursion.
	maxDepth = 200
	// maxRepeat is Ruby's own limit on a repeat count.
	maxRepeat = 100000
	// Go's regexp unrolls counted repeats, which makes long ones slow to compile.
	maxLinearRepeat = 64
)

type parser struct {
	tree
	rest  string
	flags Flags
	depth int
	// plain lists the groups that have no name.
	plain      []*node
	references []*node
}

func parse(source string, flags Flags) (*tree, error) {
	if !utf8.ValidString(source) {
		return nil, errors.New("it is not valid UTF-8")
	}
	p := &parser{rest: source, flags: flags}
	var err error
	if p.root, err = p.alternation(); err != nil {
		return nil, err
	}
	if p.rest != "" {
		return nil, errors.New("a ')' closes no group")
	}
	// As in Ruby, groups without a name capture only if no group has one.
	p.groups = len(p.names)
	if p.names == nil {
		p.groups = len(p.plain)
		for i, group := range p.plain {
			group.number = i + 1
		}
	}
	for _, ref := range p.references {
		switch {
		case ref.text != "" && strings.ContainsAny(ref.text[1:], "+-"):
			return nil, errors.New("a reference to a level of recursion is not supported")
		case ref.text != "":
			if !slices.Contains(p.names, ref.text) {
				return nil, fmt.Errorf("no group is named '%s'", ref.text)
			}
		case p.names != nil:
			return nil, errors.New("a pattern with named groups must refer to them by name")
		case ref.number < 1 || ref.number > p.groups:
			return nil, fmt.Errorf("there is no group %d to refer to", ref.number)
		}
	}
	if len(p.references) > 0 {
		if err := p.checkReferences(p.root); err != nil {
			return nil, err
		}
	}
	p.literal, p.isLiteral = p.root.plainText()
	p.required = p.root.requiredText()
	p.isClass = p.root.op == opSequence && len(p.root.children) == 1 && p.root.children[0].op == opClass
	return &p.tree, nil
}

func (p *parser) accept(prefix string) bool {
	rest, found := strings.CutPrefix(p.rest, prefix)
	p.rest = rest
	return found
}

func (p *parser) next() rune {
	r, size := utf8.DecodeRuneInString(p.rest)
	p.rest = p.rest[size:]
	return r
}

func (p *parser) descend() error {
	p.depth++
	if p.depth > maxDepth {
		return fmt.Errorf("it nests deeper than the limit of %d", maxDepth)
	}
	return nil
}

func (p *parser) alternation() (*node, error) {
	if err := p.descend(); err != nil {
		return nil, err
	}
	defer func() { p.depth-- }()
	var branches []*node
	for {
		branch, err := p.sequence()
		if err != nil {
			return nil, err
		}
		more := p.accept("|")
		if !more && branches == nil {
			return branch, nil
		}
		branches = append(branches, branch)
		if !more {
			return &node{op: opAlternate, children: branches}, nil
		}
	}
}

func (p *parser) sequence() (*node, error) {
	seq := &node{op: opSequence}
	for repeats := 0; ; {
		if err := p.skipIgnored(); err != nil {
			return nil, err
		}
		if p.rest == "" || p.rest[0] == '|' || p.rest[0] == ')' {
			return seq, nil
		}
		repeat, possessive := p.quantifier()
		if repeat == nil {
			atom, err := p.atom()
			if err != nil {
				return nil, err
			}
			seq.children = append(seq.children, atom)
			repeats = 0
			continue
		}
		last := len(seq.children) - 1
		repeats++
		switch {
		case last < 0:
			return nil, errors.New("a quantifier has nothing to repeat")
		case max(repeat.min, repeat.max) > maxRepeat:
			return nil, fmt.Errorf("a repeat count is above the limit of %d", maxRepeat)
		case repeats > maxDepth:
			return nil, errors.New("too many quantifiers follow each other")
		}
		repeat.children = []*node{seq.children[last]}
		isLong := max(repeat.min, repeat.max) > maxLinearRepeat
		// The engines differ on when to stop a repeat whose body matches the empty string, as in (a*)*.
		loopsOverEmpty := repeat.max != 1 && seq.children[last].canBeEmpty()
		if isLong || loopsOverEmpty || repeat.max == 0 {
			p.needsBacktracking = true
		}
		seq.children[last] = repeat
		if possessive {
			seq.children[last] = p.special("(?>", repeat)
		}
	}
}

// skipIgnored skips comments, and also white space under the flag Extended.
func (p *parser) skipIgnored() error {
	for p.rest != "" {
		switch extended := p.flags&Extended != 0; {
		case p.accept("(?#"):
			for !p.accept(")") {
				p.accept(`\`)
				if p.rest == "" {
					return errors.New("a comment is not closed")
				}
				p.next()
			}
		case extended && p.accept("#"):
			_, p.rest, _ = strings.Cut(p.rest, "\n")
		case extended && strings.IndexByte(" \t\n\r\f", p.rest[0]) >= 0:
			p.next()
		default:
			return nil
		}
	}
	return nil
}

// quantifier reads a repeat that still lacks its operand, or returns nil.
func (p *parser) quantifier() (repeat *node, possessive bool) {
	switch {
	case p.accept("*"):
		repeat = &node{op: opRepeat, max: -1}
	case p.accept("+"):
		repeat = &node{op: opRepeat, min: 1, max: -1}
	case p.accept("?"):
		repeat = &node{op: opRepeat, max: 1}
	case p.rest[0] == '{':
		return p.interval()
	default:
		return nil, false
	}
	repeat.lazy = p.accept("?")
	possessive = !repeat.lazy && p.accept("+")
	return repeat, possessive
}

// interval reads {n}, {n,}, {,m} or {n,m}. Any other brace is an ordinary character.
func (p *parser) interval() (repeat *node, possessive bool) {
	low, rest := leadingDigits(p.rest[1:])
	high := low
	rest, ranged := strings.CutPrefix(rest, ",")
	if ranged {
		high, rest = leadingDigits(rest)
	}
	rest, closed := strings.CutPrefix(rest, "}")
	if !closed || low < 0 && high < 0 {
		return nil, false
	}
	p.rest = rest
	repeat = &node{op: opRepeat, min: max(low, 0), max: high}
	if high >= 0 && low > high {
		// Ruby takes bounds in the wrong order as a possessive repeat.
		repeat.min, repeat.max = high, low
		return repeat, true
	}
	repeat.lazy = ranged && p.accept("?")
	return repeat, false
}

// leadingDigits returns the number that starts s, or -1. A huge number comes back as one above maxRepeat.
func leadingDigits(s string) (number int, rest string) {
	rest = strings.TrimLeft(s, "0123456789")
	if len(rest) == len(s) {
		return -1, s
	}
	number, err := strconv.Atoi(s[:len(s)-len(rest)])
	if err != nil {
		number = maxRepeat + 1
	}
	return number, rest
}

func (p *parser) atom() (*node, error) {
	switch r := p.next(); r {
	case '(':
		return p.group()
	case '[':
		c, err := p.bracket()
		return p.classNode(c), err
	case '.':
		c := &class{negated: true}
		if p.flags&Multiline == 0 {
			c.ranges = runeSet{{'\n', '\n'}}
		}
		return &node{op: opClass, class: c}, nil
	case '^', '$':
		return p.anchor(r), nil
	case '\\':
		return p.escape()
	default:
		return p.char(r), nil
	}
}

func (p *parser) char(r rune) *node {
	return &node{op: opChar, char: r, ignoreCase: p.flags&IgnoreCase != 0}
}

func (p *parser) classNode(c *class) *node {
	return &node{op: opClass, class: c, ignoreCase: p.flags&IgnoreCase != 0}
}

// anchor returns the node of an anchor, and notes the features that it needs from an engine.
func (p *parser) anchor(kind rune) *node {
	p.looksBack = p.looksBack || strings.ContainsRune("^AbB", kind)
	p.finalNewline = p.finalNewline || kind == '^' || kind == 'Z'
	p.wordBoundary = p.wordBoundary || kind == 'b' || kind == 'B'
	p.needsBacktracking = p.needsBacktracking || kind == 'G' || kind == 'K'
	p.usesKeep = p.usesKeep || kind == 'K'
	return &node{op: opAnchor, char: kind}
}

// special returns a look-around or an atomic group, which only the backtracking engine supports.
func (p *parser) special(opening string, children ...*node) *node {
	p.needsBacktracking = true
	return &node{op: opSpecial, text: opening, children: children}
}

func (p *parser) group() (*node, error) {
	group := &node{op: opGroup}
	if !p.accept("?") {
		p.plain = append(p.plain, group)
		return p.groupBody(group)
	}
	for _, kind := range [...]string{"=", "!", "<=", "<!", ">"} {
		if p.accept(kind) {
			return p.groupBody(p.special("(?" + kind))
		}
	}
	if name, ok := p.name(); ok {
		first, _ := utf8.DecodeRuneInString(name)
		if name == "" || first == '-' || unicode.IsDigit(first) {
			return nil, fmt.Errorf("'%s' cannot be the name of a group", name)
		}
		p.names = append(p.names, name)
		group.number = len(p.names)
		return p.groupBody(group)
	}
	return p.options(group)
}

// name reads <name> or 'name'.
func (p *parser) name() (string, bool) {
	for _, quotes := range [...]string{"<>", "''"} {
		if strings.HasPrefix(p.rest, quotes[:1]) {
			if name, rest, closed := strings.Cut(p.rest[1:], quotes[1:]); closed {
				p.rest = rest
				return name, true
			}
		}
	}
	return "", false
}

// options reads the rest of (?mix-mix:...) or (?mix-mix). The second form
// encloses all that follows in its group, later alternatives included.
func (p *parser) options(group *node) (*node, error) {
	outer := p.flags
	defer func() { p.flags = outer }()
	on := true
	for first := true; p.rest != ""; first = false {
		switch r := p.next(); {
		case r == ':':
			return p.groupBody(group)
		case r == ')' && !first:
			body, err := p.alternation()
			group.children = []*node{body}
			return group, err
		case r == '-':
			on = false
		case strings.ContainsRune("ixm", r):
			// The letters are in the order of the flags' bits.
			flag := Flags(1) << strings.IndexRune("ixm", r)
			p.flags &^= flag
			if on {
				p.flags |= flag
			}
		default:
			return nil, fmt.Errorf("the group option (?%c is not supported", r)
		}
	}
	return nil, errors.New("a group is not closed")
}

func (p *parser) groupBody(group *node) (*node, error) {
	body, err := p.alternation()
	if err != nil {
		return nil, err
	}
	if !p.accept(")") {
		return nil, errors.New("a group is not closed")
	}
	group.children = []*node{body}
	return group, nil
}
