//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/fleet/rolloutfile"
)

// release writes a version of the code into a folder outside the environments, and returns that.
func (s *single) release(version string) string {
	s.write("releases/"+version+"/manifests/site.pp", fmt.Sprintf(serverSite, s.top, version))
	return s.path("releases", version)
}

func (s *single) runDeploy(status int, args ...string) string {
	s.t.Helper()
	stdout, stderr := s.operate(status, append([]string{"deploy", "--config", s.path("bunraku.conf")}, args...)...)
	return stdout + stderr
}

func (s *single) wantDeployed(version string) {
	s.t.Helper()
	wantText(s.t, read(s.t, s.path("code", "environments", "production", "manifests", "site.pp")), "content => '"+version+"'")
}

func TestADeployRollsOutAndBack(t *testing.T) {
	t.Parallel()
	s := startSingle(t, "web1", "web2", "web3")
	wantText(t, s.runDeploy(0, s.release("v2"), "--impact", "--canary", "1", "--batch", "1", "--wait", "0"), "3 changed", "the new code")
	s.wantVersion("web3", "v2")

	t.Log("a failed canary keeps the code from the others")
	s.write("web1/sick", "")
	wantText(t, s.runDeploy(4, s.release("bad"), "--canary", "1", "--wait", "0"), "the canary web1 failed")
	s.runBeside("web2")
	s.wantVersion("web2", "v2")

	t.Log("neither pruning nor a rollback loses the code that the held nodes run")
	s.runDeploy(4, s.release("worse"), "--canary", "1", "--wait", "0", "--keep", "1")
	s.runDeploy(4, s.release("worst"), "--canary", "1", "--wait", "0", "--keep", "1")
	// The hold outlasts deploys of the same code that have no rollout.
	s.runDeploy(0, s.path("releases", "worst"))
	s.runDeploy(0, s.path("releases", "worst"))
	s.runDeploy(0, "--rollback")
	s.wantDeployed("v2")
	check(t, os.Remove(s.path("web1", "sick")))
	s.runBeside("web1")
	s.wantVersion("web1", "v2")

	t.Log("a rollout that the dispatcher refuses is undone, and code that breaks a node is not deployed")
	wantText(t, s.runDeploy(1, s.release("v3"), "--canary", "1", "--expires", "30d"), "cannot start", "a week")
	s.write("releases/broken/manifests/site.pp", "fail('broken')")
	wantText(t, s.runDeploy(4, s.path("releases", "broken"), "--impact"), "would break")
	wantText(t, s.runDeploy(1, s.release("v3"), "--canary", "1", "--codedir", s.path("elsewhere")), "cannot see the new code")
	s.wantDeployed("v2")
	s.runBeside("web2")
	s.wantVersion("web2", "v2")

	s.runDeploy(0, "--rollback", "--canary", "1", "--changed", "--wait", "0")
	s.wantVersion("web3", "v1")
}

// A deploy that is killed just after its swap leaves the new link and the request in the code, and no job. This test puts the
// files in that state, and lets each kind of run be the first to meet it.
func TestCodeWhoseDeployWasKilledAfterTheSwapStillWaitsForItsCanary(t *testing.T) {
	t.Parallel()
	firstRuns := map[string]func(s *single){
		"a scheduled run": func(s *single) { wantText(s.t, s.runBeside("web2"), "keeps its code from this node") },
		"a run for exports": func(s *single) {
			s.operate(0, "nodes", "purge", "web3")
			s.awaitEvent(events.TypeCatalogHeld)
		},
		"the runs after a deploy": func(s *single) { s.awaitEvent(events.TypeCatalogHeld) },
	}
	for name, firstRun := range firstRuns {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startSingle(t, "web1", "web2", "web3")
			s.runDeploy(0, s.release("v1"))
			if name == "a run for exports" {
				s.collectFromAThirdNode()
			}
			s.write("web1/sick", "")
			if name == "the runs after a deploy" {
				s.server.interrupt()
				s.server = start(t, "server", "--config", s.path("bunraku.conf"), "--deploy-runs")
				s.server.await(s.server.stderr, "watching for deploys")
			}
			s.swapAsKilledDeploy("bad")
			firstRun(s)
			s.awaitEvent(events.TypeHoldStarted)
			s.wantVersion("web1", "bad")

			// A compiler that reads the request again makes no second job of it, which would run the canary again.
			holds, _ := s.operate(0, "holds")
			s.server.interrupt()
			s.startServer()
			wantText(t, s.runBeside("web2"), "the canary web1 failed")
			if again, _ := s.operate(0, "holds"); again != holds {
				t.Errorf("the holds were\n%s\nand are now\n%s", holds, again)
			}
			s.wantVersion("web2", "v1")
			if _, err := os.Stat(s.path("web2", "var", "plugins", "lib", "facter", "bad.rb")); err == nil {
				t.Error("the node synced the new plugins")
			}
		})
	}
}

