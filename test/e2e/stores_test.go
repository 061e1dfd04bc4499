//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/events"
)

const backendsSite = `
node /^web/ { @@file { "%[1]s/${trusted['certname']}": content => 'x' } }
node lb { file { '%[1]s': ensure => directory, recurse => true, purge => true } File <<| |>> }
`

// damageBlock overwrites four bytes in the middle of a stopped stream's first block. It also removes
// the index, so that the bus reads the block at its start, as it does after most crashes.
func damageBlock(t *testing.T, streamDir string) {
	t.Helper()
	blocks, err := filepath.Glob(filepath.Join(streamDir, "msgs", "*.blk"))
	if err != nil || len(blocks) == 0 {
		t.Fatalf("%s has no blocks: %v", streamDir, err)
	}
	block := read(t, blocks[0])
	// This is in a message's body, so that the bus's checksum covers it.
	at := len(block)/2 + strings.Index(block[len(block)/2:], `":"`)
	check(t, os.WriteFile(blocks[0], []byte(block[:at]+"ZZZZ"+block[at+4:]), 0o600))
	check(t, os.RemoveAll(filepath.Join(streamDir, "msgs", "index.db")))
}

// runOnce runs nodes that have no daemon, and enrols those that are new. It returns the last one's output.
func (s *single) runOnce(status int, nodes ...string) (output string) {
	s.t.Helper()
	for _, node := range nodes {
		args := []string{"--onetime", "--certname", node, "--vardir", s.path(node)}
		if _, err := os.Stat(s.path(node)); err != nil {
			printed, _ := s.operate(0, "ca", "token", "create")
			_, token, _ := strings.Cut(strings.TrimSpace(printed), "--token ")
			args = append(args, "--token", token)
		}
		output = s.runAgent(status, args...)
	}
	return output
}

func (s *single) wantBackends(want int) {
	s.t.Helper()
	if found, err := os.ReadDir(s.path("backends")); len(found) != want {
		s.t.Fatalf("the backends are %v, %v", found, err)
	}
}

func TestNoLossMakesACollectorPurge(t *testing.T) {
	t.Parallel()
	s := newInstallation(t, t.TempDir())
	s.write("code/environments/production/manifests/site.pp", fmt.Sprintf(backendsSite, s.path("backends")))
	s.startServer()
	s.runOnce(0, "web1", "web2", "lb")
	s.maintain(0, "backup", s.path("backup.zip"))
	s.runOnce(0, "web3", "lb")

	t.Log("a crash is no loss")
	s.server.kill()
	s.startServer()
	s.runOnce(0, "lb")
	s.operate(0, "stores")

	t.Log("four bytes are damaged, and the exporters mend that")
	s.server.kill()
	exports := s.path("a", "bus", "jetstream", "CORE", "streams", "KV_BUNRAKU_EXPORTS")
	damageBlock(t, exports)
	s.startServer()
	wantText(t, s.runOnce(1, "lb"), `the store "exports" has lost data`)
	s.wantBackends(3)
	listed, _ := s.operate(1, "stores")
	s.awaitEvent(events.TypeStoresDamaged)
	alerts, _ := s.operate(0, "alerts")
	wantText(t, listed+alerts, "bunraku stores accept exports", "store-damaged")
	s.runOnce(0, "web1", "web2", "web3", "lb")
	s.operate(0, "stores")

	t.Log("a restore forgets web3, until it has run")
	s.server.interrupt()
	check(t, os.RemoveAll(s.path("a")))
	check(t, os.RemoveAll(s.path("content")))
	s.maintain(0, "restore", s.path("backup.zip"))
	s.startServer()
	wantText(t, s.runOnce(1, "lb"), "bunraku stores accept restored")
	s.wantBackends(3)
	s.operate(1, "stores")
	s.runOnce(0, "web3", "lb")
	s.operate(0, "stores")
	s.operate(0, "stores", "accept", "restored")

	t.Log("the whole bus is lost, and an operator goes on without web3")
	s.server.interrupt()
	check(t, os.RemoveAll(s.path("a", "bus")))
	s.startServer()
	s.runOnce(0, "web1", "web2")
	wantText(t, s.runOnce(1, "lb"), "bunraku stores accept restored")
	s.wantBackends(3)
	s.operate(0, "stores", "accept", "restored")
	s.runOnce(0, "lb")
	s.wantBackends(2)

	t.Log("a purge is no loss")
	s.operate(0, "nodes", "purge", "web2")
	s.server.kill()
	s.startServer()
	s.runOnce(0, "lb")
	s.wantBackends(1)
	s.operate(0, "stores")
}
