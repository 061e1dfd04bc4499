//go:build unix

package agent_test

import (
	"os"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/pkg/apply"
	"github.com/bunraku-project/bunraku/services/agent"
)

// edit saves a file as an editor does.
func (s *server) edit(name, content string) {
	bustest.Check(s.t, os.WriteFile(s.path("swap"), []byte(content), 0o644))
	bustest.Check(s.t, os.Rename(s.path("swap"), s.path(name)))
}

// drifts returns the drift.detected events that reach the record.
func (s *server) drifts() chan events.DriftDetected {
	found := make(chan events.DriftDetected, 100)
	intercept(s, func(batch []events.Event) error {
		for _, e := range batch {
			payload, _ := e.Payload()
			if drift, ok := payload.(events.DriftDetected); ok && (api.Run{RunID: e.RunID}).Check() == nil {
				found <- drift
			}
		}
		return nil
	})
	return found
}

func TestAWatchingAgentCorrectsEditsAndThenBacksOff(t *testing.T) {
	s, backedOff := startServer(t), make(chan bool, 10)
	s.cfg.Watch = true
	s.cfg.Log = zerolog.New(zerolog.NewTestWriter(t)).Hook(zerolog.HookFunc(func(_ *zerolog.Event, _ zerolog.Level, message string) {
		if strings.Contains(message, "backing off") {
			backedOff <- true
		}
	}))
	s.serve(s.file("d", "ensure", "directory"), s.file("d/f", "content", "right"))
	stop := s.daemon()
	s.request(api.PendingRun{})
	next(s, s.reports)
	for i, meddle := range []func(){
		func() { s.edit("d/f", "wrong") },
		func() { bustest.Check(t, os.Rename(s.path("d"), s.path("moved"))) },
		func() { bustest.Check(t, os.WriteFile(s.path("d/f"), []byte("wrong"), 0o644)) },
	} {
		meddle()
		if report := next(s, s.reports); report.Status != events.StatusChanged || s.holds("d/f") != "right" {
			t.Fatalf("after edit %d the run was %s, and the file holds %q", i, report.Status, s.holds("d/f"))
		}
	}
	s.edit("d/f", "wrong")
	next(s, backedOff)
	stop()
	if len(s.reports) > 0 {
		t.Errorf("there was a run too many: %+v", <-s.reports)
	}
}

func TestAWatchingAgentIgnoresOtherRunsHaltsAndOnlyReportsWhileDisabled(t *testing.T) {
	s := startServer(t)
	s.cfg.Watch, s.cfg.OnDrift = true, apply.DriftHalt
	drifts, stop := s.drifts(), s.daemon()
	for _, content := range []string{"one", "two", "three"} {
		s.serve(s.file("a", "content", content), s.file("b", "content", content))
		s.once()
		next(s, s.reports)
	}
	s.edit("a", "mine")
	if drift := next(s, drifts); drift.Policy != "halt" || drift.Total != 1 || drift.Files[0].Path != s.path("a") || !drift.Files[0].BackedUp {
		t.Fatalf("the first drift is %+v", drift)
	}
	report := next(s, s.reports)
	for report.Status == events.StatusChanged { // Both agents may have delivered one report.
		report = next(s, s.reports)
	}
	if !report.Halted || report.Status != events.StatusFailed {
		t.Fatalf("the run ended as %+v", report.RunFinished)
	}
	bustest.Check(t, agent.Disable(s.cfg.VarDir, "busy"))
	s.edit("b", "mine")
	if drift := next(s, drifts); drift.Policy != "report" || drift.Total != 1 || drift.Files[0].Path != s.path("b") {
		t.Fatalf("the second drift is %+v", drift)
	}
	stop()
	if len(s.reports) > 0 || s.holds("a")+s.holds("b") != "minemine" {
		t.Errorf("%d more runs left %q and %q", len(s.reports), s.holds("a"), s.holds("b"))
	}
}

func TestCodeThatFailsOverAnEditIsNotUndoneByTheCachedCatalog(t *testing.T) {
	s := startServer(t)
	s.serve(s.file("a", "content", "right"))
	s.once()
	s.edit("a", "mine")
	intercept(s, func(request api.CatalogRequest) error {
		if strings.Contains(string(request.Facts), `"drifted_files":["`+s.path("a")+`"]`) {
			return rpc.Refuse("the code calls fail")
		}
		return nil
	})
	if result := s.once(); !result.Cached || result.Status != events.StatusFailed || s.holds("a") != "mine" {
		t.Fatalf("the run ended as %+v, and left %q", result.RunFinished, s.holds("a"))
	}
	defer s.away()()
	if result := s.once(); !result.Cached || s.holds("a") != "right" {
		t.Fatalf("with the server away the run ended as %+v, and left %q", result.RunFinished, s.holds("a"))
	}
}
