//go:build unix

package e2e

import (
	"bytes"
	"errors"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// schemas holds the published schema of each event type.
var schemas = sync.OnceValue(func() map[string]*jsonschema.Schema {
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	files, _ := filepath.Glob(moduleRoot + "/events/schemas/*.json")
	byType := map[string]*jsonschema.Schema{}
	for _, file := range files {
		byType[strings.TrimSuffix(filepath.Base(file), ".json")] = compiler.MustCompile(file)
	}
	return byType
})

func validate(eventType string, body []byte) error {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(body))
	if err != nil {
		return err
	}
	if schema := schemas()[eventType]; schema != nil {
		return schema.Validate(document)
	}
	return errors.New("its type has none")
}

// Every event that these tests decode is checked against its schema, so the check must be able to fail.
func TestTheSchemasRefuseAWrongEvent(t *testing.T) {
	const stored = "bunraku.file.stored.v1"
	for data, valid := range map[string]bool{
		`{"path":"/a","sha256":"0","size":1,"new":true}`: true,
		`{"path":"/a","sha256":"0","size":"1"}`:          false,
		`{"path":"/a"}`:                                  false,
	} {
		err := validate(stored, []byte(`{"specversion":"1.0","id":"1","source":"/s","type":"`+stored+`","data":`+data+`}`))
		if (err == nil) != valid {
			t.Errorf("%s: %v", data, err)
		}
	}
}
