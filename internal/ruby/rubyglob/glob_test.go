package rubyglob

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"
)

// The answers are Ruby's.
func TestGlob(t *testing.T) {
	tree := fstest.MapFS{}
	for name := range strings.FieldsSeq("a.yaml b.json z.yaml .h.yaml m/n.yaml m/o/p.yaml .git/q.yaml") {
		tree[name] = &fstest.MapFile{}
	}
	t.Chdir(t.TempDir())
	if err := os.CopyFS(".", tree); err != nil {
		t.Fatal(err)
	}
	for pattern, want := range map[string]string{
		"*.yaml":              "a.yaml z.yaml",
		"**/*.yaml":           "a.yaml m/n.yaml m/o/p.yaml z.yaml",
		".*.yaml":             ".h.yaml",
		"{z,{b,a}}.{ya,js}*":  "z.yaml b.json a.yaml",
		"[!a].????":           "b.json z.yaml",
		"m/**":                "m/n.yaml m/o",
		"{m/n.yaml,absent/*}": "m/n.yaml",
	} {
		if got := strings.Join(Glob(pattern), " "); got != want {
			t.Errorf("%s: got %q, want %q", pattern, got, want)
		}
	}
}
