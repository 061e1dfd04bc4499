package rubyregexp

import (
	"slices"
	"unicode/utf8"
)

// tree is a parsed pattern, with the properties that decide which engine can run it.
type tree struct {
	root   *node
	groups int
	// names holds the name of each group. It is nil if the groups have no names.
	names []string

	isLiteral bool
	literal   string
	// required is a text that every match holds. It may be empty.
	required string
	// isClass is set if the pattern is one character class and no more.
	isClass bool

	needsBacktracking bool
	// looksBack is set if the answer depends on the text before the starting point.
	looksBack bool
	// wordBoundary is set for \b and \B, which know Unicode in Ruby and only ASCII in Go.
	wordBoundary bool
	// finalNewline is set for ^ and \Z, which treat a newline that ends the subject specially.
	finalNewline bool
	// usesKeep is set for \K, which drops from the match the text that came before it.
	usesKeep bool
}

type op uint8

// These are the kinds of node. Each uses only some fields of [node].
const (
	// opChar matches the character in char.
	opChar op = iota
	// opClass matches a character of class.
	opClass
	// opSequence matches all its children, one after another.
	opSequence
	// opAlternate matches one of its children.
	opAlternate
	// opGroup encloses one child. Its number is 0 if it captures nothing.
	opGroup
	// opSpecial is a look-around or an atomic group with one child. text holds its opening, such as "(?=".
	opSpecial
	// opRepeat repeats one child from min to max times, and may be lazy. A max of -1 means no limit.
	opRepeat
	// opAnchor matches a position. char is one of ^ $ A z Z b B G K.
	opAnchor
	// opReference is a back-reference to the group that has number, or whose name is text.
	opReference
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
	if n.op != opSequence {
		return "", false
	}
	isNotPlain := func(c *node) bool { return c.op != opChar || c.ignoreCase }
	if slices.ContainsFunc(n.children, isNotPlain) {
		return "", false
	}
	text := make([]rune, len(n.children))
	for i, child := range n.children {
		text[i] = child.char
	}
	return string(text), true
}
