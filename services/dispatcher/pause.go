package dispatcher

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/bus/store"
)

const (
	pauseKey       = "fleet"
	maxPauseReason = 1024
)

// paused returns whether the fleet is paused. It reads the store each time, so that no run begins once a pause has
// been confirmed.
func (s *Service) paused(ctx context.Context, _ string, _ rpc.Empty) (api.PauseState, error) {
	state, _, err := s.pause.Get(ctx, pauseKey)
	if err == nil {
		err = s.pause.Whole(ctx)
	}
	// The fleet may have been paused, so it counts as paused.
	if store.IsDamage(err) {
		return api.PauseState{Paused: true, Pause: events.Pause{By: "dispatcher", Reason: err.Error(), Since: time.Now().UTC()}}, nil
	}
	return state, err
}

// pauseWatch has a copy of the pause in memory, which may be a moment behind. It never decides whether a run begins.
type pauseWatch struct {
	follower *store.Follower[api.PauseState]
	isPaused atomic.Bool
}

func watchPause(ctx context.Context, owner store.Owner, pause store.Table[api.PauseState]) (w *pauseWatch, err error) {
	w = &pauseWatch{}
	notePause := func(row store.Row[api.PauseState]) { w.isPaused.Store(row.Value.Paused) }
	w.follower, err = pause.Follow(ctx, owner, notePause)
	return w, err
}

func (w *pauseWatch) mayBePaused(ctx context.Context) bool {
	return w.isPaused.Load() || w.follower.Whole(ctx) != nil
}

// pauseFleet pauses the fleet. If it is paused already, the earlier pause stays as it is.
func (s *Service) pauseFleet(ctx context.Context, by string, request api.PauseRequest) (api.PauseState, error) {
	table := s.pause.Disposable().Checkpointing(store.AllWrites)
	state, err := table.Update(ctx, pauseKey, func(state *api.PauseState, _ bool) (bool, error) {
		if state.Paused {
			return false, nil
		}
		reason := bus.ClipTo(cmp.Or(request.Reason, "no reason given"), maxPauseReason)
		*state = api.PauseState{Paused: true, Pause: events.Pause{By: by, Reason: reason, Since: time.Now().UTC()}}
		return true, nil
	})
	// A repeated call records the event again, in case the first call failed to. It does so only for a minute, within
	// which the record drops a duplicate.
	if err == nil && time.Since(state.Since) < time.Minute {
		err = s.bus.Announce(ctx, events.TypeFleetPaused, "", api.Run{}, state.Since.String(), state.Pause)
	}
	return state, err
}

// resumeFleet returns the pause that it ended, if there was one.
func (s *Service) resumeFleet(ctx context.Context, by string, _ rpc.Empty) (ended api.PauseState, err error) {
	table := s.pause.Disposable().Checkpointing(store.AllWrites)
	_, err = table.Update(ctx, pauseKey, func(state *api.PauseState, _ bool) (bool, error) {
		ended = *state
		*state = api.PauseState{}
		if !ended.Paused {
			return false, nil
		}
		resumed := events.Pause{By: by, Reason: ended.Reason, Since: ended.Since}
		return true, s.bus.Announce(ctx, events.TypeFleetResumed, "", api.Run{}, ended.Since.String(), resumed)
	})
	if err != nil {
		return ended, err
	}
	open, err := s.jobs.snapshots(ctx)
	for _, j := range open {
		s.wakeAfterPause(j)
	}
	return ended, err
}

// wakeAfterPause gets a job going again. It wakes only the first of the nodes that wait, since all the nodes of a large job would swamp the
// services. The job's [waker] goes on from there, at the pace of the compilers.
func (s *Service) wakeAfterPause(j snapshot) {
	_, limit := j.freeSlots(j.job)
	woken := 0
	for index, node := range j.Request.Nodes[:limit] {
		switch {
		case j.States[index] == running:
			// A node that has been given its run is always woken.
		case j.States[index] == waiting && woken < maxWoken:
			woken++
		default:
			continue
		}
		// If the wake is lost, the node asks by itself within a minute.
		_ = s.conn.Publish(api.WakeSubject(node), nil)
	}
}
