package dispatcher

import "time"

// maxInvited bounds the nodes of a job that have been woken and have yet to answer, so that
// a large job starts as fast as the services can take it, and does not fall on them in one instant.
const maxInvited = 256

// waker chooses whom to wake for one job. It goes through the nodes once, in order, waking
// no more than can start. From then on it goes through all that are left, at intervals.
type waker struct {
	// next is the first node that has not been woken.
	next int
	// The nodes from again to until are still to be woken in a later round.
	again, until int
	// invited are the nodes that were woken lately, and when.
	invited map[int]time.Time
	// states are the rollout's, as they have been since moved.
	states                string
	moved, woken, settled time.Time
}

func (w *waker) observe(states string, now time.Time) {
	if w.states != states {
		w.states, w.moved = states, now
	}
}

// due returns the nodes to wake now.
func (w *waker) due(j snapshot, now time.Time) (places []int) {
	if w.invited == nil {
		w.invited = map[int]time.Time{}
	}
	for place, when := range w.invited {
		if j.States[place] != waiting || now.Sub(when) >= answerTime {
			delete(w.invited, place)
		}
	}
	invite := func(place int) {
		if j.States[place] == waiting {
			places, w.invited[place], w.woken = append(places, place), now, now
		}
	}
	free, limit := j.openings(j.job)
	for ; w.next < limit && len(w.invited) < min(free, maxInvited); w.next++ {
		invite(w.next)
	}
	if w.next < limit || free == 0 {
		return places
	}
	interval := answerTime
	if now.Sub(w.moved) > stillInterval {
		interval = stillInterval
	}
	if w.again == w.until && now.Sub(w.woken) >= interval {
		w.again, w.until = 0, limit
	}
	for ; w.again < w.until && len(w.invited) < maxInvited; w.again++ {
		invite(w.again)
	}
	return places
}
