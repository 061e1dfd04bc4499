package dispatcher

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/fleet/holds"
)

const (
	// codeInterval is how often the compilers are asked for the code of environments that have a hold.
	codeInterval = 2 * time.Second
	// digestTimeout keeps an environment that is being deployed from holding up the look at the others.
	digestTimeout = 20 * time.Second
	// lapsedTime is how long a hold is kept after new code has ended it. A compiler whose copy lags,
	// or a deploy that is rolled back, puts it in force again.
	lapsedTime = time.Hour
)

// keepHolds notices deploys without waiting for a node to ask. Every instance does, and what they do twice is harmless.
func (s *Service) keepHolds(ctx context.Context) {
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-s.holds.Changed:
		case <-time.After(codeInterval):
		}
		var failures error
		digests := map[string]string{}
		for _, h := range s.holds.Known() {
			failures = errors.Join(failures, s.keepHold(ctx, h, digests))
		}
		if failures != nil && !failing && ctx.Err() == nil {
			s.bus.Log.Warn().Err(failures).Msg("cannot bring the holds up to date; will keep trying")
		}
		failing = failures != nil
		// Compilers with different copies would otherwise have the instances answer each other's writes without end.
		select {
		case <-ctx.Done():
		case <-time.After(codeInterval / 8):
		}
	}
}

// keepHold adds to digests those that it has asked for.
func (s *Service) keepHold(ctx context.Context, h holds.Hold, digests map[string]string) error {
	for _, environment := range slices.Sorted(maps.Keys(h.Code)) {
		if _, isAsked := digests[environment]; !isAsked {
			digests[environment] = s.digestOf(ctx, environment)
		}
		if digests[environment] == "" || digests[environment] == h.Code[environment].Current {
			continue
		}
		now, err := s.standingOf(ctx, h)
		if err == nil {
			_, err = s.see(ctx, now, sight{environment: environment, digest: digests[environment]})
		}
		if err != nil {
			return err
		}
	}
	if h.Settled {
		return s.announceHold(ctx, h.JobID)
	}
	// No job is open for so long, so a crash came between its hold and its rollout.
	if time.Since(h.Accepted) > maxExpiry+2*longestRun {
		return s.holds.Delete(ctx, h.JobID)
	}
	return nil
}

// digestOf is empty if no compiler can read the code just now. The hold then stays as it is.
func (s *Service) digestOf(ctx context.Context, environment string) string {
	ctx, cancel := context.WithTimeout(ctx, digestTimeout)
	defer cancel()
	digest, err := api.DigestCode.Call(ctx, s.bus.Caller(), environment)
	if err != nil {
		s.bus.Log.Debug().Err(err).Str("environment", environment).Msg("cannot tell which code is deployed")
		return ""
	}
	return digest
}

// settleHold narrows the hold of a job that has ended to the nodes that it still keeps its code from.
func (s *Service) settleHold(ctx context.Context, j snapshot) error {
	if !j.isGuarded() && j.Found == nil {
		return nil
	}
	_, err := s.holds.Update(ctx, j.ID, func(h *holds.Hold, exists bool) (bool, error) {
		if !exists || h.Settled {
			return false, nil
		}
		ended := standing{Hold: *h, job: &j}
		h.Nodes = slices.DeleteFunc(slices.Clone(h.Nodes), func(node string) bool { return !ended.holdsBack(node) })
		h.Settled, h.Reason = true, j.whyHeld()
		if len(h.Nodes) == 0 {
			return true, nil
		}
		environments, areAllKnown, err := s.environmentsOf(ctx, *h)
		if areAllKnown {
			maps.DeleteFunc(h.Code, func(environment string, _ holds.Code) bool { return !environments[environment] })
		}
		return true, err
	})
	if err != nil {
		return err
	}
	return s.announceHold(ctx, j.ID)
}

// announceHold brings the record in line with a settled hold, and removes one that is over.
// It records before it stores, so that a crash between repeats the event.
func (s *Service) announceHold(ctx context.Context, id string) error {
	h, err := s.holds.Update(ctx, id, func(h *holds.Hold, exists bool) (bool, error) {
		if !exists {
			return false, nil
		}
		described := standing{Hold: *h}.describe()
		isStarted := h.Announcements%2 == 1
		if isStarted == (described.Count > 0) {
			return noteLapse(h), nil
		}
		kind := events.TypeHoldStarted
		if isStarted {
			kind, described.Reason = events.TypeHoldEnded, "new code was deployed"
		}
		if len(h.Nodes) == 0 {
			described.Reason = h.ReleasedBy
		}
		h.Announcements++
		noteLapse(h)
		return true, s.bus.Announce(ctx, kind, "", api.Run{JobID: id}, strconv.Itoa(h.Announcements), described)
	})
	if err != nil || !h.Settled {
		return err
	}
	if len(h.Nodes) == 0 || len(h.Code) == 0 || !h.Lapsed.IsZero() && time.Since(h.Lapsed) > lapsedTime {
		return s.holds.Delete(ctx, id)
	}
	return nil
}

// noteLapse reports whether it changed the hold.
func noteLapse(h *holds.Hold) bool {
	if isInForce(*h) == h.Lapsed.IsZero() {
		return false
	}
	h.Lapsed = time.Time{}
	if !isInForce(*h) {
		h.Lapsed = time.Now().UTC()
	}
	return true
}
