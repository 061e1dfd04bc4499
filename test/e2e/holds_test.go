//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
)

func (s *single) summaries() map[string]api.NodeSummary {
	s.t.Helper()
	printed, _ := s.operate(0, "nodes", "--json")
	var listed []api.NodeSummary
	check(s.t, json.Unmarshal([]byte(printed), &listed))
	byName := map[string]api.NodeSummary{}
	for _, node := range listed {
		byName[node.Name] = node
	}
	return byName
}

func (s *single) wantHeld(want ...string) {
	s.t.Helper()
	summaries := s.summaries()
	var held []string
	for _, node := range []string{"web1", "web2", "web3"} {
		if summaries[node].Held != nil {
			held = append(held, node)
		}
	}
	if fmt.Sprint(held) != fmt.Sprint(want) {
		s.t.Errorf("the nodes that are held are %q, and not %q", held, want)
	}
}

// runBeside does a run on a node that no job has asked for, as its schedule would.
func (s *single) runBeside(node string, args ...string) (output string) {
	s.t.Helper()
	args = append([]string{"agent", "--config", s.path("bunraku.conf"), "--vardir", s.path(node, "var"), "--onetime"}, args...)
	printed, _ := command(s.t, args...).CombinedOutput()
	return string(printed)
}

// awaitEvent returns once the record has an event of some type.
func (s *single) awaitEvent(kind events.Type) {
	s.t.Helper()
	if s.js == nil {
		s.connect("auditor", s.clients[0])
	}
	ctx := deadline(s.t)
	wanted := jetstream.OrderedConsumerConfig{FilterSubjects: []string{events.RecordSubject(kind, ">")}}
	consumer, err := s.js.OrderedConsumer(ctx, events.StreamRecord, wanted)
	check(s.t, err)
	_, err = consumer.Next(jetstream.FetchContext(ctx))
	check(s.t, err)
}

func TestAStoppedJobKeepsItsCodeFromTheOtherNodes(t *testing.T) {
	t.Parallel()
	s := startSingle(t, "web1", "web2", "web3")
	s.write("web1/sick", "")
	s.deploy("bad")
	s.write("code/environments/production/lib/facter/bad.rb", "")
	stopped := s.follow(4, "web*", "--canary", "1")
	s.wantHeld("web2", "web3")
	s.awaitEvent(events.TypeHoldStarted)
	alerts, _ := s.operate(0, "alerts")
	wantText(t, alerts, "nodes-held", "web2 and 1 more, since the canary web1 failed")

	// The hold outlasts the server, and the node goes on enforcing what it has.
	s.server.interrupt()
	s.startServer()
	s.write("web2/version", "edited")
	wantText(t, s.runBeside("web2"), "the job "+stopped.ID+" keeps its code from this node")
	s.wantVersion("web2", "v1")
	if _, err := os.Stat(s.path("web2", "var", "plugins", "lib", "facter", "bad.rb")); err == nil {
		t.Error("the node synced the job's plugins")
	}
	wantText(t, s.runBeside("web2", "--noop"), "noop")
	s.follow(0, "web2", "--noop")
	s.wantHeld("web2", "web3")

	_, refusal := s.operate(1, "holds", "release", "--job", stopped.ID[:7])
	wantText(t, refusal, "at least 8 characters")
	released, _ := s.operate(0, "holds", "release", "--job", stopped.ID[:8], "web2")
	wantText(t, released, "Released web2")
	s.runBeside("web2")
	s.wantVersion("web2", "bad")
	s.wantHeld("web3")

	s.deploy("mended")
	s.runBeside("web3")
	s.wantVersion("web3", "mended")
	s.wantHeld()
	s.awaitEvent(events.TypeHoldEnded)
	if alerts, _ = s.operate(0, "alerts"); strings.Contains(alerts, "nodes-held") {
		t.Errorf("the alert is still open:\n%s", alerts)
	}

	// The same code is held back again if it returns, until an operator asks for a run.
	s.deploy("bad")
	s.runBeside("web3")
	s.wantVersion("web3", "mended")
	s.follow(0, "web3")
	s.wantVersion("web3", "bad")
	s.wantHeld()
}

