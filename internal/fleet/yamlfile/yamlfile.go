// Package yamlfile reads the YAML files that operators write for services, and reports every mistake with its line.
package yamlfile

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/bunraku-project/bunraku/pkg/diag"
)

// Parser collects the mistakes in one file. None quotes its line, which may hold a secret.
type Parser struct {
	Path     string
	mistakes []*diag.Error
}

// Mistakes returns how many mistakes have been noted.
func (p *Parser) Mistakes() int { return len(p.mistakes) }

// FailAt notes a mistake at a line and column.
func (p *Parser) FailAt(line, column int, format string, args ...any) {
	where := diag.Location{File: p.Path, Line: line, Column: column}
	p.mistakes = append(p.mistakes, diag.ErrorAt(where, format, args...))
}

// Fail notes a mistake at a node.
func (p *Parser) Fail(at *yaml.Node, format string, args ...any) {
	p.FailAt(at.Line, at.Column, format, args...)
}

// Err joins a [diag.Error] for each mistake, in the order of their lines.
func (p *Parser) Err() error {
	slices.SortStableFunc(p.mistakes, func(a, b *diag.Error) int { return a.Line - b.Line })
	var all []error
	for _, mistake := range p.mistakes {
		all = append(all, mistake)
	}
	return errors.Join(all...)
}

// Document returns the top node of a file, or nil after a mistake. what names the kind of file, such as "a rules file".
func (p *Parser) Document(text []byte, what, adviceIfEmpty string) *yaml.Node {
	var top *yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			if top == nil {
				// An empty file is refused, since its content may be about to be written.
				p.FailAt(1, 0, "the file is empty; %s", adviceIfEmpty)
			}
			return top
		case err != nil:
			line := 1
			message := err.Error()
			if located, ok := errors.AsType[*yaml.LoadError](err); ok {
				line = max(1, located.Mark.Line)
				message = located.Message
			}
			p.FailAt(line, 0, "not valid YAML: %s", message)
			return nil
		case document.Content[0].Tag == "!!null":
			// An empty document, as after a last "---", is skipped.
		case top != nil:
			p.Fail(&document, "%s is one YAML document, and a second starts here", what)
			return nil
		default:
			top = document.Content[0]
		}
	}
}

// Resolve follows an alias.
func Resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// Fields returns the values of a mapping. Unless known is nil, it refuses any other key.
func (p *Parser) Fields(n *yaml.Node, what string, known []string) map[string]*yaml.Node {
	values := map[string]*yaml.Node{}
	if n.Kind != yaml.MappingNode {
		p.Fail(n, "%s must be made of 'key: value' pairs", what)
		return values
	}
	for pair := range slices.Chunk(n.Content, 2) {
		switch key := pair[0]; {
		case known != nil && !slices.Contains(known, key.Value):
			p.Fail(key, "%s has no key %.60q%s", what, key.Value, Hint(key.Value, known))
		case values[key.Value] != nil:
			p.Fail(key, "%.60q is given twice", key.Value)
		default:
			values[key.Value] = Resolve(pair[1])
		}
	}
	return values
}

// Hint suggests the known word that is nearest to a wrong one, or else lists them all.
func Hint(word string, known []string) string {
	if suggestion := diag.Suggest(word, known); suggestion != "" || len(known) == 0 {
		return suggestion
	}
	return "; use one of " + strings.Join(known, ", ")
}

// Texts reads one text, or a list of them. objection returns the reason why a text is invalid, or "" for a valid one.
func (p *Parser) Texts(n *yaml.Node, objection func(string) string) (texts []string) {
	items := []*yaml.Node{n}
	if n.Kind == yaml.SequenceNode {
		if items = n.Content; len(items) == 0 {
			p.Fail(n, "an empty list selects nothing; to select everything, leave the key out")
		}
	}
	for _, item := range items {
		item = Resolve(item)
		if item.Kind != yaml.ScalarNode || item.Tag == "!!null" || item.Value == "" {
			p.Fail(item, "expected a text, or a list of texts")
		} else if wrong := objection(item.Value); wrong != "" {
			p.Fail(item, "%.60q %s", item.Value, wrong)
		} else if !slices.Contains(texts, item.Value) {
			texts = append(texts, item.Value)
		}
	}
	return texts
}
