//go:build unix

package e2e

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestPluginsAreSyncedAndKeptExact(t *testing.T) {
	if _, err := exec.LookPath("ruby"); err != nil {
		t.Skip("needs ruby")
	}
	const (
		rack  = "modules/site/lib/facter/rack.rb"
		row   = "modules/site/lib/facter/row.rb"
		shout = "modules/site/lib/puppet/functions/site/shout.rb"
	)
	code := environment(t, map[string]string{
		rack:  "Facter.add(:rack) { setcode { 'r7' } }",
		row:   "Facter.add(:row) { setcode { 'b' } }",
		shout: "Puppet::Functions.create_function(:'site::shout') { def shout(text); text.upcase; end }",
		"manifests/site.pp": `
file { "${facts['dev_root']}/place": content => Deferred('site::shout', ["${facts['rack']}/${facts['row']}"]) }`,
	})
	state := t.TempDir()
	expect := func(want string) {
		t.Helper()
		run(t, 0, "dev", code, "--apply", "--once", "--state-dir", state)
		if got := read(t, filepath.Join(state, "nodes/node1/root/place")); got != want {
			t.Fatalf("the file holds %q, want %q", got, want)
		}
	}
	expect("R7/B")

	check(t, os.WriteFile(filepath.Join(code, rack), []byte("Facter.add(:rack) { setcode { 'r8' } }"), 0o644))
	check(t, os.Remove(filepath.Join(code, row)))
	expect("R8/")

	// On the node, one plugin is edited, one is added, and one becomes a link to a file elsewhere.
	copies, err := filepath.Glob(filepath.Join(state, "nodes/node1/*/plugins"))
	if len(copies) != 1 {
		t.Fatalf("the node's plugins are in %q: %v", copies, err)
	}
	held := func(name string) string { return filepath.Join(copies[0], name) }
	outside := filepath.Join(t.TempDir(), "outside")
	check(t, errors.Join(
		os.WriteFile(held(rack), []byte("Facter.add(:rack) { setcode { 'r9' } }"), 0o600), os.Chmod(held(rack), 0o400),
		os.WriteFile(held(row), []byte("Facter.add(:row) { setcode { 'z' } }"), 0o600),
		os.WriteFile(outside, []byte("mine"), 0o600), os.Remove(held(shout)), os.Symlink(outside, held(shout))))
	expect("R8/")
	if _, err := os.Lstat(held(row)); !errors.Is(err, fs.ErrNotExist) || read(t, outside) != "mine" {
		t.Errorf("the added plugin gave %v, and the link's target holds %q", err, read(t, outside))
	}
}
