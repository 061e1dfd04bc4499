//go:build unix

package e2e

import (
	"strings"
	"testing"
)

func TestAPauseHoldsEveryKindOfRunUntilResume(t *testing.T) {
	t.Parallel()
	s := startSingle(t, "web")
	s.deploy("v2")
	s.operate(0, "pause", "bad", "deploy")
	out, said := s.operate(0, "run", "--detach", "web")
	if !strings.Contains(said, "by admin: bad deploy") {
		t.Errorf("run said %q", said)
	}
	s.wantRun(0, "succeeded | 1 would change web", "web", "--noop")

	// The node remembers the pause, and keeps to it with the server away.
	s.stopAgent("web")
	s.server.interrupt()
	if _, said := run(t, 1, "agent", "--onetime", "--config", s.path("bunraku.conf"), "--vardir", s.path("web", "var")); !strings.Contains(said, "paused (bad deploy)") {
		t.Errorf("a single run said %q", said)
	}
	s.startAgent("web", "--runinterval", "1h")
	s.agents["web"].await(s.agents["web"].stderr, "skipped a scheduled run: the fleet is paused")
	s.startServer()
	s.wantRun(0, "succeeded | 1 would change web", "web", "--noop")
	s.wantVersion("web", "v1")

	s.operate(0, "resume")
	s.wantRun(0, "succeeded | 1 changed web", "--follow", strings.TrimSpace(out))
	s.deploy("v3")
	s.operate(0, "pause")
	run(t, 2, "agent", "--test", "--config", s.path("bunraku.conf"), "--vardir", s.path("web", "var"))
}
