package dispatcher

import "time"

// waker chooses whom to wake for one job. It goes through the nodes once, in order, waking
// no more than can start. From then on it wakes all that are left, at intervals.
type waker struct {
	// next is the first node that has not been woken.
	next int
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
	free, limit := j.openings(j.job)
	for ; w.next < limit && len(w.invited) < free; w.next++ {
		if j.States[w.next] == waiting {
			places, w.invited[w.next], w.woken = append(places, w.next), now, now
		}
	}
	interval := answerTime
	if now.Sub(w.moved) > stillInterval {
		interval = stillInterval
	}
	if w.next < limit || free == 0 || now.Sub(w.woken) < interval {
		return places
	}
	w.woken = now
	for place := range limit {
		if j.States[place] == waiting {
			places = append(places, place)
		}
	}
	return places
}
