package factfile

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

func describe(nodes []Node, err error) string {
	if err != nil {
		return err.Error()
	}
	var text string
	for _, node := range nodes {
		text += fmt.Sprintf("%s %s %s;", node.Name, node.Facts, node.Extensions)
	}
	return text
}

func TestAFolder(t *testing.T) {
	for want, files := range map[string]fstest.MapFS{
		"db1.example {a => 1} {};web1 {a => 2} {};": {
			"saved.yaml":       {Data: []byte("--- !ruby/object:Puppet::Node::Facts\nname: WEB1\nvalues:\n  a: 2\ntimestamp: 2026-01-01 00:00:00.1 +00:00\n")},
			"db1.example.json": {Data: []byte(`{"a": 1}`)},
			"README":           {Data: []byte("notes")},
		},
		"both hold the facts of a": {"a.json": {}, "a.yaml": {}},
		"holds no facts":           {"README": {}},
		"a.json: this is not":      {"a.json": {Data: []byte("{")}},
	} {
		dir := t.TempDir()
		if err := os.CopyFS(dir, files); err != nil {
			t.Fatal(err)
		}
		if got := describe(ReadNodes(dir)); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAPuppetDBExport(t *testing.T) {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipper)
	err := archive.AddFS(fstest.MapFS{
		"puppetdb-bak/export-metadata.json": {Data: []byte(`{"timestamp": "t"}`)},
		"puppetdb-bak/catalogs/web1.json":   {Data: []byte(`{"certname": "web1"}`)},
		"puppetdb-bak/facts/web1.json": {Data: []byte(`{"certname": "web1", "environment": "production", "producer": "p", "producer_timestamp": "t",
			"values": {"a": 1, "trusted": {"certname": "web1", "extensions": {"pp_role": "web"}}}}`)},
	})
	path := filepath.Join(t.TempDir(), "export.tgz")
	if err := errors.Join(err, archive.Close(), zipper.Close(), os.WriteFile(path, packed.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
	if got, want := describe(ReadNodes(path)), "web1 {a => 1} {pp_role => web};"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if err := os.Truncate(path, int64(packed.Len()/2)); err != nil {
		t.Fatal(err)
	}
	if got := describe(ReadNodes(path)); !strings.Contains(got, "cannot read this as a PuppetDB export") {
		t.Errorf("half an archive gave %s", got)
	}
}
