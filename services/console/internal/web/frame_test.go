package web

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/services/console/internal/live"
)

func TestARunWithNoEventsIsUnderWayIfItsJobSaysSo(t *testing.T) {
	stored := record{
		job:   &api.JobDetails{Job: events.Job{JobID: "job", Nodes: map[events.NodeState][]string{events.NodeRunning: {"compiling", "gone", "reported"}}}},
		runs:  []api.PastRun{{Node: "reported"}},
		nodes: map[string]*node{"gone": {NodeSummary: api.NodeSummary{LastSeen: time.Now()}}},
	}
	got := frameOf(request{Request: httptest.NewRequest(http.MethodGet, "/", nil)}, stored, &live.Board{}, time.Now())
	if got.Count != 1 || got.Running[0].Node != "compiling" || !slices.Equal(got.Job.Offline, []string{"gone"}) {
		t.Errorf("under way are %+v, and offline %q", got.Running, got.Job.Offline)
	}
}

// An agent takes minutes to count as offline, which is too long for the tests that kill real ones.
func TestARunIsUnderWayOnlyWhileItsAgentAndItsJobSaySo(t *testing.T) {
	now := time.Now()
	inJob := func(state events.NodeState) *api.JobDetails {
		return &api.JobDetails{Job: events.Job{Nodes: map[events.NodeState][]string{state: {"web1"}}}}
	}
	listed := func(isRunning bool) map[string]*node {
		return map[string]*node{"web1": {NodeSummary: api.NodeSummary{Running: isRunning}}}
	}
	for name, c := range map[string]struct {
		stored record
		silent time.Duration
		want   bool
	}{
		"a slow resource":        {stored: record{nodes: listed(true), job: inJob(events.NodeRunning)}, silent: time.Minute, want: true},
		"before its heartbeat":   {stored: record{nodes: listed(false)}, want: true},
		"with no list of nodes":  {silent: time.Minute, want: true},
		"its agent is offline":   {stored: record{nodes: listed(false)}, silent: 3 * time.Minute},
		"its job has lost it":    {stored: record{nodes: listed(true), job: inJob(events.NodeLost)}},
		"its node was purged":    {stored: record{nodes: map[string]*node{}}},
		"its report is stored":   {stored: record{isStored: map[runKey]bool{{node: "web1", runID: "a"}: true}}},
		"another node's same ID": {stored: record{isStored: map[runKey]bool{{node: "web2", runID: "a"}: true}}, want: true},
	} {
		if got := c.stored.lacks(live.Run{Node: "web1", RunID: "a", Heard: now.Add(-c.silent)}, now); got != c.want {
			t.Errorf("%s: shown is %v", name, got)
		}
	}
}
