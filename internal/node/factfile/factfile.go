// Package factfile reads facts as Facter, Puppet or PuppetDB saved them: one node's from a file, or many from a folder or an export.
package factfile

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/bunraku-project/bunraku/internal/text/rawtext"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Read takes JSON or YAML, bare or in Puppet's wrapper of name and values. An empty file has no facts.
func Read(path string) (*value.Hash, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	_, facts, err := Parse(path, data)
	return facts, err
}

// Parse is [Read] on a file's content. The node's name is empty unless a wrapper gives it.
func Parse(path string, data []byte) (node string, facts *value.Hash, err error) {
	text, err := rawtext.Decode(data)
	if err != nil {
		return "", nil, diag.ErrorAt(diag.Location{File: path}, "%w", err)
	}
	document, err := parse(&diag.Source{Name: path, Text: text})
	if err != nil {
		return "", nil, err
	}
	facts, ok := document.(*value.Hash)
	if !ok && !value.IsUndef(document) {
		where := diag.Location{File: path}
		return "", nil, diag.ErrorAt(where, "facts come in a hash, and this file holds a value of type %s", document.TypeName())
	}
	node, facts = unwrap(facts.Clone())
	return node, facts, nil
}

func parse(source *diag.Source) (value.Value, error) {
	text := strings.TrimSpace(source.Text)
	isJSON := strings.EqualFold(filepath.Ext(source.Name), ".json")
	if text != "" && (isJSON || text[0] == '{') {
		document, err := value.ParseFacts([]byte(source.Text))
		if err == nil {
			return document, nil
		}
		if isJSON {
			return nil, diag.ErrorAt(diag.Location{File: source.Name}, "this is not valid JSON: %w", err)
		}
	}
	return ParseYAML(source)
}

// unwrap takes off the wrapper of Puppet, or that of PuppetDB.
func unwrap(document *value.Hash) (node string, facts *value.Hash) {
	wrapped, _ := document.Lookup("values")
	facts, ok := wrapped.(*value.Hash)
	name, named := document.Lookup("name")
	if !named {
		name, named = document.Lookup("certname")
	}
	if !ok || !named {
		return "", document
	}
	for key := range document.All() {
		switch key.String() {
		case "name", "values", "timestamp", "expiration":
		case "certname", "environment", "producer", "producer_timestamp", "package_inventory":
		default:
			return "", document
		}
	}
	return name.String(), facts
}
