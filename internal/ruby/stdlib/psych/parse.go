package psych

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
	"github.com/bunraku-project/bunraku/internal/rubyyaml"
)

// parse returns the tree of the first document, or nil. It refuses where Go's parser is known to differ from libyaml.
func (l *loader) parse(text string) *yaml.Node {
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
	return root
}

func isUnprintable(c rune) bool {
	return 0x7F <= c && (c < 0xA0 && c != 0x85 || c == 0xFEFF || c == 0xFFFE || c == 0xFFFF)
}

func (l *loader) checkTree(node *yaml.Node, depth int) {
	if depth > vm.MaxNesting {
		l.Refuse("YAML that nests more than %d deep", vm.MaxNesting)
	}
	for _, child := range node.Content {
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
		return false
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
	mark, problem := failure.Mark, failure.Message
	var context vm.Value
	if failure.ContextMsg != "" {
		mark = failure.ContextMark
		problem += " " + failure.ContextMsg
		context = vm.NewString(failure.ContextMsg)
	}
	if mark.Line == 0 || strings.Contains(problem, "<document start>") || mayEndBefore(text, mark) {
		l.Refuse("this YAML: %v", err)
	}
	file := "<unknown>"
	if l.filename != nil {
		file = l.ToS(l.filename)
	}
	exception := l.NewException("Psych::SyntaxError", fmt.Sprintf("(%s): %s at line %d column %d", file, problem, mark.Line, mark.Column))
	l.SetInstanceVariable(exception, "@file", l.filename)
	l.SetInstanceVariable(exception, "@line", mark.Line)
	l.SetInstanceVariable(exception, "@column", mark.Column)
	l.SetInstanceVariable(exception, "@problem", vm.NewString(failure.Message))
	l.SetInstanceVariable(exception, "@context", context)
	l.RaiseException(exception)
}
