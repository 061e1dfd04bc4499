package dispatcher

import "time"

// maxWoken bounds the nodes of a job that have been woken and have yet to answer. So a large job starts as fast as the
// services can take it, and its nodes do not all call at once.
const maxWoken = 256

// waker chooses whom to wake for one job. It goes through the nodes once, in order, waking no more than can start. From then on it goes
// through the remaining nodes, at intervals.
type waker struct {
	// next is the first node that has not been woken.
	next int
	// The nodes from index again up to until are still to be woken in the present pass over the remaining nodes.
	again, until int
	// wokenAt has the nodes that were woken lately, and when.
	wokenAt map[int]time.Time
	// states is a copy of the rollout's States, and moved is when they last changed. woken is when a node was last woken, and settled when
	// the job was last checked for silent nodes.
	states                string
	moved, woken, settled time.Time
}

func (w *waker) observe(states string, now time.Time) {
	if w.states != states {
		w.states = states
		w.moved = now
	}
}

// due returns the nodes to wake now, which are no more than allowed.
func (w *waker) due(j snapshot, now time.Time, allowed int) (indexes []int) {
	if w.wokenAt == nil {
		w.wokenAt = map[int]time.Time{}
	}
	for index, when := range w.wokenAt {
		if j.States[index] != waiting || now.Sub(when) >= wakeTimeout {
			delete(w.wokenAt, index)
		}
	}
	wake := func(index int) {
		if j.States[index] == waiting {
			indexes = append(indexes, index)
			w.wokenAt[index] = now
			w.woken = now
		}
	}
	free, limit := j.freeSlots(j.job)
	mayWakeMore := func(maxUnanswered int) bool { return len(w.wokenAt) < maxUnanswered && len(indexes) < allowed }
	for w.next < limit && mayWakeMore(min(free, maxWoken)) {
		wake(w.next)
		w.next++
	}
	if w.next < limit || free == 0 {
		return indexes
	}
	// Every node that may start has been woken once. The nodes that still wait are woken again, in passes.
	interval := wakeTimeout
	if now.Sub(w.moved) > stalledInterval {
		interval = stalledInterval
	}
	if w.again == w.until && now.Sub(w.woken) >= interval {
		w.again = 0
		w.until = limit
	}
	for w.again < w.until && mayWakeMore(maxWoken) {
		wake(w.again)
		w.again++
	}
	return indexes
}
