//go:build unix

package agent_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/pkg/value"
	"github.com/bunraku-project/bunraku/services/agent"
)

func TestANewNodeRunsAtOnceAndARestartDoesNot(t *testing.T) {
	s := startServer(t)
	s.serve()
	s.cfg.RunInterval, s.cfg.SplayLimit = time.Hour, time.Hour
	stop := s.daemon()
	next(s, s.reports)
	stop()
	s.daemon()
	// A run that was due would come between these two.
	for range 2 {
		job := s.request(api.PendingRun{})
		next(s, s.finished)
		if next(s, s.reports).JobID != job {
			t.Fatal("the restart caused a run")
		}
	}
}

func TestTheNextHeartbeatMakesUpForALostWake(t *testing.T) {
	s := startServer(t)
	s.serve()
	// A heartbeat that has failed is repeated within seconds, which spares the test the usual minute.
	// The daemon does not poll once one has succeeded, so only its reply can lead to the run.
	const job = "0b6c1f0e-5d0c-4f43-9a57-2f1f3c1d7e11"
	hasAsked := false
	hasFailed := false
	s.change(func() {
		s.before = func(request any) error {
			switch request.(type) {
			case api.NextRunRequest:
				hasAsked = true
			case api.Presence:
				if !hasAsked || !hasFailed {
					hasFailed = true
					return errors.New("not yet")
				}
				s.pending = &api.PendingRun{JobID: job}
				s.before = nil
			}
			return nil
		}
	})
	s.daemon()
	if got := next(s, s.finished); got.JobID != job {
		t.Errorf("got %+v", got)
	}
}

func TestTheScheduleIsKeptWithTheBusDownFromTheStart(t *testing.T) {
	s := startServer(t)
	s.serve(s.file("a", "content", "kept"))
	s.once()
	next(s, s.reports)
	url := s.conn.Opts.Servers
	s.Stop()
	conn, err := agent.Connect(url, "web", s.Log)
	bustest.Check(t, err)
	t.Cleanup(conn.Close)
	ran := make(chan bool, 1000)
	s.cfg.Conn, s.cfg.WhyAway, s.cfg.RunInterval, s.cfg.AfterRun = conn.Conn, conn.WhyAway, 200*time.Millisecond, func() { ran <- true }
	s.daemon()
	next(s, ran)
	next(s, ran)
	s.Resume()
	for range 2 {
		if report := next(s, s.reports); !report.Cached || !logged(report, "the server cannot be reached") {
			t.Errorf("got %+v", report)
		}
	}
	s.request(api.PendingRun{})
	next(s, s.finished)
}

func TestARequestedRunRetriesTheCompilerAndNeverUsesTheCache(t *testing.T) {
	s := startServer(t)
	s.serve(s.file("a", "content", "kept"))
	s.once()
	bustest.Check(t, os.Remove(s.path("a")))
	failing := 1000
	intercept(s, func(api.CatalogRequest) error {
		failing--
		if failing >= 0 {
			return errors.New("restarting")
		}
		return nil
	})
	stop := s.daemon()
	s.request(api.PendingRun{})
	if got := next(s, s.finished); got.State != events.NodeFailed || s.holds("a") != "" {
		t.Errorf("got %+v, and %q", got, s.holds("a"))
	}
	stop()
	s.change(func() { failing = 2 })
	s.cfg.RetryTimeout = 0
	s.daemon()
	s.request(api.PendingRun{})
	if got := next(s, s.finished); got.State != events.NodeChanged {
		t.Errorf("got %+v", got)
	}
}

func TestNoopAndTags(t *testing.T) {
	s := startServer(t)
	always, other := s.file("always", "content", "x"), s.file("other", "content", "x")
	always.Parameters.Put("noop", value.Boolean(false))
	other.Tags = []string{"other"}
	s.serve(always, other)
	s.cfg.Noop = true
	s.daemon()
	for _, step := range []struct {
		run  api.PendingRun
		want string
	}{{api.PendingRun{Noop: true}, ""}, {api.PendingRun{Tags: []string{"other"}}, ""}, {api.PendingRun{}, "x"}} {
		s.request(step.run)
		next(s, s.finished)
		if s.holds("always") != step.want || s.holds("other") != "" || !next(s, s.reports).Noop {
			t.Errorf("after %+v the files hold %q and %q", step.run, s.holds("always"), s.holds("other"))
		}
	}
}

func TestAFinishedJobIsNotRunAgainAfterARestart(t *testing.T) {
	s := startServer(t)
	s.serve()
	intercept(s, func(request api.NextRunRequest) error {
		if request.Finished != nil {
			return errors.New("no leader")
		}
		return nil
	})
	stop := s.daemon()
	job := s.request(api.PendingRun{})
	first := next(s, s.reports)
	stop()
	s.change(func() { s.before = nil })
	s.daemon()
	if got := next(s, s.finished); got != (api.FinishedRun{JobID: job, State: events.NodeUnchanged}) {
		t.Errorf("got %+v", got)
	}
	for len(s.reports) > 0 {
		if report := <-s.reports; report.RunID != first.RunID { // the same one may be delivered twice
			t.Errorf("it ran again: %+v", report)
		}
	}
}

