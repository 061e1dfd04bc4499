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
	// lapsedHoldAge is how long a hold is kept after new code has ended it. A compiler whose copy lags,
	// or a deploy that is rolled back, puts it in force again.
	lapsedHoldAge = time.Hour
)

// keepHolds updates the holds when code is deployed, without waiting for a node to ask. Every instance does this, and
// it is harmless if two do the same work.
func (s *Service) keepHolds(ctx context.Context) {
	// Only the first failure in a row is logged.
	failing := false
	for {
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
		// This pause limits the rate of writes. If the compilers have different code, each instance's write would
		// prompt another's, without end.
		select {
		case <-ctx.Done():
		case <-time.After(codeInterval / 8):
		}
	}
}

// keepHold brings one hold up to date. digests caches the digest of each environment between calls.
func (s *Service) keepHold(ctx context.Context, h holds.Hold, digests map[string]string) error {
	for _, environment := range slices.Sorted(maps.Keys(h.Code)) {
		if _, isAsked := digests[environment]; !isAsked {
			digests[environment] = s.digestOf(ctx, environment)
		}
		if digests[environment] == "" || digests[environment] == h.Code[environment].Current {
			continue
		}
		status, err := s.holdStatusOf(ctx, h)
		if err == nil {
			_, err = s.observeCode(ctx, status, codeObservation{environment: environment, digest: digests[environment]})
		}
		if err != nil {
			return err
		}
	}
	if h.Settled {
		return s.announceHold(ctx, h.JobID)
	}
	// No job stays open this long, so a crash must have come between storing its hold and its rollout.
	if time.Since(h.Accepted) > maxExpiry+2*longestRun {
		return s.holds.Delete(ctx, h.JobID)
	}
	return nil
}

// digestOf returns the digest of an environment's code, or "" if no compiler can read it just now. The hold then stays
// as it is.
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
		ended := holdStatus{Hold: *h, job: &j}
		h.Nodes = slices.DeleteFunc(slices.Clone(h.Nodes), func(node string) bool { return !ended.holdsBack(node) })
		h.Settled = true
		h.Reason = j.whyHeld()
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

// announceHold records the start or the end of a settled hold, and removes a hold that is over. It records the event
// before it stores the change, so that a crash in between repeats the event and does not lose it.
func (s *Service) announceHold(ctx context.Context, id string) error {
	h, err := s.holds.Update(ctx, id, func(h *holds.Hold, exists bool) (bool, error) {
		if !exists {
			return false, nil
		}
		described := holdStatus{Hold: *h}.describe()
		// Starts and ends take turns, so after an odd number of events the last was a start.
		isStarted := h.Announcements%2 == 1
		holdsAnyNode := described.Count > 0
		if isStarted == holdsAnyNode {
			return noteLapse(h), nil
		}
		kind := events.TypeHoldStarted
		if isStarted {
			kind = events.TypeHoldEnded
			described.Reason = "new code was deployed"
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
	lapsedLongAgo := !h.Lapsed.IsZero() && time.Since(h.Lapsed) > lapsedHoldAge
	if len(h.Nodes) == 0 || len(h.Code) == 0 || lapsedLongAgo {
		return s.holds.Delete(ctx, id)
	}
	return nil
}

// noteLapse sets or clears the time at which new code ended a hold, and reports whether that changed the hold.
func noteLapse(h *holds.Hold) bool {
	hasLapsed := !isInForce(*h)
	isNoted := !h.Lapsed.IsZero()
	if hasLapsed == isNoted {
		return false
	}
	h.Lapsed = time.Time{}
	if hasLapsed {
		h.Lapsed = time.Now().UTC()
	}
	return true
}
