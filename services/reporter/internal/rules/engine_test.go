package rules

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

// story is what must not raise a rule's alert, what raises it, what must not clear or repeat it, and what clears it.
type story struct{ rule, calm, raise, raised, still, clear, cleared string }

func stories() map[string]story {
	return map[string]story{
		"run-failed": {
			"nodes: 'web*', environments: production", "web ok; db failed:A[a]; web2 failed:A[a] in:test; web failed:A[a] noop; web halted",
			"web failed:A[a] failed:B[b]", "+web: A[a] and 1 more failed", "web uncompiled; web cached; web ok noop; web halted; web failed:A[a]; web skipped:A[a]", "web ok", "-web: a run succeeded",
		},
		"run-cached": {
			"noop: false", "web ok; web held; web uncompiled cached", "web cached:away", "+web: it is on its cached catalog: away",
			"web cached:away; web uncompiled; web ok noop", "web failed:A[a]", "-web: a run had a new catalog",
		},
		"run-halted": {"noop: false", "web failed:A[a]", "web halted", "+web: halted", "web halted; web uncompiled", "web failed:A[a]", "-web: a run was not halted"},
		"too-many-changes": {
			"more_than: 1, type: file", "web changed:File[a] changed:Exec[b]; web changed:File[a] changed:File[b] noop",
			"web changed:File[a] changed:File[b]", "+web: 2 resources changed, and the limit is 1", "web uncompiled; web untagged:File[b]", "web changed:File[a]", "-web: a run kept within the limit",
		},
		"resource-failed": {
			"type: service, title: 'ngin*'", "web failed:Service[ssh] failed:Package[nginx] changed:Service[nginx]",
			"web failed:Service[nginx]", "+web: Service[nginx] failed", "web failed:Service[nginx]; web skipped:Service[nginx]; web uncompiled",
			"web failed:Service[ssh] skipped:Service[nginx2]", "-web: no such resource fails any more",
		},
		"resource-changed": {
			"class: 'profile::file', noop: true", "web changed:Exec[a] failed:File[a]",
			"web changed:File[/etc/a] noop", "+web: File[/etc/a] changed", "web changed:File[b]; web untagged:File[b]", "web ok", "-web: a run changed no such resource",
		},
		"nodes-failing": {
			"at_least: 50%, within: 10m", "a ok; b ok; c ok; d enrolled; e ok; e revoked; a failed:A[a]; a failed:A[a]",
			"b uncompiled", "+: 2 of 4 nodes failed within 10m: a and 1 more", "c failed:A[a]; a ok; c skipped:A[a]", "b ok", "-: fewer nodes count than the limit",
		},
		"nodes-changing": {
			"at_least: 2, within: 3m", "a changed:A[a]; a changed:A[a]; b changed:A[a] noop",
			"b changed:A[a]", "+: 2 nodes changed within 3m: a and 1 more", "a ok; b ok; 2m", "2m", "-: fewer nodes count than the limit",
		},
		"drift": {
			"noop: false", "web changed:File[a]; web edited:/a noop", "web edited:/a", "+web: edited by hand: /a",
			"web edited:/a; web corrected:Service[a]; web uncompiled; web untagged:Service[a]", "web ok", "-web: a run found no drift",
		},
		"corrected-repeatedly": {
			"runs: 3", "web corrected:A[a]; web corrected:A[a]; web corrected:B[b] changed:A[a]; web corrected:A[a]; web uncompiled; web corrected:A[a]",
			"web corrected:A[a]", "+web: A[a] had to be corrected in 3 runs in a row", "web corrected:A[a]; web ok noop", "web corrected:B[b]", "-web: no resource keeps being corrected",
		},
		"silent": {
			"for: 8m, nodes: [web, old]", "web ok; db ok; old ok; old revoked; 1m", "10m", "+web: no run for more than 8m", "web ok noop; 1m", "web uncompiled", "-web: the node ran",
		},
	}
}

func (s story) world(t *testing.T, when string) *world {
	return newWorld(t, fmt.Sprintf("rules: [{name: it, when: %s, actions: tell, %s}]", when, s.rule))
}

// tell plays a story, with something done between its parts.
func (s story) tell(w *world, between func()) {
	w.t.Helper()
	w.play(s.calm)
	w.want("it")
	between()
	w.play(s.raise)
	if strings.HasPrefix(s.rule, "for:") {
		w.pass(10 * time.Minute) // a death may have looked like an outage
	}
	w.want("it", s.raised)
	between()
	w.play(s.still)
	w.want("it", s.raised)
	if strings.HasPrefix(s.rule, "for:") {
		w.ahead.Store(0) // the bus stamps the run by the true time
	}
	w.play(s.clear)
	w.settle()
	between()
	found := w.want("it", s.raised, s.cleared)
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.told) != 2 || !w.told["tell "+found[0].ID] || !w.told["tell "+found[1].ID] {
		w.t.Errorf("the action was given %v", w.told)
	}
}