func TestARunWhoseProcessDiedIsReportedAndItsJobDoneAgain(t *testing.T) {
	s := startServer(t)
	gate, reached := s.gate()
	s.serve(gate)
	stop := s.daemon()
	job := s.request(api.PendingRun{})
	release := reached()
	// What is on disk now is what kill -9 would leave.
	state, err := os.ReadFile(filepath.Join(s.cfg.VarDir, "agent", "state.json"))
	bustest.Check(t, err)
	intercept(s, func(request api.NextRunRequest) error {
		if request.Leaving {
			return errors.New("a process that is killed has no last word")
		}
		return nil
	})
	stop()
	release()
	stopped := next(s, s.reports)
	if stopped.Status != events.StatusFailed || stopped.JobID != job {
		t.Errorf("a clean stop gave %+v", stopped)
	}
	bustest.Check(t, os.WriteFile(filepath.Join(s.cfg.VarDir, "agent", "state.json"), state, 0o600))

	s.serve()
	s.daemon()
	if dead := next(s, s.reports); dead.RunID != stopped.RunID || dead.JobID != "" || !strings.Contains(dead.Error.Message, "ended during") {
		t.Errorf("got %+v", dead)
	}
	if again := next(s, s.reports); again.JobID != job || next(s, s.finished).State != events.NodeUnchanged {
		t.Errorf("got %+v", again)
	}
}

func TestADisabledAgentSaysSoAndDoesNotRun(t *testing.T) {
	s := startServer(t)
	s.serve(s.file("a", "content", "x"))
	bustest.Check(t, agent.Disable(s.cfg.VarDir, "moving racks"))
	s.cfg.RunInterval = time.Hour
	stop := s.daemon()
	if beat := next(s, s.beats); !beat.Daemon || beat.Disabled != "moving racks" {
		t.Errorf("got %+v", beat)
	}
	for range 2 {
		s.request(api.PendingRun{})
		if next(s, s.finished).State != events.NodeDisabled {
			t.Error("the request was not declined")
		}
	}
	if _, err := agent.RunOnce(s.Ctx, s.cfg); err == nil || !strings.Contains(err.Error(), "moving racks") || s.holds("a") != "" {
		t.Errorf("got %v, and %q", err, s.holds("a"))
	}
	bustest.Check(t, agent.Enable(s.cfg.VarDir))
	s.request(api.PendingRun{})
	next(s, s.finished)
	stop()
	var last api.Presence
	for len(s.beats) > 0 {
		last = <-s.beats
	}
	if last.Daemon || last.Once || last.Running || last.Disabled != "" || last.LastRun.Status != events.StatusChanged {
		t.Errorf("its last word was %+v", last)
	}
}

func TestASingleRunWaitsForTheDaemonsAndASecondDaemonIsRefused(t *testing.T) {
	s := startServer(t)
	gate, reached := s.gate()
	s.serve(gate)
	s.daemon()
	if _, err := agent.Start(s.Ctx, s.cfg); err == nil || !strings.Contains(err.Error(), "already running") {
		t.Errorf("got %v", err)
	}
	job := s.request(api.PendingRun{})
	release := reached()
	s.serve()
	s.cfg.Log = s.Log.Hook(zerolog.HookFunc(func(_ *zerolog.Event, _ zerolog.Level, message string) {
		if strings.Contains(message, "another run is in progress") {
			release()
		}
	}))
	if result := s.once(); result.Error != nil || result.Spooled || next(s, s.reports).JobID != job || next(s, s.reports).JobID != "" {
		t.Errorf("got %+v", result)
	}
}

func TestARefusedReportIsCutDownOrSetAside(t *testing.T) {
	s := startServer(t)
	s.serve(declare("notify", "long", "message", strings.Repeat("x", 300<<10)))
	intercept(s, func(report events.Report) error {
		if report.Noop || !logged(report, "cut down") {
			return rpc.Refuse("no")
		}
		return nil
	})
	s.cfg.Noop = true
	s.once()
	s.cfg.Noop = false
	result := s.once()
	refused, _ := filepath.Glob(filepath.Join(s.cfg.VarDir, "agent", "spool", "refused", "*.report"))
	if report := next(s, s.reports); result.Spooled || report.Noop || report.Counts.Changed != 1 || len(refused) != 1 {
		t.Errorf("got %+v, with %v set aside", report, refused)
	}
}

func TestWhatTheSpoolDroppedIsToldOnce(t *testing.T) {
	s := startServer(t)
	s.serve()
	s.once()
	next(s, s.reports)
	bustest.Check(t, os.WriteFile(filepath.Join(s.cfg.VarDir, "agent", "spool", "dropped.json"), []byte(`{"version":1,"data":{"report":2}}`), 0o600))
	for _, want := range []bool{true, false} {
		s.once()
		if logged(next(s, s.reports), "and 2 reports") != want {
			t.Errorf("told: %v", !want)
		}
	}
}

func TestANewerStateIsRefused(t *testing.T) {
	s := startServer(t)
	bustest.Check(t, agent.Enable(s.cfg.VarDir))
	bustest.Check(t, os.WriteFile(filepath.Join(s.cfg.VarDir, "agent", "state.json"), []byte(`{"version":2}`), 0o600))
	if _, err := agent.Start(s.Ctx, s.cfg); err == nil || !strings.Contains(err.Error(), "upgrade it") {
		t.Errorf("got %v", err)
	}
}

func TestAReportMayLeaveOutWhatIsUnchanged(t *testing.T) {
	s := startServer(t)
	s.cfg.ExcludeUnchanged = true
	s.serve(s.file("a", "content", "kept"))
	s.once()
	next(s, s.reports)
	s.serve(s.file("a", "content", "kept"), s.file("b", "content", "new"))
	s.once()
	if report := next(s, s.reports); len(report.Resources) != 1 || report.Resources[0].Title != s.path("b") || report.Counts.Unchanged != 1 || report.Counts.Total != 2 {
		t.Errorf("got %+v", report)
	}
}
