package dev

import (
	"context"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

type stopFunc func()

func (f stopFunc) Stop() { f() }

func TestAnAgentThatIsSlowToStopDelaysNoOther(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	// Each of the two agents ends only when the other has been told to.
	meet := make(chan struct{})
	agent := stopFunc(func() {
		select {
		case meet <- struct{}{}:
		case <-meet:
		case <-ctx.Done():
			t.Error("one agent ran on while the other was stopping")
		}
	})
	(&System{agents: []stopper{agent, agent}}).Stop()
}

func TestTheTrackerWaitsForEveryJobOfItsNodes(t *testing.T) {
	b := bustest.Start(t)
	service := b.Service("test")
	for _, last := range []events.Status{events.StatusChanged, events.StatusFailed} {
		tracker, err := Track(b.Connect("dev"), []string{"web"})
		bustest.Check(t, err)
		announce := func(kind events.Type, node, job string, payload any) {
			bustest.Check(t, service.Announce(b.Ctx, kind, node, api.Run{JobID: job}, string(last), payload))
		}
		announce(events.TypeRunRequested, "stranger", "never", events.RunRequest{})
		announce(events.TypeRunRequested, "web", "malformed", 7)
		announce(events.TypeRunRequested, "web", "second", events.RunRequest{})
		announce(events.TypeReportStored, "web", "first", events.RunFinished{Status: events.StatusUnchanged})
		announce(events.TypeReportStored, "web", "second", events.RunFinished{Status: last})
		// Jobs for exports are waited for too, but not one that a stranger would keep open.
		due := []map[string][]string{{"third": {"web"}}, {"never": {"stranger"}}}
		succeeded, err := tracker.Wait(b.Ctx, events.JobAccepted{JobID: "first", Nodes: []string{"web"}}, func(context.Context) (map[string][]string, error) {
			jobs := due[0]
			if due = due[1:]; len(due) > 0 {
				announce(events.TypeJobFinished, "", "third", events.Job{})
			}
			return jobs, nil
		})
		if err != nil || len(due) > 0 {
			t.Errorf("%d jobs were not waited for, %v", len(due), err)
		}
		if succeeded != (last != events.StatusFailed) || b.Ctx.Err() != nil {
			t.Errorf("after a run that %s: succeeded is %t, %v", last, succeeded, b.Ctx.Err())
		}
	}
}