func eachKind(t *testing.T, test func(t *testing.T, when string, s story)) {
	for _, when := range kindNames() {
		t.Run(when, func(t *testing.T) {
			t.Parallel()
			test(t, when, stories()[when])
		})
	}
}

func TestEachKindFiresOnceDespiteRedeliveryAndRestarts(t *testing.T) {
	eachKind(t, func(t *testing.T, when string, s story) {
		w := s.world(t, when)
		w.copies = 2
		w.start()
		s.tell(w, func() {
			// The next reporter reads the whole record again.
			shared := w.reporters[0].shared
			w.stop()
			_, err := shared.Update(w.Ctx, sharedKey, func(c *sharedState, _ bool) (bool, error) {
				c.Place = 0
				return true, nil
			})
			bustest.Check(t, err)
			w.start()
		})
	})
}

func TestEachKindFiresOnceWithThreeReporters(t *testing.T) {
	eachKind(t, func(t *testing.T, when string, s story) {
		w := s.world(t, when)
		w.copies = 2
		for range 3 {
			w.start()
		}
		s.tell(w, func() {})
	})
}

// No alert has a message ID, so the stream's memory of those plays no part.
func TestEachKindFiresOnceWhicheverWriteAReporterDiesBefore(t *testing.T) {
	eachKind(t, func(t *testing.T, when string, s story) {
		for write, hasDied := int64(1), true; hasDied && !t.Failed(); write++ {
			t.Run(fmt.Sprint(write), func(t *testing.T) {
				w := s.world(t, when)
				w.start()
				var doomed []*reporter
				s.tell(w, func() {
					if len(doomed) < 2 {
						doomed = append(doomed, w.reporters[0])
						w.reporters[0].writesLeft.Store(write)
					}
				})
				// Beyond that there are only a silent rule's pulses.
				hasDied = (doomed[0].life.Err() != nil || doomed[1].life.Err() != nil) && write < 16
				if !hasDied && write < 5 {
					t.Errorf("an alert takes four writes, and the reporter outlived write %d", write)
				}
			})
		}
	})
}

func TestALaterFailureIsANewAlertAndALateCopyIsNot(t *testing.T) {
	w := newWorld(t, "rules: []")
	w.start()
	first := w.play("web failed:A[a]")
	w.play("web ok")
	w.publish(first)
	w.play("web failed:B[b]; web revoked; web failed:C[c]; web enrolled; web failed:D[d]")
	w.want("run-failed", "+web: A[a] failed", "-web: a run succeeded", "+web: B[b] failed", "-web: the node was revoked", "+web: D[d] failed")

	listing, err := w.reporters[0].List(w.Ctx, "", api.AlertsQuery{Nodes: []string{"w*"}, ClearedSince: time.Now().Add(-time.Hour)})
	bustest.Check(t, err)
	var got []string
	for _, a := range listing.Alerts {
		got = append(got, a.Message+"/"+a.Reason)
	}
	if want := "[D[d] failed/ B[b] failed/the node was revoked A[a] failed/a run succeeded]"; fmt.Sprint(got) != want {
		t.Errorf("listed %v, want %s", got, want)
	}
}

func TestALimitThatIsReachedOnlyBrieflyIsSeen(t *testing.T) {
	w := newWorld(t, "rules: [{name: it, when: nodes-failing, at_least: 2, within: 1h}]")
	w.start()
	w.stop()
	w.play("a failed:A[a]; b failed:A[a]; a ok")
	w.start()
	w.want("it", "+: 2 nodes failed within 1h: a and 1 more", "-: fewer nodes count than the limit")
}

func TestRulesJudgeOnlyTheirOwnTime(t *testing.T) {
	w := newWorld(t, "rules: []")
	w.play("old failed:A[a]")
	w.start()
	w.stop()
	w.play("web failed:A[a]")
	w.file = w.parse("rules: [{name: it, when: resource-failed}]")
	first, second := w.start(), w.start()
	w.want("run-failed", "+web: A[a] failed")
	w.want("it")

	w.play("db failed:A[a]")
	w.settle()
	w.play("web failed:B[b]")
	w.want("it", "+db: A[a] failed", "+web: B[b] failed")
	bustest.Check(t, first.Use(w.Ctx, w.parse("rules: [{name: it, when: resource-failed, nodes: web}]")))
	w.want("it", "+db: A[a] failed", "+web: B[b] failed", "-db: "+notCovered)
	bustest.Check(t, second.Use(w.Ctx, w.parse("rules: []")))
	w.settle()
	w.play("web failed:B[b]")
	w.want("it", "+db: A[a] failed", "+web: B[b] failed", "-db: "+notCovered, "-web: the rule was removed")
}

func TestTimeWithNoReporterIsNotSilence(t *testing.T) {
	w := newWorld(t, "rules: [{name: it, when: silent, for: 10m}]")
	w.play("before ok; gone ok; gone revoked")
	w.start()
	w.play("new enrolled; 1m")
	w.stop()
	w.ahead.Add(int64(24 * time.Hour))
	w.start()
	w.play("9m")
	w.want("it")
	w.play("2m")
	w.want("it", "+before: no run for more than 10m", "+new: no run since it enrolled, more than 10m ago")
}

