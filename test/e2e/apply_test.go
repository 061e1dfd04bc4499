//go:build unix

package e2e

import (
	"fmt"
	"path/filepath"
	"testing"
)

func TestApplyWritesTheSameEventsToAFile(t *testing.T) {
	dir := t.TempDir()
	log, made := filepath.Join(dir, "events.jsonl"), filepath.Join(dir, "made")
	apply := func(status int, code string) map[string][]event {
		run(t, status, "apply", "--vardir", dir, "--codedir", dir, "--confdir", dir, "--certname", "web", "--events", log, "-e", code)
		return decodeLines(t, read(t, log))
	}
	seen := apply(0, fmt.Sprintf("file { '%s': ensure => file }", made))
	started, change, finished := one(t, seen, "run.started"), one(t, seen, "resource.changed"), one(t, seen, "run.finished")
	if change.Subject != "File["+made+"]" || change.Node != "web" || change.RunID != started.RunID || finished.Data.Counts.Changed != 1 {
		t.Errorf("got %+v", seen)
	}
	seen = apply(1, "\nfail('no')")
	if finished := one(t, seen, "run.finished"); len(seen) != 1 || finished.Data.Status != "failed" || finished.Data.Error.Line != 2 {
		t.Errorf("a compile error gave %+v", seen)
	}
}
