package external

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// parseYAML keeps the order of hashes, and reads the booleans of YAML 1.1.
func parseYAML(data []byte) (value.Value, error) {
	var document yaml.Node
	if err := yaml.Unmarshal(data, &document); err != nil || len(document.Content) == 0 {
		return value.Undef{}, err
	}
	// Decoding refuses aliases that loop or multiply, which makes the descent below safe.
	if err := document.Decode(new(any)); err != nil {
		return value.Undef{}, err
	}
	return fromNode(document.Content[0]), nil
}

func fromNode(node *yaml.Node) value.Value {
	switch node.Kind {
	case yaml.AliasNode:
		return fromNode(node.Alias)
	case yaml.SequenceNode:
		array := make(value.Array, len(node.Content))
		for i, element := range node.Content {
			array[i] = fromNode(element)
		}
		return array
	case yaml.MappingNode:
		hash := value.NewHash(len(node.Content) / 2)
		for i := 0; i+1 < len(node.Content); i += 2 {
			key, element := node.Content[i], fromNode(node.Content[i+1])
			if merged, ok := element.(*value.Hash); ok && key.Tag == "!!merge" {
				hash = hash.Merge(merged)
			} else {
				hash.Put(key.Value, element)
			}
		}
		return hash
	}
	var scalar any
	_ = node.Decode(&scalar) // The whole document has been decoded once.
	switch scalar := scalar.(type) {
	case nil:
		return value.Undef{}
	case int:
		return value.Integer(scalar)
	case float64:
		return value.Float(scalar)
	case bool:
		return value.Boolean(scalar)
	}
	if word := strings.ToLower(node.Value); node.Style == 0 && (word == "yes" || word == "on" || word == "no" || word == "off") {
		return value.Boolean(word == "yes" || word == "on")
	}
	return value.String(node.Value)
}
