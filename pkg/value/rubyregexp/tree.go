package rubyregexp

import (
	"slices"
	"unicode/utf8"
)

// tree is a parsed pattern, with the properties that decide which engine can run it.
type tree struct {
	root   *node
	groups int
	names  []string // the name of each group; nil if groups are not named

	isLiteral bool
	literal   string
	// required is a text that every match holds. It may be empty.
	required string
	// isClass is set if the pattern is one character class and no more.
	isClass bool

	needsBacktracking bool
	looksBack         bool // the answer depends on text before the starting point
	wordBoundary      bool // Ruby's \b knows Unicode, Go's does not
	finalNewline      bool // ^ and \Z treat a newline that ends the subject specially
	usesKeep          bool // uses \K
}

type op uint8

// The kinds of node. The comment beside each names the fields of the node that it uses.
const (
	opChar      op = iota // char
	opClass               // class
	opSequence            // children
	opAlternate           // children
	opGroup               // one child; number, or 0 if it captures nothing
	opSpecial             // one child; text opens a look-around or an atomic group
	opRepeat              // one child; min, max (or -1), lazy
	opAnchor              // char is one of ^ $ A z Z b B G K
	opReference           // number, or text for a name
)

type node struct {
	op         op
	char       rune
	ignoreCase bool
	lazy       bool
	number     int
	min, max   int
	text       string
	class      *class
	children   []*node
}

func (n *node) canBeEmpty() bool {
	switch n.op {
	case opChar, opClass:
		return false
	case opSequence, opGroup:
		return !slices.ContainsFunc(n.children, func(child *node) bool { return !child.canBeEmpty() })
	case opAlternate:
		return slices.ContainsFunc(n.children, (*node).canBeEmpty)
	case opRepeat:
		return n.min == 0 || n.children[0].canBeEmpty()
	default:
		return true
	}
}

// requiredText returns the longest run of ASCII characters that n cannot match without.
func (n *node) requiredText() (longest string) {
	if n.op != opSequence {
		return ""
	}
	var run []byte
	for _, child := range n.children {
		if child.op != opChar || child.ignoreCase || child.char >= utf8.RuneSelf {
			longest = longer(longest, run)
			run = run[:0]
		} else {
			run = append(run, byte(child.char))
		}
	}
	return longer(longest, run)
}

func longer(text string, other []byte) string {
	if len(other) > len(text) {
		return string(other)
	}
	return text
}

// plainText returns the only text that n matches, if it is a run of characters.
func (n *node) plainText() (string, bool) {
	if n.op != opSequence || slices.ContainsFunc(n.children, func(c *node) bool { return c.op != opChar || c.ignoreCase }) {
		return "", false
	}
	text := make([]rune, len(n.children))
	for i, child := range n.children {
		text[i] = child.char
	}
	return string(text), true
}
