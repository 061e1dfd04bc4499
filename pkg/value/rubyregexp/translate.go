package rubyregexp

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// translator writes a tree in the syntax of an engine. It spells out every class
// and case pair, so that none of the engine's own definitions apply.
type translator struct {
	strings.Builder
	tree *tree
	// linear is set to write for Go's regexp, and not for regexp2.
	linear bool
	// limit is the highest character that a subject can hold.
	limit rune
}

func translate(t *tree, linear, ascii bool) string {
	w := translator{tree: t, linear: linear, limit: unicode.MaxRune}
	if ascii {
		w.limit = unicode.MaxASCII
	}
	w.node(t.root)
	return w.String()
}

func (w *translator) node(n *node) {
	switch n.op {
	case opChar:
		if n.ignoreCase {
			single := &class{ranges: runeSet{{n.char, n.char}}}
			w.set(single.runes(w.limit, n.ignoreCase))
		} else {
			w.char(n.char)
		}
	case opClass:
		w.set(n.class.runes(w.limit, n.ignoreCase))
	case opSequence:
		for _, child := range n.children {
			w.node(child)
		}
	case opAlternate:
		for i, child := range n.children {
			if i > 0 {
				w.WriteByte('|')
			}
			w.node(child)
		}
	case opGroup:
		w.enclose(w.groupOpening(n.number), n)
	case opSpecial:
		w.enclose(n.text, n)
	case opRepeat:
		w.repeat(n)
	case opAnchor:
		w.WriteString(w.anchor(n.char))
	case opReference:
		w.reference(n)
	}
}

func (w *translator) groupOpening(number int) string {
	switch {
	case number == 0:
		return "(?:"
	case w.linear:
		return "("
	}
	return "(?<" + strconv.Itoa(number) + ">"
}

func (w *translator) enclose(opening string, parent *node) {
	w.WriteString(opening)
	w.node(parent.children[0])
	w.WriteByte(')')
}

func (w *translator) repeat(n *node) {
	w.enclose("(?:", n)
	w.WriteString("{" + strconv.Itoa(n.min) + ",")
	if n.max >= 0 {
		w.WriteString(strconv.Itoa(n.max))
	}
	w.WriteByte('}')
	if n.lazy {
		w.WriteByte('?')
	}
}

func (w *translator) anchor(kind rune) string {
	switch {
	case kind == '^' && w.linear:
		return `(?m:^)`
	case kind == '^':
		// Ruby's ^ does not match after a newline that ends the subject.
		return `(?:\A|(?<=\n)(?!\z))`
	case kind == '$':
		return `(?m:$)`
	case kind == 'Z' && w.linear:
		return `\z`
	case kind == 'K':
		// An extra, empty group records where \K stands.
		return w.groupOpening(w.tree.groups+1) + ")"
	}
	return `\` + string(kind)
}

// reference writes a back-reference. Several groups may share a name, and then the last of them is tried first.
func (w *translator) reference(n *node) {
	var choices []string
	for i, name := range slices.Backward(w.tree.names) {
		if name == n.text {
			choices = append(choices, `\k<`+strconv.Itoa(i+1)+">")
		}
	}
	if choices == nil {
		choices = []string{`\k<` + strconv.Itoa(n.number) + ">"}
	}
	opening := "(?-i:"
	if n.ignoreCase {
		opening = "(?i:"
	}
	w.WriteString(opening + "(?>" + strings.Join(choices, "|") + "))")
}

func (w *translator) set(s runeSet) {
	if len(s) == 0 {
		// An empty set is written as a class that matches nothing.
		w.WriteString(`[^\s\S]`)
		return
	}
	w.WriteByte('[')
	for _, r := range s {
		w.char(r.low)
		if r.high > r.low {
			w.WriteByte('-')
			w.char(r.high)
		}
	}
	w.WriteByte(']')
}

func (w *translator) char(r rune) {
	if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' {
		w.WriteRune(r)
		return
	}
	w.WriteString(`\x{` + strconv.FormatInt(int64(r), 16) + "}")
}
