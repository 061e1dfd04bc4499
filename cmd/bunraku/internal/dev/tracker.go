package dev

import (
	"context"

	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/events"
)

// trackerBacklog is far more than the two messages of each run that can be pending.
const trackerBacklog = 1 << 18

// Tracker tells when none of a system's nodes has a run pending. It subscribes by
// itself, since a view that falls behind loses events, and it would wait for ever.
type Tracker struct {
	messages chan *nats.Msg
	nodes    map[string]bool
	// reported holds each run that is known of, and whether its report has come.
	reported map[jobOnNode]bool
	pending  int
}

type jobOnNode struct{ job, node string }

// Track follows some nodes for as long as the connection lasts.
func Track(conn *nats.Conn, nodes []string) (*Tracker, error) {
	t := &Tracker{messages: make(chan *nats.Msg, trackerBacklog), nodes: map[string]bool{}, reported: map[jobOnNode]bool{}}
	for _, node := range nodes {
		t.nodes[node] = true
	}
	for _, kind := range []events.Type{events.TypeRunRequested, events.TypeReportStored} {
		if _, err := conn.ChanSubscribe(events.RecordSubject(kind, ">"), t.messages); err != nil {
			return nil, err
		}
	}
	return t, conn.Flush()
}

// Wait returns when a job, and every other that is known of by then, has been
// reported, or when ctx ends. It reports whether all were, and none failed.
func (t *Tracker) Wait(ctx context.Context, job events.JobAccepted) (succeeded bool) {
	for _, node := range job.Nodes {
		t.expect(jobOnNode{job.JobID, node})
	}
	succeeded = true
	for t.pending > 0 {
		select {
		case <-ctx.Done():
			return false
		case msg := <-t.messages:
			succeeded = t.observe(msg) != events.StatusFailed && succeeded
		}
	}
	return succeeded
}

func (t *Tracker) expect(run jobOnNode) {
	if _, known := t.reported[run]; !known {
		t.reported[run] = false
		t.pending++
	}
}

// observe returns the status of the run that a message ends, if it ends one.
func (t *Tracker) observe(msg *nats.Msg) events.Status {
	e, err := events.DecodeMessage(msg.Subject, msg.Data)
	var result events.RunFinished
	// The view logs what is malformed. Runs of other nodes would wait for ever.
	if err != nil || e.JobID == "" || !t.nodes[e.Node] || e.DataAs(&result) != nil {
		return ""
	}
	run := jobOnNode{e.JobID, e.Node}
	t.expect(run)
	if e.Type != events.TypeReportStored || t.reported[run] {
		return ""
	}
	t.reported[run] = true
	t.pending--
	return result.Status
}
