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

// arrival is what reaches a vertex from those before it, or leaves it for those after.
type arrival struct {
	// failed is a resource, earlier on some path, that failed.
	failed  *node
	signals signals
}

// walker takes each vertex in turn.
type walker struct {
	*run
	queue    *graph.Walk
	arrivals []arrival
	// promised marks the vertices whose refresh, or that of all they pass it to, is in the journal.
	promised []bool
}

// walk gives every resource its turn, even after ctx ends, so that each has an outcome and no refresh is lost.
func (r *run) walk(ctx context.Context) {
	size := len(r.order.byVertex)
	queue := r.order.Walk()
	w := &walker{run: r, queue: queue, arrivals: make([]arrival, size), promised: make([]bool, size)}
	var postponed []int
	// Resources wait for their providers for as long as something else gets done.
	for mayPostpone := true; ; {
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
		postponed, mayPostpone = nil, progress
	}
}

func (w *walker) visit(ctx context.Context, vertex int, mayPostpone bool) (departure arrival, done bool) {
	n, arrived := w.order.byVertex[vertex], w.arrivals[vertex]
	if n.isContainer() {
		if arrived.signals&changed != 0 && w.excludedByTags(n) != "" {
			arrived.signals = arrived.signals&^changed | withheld
		}
		return arrived, true
	}
	w.recorder.attend(n)
	defer w.recorder.attend(nil)
	t := &turn{walker: w, node: n, vertex: vertex, received: arrived.signals}
	var skipped string
	// The change of one that is batched may have been made already, so nothing may keep it from being reported.
	if !n.batched {
		skipped = w.whySkip(ctx, n, arrived.failed)
	}
	if skipped == "" && !n.batched {
		if n.lazy {
			n.problem = w.guard(func() error { return w.declareLate(ctx, n) })
		}
		if conditional, ok := n.instance.(resource.Conditional); ok && n.problem == nil {
			missing := w.guard(func() error { return conditional.Suitable(ctx) })
			if missing != nil && mayPostpone {
				return arrival{}, false
			}
			n.problem, t.unsuitable = missing, missing != nil
		}
	}
	t.take(ctx, skipped)
	departure = arrival{failed: arrived.failed, signals: t.sent}
	if t.failed {
		departure.failed = n
		if n.batched && ctx.Err() != nil {
			// The batch may have left it half done, for another resource of the next run to finish unseen.
			departure.signals |= withheld
		}
	}
	return departure, true
}

const (
	interrupted = "the run was interrupted"
	dependsOn   = "it depends on "
)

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

func (r *run) lastChecked(n *node) time.Time {
	text, found := r.known.Get(n.checkedKey())
	if seconds, err := strconv.ParseInt(text, 10, 64); found && err == nil {
		return time.Unix(seconds, 0)
	}
	return time.Time{}
}

func (r *run) declareLate(ctx context.Context, n *node) error {
	n.instance = nil
	if err := r.resolveDeferred(ctx, n, false); err != nil {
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
