package apply

import (
	"context"

	"github.com/bunraku-project/bunraku/pkg/resource"
)

// mostOffered bounds the work of looking ahead, and the length of a command line.
const mostOffered = 100

// offerBatch lets the coming change take along those of the resources that are next, and puts their refreshes in the journal.
func (t *turn) offerBatch(ctx context.Context) {
	if t.NoBatches || t.batched || t.unplanned || !t.canBatch() {
		return
	}
	next := t.lookAhead(ctx)
	if len(next) == 0 {
		return
	}
	instances := make([]resource.Instance, len(next))
	for i, n := range next {
		instances[i] = n.instance
	}
	for _, i := range t.instance.(resource.Batcher).Batch(ctx, instances) {
		t.batched, next[i].batched = true, true
		t.promiseRefreshes(next[i].entry)
	}
}

// canBatch is false for a resource that expands, since what it finds would come between it and the next.
func (n *node) canBatch() bool {
	_, batches := n.instance.(resource.Batcher)
	_, expands := n.instance.(resource.Expander)
	return batches && !expands
}

// lookAhead returns the resources that the walk will come to next, for as long as they may share a step with this one.
func (t *turn) lookAhead(ctx context.Context) (next []*node) {
	queue := t.queue.Clone()
	// barred holds the vertices that come after a failure, or after a resource of the batch.
	barred := map[int]bool{}
	pass := func(vertex int, bars bool) {
		for _, edge := range t.order.Out(vertex) {
			barred[edge.To] = barred[edge.To] || bars
		}
		queue.Done(vertex)
	}
	pass(t.vertex, true)
	for vertex, found := queue.Next(); found && len(next) < mostOffered; vertex, found = queue.Next() {
		n, isBarred := t.order.byVertex[vertex], barred[vertex] || t.arrivals[vertex].failed != nil
		if !n.isContainer() {
			if isBarred || !t.mayShareWith(ctx, n) {
				break
			}
			next = append(next, n)
		}
		pass(vertex, isBarred || !n.isContainer())
	}
	return next
}

// mayShareWith reports whether n is sure to be applied. What a schedule or an audit finds depends on when it looks.
func (t *turn) mayShareWith(ctx context.Context, n *node) bool {
	if n.resourceType != t.resourceType || !n.canBatch() || n.batched || n.lazy || n.problem != nil ||
		n.meta.schedule != nil || len(n.meta.audit) > 0 || t.isNoop(n) || t.whySkip(ctx, n, nil) != "" {
		return false
	}
	conditional, ok := n.instance.(resource.Conditional)
	return !ok || t.guard(func() error { return conditional.Suitable(ctx) }) == nil
}
