//go:build unix

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

// publicFolder returns a folder that anyone can reach, since only the backups of public files leave the node.
func publicFolder(t *testing.T) string {
	top, err := os.MkdirTemp("/tmp", "bunraku-test-")
	check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(top) })
	check(t, os.Chmod(top, 0o755))
	return top
}

func TestALaterBackupNeverPassesForOneThatIsGone(t *testing.T) {
	t.Parallel()
	s := newInstallation(t, publicFolder(t))
	s.configure("listen = " + s.clients[0] + "\nbucket_max_versions = 2")
	file := s.path("web/motd")
	declare := func(version, mode string) {
		s.write("code/environments/production/manifests/site.pp", fmt.Sprintf("file { '%s': content => %s, mode => '%s' }", file, version, mode))
	}
	declare("v1", "0644")
	s.runFirstAgent(t)
	// The file is private while it holds v4, so the server is never given that version.
	var during []string
	for i, mode := range []string{"0644", "0644", "0600", "0644", "0644"} {
		during = append(during, time.Now().Format(time.RFC3339Nano))
		declare(fmt.Sprint("v", i+2), mode)
		s.runAgent(2, "--test")
	}
	want := func(versions string, flags ...string) {
		t.Helper()
		for i, version := range strings.Fields(versions) {
			args := append([]string{"bucket", "get", file, "--at", during[i]}, flags...)
			if version == "gone" {
				if _, said := run(t, 1, args...); !strings.Contains(said, "is gone") {
					t.Errorf("%q said %s", args, said)
				}
			} else if got, _ := run(t, 0, args...); got != version {
				t.Errorf("%q gave %s, not %s", args, got, version)
			}
		}
	}
	onNode := []string{"--config", s.path("bunraku.conf")}
	onServer := []string{"--node", "web", "--credentials", s.path("a/admin.pem")}
	want("v1 v2 v3 gone v5", onServer...)

	run(t, 0, append([]string{"bucket", "prune", "--bucket-max-versions", "1"}, onNode...)...)
	want("gone gone gone gone v5", append(onNode, "--local")...)
	want("v1 v2 v3 gone v5", onNode...)

	s.operate(0, "bucket", "prune", "--server")
	want("gone gone v3 gone v5", onServer...)
	want("gone gone v3 gone v5", onNode...)
	_, said := run(t, 1, append([]string{"bucket", "restore", file, "--at", during[0]}, onNode...)...)
	if got := read(t, file); got != "v6" || !strings.Contains(said, "is gone") {
		t.Errorf("the restore said %s, and left %s", said, got)
	}
}
