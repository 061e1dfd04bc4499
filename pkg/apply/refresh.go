package apply

import (
	"context"

	"github.com/bunraku-project/bunraku/pkg/resource"
)

// signals are the reasons for a refresh that travel along the graph.
type signals uint8

const (
	// changed is a real change, which causes a refresh.
	changed signals = 1 << iota
	// wouldChange is a change that noop held back.
	wouldChange
	// withheld is a change whose refresh is left for a later run. Either it came through a container
	// that the run's tags exclude, or an interrupted batch may have made it.
	withheld
)

// canRefresh reports whether the resource can be refreshed, or might be once it has an instance.
func (n *node) canRefresh() bool {
	_, can := n.instance.(resource.Refresher)
	return can || n.lazy || n.instance == nil
}

// promiseRefreshes writes to the journal every refresh that a change at vertex would cause. It must be called before the change,
// so that a crash cannot lose them. A refresh that turns out not to be due is removed at its resource's turn.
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

// checkJournal logs the first error in writing the journal of refreshes. The run
// goes on, since it may be the run that frees a full disk.
func (r *run) checkJournal(err error) {
	if err != nil && !r.journalFailed {
		r.journalFailed = true
		r.warnIf(err, "a crash during this run could lose a refresh")
	}
}

// refresh refreshes the resource if a refresh is due, from this run or from an earlier one. If it cannot, the refresh
// stays in the journal for the next run.
func (t *turn) refresh(ctx context.Context) {
	if !t.canRefresh() {
		return
	}
	carried := t.owed.Carried(t.name)
	due := carried || t.received&changed != 0
	refresher, isRefresher := t.instance.(resource.Refresher)
	stillOwed := due || t.received&withheld != 0
	switch {
	case t.absorbed && t.isNoop(t.node):
		// The change that would make the refresh needless was not made, so any refresh that is owed stays owed.
	case t.absorbed:
		stillOwed = false
	case t.status.Skipped != "" || t.problem != nil || !isRefresher || ctx.Err() != nil:
		// The resource cannot be refreshed in this run.
	case due && !t.isNoop(t.node):
		late := t.received&changed == 0
		delivered := t.deliver(ctx, refresher, late)
		stillOwed = !delivered
	case due || t.received&wouldChange != 0:
		t.status.RefreshPending = true
		t.sent |= wouldChange
	}
	stillOwed = stillOwed || t.unfinished
	// A resource that declares noop => true collects no new refreshes for later.
	if stillOwed && (carried || t.meta.noop != "true") {
		// A noop run adds to the journal only for a real change, which a resource with noop => false can make.
		if !t.ForceNoop && (!t.Noop || t.received&(changed|withheld) != 0) {
			t.checkJournal(t.owed.Promise(t.name))
		}
	} else {
		t.checkJournal(t.owed.Settle(t.name))
	}
}

// deliver calls Refresh, records the event, and reports whether it succeeded. late is set if the cause was in an earlier run.
func (t *turn) deliver(ctx context.Context, refresher resource.Refresher, late bool) bool {
	t.promiseRefreshes(t.vertex)
	event := Event{Refresh: true, Status: EventSuccess, Message: "refreshed"}
	if late {
		event.Message = "refreshed, as an earlier run owed it"
	}
	refresh := func() error { return refresher.Refresh(ctx) }
	if err := t.act(refresh, asRefresh); err != nil {
		event.Status = EventFailure
		event.Message = "could not refresh: " + err.Error()
	}
	t.record(event)
	return event.Status == EventSuccess
}
