//go:build unix

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

const healthRules = `rules:
- {name: sick, when: resource-failed, type: exec, title: health, class: main}
- {name: all-sick, when: nodes-failing, at_least: 100%, within: 1h}
`

// startWithRules is a fleet whose server has the file rules.yaml.
func startWithRules(t *testing.T, rules string, nodes ...string) *single {
	s := startSingle(t, nodes...)
	s.write("rules.yaml", rules)
	s.write("bunraku.conf", strings.Replace(read(t, s.path("bunraku.conf")), "[server]\n", "[server]\nrules = "+s.path("rules.yaml")+"\n", 1))
	s.server.interrupt()
	s.startServer()
	return s
}

// wantAlerts compares the open alerts, and each event on the record that cleared one.
func (s *single) wantAlerts(want ...string) {
	s.t.Helper()
	var got []string
	for _, a := range s.alerts("--cleared", "1h") {
		got = append(got, oneLine(fmt.Sprint(a.Rule, " ", a.Node, " ", a.Reason)))
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		s.t.Fatalf("the alerts are %q, want %q", got, want)
	}
}

func TestAlertsAreRaisedAndClearedOnceThoughTheServerIsKilled(t *testing.T) {
	t.Parallel()
	s := startWithRules(t, healthRules, "db", "web")
	// The server dies as the first of several alerts goes out, with the rest still to come.
	killAt := func(name, status string, exit int) {
		watch := start(t, "watch", "--json", "--event", name, "--credentials", s.path("a", "admin.pem"))
		watch.await(watch.stderr, "Watching")
		job := s.request("*")
		watch.await(watch.stdout, name)
		s.server.kill()
		watch.kill()
		s.startServer()
		s.wantRun(exit, status, "--follow", job)
		s.wantRun(exit, status, "*")
	}
	s.write("db/sick", "")
	s.write("web/sick", "")
	killAt("alert.raised", "failed | 2 failed db, web", 4)
	s.wantAlerts("all-sick", "run-failed db", "run-failed web", "sick db", "sick web")

	check(t, os.Remove(s.path("db", "sick")))
	check(t, os.Remove(s.path("web", "sick")))
	killAt("alert.cleared", "succeeded | 2 unchanged db, web", 0)
	s.wantAlerts("all-sick fewer nodes count than the limit", "run-failed db a run succeeded", "run-failed web a run succeeded",
		"sick db no such resource fails any more", "sick web no such resource fails any more")

	out, _ := s.operate(0, "watch", "--json", "--since", "1h", "--event", "alert.raised,alert.cleared")
	if seen := decodeLines(t, out); len(seen["alert.raised"]) != 5 || len(seen["alert.cleared"]) != 5 {
		t.Errorf("the record has\n%s", out)
	}
}

func TestAWrongRulesFileIsRefusedAndTheOldRulesStay(t *testing.T) {
	t.Parallel()
	s := startWithRules(t, healthRules, "web")
	rules := s.path("rules.yaml")
	replace := func(text, logged string) {
		s.write("new.yaml", text)
		check(t, os.Rename(s.path("new.yaml"), rules))
		s.server.await(s.server.stderr, logged)
	}
	const wrong, mistake = "rules:\n- name: a\n  when: drift\n  nodez: web\n", `rules.yaml:4:3: a drift rule has no key "nodez"; did you mean 'nodes'?`
	check(t, os.Remove(rules))
	s.server.await(s.server.stderr, "no such file")
	replace("", "rules.yaml:1: the file is empty")
	replace(wrong, mistake)
	s.write("web/sick", "")
	s.wantRun(4, "failed | 1 failed web", "web")
	if out, refusal := s.operate(1, "alerts"); !strings.Contains(out, "all-sick") || !strings.Contains(refusal, mistake) {
		t.Errorf("alerts printed\n%s%s", out, refusal)
	}
	for _, args := range [][]string{{"validate", rules}, {"dev", "../../examples/quickstart", "--once", "--rules", rules}} {
		if _, refusal := run(t, 1, args...); !strings.Contains(refusal, mistake) {
			t.Errorf("%s printed %s", args[0], refusal)
		}
	}
	run(t, 0, "validate", s.top)

	replace("rules: []", "loaded the rules")
	s.wantAlerts("all-sick the rule was removed", "run-failed web", "sick web the rule was removed")
	s.operate(0, "nodes", "purge", "web")
	s.wantAlerts("all-sick the rule was removed", "run-failed web the node was revoked", "sick web the rule was removed")
}

func TestARunWithTagsDoesNotMakeAFailingNodeLookWell(t *testing.T) {
	t.Parallel()
	s := startSingle(t, "web1")
	s.write("web1/sick", "")
	s.follow(4, "web1")
	s.follow(0, "web1", "--tags", "file")
	// An agent that has signed off is sure to have told of its last run.
	s.stopAgent("web1")
	listed, _ := s.operate(0, "nodes")
	wantText(t, listed, "ago, limited by tags")
}
