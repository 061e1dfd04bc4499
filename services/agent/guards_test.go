//go:build unix

package agent_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/node/runhooks"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/services/agent"
)

func wantFailure(t *testing.T, result agent.Result, text string) {
	t.Helper()
	if result.Status != events.StatusFailed || result.Error == nil || !strings.Contains(result.Error.Message, text) {
		t.Errorf("got %+v (%+v), want a failure with %q", result, result.Error, text)
	}
}

func TestANodeIsHeldToItsCachedCatalog(t *testing.T) {
	s := startServer(t)
	s.cfg.OnlyCache, s.cfg.PuppetCatalogs = true, []string{s.dir}
	s.serve(s.file("a", "content", "first"))
	bustest.Check(t, os.WriteFile(s.path("web.json"), nil, 0o600))
	wantFailure(t, s.once(), "Puppet's catalog")
	bustest.Check(t, os.Remove(s.path("web.json")))
	if result := s.once(); result.Cached || s.holds("a") != "first" {
		t.Fatalf("with no cache: %+v", result)
	}

	s.serve(s.file("a", "content", "second"))
	bustest.Check(t, os.Remove(s.path("a")))
	s.cfg.Environment = "other"
	if result := s.once(); !result.Cached || result.Error != nil || s.holds("a") != "first" {
		t.Errorf("got %+v, and %q", result, s.holds("a"))
	}
	s.daemon()
	s.request(api.PendingRun{})
	if got := next(s, s.finished); got.State != events.NodeFailed || s.holds("a") != "first" {
		t.Errorf("on request: %+v, and %q", got, s.holds("a"))
	}
}

func TestCommandsRunAroundARun(t *testing.T) {
	s := startServer(t)
	note := func(word string) string { return "echo " + word + " >>" + s.path("log") }
	s.serve(declare("exec", note("apply"), "provider", "shell"))
	s.cfg.Hooks = runhooks.Commands{Prerun: note("before"), Postrun: note("after") + "; false"}
	wantFailure(t, s.once(), "postrun_command")
	s.cfg.Hooks = runhooks.Commands{Prerun: "false", Postrun: note("after")}
	s.away()
	wantFailure(t, s.once(), "prerun_command")
	if got := s.holds("log"); got != "before\napply\nafter\nafter\n" {
		t.Errorf("the order was %q", got)
	}
}

func TestAStrictEnvironmentAndATimeLimitEndARun(t *testing.T) {
	s := startServer(t)
	gate, _ := s.gate()
	s.serve(gate)
	s.cfg.StrictEnvironment = true
	wantFailure(t, s.once(), "strict_environment_mode allows only production")
	s.cfg.Environment, s.cfg.RunTimeout = "test", time.Millisecond
	wantFailure(t, s.once(), "runtimeout")
}

func TestPuppetsLockDisablesARunningDaemon(t *testing.T) {
	s := startServer(t)
	s.serve()
	s.cfg.PuppetLocks = []string{s.path("lock")}
	s.daemon()
	bustest.Check(t, os.WriteFile(s.path("lock"), nil, 0o600))
	s.request(api.PendingRun{})
	if got := next(s, s.finished); got.State != events.NodeDisabled {
		t.Errorf("got %+v", got)
	}
}
