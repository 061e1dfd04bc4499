package factfile

import (
	"errors"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/bunraku-project/bunraku/internal/ruby/rubyyaml"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// ParseYAML is [value.ParseFacts] for YAML.
func ParseYAML(source *diag.Source) (value.Value, error) {
	if !utf8.ValidString(source.Text) {
		return parseWithStrayBytes(source)
	}
	document, err := rubyyaml.Load(source, rubyyaml.Options{Lenient: true})
	if err != nil {
		return nil, err
	}
	// A lenient load gives a number that is too large as a string, and only the syntax shows that it had no quotes.
	var root yaml.Node
	if yaml.Unmarshal([]byte(source.Text), &root) == nil {
		tooLarge := map[string]bool{}
		findTooLarge(&root, tooLarge)
		document = withUnknowns(document, tooLarge)
	}
	return value.DecodeUnknowns(document), nil
}

// findTooLarge collects the unquoted scalars that are integers too large for 64 bits.
func findTooLarge(node *yaml.Node, found map[string]bool) {
	if node.Kind == yaml.ScalarNode && node.Style == 0 {
		_, err := rubyyaml.Resolve(node.Value)
		if err != nil && !errors.Is(err, rubyyaml.ErrDate) {
			found[node.Value] = true
		}
	}
	for _, child := range node.Content {
		findTooLarge(child, found)
	}
}

// withUnknowns returns v with an unknown value in place of each integer that is too large.
// It makes a copy, so that each use of an alias is named after its own path.
func withUnknowns(v value.Value, tooLarge map[string]bool) value.Value {
	switch v := v.(type) {
	case value.String:
		if tooLarge[string(v)] {
			return value.Unknown{Cause: "the integer " + string(v) + " does not fit in 64 bits"}
		}
	case value.Array:
		array := make(value.Array, len(v))
		for i, element := range v {
			array[i] = withUnknowns(element, tooLarge)
		}
		return array
	case *value.Hash:
		hash := value.NewHash(v.Len())
		for key, element := range v.All() {
			hash.Set(key, withUnknowns(element, tooLarge))
		}
		return hash
	}
	return v
}
