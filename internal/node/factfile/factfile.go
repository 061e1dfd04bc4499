// Package factfile reads facts as Facter, Puppet or PuppetDB saved them: one node's from a file, or many from a folder or an export.
package factfile

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf16"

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
	document, err := parse(&diag.Source{Name: path, Text: decodeText(data)})
	if err != nil {
		return "", nil, err
	}
	facts, ok := document.(*value.Hash)
	if !ok && !value.IsUndef(document) {
		return "", nil, diag.ErrorAt(diag.Location{File: path}, "facts come in a hash, and this file holds a value of type %s", document.TypeName())
	}
	node, facts = unwrap(facts.Clone())
	return node, facts, nil
}

// decodeText drops a byte order mark, and decodes the UTF-16 that a redirection in PowerShell writes.
func decodeText(data []byte) string {
	if !bytes.HasPrefix(data, []byte("\xff\xfe")) {
		return strings.TrimPrefix(string(data), "\uFEFF")
	}
	units := make([]uint16, len(data)/2-1)
	for i := range units {
		units[i] = binary.LittleEndian.Uint16(data[2+2*i:])
	}
	return string(utf16.Decode(units))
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
