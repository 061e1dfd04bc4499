package settings

import (
	"os"
	"path/filepath"
	"testing"
)

func TestTheServersOfPuppetApply(t *testing.T) {
	for text, want := range map[string][2]string{
		"":                              {"puppet", "puppet"},
		"[main]\nserver = a\n":          {"a", "a"},
		"server = a\nca_server = b\n":   {"a", "b"},
		"[agent]\nserver = elsewhere\n": {"puppet", "puppet"},
	} {
		dir := t.TempDir()
		err := os.WriteFile(filepath.Join(dir, "puppet.conf"), []byte(text), 0o600)
		if err != nil {
			t.Fatal(err)
		}
		server, caServer, err := PuppetServers(dir)
		if got := [2]string{server, caServer}; err != nil || got != want {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
}
