package dispatcher

import (
	"context"
	"slices"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
)

// One machine never goes back to an earlier daemon, or an earlier boot. So hearing from one
// after its successor shows that two machines have the node's certificate, as a cloned one has.

const (
	// maxFormer is how many earlier daemons, and boots, of a node are remembered.
	maxFormer = 4
	// A daemon that was killed may have had two calls on their way, so only a third shows that it lives.
	daemonReturns = 3
	// bootMemory is longer than the time between two scheduled runs, since a machine with no daemon is heard only then.
	bootMemory = 3 * time.Hour
)

// succession is the values that something of a node has had, such as the ID of its daemon.
type succession struct {
	Latest string   `json:"latest,omitempty"`
	Former []string `json:"former,omitempty"`
	// Returns counts the times that a former one was heard, and Returned is the last of them.
	Returns  int       `json:"returns,omitempty"`
	Returned time.Time `json:"returned,omitzero"`
}

// hear takes in a value, and reports whether it is another than the last. A return is forgotten after memory.
func (s *succession) hear(id string, now time.Time, memory time.Duration) (isOther bool) {
	if now.Sub(s.Returned) > memory {
		s.Returns, s.Returned = 0, time.Time{}
	}
	if id == "" || id == s.Latest {
		return false
	}
	if slices.Contains(s.Former, id) {
		s.Returns, s.Returned = s.Returns+1, now
	}
	s.Former = slices.DeleteFunc(slices.Clone(s.Former), func(former string) bool { return former == id })
	if s.Latest != "" {
		s.Former = append(s.Former[max(0, len(s.Former)+1-maxFormer):], s.Latest)
	}
	s.Latest = id
	return true
}

// hasTwoDaemons reports whether a job's run could be taken by either of two agents.
func (p presence) hasTwoDaemons(now time.Time) bool {
	return p.Daemons.Returns >= daemonReturns && now.Sub(p.Daemons.Returned) < silence
}

// duplication says why the node is taken for more than one, if it is.
func (p presence) duplication(now time.Time) string {
	switch {
	case p.hasTwoDaemons(now):
		return "two agents are connected with its certificate"
	case p.Boots.Returns > 0 && now.Sub(p.Boots.Returned) < bootMemory:
		return "two machines take turns with its certificate"
	}
	return ""
}

// hearDaemon notes a call of a daemon that is not a heartbeat, and reports whether the node has two.
func (s *Service) hearDaemon(ctx context.Context, node, id string) (hasTwo bool, err error) {
	now := time.Now().UTC()
	var isOther bool
	p, err := s.presence.Update(ctx, node, func(p *presence, exists bool) (bool, error) {
		isOther = exists && p.Daemons.hear(id, now, silence)
		if !isOther {
			return false, nil
		}
		return true, s.announceDuplication(ctx, node, p, now)
	})
	if isOther && err == nil {
		s.sound(node, p, now)
	}
	return p.hasTwoDaemons(now), err
}

// sound has every daemon of a node call, while it is in doubt whether there are two.
func (s *Service) sound(node string, p presence, now time.Time) {
	if len(p.Daemons.Former) > 0 && !p.hasTwoDaemons(now) {
		// If the wake is lost, their heartbeats settle it.
		_ = s.conn.Publish(api.WakeSubject(node), nil)
	}
}

// announceDuplication records that a node has come to be more than one, or is one again.
func (s *Service) announceDuplication(ctx context.Context, node string, p *presence, now time.Time) error {
	evidence := p.duplication(now)
	switch {
	case evidence != "" && p.DuplicateSince.IsZero():
		p.DuplicateSince = now
		s.bus.Log.Warn().Str("node", node).Msg(evidence + "; give each machine a certificate of its own")
		key := now.Truncate(time.Minute).String() + p.DuplicateEnded.String()
		return s.bus.Announce(ctx, events.TypeDuplicateDetected, node, api.Run{}, key, events.Duplicate{Evidence: evidence})
	case evidence == "" && !p.DuplicateSince.IsZero():
		key := p.DuplicateSince.String()
		p.DuplicateSince, p.DuplicateEnded = time.Time{}, now
		return s.bus.Announce(ctx, events.TypeDuplicateEnded, node, api.Run{}, key, events.Duplicate{Evidence: "only one agent has been heard lately"})
	}
	return nil
}
