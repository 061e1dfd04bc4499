package apply

import (
	"context"

	"github.com/bunraku-project/bunraku/pkg/resource"
)

// signals are the reasons for a refresh that travel along the graph.
type signals uint8

const (
	// changed calls for a refresh.
	changed signals = 1 << iota
	// wouldChange is a change that noop held back.
	wouldChange
	// withheld is a change that passed a container which the run's tags leave out, or that an interrupted batch may have made. It is owed to a later run.
	withheld
)

func (n *node) canRefresh() bool {
	_, can := n.instance.(resource.Refresher)
	return can || n.lazy || n.instance == nil
}

// promiseRefreshes puts in the journal every refresh that a change at vertex
// would cause. It must come before the change. Those that turn out not to be
// due are struck off at their turn.
func (w *walker) promiseRefreshes(vertex int) {
	var due []string
	for stack := []int{vertex}; len(stack) > 0; {
		from := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		for _, edge := range w.order.Out(from) {
			if !edge.Refresh || w.promised[edge.To] {
				continue
			}
			w.promised[edge.To] = true
			if n := w.order.byVertex[edge.To]; n.isContainer() {
				stack = append(stack, edge.To)
			} else if n.canRefresh() {
				due = append(due, n.name)
			}
		}
	}
	w.checkJournal(w.owed.Promise(due...))
}

// checkJournal lets the run go on, since it may be the one that frees the disk.
func (r *run) checkJournal(err error) {
	if err != nil && !r.journalFailed {
		r.journalFailed = true
		r.warnIf(err, "a crash during this run could lose a refresh")
	}
}

// refresh delivers the refresh that the resource is due, or leaves it owed.
func (t *turn) refresh(ctx context.Context) {
	if !t.canRefresh() {
		return
	}
	carried := t.owed.Carried(t.name)
	due := carried || t.received&changed != 0
	refresher, ready := t.instance.(resource.Refresher)
	stillOwed := due || t.received&withheld != 0
	switch {
	case t.absorbed && t.isNoop(t.node):
	case t.absorbed:
		stillOwed = false
	case t.status.Skipped != "" || t.problem != nil || !ready || ctx.Err() != nil:
	case due && !t.isNoop(t.node):
		stillOwed = !t.deliver(ctx, refresher, t.received&changed == 0)
	case due || t.received&wouldChange != 0:
		t.status.RefreshPending = true
		t.sent |= wouldChange
	}
	stillOwed = stillOwed || t.unfinished
	// A resource that declares noop is not meant to act on what happens meanwhile.
	if stillOwed && (carried || t.meta.noop != "true") {
		if !t.ForceNoop && (!t.Noop || t.received&(changed|withheld) != 0) {
			t.checkJournal(t.owed.Promise(t.name))
		}
	} else {
		t.checkJournal(t.owed.Settle(t.name))
	}
}

func (t *turn) deliver(ctx context.Context, refresher resource.Refresher, late bool) bool {
	t.promiseRefreshes(t.vertex)
	event := Event{Refresh: true, Status: EventSuccess, Message: "refreshed"}
	if late {
		event.Message = "refreshed, as an earlier run owed it"
	}
	if err := t.act(func() error { return refresher.Refresh(ctx) }, true); err != nil {
		event.Status, event.Message = EventFailure, "could not refresh: "+err.Error()
	}
	t.record(event)
	return event.Status == EventSuccess
}
