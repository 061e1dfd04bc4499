package settings

import (
	"os"
	"path/filepath"
	"testing"
)

func TestWriteChangesOnlyItsKeys(t *testing.T) {
	changes := []Setting{{"server", "a:1,b:2"}, {"vardir", "/srv/$x y"}}
	const set = "server = a:1,b:2\nvardir = '/srv/$x y'\n"
	for before, want := range map[string]string{
		"":                                  "[agent]\n" + set,
		"server = old\r\n[server]\r\nx = 1": "server = old\n[server]\nx = 1\n[agent]\n" + set,
		"[agent]\n# why\nserver = c\nserver = d\n\n[server]\nserver = e\n": "[agent]\n# why\n" + set + "\n[server]\nserver = e\n",
		"[agent]\nnot a setting\n": "[agent]\nnot a setting\n",
	} {
		path := filepath.Join(t.TempDir(), "bunraku.conf")
		if err := os.WriteFile(path, []byte(before), 0o600); err != nil {
			t.Fatal(err)
		}
		err := Write(path, "agent", changes)
		if got, _ := os.ReadFile(path); string(got) != want || (err != nil) != (before == want) {
			t.Errorf("%q became %q (%v), want %q", before, got, err, want)
		}
	}
	if err := Write(filepath.Join(t.TempDir(), "c"), "agent", []Setting{{"server", "a\nnoop = true"}}); err == nil {
		t.Error("a value of two lines was written")
	}
}
