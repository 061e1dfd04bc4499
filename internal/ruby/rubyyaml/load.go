// Package rubyyaml reads and writes YAML as Ruby's Psych does, which is how
// Puppet does: YAML 1.1, in which "no" is false and 0644 is octal.
package rubyyaml

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/bunraku-project/bunraku/internal/model/valuetree"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/value"
)

const (
	// MaxExpansion bounds how many values a document's aliases may stand for.
	MaxExpansion = 1_000_000
	maxNesting   = 1000
)

// Options say how to read YAML that is not plain data, such as dates, symbols and Ruby objects.
type Options struct {
	// Lenient reads dates and symbols as strings, and objects as hashes.
	// Otherwise a date or an object is an error, and a symbol is a [Symbol].
	Lenient bool
}

// Symbol is a scalar such as :name, without its colon.
type Symbol string

// TypeName implements [value.Value].
func (Symbol) TypeName() string { return "Symbol" }

func (s Symbol) String() string { return string(s) }

type loader struct {
	source   *diag.Source
	options  Options
	anchored map[*yaml.Node]anchoredValue
	// size counts values as if aliases were written out; expansion counts those that come from aliases.
	size, expansion int
}

type anchoredValue struct {
	value value.Value
	size  int
}

// Load reads the first document. An empty one is undef.
func Load(source *diag.Source, options Options) (value.Value, error) {
	root, err := Parse(source.Text)
	if errors.Is(err, io.EOF) {
		return value.Undef{}, nil
	}
	if err != nil {
		return nil, syntaxError(source, err)
	}
	l := loader{source: source, options: options, anchored: map[*yaml.Node]anchoredValue{}}
	return l.load(root, 0)
}

// Parse returns the tree of the first document. The error is [io.EOF] if there is none.
func Parse(text string) (*yaml.Node, error) {
	var document yaml.Node
	err := yaml.NewDecoder(strings.NewReader(text)).Decode(&document)
	if err != nil {
		return nil, err
	}
	return document.Content[0], nil
}

func syntaxError(source *diag.Source, err error) error {
	message := err.Error()
	where := diag.Location{File: source.Name}
	if marked, ok := errors.AsType[*yaml.LoadError](err); ok {
		message = marked.Message
		where.Line = marked.Mark.Line
		where.Column = marked.Mark.Column
		if marked.ContextMsg != "" && marked.ContextMark.Line != where.Line {
			message += fmt.Sprintf(", %s on line %d", marked.ContextMsg, marked.ContextMark.Line)
		}
	}
	return diag.ErrorAt(where, "this is not valid YAML: %s", message)
}

// errorAt shows no excerpt, since data files hold secrets.
func (l *loader) errorAt(node *yaml.Node, format string, args ...any) error {
	return diag.ErrorAt(diag.Location{File: l.source.Name, Line: node.Line, Column: node.Column}, format, args...)
}

func (l *loader) load(node *yaml.Node, depth int) (v value.Value, err error) {
	if depth > maxNesting {
		return nil, l.errorAt(node, "values nest more than %d deep, which is the limit", maxNesting)
	}
	if strings.HasPrefix(node.Tag, "!ruby/") && !strings.HasPrefix(node.Tag, "!ruby/sym") && !l.options.Lenient {
		return nil, l.errorAt(node, "the tag %s makes a Ruby object, which data cannot hold", node.Tag)
	}
	before := l.size
	l.size++
	switch node.Kind {
	case yaml.AliasNode:
		return l.alias(node)
	case yaml.MappingNode:
		v, err = l.mapping(node, depth+1)
	case yaml.SequenceNode:
		array := make(value.Array, len(node.Content))
		for i := 0; i < len(array) && err == nil; i++ {
			array[i], err = l.load(node.Content[i], depth+1)
		}
		v = array
	default:
		if v, err = l.scalar(node); err != nil {
			err = l.errorAt(node, "%w", err)
		}
	}
	if node.Anchor != "" {
		l.anchored[node] = anchoredValue{value: v, size: l.size - before}
	}
	return v, err
}

func (l *loader) alias(node *yaml.Node) (value.Value, error) {
	target, complete := l.anchored[node.Alias]
	if !complete {
		return nil, l.errorAt(node, "the alias *%s stands inside the value that it names", node.Value)
	}
	l.size += target.size
	l.expansion += target.size
	if l.expansion > MaxExpansion {
		return nil, l.errorAt(node, "aliases expand to more than %d values, which is the limit", MaxExpansion)
	}
	return target.value, nil
}

func (l *loader) mapping(node *yaml.Node, depth int) (value.Value, error) {
	hash := value.NewHash(len(node.Content) / 2)
	for i := 0; i+1 < len(node.Content); i += 2 {
		key, err := l.load(node.Content[i], depth)
		if err != nil {
			return nil, err
		}
		v, err := l.load(node.Content[i+1], depth)
		if err != nil {
			return nil, err
		}
		var merged *value.Hash
		if text, ok := key.(value.String); ok && text == "<<" && node.Content[i].Style&yaml.TaggedStyle == 0 {
			merged = mergedHashes(v)
		}
		if merged == nil {
			hash.Set(key, v)
		}
		// Unlike the standard, Psych lets a merge replace the keys that stand before it.
		for key, v := range merged.All() {
			hash.Set(key, v)
		}
	}
	return hash, nil
}

// mergedHashes returns the entries that a merge key (<<) adds, or nil if its value is neither a hash nor a list of hashes.
func mergedHashes(v value.Value) *value.Hash {
	list, ok := v.(value.Array)
	if !ok {
		list = value.Array{v}
	}
	merged := value.NewHash(0)
	for _, element := range slices.Backward(list) {
		hash, ok := element.(*value.Hash)
		if !ok {
			return nil
		}
		merged = merged.Merge(hash)
	}
	return merged
}

func (l *loader) scalar(node *yaml.Node) (value.Value, error) {
	text := node.Value
	tagged := node.Style&yaml.TaggedStyle != 0
	switch {
	case !tagged && node.Style != 0, tagged && (node.Tag == "!!str" || node.Tag == "!str"):
		return valuetree.NewString(text), nil
	case !tagged:
	case node.Tag == "!!binary" || node.Tag == "!binary":
		joined := strings.Join(strings.Fields(text), "")
		decoded, err := base64.StdEncoding.DecodeString(joined)
		return value.String(decoded), err
	case node.Tag == "!!float" || node.Tag == "!float":
		number, err := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
		if err == nil {
			return value.Float(number), nil
		}
	case strings.HasPrefix(node.Tag, "!ruby/sym"):
		text = ":" + text
	}
	v, err := Resolve(text)
	_, isSymbol := v.(Symbol)
	switch {
	case l.options.Lenient && (v == nil || isSymbol):
		return value.String(text), nil
	case errors.Is(err, ErrDate):
		return nil, fmt.Errorf("%s %w", text, err)
	}
	return v, err
}
