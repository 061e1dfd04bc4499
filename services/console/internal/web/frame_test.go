package web

import (
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/services/console/internal/live"
)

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
