package apply

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/bunraku-project/bunraku/pkg/apply/internal/graph"
	"github.com/bunraku-project/bunraku/pkg/apply/internal/state"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// edgeState is the state that passes along the edges of the graph, from a resource to those that come after it.
type edgeState struct {
	// failed is a resource, earlier on some path, that failed.
	failed  *node
	signals signals
}

// walker applies the resources in the order of the graph.
type walker struct {
	*run
	queue *graph.Walk
	// arrivals has, for each vertex, the state that has reached it from the vertices before it.
	arrivals []edgeState
	// promised marks the vertices whose refresh is already in the journal. For a container, that means the refreshes of every resource to
	// which it passes a refresh.
	promised []bool
}

// walk gives every resource its turn, even after ctx ends, so that each has an outcome and no refresh is lost.
func (r *run) walk(ctx context.Context) {
	size := len(r.order.byVertex)
	queue := r.order.Walk()
	w := &walker{run: r, queue: queue, arrivals: make([]edgeState, size), promised: make([]bool, size)}
	var postponed []int
	// A resource whose provider lacks something is postponed, since another resource may install
	// it. Once a whole pass makes no progress, such resources fail.
	mayPostpone := true
	for {
		progress := false
		for vertex, found := queue.Next(); found; vertex, found = queue.Next() {
			departure, done := w.visit(ctx, vertex, mayPostpone)
			if !done {
				postponed = append(postponed, vertex)
				continue
			}
			for _, edge := range r.order.Out(vertex) {
				next := &w.arrivals[edge.To]
				if next.failed == nil {
					next.failed = departure.failed
				}
				if edge.Refresh {
					next.signals |= departure.signals
				}
			}
			queue.Done(vertex)
			progress = true
		}
		if len(postponed) == 0 {
			return
		}
		for _, vertex := range postponed {
			queue.Retry(vertex)
		}
		postponed = nil
		mayPostpone = progress
	}
}

// visit applies the resource at a vertex, and returns the state to pass to the vertices after it. done is false if it was postponed.
func (w *walker) visit(ctx context.Context, vertex int, mayPostpone bool) (departure edgeState, done bool) {
	n := w.order.byVertex[vertex]
	arrived := w.arrivals[vertex]
	if n.isContainer() {
		if arrived.signals&changed != 0 && w.excludedByTags(n) != "" {
			arrived.signals &^= changed
			arrived.signals |= withheld
		}
		return arrived, true
	}
	w.recorder.setCurrent(n)
	defer w.recorder.setCurrent(nil)
	t := &turn{walker: w, node: n, vertex: vertex, received: arrived.signals}
	var skipped string
	// A batched resource is never skipped: its change may already have been made, and must be reported.
	if !n.batched {
		skipped = w.whySkip(ctx, n, arrived.failed)
	}
	if skipped == "" && !n.batched {
		if n.lazy {
			n.problem = w.catchPanic(func() error { return w.declareLate(ctx, n) })
		}
		if conditional, ok := n.instance.(resource.Conditional); ok && n.problem == nil {
			missing := w.catchPanic(func() error { return conditional.Suitable(ctx) })
			if missing != nil && mayPostpone {
				return edgeState{}, false
			}
			n.problem = missing
			t.unsuitable = missing != nil
		}
	}
	t.applyResource(ctx, skipped)
	departure = edgeState{failed: arrived.failed, signals: t.sent}
	if t.failed {
		departure.failed = n
		if n.batched && ctx.Err() != nil {
			// The interrupted batch may have half installed it, and the next run may finish that
			// with no event for this resource. So its refreshes are kept.
			departure.signals |= withheld
		}
	}
	return departure, true
}

const (
	interrupted = "the run was interrupted"
	dependsOn   = "it depends on "
)

// whySkip returns the reason to skip n, or "" if there is none. failed is a resource that n depends on and that failed, or nil.
func (r *run) whySkip(ctx context.Context, n, failed *node) string {
	if ctx.Err() != nil {
		return interrupted
	}
	if r.stopped != "" {
		return r.stopped
	}
	if reason := r.excludedByTags(n); reason != "" {
		return reason
	}
	if n.meta.schedule != nil && !r.IgnoreSchedules && !n.meta.schedule.Due(r.lastChecked(n), time.Now()) {
		return "it is not due by the schedule " + n.meta.scheduleName
	}
	if failed != nil {
		return dependencyFailed(failed)
	}
	return ""
}

func dependencyFailed(failed *node) string { return dependsOn + failed.name + ", which failed" }

func (n *node) checkedKey() state.Key { return state.Key{Resource: n.name, Name: "checked"} }

// lastChecked returns when a resource with a schedule was last applied, or the zero time if it never was.
func (r *run) lastChecked(n *node) time.Time {
	text, found := r.known.Get(n.checkedKey())
	if seconds, err := strconv.ParseInt(text, 10, 64); found && err == nil {
		return time.Unix(seconds, 0)
	}
	return time.Time{}
}

// declareLate resolves the Deferred values of a resource at its turn, and declares it again with them.
func (r *run) declareLate(ctx context.Context, n *node) error {
	n.instance = nil
	if err := r.resolveDeferred(ctx, n, resolveAll); err != nil {
		return err
	}
	if err := r.declare(ctx, n); err != nil {
		return err
	}
	if _, generates := n.instance.(resource.Generator); generates {
		return fmt.Errorf("a %s generates resources, so its Deferred values must be resolved before the run", n.resourceType.Schema.Name)
	}
	return n.problem
}