// collectFromAThirdNode makes web2 collect what web3 exports, so that purging web3 requests a run of web2.
func (s *single) collectFromAThirdNode() {
	s.write("code/environments/production/manifests/zz.pp", `
		if $trusted['certname'] == 'web3' { @@notify { 'exported': } }
		if $trusted['certname'] == 'web2' { Notify <<| |>> }`)
	s.follow(0, "web3")
	s.follow(0, "web2")
}

func (s *single) swapAsKilledDeploy(version string) {
	dir := s.release(version)
	s.write("releases/"+version+"/lib/facter/bad.rb", "")
	rollout := rolloutfile.Rollout{ID: "killed", RequestedBy: "admin", Written: time.Now(), Request: events.RunRequest{Canary: 1}}
	check(s.t, rolloutfile.Write(dir, rollout))
	check(s.t, os.Symlink(dir, s.path("next")))
	check(s.t, os.Rename(s.path("next"), s.path("code", "environments", "production")))
}

// The command is killed as soon as the kernel reports the swap, while another node runs again and again.
func TestADeployIsKilledAtItsSwap(t *testing.T) {
	t.Parallel()
	s := startSingle(t, "web1", "web2")
	s.write("web1/sick", "")
	watcher, err := fsnotify.NewWatcher()
	check(t, err)
	defer func() { _ = watcher.Close() }()
	check(t, watcher.Add(s.path("code", "environments")))

	var running sync.WaitGroup
	var isOver atomic.Bool
	running.Go(func() {
		for !isOver.Load() {
			s.runBeside("web2")
		}
	})
	defer running.Wait()
	defer isOver.Store(true)
	deploying := start(t, "deploy", s.release("bad"), "--canary", "1", "--config", s.path("bunraku.conf"), "--credentials", s.path("a", "admin.pem"))
	for late, isSwapped := deadline(t).Done(), false; !isSwapped; {
		select {
		case change := <-watcher.Events:
			isSwapped = filepath.Base(change.Name) == "production"
		case <-late:
			t.Fatal("the link was not swapped")
		}
	}
	deploying.kill()
	s.awaitEvent(events.TypeHoldStarted)
	s.wantVersion("web1", "bad")
	s.wantVersion("web2", "v1")

	s.runDeploy(0, "--rollback")
	s.wantDeployed("v1")
}

func TestADeployKeepsOthersOutAndChangesNothingIfKilledEarly(t *testing.T) {
	t.Parallel()
	s := &single{cluster: &cluster{t: t, top: t.TempDir()}}
	args := []string{"deploy", "--config", os.DevNull, "--confdir", s.path("conf"), "--codedir", s.path("code")}
	run(t, 0, append(args, s.release("v1"))...)

	// This installer stands for one that takes long. It ends when the test closes the pipe.
	check(t, syscall.Mkfifo(s.path("pipe"), 0o600))
	s.write("bin/r10k", "#!/bin/sh\nexec /bin/cat "+s.path("pipe")+"\n")
	check(t, os.Chmod(s.path("bin", "r10k"), 0o755))
	s.write("releases/v2/Puppetfile", "")
	cmd := command(t, append(args, s.release("v2"))...)
	cmd.Env = append(os.Environ(), "PATH="+s.path("bin"))
	slow := launch(t, cmd)
	pipe, err := os.OpenFile(s.path("pipe"), os.O_WRONLY, 0)
	check(t, err)
	defer func() { _ = pipe.Close() }()

	_, refusal := run(t, 1, append(args, s.release("v3"))...)
	wantText(t, refusal, "another deploy")
	slow.kill()
	s.wantDeployed("v1")

	run(t, 0, append(args, s.release("v3"))...)
	s.wantDeployed("v3")
	left, err := filepath.Glob(s.path("code", "environments", ".generations", "production", "scratch*"))
	if err != nil || len(left) > 0 {
		t.Errorf("the killed deploy has left %s: %v", strings.Join(left, ", "), err)
	}
}
