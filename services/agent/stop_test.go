//go:build unix

package agent_test

import (
	"os"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/pkg/catalog"
)

func TestARunThatRestartsItsAgentIsFinished(t *testing.T) {
	// Each gives the resource that restarts the agent with a command, which waits until the agent has stopped.
	for name, restart := range map[string]func(command string) *catalog.Resource{
		"a service": func(command string) *catalog.Resource {
			return declare("service", "configurer", "provider", "base", "ensure", "running", "status", "/bin/true", "restart", command)
		},
		"an exec": func(command string) *catalog.Resource {
			return declare("exec", command+"; : restart bunraku-agent", "provider", "shell", "refreshonly", "true")
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := startServer(t)
			gate, reached := s.gate()
			restarter := restart(gate.Title)
			s.serve(s.file("conf", "content", "new", "notify", restarter.String()), restarter, s.file("later", "content", "made"))
			stop := s.daemon()
			s.request(api.PendingRun{})
			release := reached()
			stop()
			release()
			if report := next(s, s.reports); report.Status != events.StatusChanged || s.holds("later") != "made" {
				t.Fatalf("got %+v, and %q", report, s.holds("later"))
			}
			if result := s.once(); result.Status != events.StatusUnchanged {
				t.Errorf("the next run gave %+v", result)
			}
		})
	}
}

func TestAStartThatFollowsTheAgentsOwnStopWaitsForItsEnd(t *testing.T) {
	s := startServer(t)
	gate, reached := s.gate()
	// The start would run when this test's process ends, by when its folder is gone.
	service := declare("service", "configurer", "provider", "base", "ensure", "running", "status", "/bin/true", "stop", gate.Title, "start", "touch "+s.path("started"))
	s.serve(s.file("conf", "content", "new", "notify", service.String()), service)
	stop := s.daemon()
	s.request(api.PendingRun{})
	release := reached()
	stop()
	release()
	_, err := os.Stat(s.path("started"))
	if report := next(s, s.reports); report.Status != events.StatusChanged || err == nil {
		t.Errorf("got %+v, and the start gave %v", report, err)
	}
}

func TestAScheduledRunThatAStopCutsShortIsRepeatedOnce(t *testing.T) {
	s := startServer(t)
	gate, reached := s.gate()
	s.serve(gate)
	s.cfg.RunInterval = 1000 * time.Hour
	for range 2 {
		stop := s.daemon()
		release := reached()
		stop()
		release()
		if report := next(s, s.reports); report.Status != events.StatusFailed {
			t.Fatalf("got %+v", report)
		}
	}
	bustest.Check(t, os.Remove(s.path("gate")))
	s.daemon()
	// A run that was due would come between these two.
	for range 2 {
		job := s.request(api.PendingRun{})
		next(s, s.finished)
		if next(s, s.reports).JobID != job {
			t.Fatal("the run was repeated again")
		}
	}
}
