//go:build unix

package agent_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/bustest"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func TestReportsThatCannotBeSpooledWaitForTheReporter(t *testing.T) {
	s := startServer(t)
	s.serve()
	intercept(s, func(events.Report) error { return errors.New("restarting") })
	s.daemon()
	spool := filepath.Join(s.cfg.VarDir, "agent", "spool")
	bustest.Check(t, os.Remove(spool))
	var jobs []string
	for i := range 3 {
		if i == 2 {
			bustest.Check(t, os.Mkdir(spool, 0o700))
		}
		jobs = append(jobs, s.request(bus.PendingRun{}))
		next(s, s.finished)
	}
	s.change(func() { s.before = nil })
	for i, job := range jobs {
		if got := next(s, s.reports).JobID; got != job {
			t.Fatalf("report %d is of the job %s, and the jobs were %v", i, got, jobs)
		}
	}
}

func TestTheBackupsOfARunThatDiedAreForwarded(t *testing.T) {
	s := startServer(t)
	bustest.Check(t, os.WriteFile(s.path("a"), []byte("old"), 0o644))
	gate, reached := s.gate()
	central := declare("filebucket", "central")
	central.Parameters.Put("path", value.Boolean(false))
	s.serve(central, declare("file", s.path("a"), "content", "new", "backup", "central"), gate)
	s.daemon()
	s.request(bus.PendingRun{})
	release := reached()
	// This is what kill -9 would leave, had nothing reached the spool yet.
	crashed := t.TempDir()
	bustest.Check(t, os.CopyFS(filepath.Join(crashed, "clientbucket"), os.DirFS(filepath.Join(s.cfg.VarDir, "clientbucket"))))
	bustest.Check(t, os.Mkdir(filepath.Join(crashed, "agent"), 0o700))
	files, err := filepath.Glob(filepath.Join(s.cfg.VarDir, "agent", "*.json*"))
	bustest.Check(t, err)
	for _, file := range files {
		bustest.Check(t, os.Link(file, filepath.Join(crashed, "agent", filepath.Base(file))))
	}
	release()
	next(s, s.finished)

	s.cfg.VarDir = crashed
	s.serve()
	s.once() // with no bucket on the bus, a backup stays in the spool
	if waiting, _ := filepath.Glob(filepath.Join(crashed, "agent", "spool", "*.backups")); len(waiting) != 1 {
		t.Errorf("the spool has %q to forward", waiting)
	}
}
