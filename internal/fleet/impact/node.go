package impact

import (
	"encoding/json"
	"fmt"

	"github.com/bunraku-project/bunraku/internal/model/valuetree"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// inputsOf returns the fields of a node that are encoded, by their names in the encoding.
func inputsOf(n *lang.Node) map[string]**value.Hash {
	return map[string]**value.Hash{
		"facts":        &n.Facts,
		"trusted":      &n.Trusted,
		"server_facts": &n.ServerFacts,
		"classes":      &n.Classes,
		"parameters":   &n.Parameters,
	}
}

// EncodeNode encodes the inputs of a node's compile, for a process that has the code. A classifier's YAML can hold values
// that JSON cannot, so each part is encoded as a catalog's parameter is.
func EncodeNode(n lang.Node) ([]byte, error) {
	parts := map[string]catalog.ParameterChange{}
	for name, hash := range inputsOf(&n) {
		parts[name] = catalog.ParameterChange{To: valuetree.EncodeUnknowns(*hash)}
	}
	return json.Marshal(parts)
}

// DecodeNode undoes [EncodeNode].
func DecodeNode(name string, encoded []byte) (lang.Node, error) {
	n := lang.Node{Name: name}
	var parts map[string]catalog.ParameterChange
	if err := json.Unmarshal(encoded, &parts); err != nil {
		return n, fmt.Errorf("what the server has of %s cannot be read: %w", name, err)
	}
	for part, hash := range inputsOf(&n) {
		*hash, _ = parts[part].To.(*value.Hash)
	}
	value.DecodeUnknowns(n.Facts)
	return n, nil
}
