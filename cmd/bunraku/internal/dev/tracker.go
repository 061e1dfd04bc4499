package dev

import (
	"github.com/bunraku-project/bunraku/events"
)

// Tracker follows events to tell when none of a system's nodes has a run pending.
type Tracker struct {
	nodes map[string]bool
	// reported holds each run that is known of, and whether its report has come.
	reported map[jobOnNode]bool
	pending  int
	failed   bool
}

type jobOnNode struct{ job, node string }

// NewTracker returns a tracker of some nodes. Runs of others would wait for ever.
func NewTracker(nodes []string) *Tracker {
	t := &Tracker{nodes: map[string]bool{}, reported: map[jobOnNode]bool{}}
	for _, node := range nodes {
		t.nodes[node] = true
	}
	return t
}

// Expect notes that a job has been accepted for a node.
func (t *Tracker) Expect(job, node string) {
	if _, known := t.reported[jobOnNode{job, node}]; !known && t.nodes[node] {
		t.reported[jobOnNode{job, node}] = false
		t.pending++
	}
}

// Observe takes note of an event.
func (t *Tracker) Observe(e events.Event) {
	if !t.nodes[e.Node] || e.Type != events.TypeRunRequested && e.Type != events.TypeReportStored {
		return
	}
	t.Expect(e.JobID, e.Node)
	if run := (jobOnNode{e.JobID, e.Node}); e.Type == events.TypeReportStored && !t.reported[run] {
		t.reported[run] = true
		t.pending--
		var result events.RunFinished
		t.failed = t.failed || e.DataAs(&result) != nil || result.Status == events.StatusFailed
	}
}

// Idle reports whether every run that is known of has been reported.
func (t *Tracker) Idle() bool { return t.pending == 0 }

// Failed reports whether any run has failed.
func (t *Tracker) Failed() bool { return t.failed }
