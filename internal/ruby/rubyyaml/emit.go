package rubyyaml

import (
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// A longer key is written after "?", on a line of its own.
const longestSimpleKey = 128

// These name the last arguments of [emitter.node] and [emitter.scalar].
const (
	withinMapping, outsideMapping = true, false
	asKey, asValue                = true, false
)

// emitter lays a document out byte for byte as Ruby does. The YAML library's
// own differs in small ways, each of which would rewrite a file on every node.
type emitter struct {
	step, width int

	out    strings.Builder
	column int
	// afterSpace is set if the next token needs no space before it.
	afterSpace bool
	// leading is set while the line holds only indentation and the marks of enclosing collections.
	leading bool
	// openEnded is set if the last block of text kept its final blank lines.
	openEnded bool
}

func (e *emitter) document(root *yaml.Node) string {
	e.write("---")
	e.node(root, -1, outsideMapping)
	e.indent(0)
	if e.openEnded {
		e.out.WriteString("...\n")
	}
	return e.out.String()
}

func (e *emitter) write(text string) {
	e.out.WriteString(text)
	e.column += utf8.RuneCountInString(text)
	e.afterSpace = false
	e.leading = false
}

func (e *emitter) token(text string) {
	if !e.afterSpace {
		e.write(" ")
	}
	e.write(text)
}

func (e *emitter) newLine() {
	e.out.WriteByte('\n')
	e.column = 0
	e.afterSpace = true
	e.leading = true
}

// indent moves to a column: on this line if the line holds only indentation and marks such as "-", or else on the next line.
func (e *emitter) indent(column int) {
	if !e.leading || e.column > column || e.column == column && !e.afterSpace {
		e.newLine()
	}
	e.out.WriteString(strings.Repeat(" ", column-e.column))
	e.column = column
	e.afterSpace = true
}

// mark starts an entry with "-", "?" or ":", after which a collection can go on in the same line.
func (e *emitter) mark(column int, text string) {
	e.indent(column)
	e.write(text)
	e.leading = true
}

// node writes a value whose parent stands at the column outer, which for the root is -1.
func (e *emitter) node(node *yaml.Node, outer int, inMapping bool) {
	e.anchor(node)
	column := outer + e.step
	if outer < 0 {
		column = 0
	}
	switch {
	case node.Kind == yaml.AliasNode:
		e.token("*" + node.Value)
	case node.Kind == yaml.ScalarNode:
		e.scalar(node, max(column, e.step), asValue)
	case len(node.Content) == 0 && node.Kind == yaml.SequenceNode:
		e.token("[]")
	case len(node.Content) == 0:
		e.token("{}")
	case node.Kind == yaml.SequenceNode:
		if inMapping && !e.leading {
			column = outer
		}
		for _, element := range node.Content {
			e.mark(column, "-")
			e.node(element, column, outsideMapping)
		}
	default:
		for i := 0; i < len(node.Content); i += 2 {
			e.entry(node.Content[i], node.Content[i+1], column)
		}
	}
}

func isSimpleKey(key *yaml.Node) bool {
	length := len(key.Anchor) + len(key.Value)
	if key.Tag != "!" {
		length += len(key.Tag)
	}
	return len(key.Content) == 0 && length <= longestSimpleKey && !strings.ContainsAny(key.Value, "\n\r\u0085\u2028\u2029")
}

func (e *emitter) entry(key, value *yaml.Node, column int) {
	if !isSimpleKey(key) {
		e.mark(column, "?")
		e.node(key, column, withinMapping)
		e.mark(column, ":")
		e.node(value, column, withinMapping)
		return
	}
	e.indent(column)
	switch key.Kind {
	case yaml.ScalarNode:
		e.anchor(key)
		e.scalar(key, column, asKey)
	case yaml.AliasNode:
		// Without the space, the colon would be part of the name.
		e.token("*" + key.Value + " ")
	default:
		e.node(key, column, outsideMapping)
	}
	e.write(":")
	e.node(value, column, withinMapping)
}

func (e *emitter) anchor(node *yaml.Node) {
	if node.Anchor != "" {
		e.token("&" + node.Anchor)
	}
}
