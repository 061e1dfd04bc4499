package dispatcher

import (
	"context"
	"slices"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
)

// A machine never goes back to an earlier daemon ID or boot ID. So if an earlier ID is heard again after a later one,
// two machines have the node's certificate, as happens when one is cloned.

const (
	// maxFormer is how many earlier daemons, and boots, of a node are remembered.
	maxFormer = 4
	// daemonReturns is how often an earlier daemon must be heard again to count as alive. A daemon that was killed
	// may still have had two calls on their way.
	daemonReturns = 3
	// bootHistoryAge is longer than the time between two scheduled runs, since a machine with no daemon is heard only then.
	bootHistoryAge = 3 * time.Hour
)

// idHistory is the latest and the earlier IDs of a node's daemon, or of its boot.
type idHistory struct {
	Latest string   `json:"latest,omitempty"`
	Former []string `json:"former,omitempty"`
	// Returns counts the times that a former ID was heard, and Returned is the last of them.
	Returns  int       `json:"returns,omitempty"`
	Returned time.Time `json:"returned,omitzero"`
}

// observe notes an ID, and reports whether it differs from the latest. The count of returns starts again if the last one is
// older than maxAge.
func (s *idHistory) observe(id string, now time.Time, maxAge time.Duration) (isOther bool) {
	if now.Sub(s.Returned) > maxAge {
		s.Returns = 0
		s.Returned = time.Time{}
	}
	if id == "" || id == s.Latest {
		return false
	}
	if slices.Contains(s.Former, id) {
		s.Returns++
		s.Returned = now
	}
	s.Former = slices.DeleteFunc(slices.Clone(s.Former), func(former string) bool { return former == id })
	if s.Latest != "" {
		excess := max(0, len(s.Former)+1-maxFormer)
		s.Former = append(s.Former[excess:], s.Latest)
	}
	s.Latest = id
	return true
}

// hasTwoDaemons reports whether a job's run could be taken by either of two agents.
func (p presence) hasTwoDaemons(now time.Time) bool {
	return p.Daemons.Returns >= daemonReturns && now.Sub(p.Daemons.Returned) < offlineAfter
}

// duplication says why more than one machine seems to use the node's certificate, or returns "".
func (p presence) duplication(now time.Time) string {
	switch {
	case p.hasTwoDaemons(now):
		return "two agents are connected with its certificate"
	case p.Boots.Returns > 0 && now.Sub(p.Boots.Returned) < bootHistoryAge:
		return "two machines take turns with its certificate"
	}
	return ""
}

// observeDaemon notes a call of a daemon that is not a heartbeat, and reports whether the node has two.
func (s *Service) observeDaemon(ctx context.Context, node, id string) (hasTwo bool, err error) {
	now := time.Now().UTC()
	var isOther bool
	p, err := s.presence.Update(ctx, node, func(p *presence, exists bool) (bool, error) {
		isOther = false
		if exists {
			isOther = p.Daemons.observe(id, now, offlineAfter)
		}
		if !isOther {
			return false, nil
		}
		return true, s.announceDuplication(ctx, node, p, now)
	})
	if isOther && err == nil {
		s.wakeDaemons(node, p, now)
	}
	return p.hasTwoDaemons(now), err
}

// wakeDaemons makes every daemon of a node call in, while it is not yet clear whether there are two.
func (s *Service) wakeDaemons(node string, p presence, now time.Time) {
	if len(p.Daemons.Former) > 0 && !p.hasTwoDaemons(now) {
		// If the wake is lost, their heartbeats settle it.
		_ = s.conn.Publish(api.WakeSubject(node), nil)
	}
}

// announceDuplication records an event when a node's certificate starts, or stops, being used by more than one
// machine.
func (s *Service) announceDuplication(ctx context.Context, node string, p *presence, now time.Time) error {
	evidence := p.duplication(now)
	switch {
	case evidence != "" && p.DuplicateSince.IsZero():
		p.DuplicateSince = now
		s.bus.Log.Warn().Str("node", node).Msg(evidence + "; give each machine a certificate of its own")
		// The record drops a second event with the same key, which a repeat of this update would send.
		key := now.Truncate(time.Minute).String() + p.DuplicateEnded.String()
		return s.bus.Announce(ctx, events.TypeDuplicateDetected, node, api.Run{}, key, events.Duplicate{Evidence: evidence})
	case evidence == "" && !p.DuplicateSince.IsZero():
		key := p.DuplicateSince.String()
		p.DuplicateSince = time.Time{}
		p.DuplicateEnded = now
		ended := events.Duplicate{Evidence: "only one agent has been heard lately"}
		return s.bus.Announce(ctx, events.TypeDuplicateEnded, node, api.Run{}, key, ended)
	}
	return nil
}
