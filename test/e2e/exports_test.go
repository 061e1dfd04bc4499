//go:build unix

package e2e

import (
	"strings"
	"testing"
)

func TestDevOnceFollowsAChainOfExports(t *testing.T) {
	dir := environment(t, map[string]string{"manifests/site.pp": `
		define relay() { @@notify { "relayed ${title}": } }
		node node1 { Notify <<| |>> }
		node node2 { Relay <<| |>> }
		node node3 { @@relay { 'word': } }`})
	state := t.TempDir()
	stdout, _ := run(t, 0, "dev", dir, "--apply", "--once", "--nodes", "3", "--state-dir", state)
	if !strings.Contains(stdout, "node1  changed       Notify[relayed word]") {
		t.Fatalf("node1 never collected:\n%s", stdout)
	}

	dev := start(t, "dev", dir, "--nodes", "3", "--state-dir", state)
	t.Setenv("NATS_URL", dev.await(dev.stderr, "NATS_URL="))
	stdout, _ = run(t, 0, "exports", "--type", "relay")
	table := strings.Join(strings.Fields(stdout), " ")
	for _, want := range []string{"node3 Relay[word]", "ago node2", "node2 Relay <<| |>> 1 current"} {
		if !strings.Contains(table, want) || strings.Contains(table, "Notify") {
			t.Errorf("want %q and no other type in:\n%s", want, stdout)
		}
	}
	dev.interrupt()
}

func TestDevOnceEndsDespiteALoopOfExports(t *testing.T) {
	dir := environment(t, map[string]string{"manifests/site.pp": `@@notify { $trusted['certname']: message => String(Timestamp()) } Notify <<| |>>`})
	stdout, _ := run(t, 0, "dev", dir, "--apply", "--once", "--nodes", "2")
	if !strings.Contains(stdout, "exports-loop") {
		t.Errorf("no alert in:\n%s", stdout)
	}
}
