package dispatcher

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

// judgeByName plays the compilers. A node's verdict is what follows the dash in its name.
func (f *fixture) judgeByName(before func(nodes []string)) {
	compiler := f.Service("compiler")
	api.CompareCatalogs.Handle(compiler.Server, callsPerStep, func(_ context.Context, _ string, nodes []string) (verdicts []api.Verdict, _ error) {
		before(nodes)
		for _, node := range nodes {
			_, verdict, _ := strings.Cut(node, "-")
			verdicts = append(verdicts, api.Verdict(verdict))
		}
		return verdicts, nil
	})
	bustest.Check(f.t, compiler.Ready())
}

func TestAComparisonOfThousandsOutlivesItsDispatcher(t *testing.T) {
	f := setUp(t, 0)
	nodes := []string{"a-differs"}
	for i := range 3000 {
		nodes = append(nodes, fmt.Sprintf("n%d-same", i))
	}
	nodes = append(nodes, "b-fails", "c-unknown", "d-newer")
	reached, release := make(chan struct{}, 2), make(chan struct{})
	f.judgeByName(func(some []string) {
		if slices.Contains(some, "n1000-same") {
			reached <- struct{}{}
			<-release
		}
	})
	accepted := f.request(events.RunRequest{Nodes: nodes, Changed: true, Canary: 1})
	<-reached
	job, err := f.client.Job(f.Ctx, accepted.JobID)
	bustest.Check(t, err)
	if c := job.Comparison; len(accepted.Nodes) > 0 || job.State != events.JobRunning || c.Done || c.Nodes != 3004 || c.Differ != 1 || c.Same < 900 {
		t.Errorf("half way: %+v, %+v", job, c)
	}
	if run := f.next("a-differs", "", ""); run.JobID != "" {
		t.Error("a node was given a run before the canaries were chosen")
	}

	f.service.Stop()
	close(release)
	f.start(0)
	_, err = f.service.comparisons.Update(f.Ctx, job.JobID, func(c *comparison, _ bool) (bool, error) {
		c.Moved = c.Moved.Add(-leaseTime)
		return true, nil
	})
	bustest.Check(t, err)
	begun := last[events.JobAccepted](f, events.TypeJobAccepted)
	const want = "[a-differs b-fails c-unknown d-newer] [a-differs] {true 3004 3000 1 1 2 [b-fails] [c-unknown d-newer]}"
	if got := fmt.Sprint(begun.Nodes, begun.Canaries, *begun.Comparison); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAComparisonThatNoCompilerAnswersEndsWithItsJob(t *testing.T) {
	f := setUp(t, 0)
	_, err := f.client.CancelJob(f.Ctx, f.request(events.RunRequest{Nodes: []string{"web"}, Changed: true}).JobID)
	bustest.Check(t, err)
	f.wantEnd("cancelled map[skipped:[web]] cancelled by client")

	f = setUp(t, 100*time.Millisecond)
	f.request(events.RunRequest{Nodes: []string{"web"}, Changed: true})
	f.wantEnd("incomplete map[unanswered:[web]]")
}