func TestARunThatCrossesItsSilentAlertClearsIt(t *testing.T) {
	w := newWorld(t, "rules: [{name: it, when: silent, for: 10m}]")
	slow, quick := w.start(), w.start()
	w.play("web ok; 9m")
	// One reporter is in the middle of a round as the other judges the run, and finds nothing to clear.
	bustest.Check(t, slow.withLock(w.Ctx, func() error {
		w.play("web ok")
		if err := quick.Settle(w.Ctx); err != nil {
			return err
		}
		s := slow.subject("web")
		return slow.change(w.Ctx, s, bus.Recorded{Place: slow.place}, func(d *draft) { slow.judgeSilence(d, s, time.Now().Add(11*time.Minute)) })
	}))
	w.want("it", "+web: no run for more than 10m", "-web: the node ran")
}

func TestAReporterWithNoFileLeavesAFilesRulesInForce(t *testing.T) {
	w := newWorld(t, "rules: [{name: it, when: resource-failed, actions: tell}]")
	w.start()
	w.play("web failed:A[a]")
	w.settle()
	w.stop()
	w.file = Default(100)
	bare := w.start()
	w.play("db failed:A[a]")
	w.want("it", "+web: A[a] failed", "+db: A[a] failed")
	if len(w.told) != 2 {
		t.Errorf("the action was given %v", w.told)
	}

	// A file that adds nothing lets go of them, and then the limit of a reporter with no file counts again.
	bustest.Check(t, bare.Use(w.Ctx, w.parse("rules: []")))
	w.file = Default(1)
	w.start()
	w.play("web changed:A[a] changed:B[b]")
	w.want("too-many-changes", "+web: 2 resources changed, and the limit is 1")
}

func TestTheCompilersAlertIsKeptAndCleared(t *testing.T) {
	w := newWorld(t, "rules: [{name: exports-loop, actions: tell}]\nreports: [tell]")
	w.start()
	w.play("web loops")
	w.want(events.RuleExportsLoop, "+web: loops")
	w.play("web ok")
	w.want(events.RuleExportsLoop, "+web: loops", "-web: the node ran")
	if len(w.told) != 3 {
		t.Errorf("want two alerts and a report, got %v", w.told)
	}
}

const commonRules = `rules:
- {name: a, when: silent, for: 2h}
- {name: b, when: nodes-changing, at_least: 10%, within: 1h}
- {name: c, when: corrected-repeatedly, runs: 2, type: exec}
- {name: d, when: resource-failed}
- {name: e, when: nodes-failing, at_least: 5, within: 1h, type: service}`

func TestAReportThatChangesNothingWritesNothing(t *testing.T) {
	w := newWorld(t, commonRules)
	w.start()
	writes := func() uint64 {
		w.play("web ok; db failed:A[a]")
		w.settle()
		return w.stream("KV_BUNRAKU_ALERTS").CachedInfo().State.LastSeq
	}
	if first, second := writes(), writes(); first != second {
		t.Errorf("there were %d writes, and then %d", first, second)
	}
}

// BenchmarkAFleet times a report's way to the record and through the rules, among 10,000 nodes, without fsync.
func BenchmarkAFleet(b *testing.B) {
	const nodes = 10_000
	for _, what := range []string{"ok", "changed:A[a]", "failed:A[a]"} {
		b.Run(what, func(b *testing.B) {
			w := newWorld(b, commonRules)
			w.start()
			play := func(reports int, what string) {
				for i := range reports {
					// Settling waits only so long for a backlog.
					w.play(fmt.Sprintf("n%d %s", i%nodes, what))
					if i%500 == 499 {
						w.settle()
					}
				}
				w.settle()
			}
			play(nodes, "ok")
			b.ResetTimer()
			play(b.N, what)
		})
	}
}

func TestAnOpenAlertGivesThePresentCause(t *testing.T) {
	w := newWorld(t, "rules: []")
	r := w.start()
	w.play("web failed:A[a]; web uncompiled")
	w.want(events.RuleRunFailed, "+web: A[a] failed")
	listing, err := r.List(w.Ctx, "", api.AlertsQuery{})
	if err != nil || listing.Alerts[0].Message != "uncompiled" {
		t.Errorf("the listing is %+v, %v", listing, err)
	}
}

func TestSilenceAndAnExpiredCertificateRaiseAlertsByDefault(t *testing.T) {
	w := newWorld(t, "rules: []")
	w.start()
	w.play("web ok; web expired; web expired; 125m")
	w.want(events.RuleSilent, "+web: no run for more than 2h")
	w.play("web revoked")
	w.want(events.RuleCertificateExpired, "+web: its certificate expired on 2030-01-02; clean the node, and enrol it again", "-web: the node was revoked")
}
