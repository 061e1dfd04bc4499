//go:build unix

package agent_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/node/backupindex"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/pkg/value"
	"github.com/bunraku-project/bunraku/services/agent"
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
		jobs = append(jobs, s.request(api.PendingRun{}))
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
	s.request(api.PendingRun{})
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

// spoilSpool has a running agent's spool take nothing, until it is next started.
func (s *server) spoilSpool() {
	bustest.Check(s.t, os.Remove(filepath.Join(s.cfg.VarDir, "agent", "spool")))
}

func TestALargeReportInMemoryIsCutDownIfRefused(t *testing.T) {
	s := startServer(t)
	s.serve(declare("notify", "long", "message", strings.Repeat("x", 300<<10)))
	intercept(s, func(report events.Report) error {
		if report.Counts.Changed > 0 && !logged(report, "cut down") {
			return rpc.Refuse("no")
		}
		return nil
	})
	s.daemon()
	s.spoilSpool()
	large := s.request(api.PendingRun{})
	next(s, s.finished)
	s.serve()
	s.request(api.PendingRun{})
	if next(s, s.reports).JobID != large {
		t.Error("the large report was lost")
	}
}

func TestBackupsThatCannotBeSpooledOutlastTheAgent(t *testing.T) {
	s := startServer(t)
	bustest.Check(t, os.WriteFile(s.path("a"), []byte("old"), 0o644))
	central := declare("filebucket", "central")
	central.Parameters.Put("path", value.Boolean(false))
	s.serve(central, declare("file", s.path("a"), "content", "new", "backup", "central"))
	stop := s.daemon()
	s.spoilSpool()
	s.request(api.PendingRun{})
	next(s, s.finished)
	stop()

	s.serve()
	s.once() // with no bucket on the bus, a backup stays in the spool
	if waiting, _ := filepath.Glob(filepath.Join(s.cfg.VarDir, "agent", "spool", "*.backups")); len(waiting) != 1 {
		t.Errorf("the spool has %q to forward", waiting)
	}
}

// The file is in format 1, and its first line was cut short by a full disk.
func TestTheBackupsOfARunThatDiedAreNotPruned(t *testing.T) {
	varDir := t.TempDir()
	bustest.Check(t, os.Mkdir(filepath.Join(varDir, "agent"), 0o700))
	bustest.Check(t, os.WriteFile(filepath.Join(varDir, "agent", "backups.jsonl"), []byte(`
{"version":1,"data":{"path":"/etc/ho
{"version":1,"data":{"path":"/etc/motd","time":"2026-01-02T03:04:05Z","run_id":"r","sha256":"abc","size":3,"job_id":"j"}}`), 0o600))
	waiting, err := agent.WaitingBackups(varDir)
	bustest.Check(t, err)
	for path, want := range map[string]bool{"/etc/motd": true, "/etc/hosts": false} {
		if got := waiting(backupindex.Entry{Path: path, RunID: "r", SHA256: "abc"}); got != want {
			t.Errorf("%s is waiting: %v", path, got)
		}
	}
}
