package dispatcher

import (
	"context"
	"slices"
	"time"

	"github.com/bunraku-project/bunraku/internal/bus"
)

// maxPending is how many runs may wait for one node.
const maxPending = 100

// queues holds each node's pending runs, oldest first, under the node's name.
type queues struct {
	table bus.Table[[]bus.PendingRun]
}

// add appends a run to a node's queue, unless its job is there already.
func (q queues) add(ctx context.Context, node string, run bus.PendingRun) error {
	_, err := q.update(ctx, node, func(queue []bus.PendingRun) ([]bus.PendingRun, error) {
		if slices.ContainsFunc(queue, ofJob(run.JobID)) {
			return queue, nil
		}
		if len(queue) >= maxPending {
			return nil, bus.Refuse("%s already has %d runs pending", node, maxPending)
		}
		return append(queue, run), nil
	})
	return err
}

// remove takes a job off a node's queue, and returns what is left.
func (q queues) remove(ctx context.Context, node, jobID string) ([]bus.PendingRun, error) {
	return q.update(ctx, node, func(queue []bus.PendingRun) ([]bus.PendingRun, error) {
		return slices.DeleteFunc(queue, ofJob(jobID)), nil
	})
}

// update edits a queue, less its expired runs, by compare-and-swap.
func (q queues) update(ctx context.Context, node string, edit func([]bus.PendingRun) ([]bus.PendingRun, error)) ([]bus.PendingRun, error) {
	for {
		before, revision, err := q.table.Get(ctx, node)
		if err != nil {
			return nil, err
		}
		now := time.Now()
		live := slices.DeleteFunc(slices.Clone(before), func(run bus.PendingRun) bool { return !now.Before(run.Expires) })
		after, err := edit(live)
		if err != nil || slices.EqualFunc(before, after, func(a, b bus.PendingRun) bool { return a.JobID == b.JobID }) {
			return after, err
		}
		if swapped, err := q.table.Swap(ctx, node, after, revision); swapped || err != nil {
			return after, err
		}
	}
}

func ofJob(jobID string) func(bus.PendingRun) bool {
	return func(run bus.PendingRun) bool { return run.JobID == jobID }
}