func TestANoopRunOfAHeldNodeChangesNothing(t *testing.T) {
	t.Parallel()
	s := startSingle(t, "web1", "web2")
	s.write("code/environments/production/manifests/site.pp", fmt.Sprintf(`
		if $trusted['certname'] == 'web1' { fail('sick') }
		file { '%s': content => 'bad', noop => false }`, s.path("web2", "version")))
	s.follow(4, "web*", "--canary", "1")
	wantText(t, s.runBeside("web2", "--noop"), "this run changes nothing", "would change")
	s.wantVersion("web2", "v1")
	wantText(t, s.runBeside("web2"), "applying the cached catalog")

	check(t, os.RemoveAll(s.path("web2", "var", "agent", "cache")))
	wantText(t, s.runBeside("web2"), "keeps its code from this node", "cannot use the cached catalog: there is none")
}

func TestAHoldEndsWithItsEnvironment(t *testing.T) {
	t.Parallel()
	s := startSingle(t, "web1", "web2")
	s.write("web1/sick", "")
	s.deploy("bad")
	s.follow(4, "web*", "--canary", "1")
	s.awaitEvent(events.TypeHoldStarted)
	check(t, os.Rename(s.path("code", "environments", "production"), s.path("aside")))
	s.awaitEvent(events.TypeHoldEnded)
	s.wantHeld()

	check(t, os.Rename(s.path("aside"), s.path("code", "environments", "production")))
	s.runBeside("web2")
	s.wantVersion("web2", "v1")
	s.wantHeld("web2")
}

func TestADeployDuringACanaryStopsTheJob(t *testing.T) {
	t.Parallel()
	s := startSingle(t, "web1", "web2")
	s.deploy("tested")
	awaitGate := s.hold("web1", "gate")
	id := s.request("web1", "web2", "--canary", "1")
	gate := awaitGate()
	s.runBeside("web2")
	s.wantVersion("web2", "v1")

	s.deploy("untested")
	check(t, gate.Close())
	if ended := s.follow(3, "--follow", id); ended.State != "stopped" {
		t.Errorf("the job is %+v", ended)
	}
	wantText(t, s.runBeside("web2"), "the code changed while it was open")
	s.wantVersion("web1", "tested")
	s.wantVersion("web2", "v1")
}

func TestAClonedNodeCannotPassAsACanary(t *testing.T) {
	t.Parallel()
	s := startSingle(t, "web1", "web2")
	check(t, os.CopyFS(s.path("clone", "var"), os.DirFS(s.path("web1", "var"))))
	s.startAgent("clone")
	s.awaitEvent(events.TypeDuplicateDetected)
	s.deploy("v2")
	s.wantRun(3, `stopped \(two agents answer for the canary web1\) | 1 duplicate web1 | 1 skipped web2`, "web1", "web2", "--canary", "1")
	alerts, _ := s.operate(0, "alerts")
	listed, _ := s.operate(0, "nodes")
	wantText(t, alerts+listed, "duplicate-node", "duplicate: two agents")

	s.stopAgent("clone")
	s.awaitEvent(events.TypeDuplicateEnded)
	s.follow(0, "web1")
}

func TestATrialOfAnotherEnvironmentExportsNothing(t *testing.T) {
	t.Parallel()
	s := startSingle(t, "web1")
	s.write("code/environments/production/manifests/site.pp", "@@notify { 'reviewed': }")
	s.write("code/environments/feature/manifests/site.pp", "@@notify { 'unreviewed': } notify { 'tried': }")
	s.runBeside("web1")
	wantText(t, s.runBeside("web1", "--environment", "feature"), "tried")
	if listed, _ := s.operate(0, "exports"); !strings.Contains(listed, "[reviewed]") || strings.Contains(listed, "unreviewed") {
		t.Errorf("the exports are:\n%s", listed)
	}
}

func TestAMistypedRequestIsPointedOut(t *testing.T) {
	t.Parallel()
	s := startSingle(t, "web1")
	_, said := s.operate(0, "run", "wbe1", "--detach")
	wantText(t, said, "No node is named wbe1", "The nearest is web1.")
	_, said = s.operate(1, "run", "web1", "--max-failures", "0")
	wantText(t, said, "--max-failures is 0")
}
