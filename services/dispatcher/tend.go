package dispatcher

import (
	"context"
	"errors"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
)

const (
	// advanceInterval is how often the open jobs are looked at if none has changed.
	advanceInterval = 500 * time.Millisecond
	// wakeTimeout is how long a woken node has to take a free slot before the next node is woken.
	wakeTimeout = 2 * time.Second
	// Once a job has made no progress for stalledInterval, its nodes are woken again only that often.
	stalledInterval = 30 * time.Second
	// longestRun is how long after its job's expiry a run counts as lost, whatever its agent says.
	longestRun = 24 * time.Hour
)

// keepAdvancingJobs wakes the nodes of open jobs, and ends the jobs that are over. Every instance does this, and it is
// harmless if two do the same work.
func (s *Service) keepAdvancingJobs(ctx context.Context) {
	wakers := map[string]*waker{}
	// Only the first failure in a row is logged.
	failing := false
	for {
		wait := advanceInterval
		if s.pace.isHoldingBack() {
			wait = paceInterval
		}
		select {
		case <-ctx.Done():
			return
		case <-s.jobs.changed:
		case <-time.After(wait):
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

// advance takes the next step in one job: it closes a job that has ended, wakes the nodes that may start, or gives up
// on the nodes of an overdue job.
func (s *Service) advance(ctx context.Context, j snapshot, w *waker) error {
	now := time.Now()
	w.observe(j.States, now)
	switch {
	case j.Closed:
		// The job's end has been recorded, so nothing is left to do.
	case j.ended():
		// The other instances wait, so that the end is as a rule announced once.
		if j.endedHere || now.Sub(w.moved) >= wakeTimeout {
			return s.close(ctx, j)
		}
	case !j.overdue(j.job, now):
		if err := s.wake(ctx, j, w); err != nil {
			return err
		}
		return s.announceMore(ctx, j)
	case now.Sub(w.settled) >= wakeTimeout:
		w.settled = now
		return s.settle(ctx, j, now)
	}
	return nil
}

// wake wakes the nodes that are due.
func (s *Service) wake(ctx context.Context, j snapshot, w *waker) error {
	allowed := maxWoken
	if j.isPaced() {
		allowed = s.pace.allowance(ctx)
	}
	due := w.due(j, time.Now(), allowed)
	if j.isPaced() {
		s.pace.spend(len(due))
	}
	for _, index := range due {
		// The server drops the wake of a node that is offline. It asks when it is back.
		if err := s.conn.Publish(api.WakeSubject(j.Request.Nodes[index]), nil); err != nil {
			return err
		}
	}
	return nil
}

// announceMore records the requests of a large job's next nodes, which lets those nodes start.
func (s *Service) announceMore(ctx context.Context, j snapshot) error {
	if j.Unannounced == 0 {
		return nil
	}
	left, err := s.announceNodes(ctx, j.job, j.Unannounced)
	if err != nil {
		return err
	}
	_, err = s.jobs.update(ctx, j.ID, func(_ snapshot, r *rollout) { r.Unannounced = min(r.Unannounced, left) })
	return err
}

// settle gives up on the nodes of an overdue job that have not begun, or have gone silent.
func (s *Service) settle(ctx context.Context, j snapshot, now time.Time) error {
	var silent []int
	for index, node := range j.Request.Nodes {
		if j.States[index] != running {
			continue
		}
		isSilent, err := s.isSilent(ctx, node, now)
		if err != nil {
			return err
		}
		if isSilent || now.Sub(j.Expires) > longestRun {
			silent = append(silent, index)
		}
	}
	_, err := s.jobs.update(ctx, j.ID, func(j snapshot, r *rollout) {
		r.expire(j.job, now)
		for _, index := range silent {
			if r.States[index] == running {
				r.set(index, lost)
			}
		}
	})
	return err
}

// close ends a job. It records the event before it marks the rollout closed, so that a crash in between repeats the
// event and does not lose it.
func (s *Service) close(ctx context.Context, j snapshot) error {
	if err := s.bus.Announce(ctx, events.TypeJobFinished, "", api.Run{JobID: j.ID}, "", j.describe(j.job)); err != nil {
		return err
	}
	if err := s.settleHold(ctx, j); err != nil {
		return err
	}
	markClosed := func(_ snapshot, r *rollout) { r.Closed = true }
	if _, err := s.jobs.update(ctx, j.ID, markClosed); err != nil {
		return err
	}
	s.bus.Log.Info().Str("job", j.ID).Str("state", string(j.state())).Msg("finished a job")
	return s.jobs.follower.CatchUp(ctx)
}
