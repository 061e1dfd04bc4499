package apply

import (
	"context"

	"github.com/bunraku-project/bunraku/pkg/resource"
)

// maxBatchSize limits the work of looking ahead, and the length of a command line.
const maxBatchSize = 100

// offerBatch offers the resources that come next to the current one, which may make their changes together with its own.
// The refreshes that those changes will cause are written to the journal now, before any is made.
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
		t.batched = true
		next[i].batched = true
		t.promiseRefreshes(next[i].entry)
	}
}

// canBatch reports whether the resource can be part of a batch. A resource that expands cannot, because the resources that it adds must be
// applied before the next one.
func (n *node) canBatch() bool {
	_, batches := n.instance.(resource.Batcher)
	_, expands := n.instance.(resource.Expander)
	return batches && !expands
}

// lookAhead returns the resources that the walk will reach next. It stops at the first that cannot be in a batch with this one.
func (t *turn) lookAhead(ctx context.Context) (next []*node) {
	queue := t.queue.Clone()
	// barred holds the vertices that depend on a failed resource or on a resource of the batch.
	barred := map[int]bool{}
	// pass moves past a vertex. If bars is set, the vertices straight after it are barred.
	pass := func(vertex int, bars bool) {
		for _, edge := range t.order.Out(vertex) {
			barred[edge.To] = barred[edge.To] || bars
		}
		queue.Done(vertex)
	}
	pass(t.vertex, true)
	for vertex, found := queue.Next(); found && len(next) < maxBatchSize; vertex, found = queue.Next() {
		n := t.order.byVertex[vertex]
		isBarred := barred[vertex] || t.arrivals[vertex].failed != nil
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

// mayShareWith reports whether n is of the same type, and is sure to be applied. A resource with a
// schedule or an audit is left out, because its outcome depends on when it is read.
func (t *turn) mayShareWith(ctx context.Context, n *node) bool {
	if n.resourceType != t.resourceType || !n.canBatch() || n.batched {
		return false
	}
	if n.lazy || n.problem != nil {
		return false
	}
	if n.meta.schedule != nil || len(n.meta.audit) > 0 {
		return false
	}
	if t.isNoop(n) || t.whySkip(ctx, n, nil) != "" {
		return false
	}
	conditional, ok := n.instance.(resource.Conditional)
	if !ok {
		return true
	}
	missing := t.catchPanic(func() error { return conditional.Suitable(ctx) })
	return missing == nil
}
