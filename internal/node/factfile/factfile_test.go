package factfile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"a.json", "\uFEFF{\r\n\t\"city\": \"Zürich\"\r\n}", "{city => Zürich}"},
		{"a.json", "\xff\xfe{\x00\"\x00a\x00\"\x00:\x001\x00}\x00", "{a => 1}"},
		{"a.json", `{"name": "n", "values": {"a": 1}, "timestamp": "t"}`, "{a => 1}"},
		{"a.json", `{"name": "n", "values": {"a": 1}, "kernel": "Linux"}`, "{name => n, values => {a => 1}, kernel => Linux}"},
		{"a.json", "\xff\xfe\"\x00\x00\xd8y\x00\"\x00", "a.json: this file is in UTF-16, and has a damaged character"},
		{"a.json", "{\"a\": \"\uFFFD\"}", "{a => \uFFFD}"},
		{"a.json", "", "{}"},
		{"a.yaml", "\uFEFFon_call: yes\r\nsince: 2024-01-31\r\nip: ::1", "{on_call => true, since => 2024-01-31, ip => ::1}"},
		{"facts", "{a: 1}", "{a => 1}"},
		{"facts", `{"a": 1e3}`, "{a => 1000.0}"},
		{"a.json", "{\n\"a\": 1,\n}", "a.json: this is not valid JSON: line "},
		{"a.yaml", "a:\n\t- b", "a.yaml:2:1: this is not valid YAML"},
		{"a.yaml", "os => Debian", "facts come in a hash"},
	} {
		path := filepath.Join(t.TempDir(), c.name)
		if err := os.WriteFile(path, []byte(c.text), 0o644); err != nil {
			t.Fatal(err)
		}
		facts, err := Read(path)
		if err == nil && facts.String() != c.want || err != nil && !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%q: got %v, %v; want %s", c.text, facts, err, c.want)
		}
	}
}
