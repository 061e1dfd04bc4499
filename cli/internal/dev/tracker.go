package dev

import (
	"context"
	"slices"

	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/events"
)

// trackerBacklog is how many messages may wait. It is far more than needed, since each pending run causes only two.
const trackerBacklog = 1 << 18

// Tracker finds out when none of a system's nodes has a run pending. It has its own subscriptions, since the display's may fall
// behind and lose the event that it waits for.
type Tracker struct {
	messages chan *nats.Msg
	nodes    map[string]bool
	// reported has a key for each known run, and says whether its report has come.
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
	for _, kind := range []events.Type{events.TypeRunRequested, events.TypeReportStored, events.TypeJobFinished} {
		if _, err := conn.ChanSubscribe(events.RecordSubject(kind, ">"), t.messages); err != nil {
			return nil, err
		}
	}
	return t, conn.Flush()
}

// Wait returns once the job and all other known jobs have reported and no more runs are due, or when ctx ends. It
// reports whether every run finished without failing. It calls requestDue to start the runs that are due. requestDue
// returns, by job ID, the nodes that each job waits for.
func (t *Tracker) Wait(
	ctx context.Context,
	job events.JobAccepted,
	requestDue func(context.Context) (map[string][]string, error),
) (succeeded bool, err error) {
	for _, node := range job.Nodes {
		t.expect(jobOnNode{job: job.JobID, node: node})
	}
	succeeded = true
	for {
		if t.pending == 0 {
			jobs, err := requestDue(ctx)
			if err != nil && ctx.Err() == nil {
				return false, err
			}
			// A job ends a moment after its last report, and only then can its nodes be due again.
			if err == nil {
				isAnyJobOpen := t.expectJobs(jobs)
				if !isAnyJobOpen && t.pending == 0 && len(t.messages) == 0 {
					return succeeded, nil
				}
			}
		}
		select {
		case <-ctx.Done():
			return false, nil
		case msg := <-t.messages:
			status := t.observe(msg)
			succeeded = succeeded && status != events.StatusFailed
		}
	}
}

// expectJobs reports whether at least one of the jobs waits only for nodes of this system, and so is sure to end.
func (t *Tracker) expectJobs(jobs map[string][]string) (willEnd bool) {
	isForeign := func(node string) bool { return !t.nodes[node] }
	for job, nodes := range jobs {
		if !slices.ContainsFunc(nodes, isForeign) {
			willEnd = true
			continue
		}
		for _, node := range nodes {
			if t.nodes[node] {
				t.expect(jobOnNode{job: job, node: node})
			}
		}
	}
	return willEnd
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
	// The display logs malformed events. Runs of other nodes are ignored, since they may never happen.
	if err != nil || e.JobID == "" || !t.nodes[e.Node] {
		return ""
	}
	var result events.RunFinished
	if e.DataAs(&result) != nil {
		return ""
	}
	run := jobOnNode{job: e.JobID, node: e.Node}
	t.expect(run)
	if e.Type != events.TypeReportStored || t.reported[run] {
		return ""
	}
	t.reported[run] = true
	t.pending--
	return result.Status
}
