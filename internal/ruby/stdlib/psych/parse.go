package psych

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/bunraku-project/bunraku/internal/ruby/rubyyaml"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// parse returns the tree of the first document, or nil. It refuses where Go's parser is known to differ from libyaml.
// Every compile of a fleet loads the same files, so trees are shared, and never changed.
func (l *loader) parse(text string) *yaml.Node {
	return vm.Remembered(l.Machine, text, func() *yaml.Node { return l.parseAnew(text) })
}

func (l *loader) parseAnew(text string) *yaml.Node {
	if !utf8.ValidString(text) || strings.ContainsFunc(text, isUnprintable) {
		l.Refuse("YAML with bytes that are not printable text")
	}
	root, err := rubyyaml.Parse(text)
	if errors.Is(err, io.EOF) {
		return nil
	}
	if err != nil {
		l.raiseSyntaxError(text, err)
	}
	l.checkTree(root, 0)
	lastLine := text[strings.LastIndexByte(text, '\n')+1:]
	endsInSpaces := lastLine != "" && strings.Trim(lastLine, " ") == ""
	switch {
	case isEmpty(root) && strings.Contains(text, "..."):
		l.Refuse("YAML that ends an empty document with dots")
	case endsInSpaces && (strings.Contains(text, "|+") || strings.Contains(text, ">+")):
		l.Refuse("YAML that keeps blank lines, and ends in spaces")
	case root.Style&yaml.FlowStyle == 0 && tabbedLines(text) > 0 && tabbedLines(text) > tabbedBlockLines(root):
		l.Refuse("YAML that is indented with tabs")
	}
	return root
}

func isUnprintable(c rune) bool {
	return 0x7F <= c && (c < 0xA0 || c == 0x2028 || c == 0x2029 || c == 0xFEFF || c == 0xFFFE || c == 0xFFFF)
}

func isEmpty(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.Value == "" && node.Style == 0 && node.Anchor == "" && tagOf(node) == ""
}

// tabbedLines counts the lines in which a tab comes before any content.
func tabbedLines(text string) int {
	if !strings.Contains(text, "\t") {
		return 0
	}
	count := 0
	for line := range strings.Lines(text) {
		if strings.HasPrefix(strings.TrimLeft(line, " -?:"), "\t") {
			count++
		}
	}
	return count
}

// tabbedBlockLines counts the tabbed lines that libyaml allows: those inside a block scalar, after its first line.
func tabbedBlockLines(node *yaml.Node) int {
	if node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
		_, rest, _ := strings.Cut(strings.TrimLeft(node.Value, "\n"), "\n")
		return tabbedLines(rest)
	}
	count := 0
	for _, child := range node.Content {
		count += tabbedBlockLines(child)
	}
	return count
}

// checkTree refuses the trees that libyaml may read differently, and those that nest too deep.
func (l *loader) checkTree(node *yaml.Node, depth int) {
	if depth > vm.MaxNesting {
		l.Refuse("YAML that nests more than %d deep", vm.MaxNesting)
	}
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 && isEmpty(child) {
			l.Refuse("YAML with an empty key")
		}
		isPlain := child.Style&^yaml.TaggedStyle == 0 && child.Value != ""
		if node.Style&yaml.FlowStyle != 0 && isPlain && strings.IndexByte(":?", child.Value[0]) >= 0 {
			l.Refuse("YAML with a plain scalar that starts with %q between brackets", child.Value[:1])
		}
		l.checkTree(child, depth+1)
	}
}

// mayEndBefore reports whether the first document may be over before a mistake. Psych would not read that far.
func mayEndBefore(text string, mark yaml.Mark) bool {
	end := 0
	for range mark.Line - 1 {
		end += 1 + strings.IndexByte(text[end:], '\n')
	}
	for range mark.Column - 1 {
		_, size := utf8.DecodeRuneInString(text[end:])
		end += size
	}
	before := text[:end]
	root, err := rubyyaml.Parse(before)
	if err != nil {
		return !errors.Is(err, io.EOF)
	}
	// Only a marker ends a block collection that starts in the first column.
	if len(root.Content) == 0 || root.Style != 0 || root.Column > 1 || root.Anchor != "" || tagOf(root) != "" {
		return true
	}
	lines := strings.SplitN(before, "\n", root.Line)
	content := lines[len(lines)-1]
	return strings.Contains(content, "\n---") || strings.Contains(content, "\n...")
}

func (l *loader) raiseSyntaxError(text string, err error) {
	failure, ok := errors.AsType[*yaml.LoadError](err)
	if !ok || strings.Contains(failure.Message, "unknown anchor") || strings.Contains(failure.Message, "exceeded") {
		l.Refuse("this YAML: %v", err)
	}
	mark := failure.Mark
	problem := failure.Message
	var context vm.Value
	if failure.ContextMsg != "" {
		mark = failure.ContextMark
		problem += " " + failure.ContextMsg
		context = vm.NewString(failure.ContextMsg)
	}
	// A collection that is still open keeps its document from ending.
	isOpen := strings.Contains(failure.ContextMsg, "while parsing a flow")
	if mark.Line == 0 || strings.Contains(problem, "<document start>") || !isOpen && mayEndBefore(text, mark) {
		l.Refuse("this YAML: %v", err)
	}
	file := "<unknown>"
	if l.filename != nil {
		file = l.ToS(l.filename)
	}
	message := fmt.Sprintf("(%s): %s at line %d column %d", file, problem, mark.Line, mark.Column)
	exception := l.NewException("Psych::SyntaxError", message)
	l.SetInstanceVariable(exception, "@file", l.filename)
	l.SetInstanceVariable(exception, "@line", mark.Line)
	l.SetInstanceVariable(exception, "@column", mark.Column)
	l.SetInstanceVariable(exception, "@problem", vm.NewString(failure.Message))
	l.SetInstanceVariable(exception, "@context", context)
	l.RaiseException(exception)
}
