package dispatcher

import (
	"context"
	"errors"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/store"
)

const (
	tendInterval = 500 * time.Millisecond
	// answerTime is how long a woken node has to take an opening before the next is woken.
	answerTime = 2 * time.Second
	// stillInterval is how often the nodes of a job that has stood still for as long are woken again.
	stillInterval = 30 * time.Second
	// longestRun is how long after its job's expiry a run counts as lost, whatever its agent says.
	longestRun = 24 * time.Hour
)

// tend moves the open jobs on. Every instance does, and what they do twice is harmless.
func (s *Service) tend(ctx context.Context) {
	wakers := map[string]*waker{}
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-s.jobs.changed:
		case <-time.After(tendInterval):
		}
		open, err := s.jobs.snapshots(ctx)
		kept := make(map[string]*waker, len(open))
		for _, j := range open {
			w := wakers[j.ID]
			if w == nil {
				w = &waker{}
			}
			kept[j.ID] = w
			err = errors.Join(err, s.advance(ctx, j, w))
		}
		wakers = kept
		if err != nil && !failing && ctx.Err() == nil {
			s.bus.Log.Warn().Err(err).Msg("cannot move the jobs on; will keep trying")
		}
		failing = err != nil
	}
}

func (s *Service) advance(ctx context.Context, j snapshot, w *waker) error {
	now := time.Now()
	w.observe(j.States, now)
	switch {
	case j.Closed:
	case j.ended():
		// The other instances wait, so that the end is as a rule announced once.
		if j.endedHere || now.Sub(w.moved) >= answerTime {
			return s.close(ctx, j)
		}
	case !j.overdue(j.job, now):
		for _, place := range w.due(j, now) {
			// The server drops the wake of a node that is offline. It asks when it is back.
			if err := s.conn.Publish(api.WakeSubject(j.Request.Nodes[place]), nil); err != nil {
				return err
			}
		}
	case now.Sub(w.settled) >= answerTime:
		w.settled = now
		return s.settle(ctx, j, now)
	}
	return nil
}

// settle gives up on the nodes of an overdue job that have not begun, or have gone silent.
func (s *Service) settle(ctx context.Context, j snapshot, now time.Time) error {
	var silent []int
	for place, node := range j.Request.Nodes {
		if j.States[place] != running {
			continue
		}
		heard, _, err := s.presence.Get(ctx, node)
		// A node that is there mends its row with its next heartbeat.
		if err != nil && !store.IsUnreadable(err) {
			return err
		}
		// After an outage of the services, every node looks silent until it has called again.
		if !heard.online(now) && now.Sub(s.started) > silence || now.Sub(j.Expires) > longestRun {
			silent = append(silent, place)
		}
	}
	_, err := s.jobs.update(ctx, j.ID, func(j snapshot, r *rollout) {
		r.expire(j.job, now)
		for _, place := range silent {
			if r.States[place] == running {
				r.set(place, lost)
			}
		}
	})
	return err
}

// close records the end before it marks it, so that a crash between repeats the event.
func (s *Service) close(ctx context.Context, j snapshot) error {
	if err := s.bus.Announce(ctx, events.TypeJobFinished, "", api.Run{JobID: j.ID}, "", j.describe(j.job)); err != nil {
		return err
	}
	if err := s.settleHold(ctx, j); err != nil {
		return err
	}
	if _, err := s.jobs.update(ctx, j.ID, func(_ snapshot, r *rollout) { r.Closed = true }); err != nil {
		return err
	}
	s.bus.Log.Info().Str("job", j.ID).Str("state", string(j.state())).Msg("finished a job")
	return s.jobs.follower.CatchUp(ctx)
}
