//go:build unix

package e2e

import (
	"strings"
	"testing"
)

func TestWatchJoinsARunAndReplaysIt(t *testing.T) {
	t.Parallel()
	s := startSingle(t, "db", "web")
	s.deploy("v2")
	applying := s.hold("web", "gate")
	job := s.request("web")
	gate := applying()

	late := start(t, "watch", "--json", "--credentials", s.path("a", "admin.pem"))
	started := decode(t, []byte(<-late.stdout))
	if started.name() != "run.started" || started.JobID != job {
		t.Fatalf("a watcher that came late began with %+v", started)
	}
	one := start(t, "watch", "--run", started.RunID, "--credentials", s.path("a", "admin.pem"), "web")
	one.await(one.stdout, "File[")
	check(t, gate.Close())
	one.await(one.stdout, "finished")
	check(t, one.cmd.Wait())
	s.follow(0, "--follow", job)

	for _, c := range []struct{ flags, want string }{
		{"--run " + started.RunID + " --event run.started,resource.changed,resource.unchanged,run.finished", "run.started resource.changed resource.changed resource.unchanged run.finished"},
		{"--run " + started.RunID + " --type exec --outcome unchanged,failed", "resource.unchanged"},
		{"--since 1h --event run.started --job " + job[:8], "run.started"},
		{"--since 1h --outcome changed db", "resource.changed run.finished report.stored"},
	} {
		out, _ := s.operate(0, append([]string{"watch", "--json"}, strings.Fields(c.flags)...)...)
		var names []string
		for line := range strings.Lines(out) {
			names = append(names, decode(t, []byte(line)).name())
		}
		if got := strings.Join(names, " "); got != c.want {
			t.Errorf("watch %s showed %q, want %q", c.flags, got, c.want)
		}
	}
	for flags, want := range map[string]string{
		"--run " + job: "the record has no run", "--run 7e0a": "not the whole ID", "--event run.ended": "no event", "--outcome fine": "not an outcome",
		"--job 7e0a": "at least 8 characters", "--job ffffffff": "no job",
	} {
		if _, said := s.operate(1, append([]string{"watch"}, strings.Fields(flags)...)...); !strings.Contains(said, want) {
			t.Errorf("watch %s said %q", flags, said)
		}
	}
}

func TestAnAgentCanLeaveUnchangedResourcesOutOfItsProgress(t *testing.T) {
	t.Parallel()
	s := startSingle(t, "web")
	s.stopAgent("web")
	s.startAgent("web", "--progress", "changes")
	s.deploy("v2")
	out, _ := s.operate(0, "run", "--json", "--wait", "0", "web")
	seen := decodeLines(t, out)
	if end := one(t, seen, "run.finished"); len(seen["resource.unchanged"]) > 0 || len(seen["resource.changed"]) != 1 || end.Data.Counts.Total != 3 {
		t.Errorf("saw %s", out)
	}
	if replay, _ := s.operate(0, "watch", "--run", one(t, seen, "run.finished").RunID); strings.Contains(replay, "gap") {
		t.Errorf("what was left out shows as a gap:\n%s", replay)
	}
}
