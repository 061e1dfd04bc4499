package dispatcher

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/fleet/holds"
)

const (
	// offlineAfter is how long a daemon may go unheard before it counts as offline.
	offlineAfter = 5 * api.HeartbeatInterval / 2
	// storeInterval is how often a heartbeat is stored though it says nothing new. After a restart of the bus, the time at
	// which a node was last seen can be too early by that much.
	storeInterval = time.Hour
)

// presence is the last heartbeat of a node's agent, with its time by the dispatcher's clock. It is stored when it changes, so the stored
// times need [presence.heardAt].
type presence struct {
	api.Presence
	Seen       time.Time `json:"seen"`
	DaemonSeen time.Time `json:"daemon_seen,omitzero"`
	Daemons    idHistory `json:"daemons,omitzero"`
	Boots      idHistory `json:"boots,omitzero"`
	// DuplicateSince is set while more than one machine is on record as using the node's certificate. DuplicateEnded is when
	// that last ended.
	DuplicateSince time.Time `json:"duplicate_since,omitzero"`
	DuplicateEnded time.Time `json:"duplicate_ended,omitzero"`
}

func (p presence) online(now time.Time) bool { return p.Daemon && now.Sub(p.DaemonSeen) < offlineAfter }

// heardAt returns the presence with the time that [lastHeard] has for the node.
func (p presence) heardAt(heard time.Time) presence {
	p.DaemonSeen = later(p.DaemonSeen, heard)
	p.Seen = later(p.Seen, heard)
	return p
}

// isRoutine reports whether a presence differs from the stored one only in that the daemon has been heard again.
func (p presence) isRoutine(stored presence) bool {
	return !p.Once && p.Seen.Sub(stored.Seen) < storeInterval && reflect.DeepEqual(p, stored.heardAt(p.Seen))
}

// heartbeat notes an agent's reported state, and tells it whether there may be work for it.
func (s *Service) heartbeat(ctx context.Context, node string, reported api.Presence) (api.HeartbeatReply, error) {
	// A node may send anything, so each of its texts is cut to a length.
	const maxReason = 1024
	const maxIDLength = 64
	reported.Disabled = bus.ClipTo(reported.Disabled, maxReason)
	reported.Version = bus.ClipTo(reported.Version, maxIDLength)
	for _, run := range []*api.LastRun{&reported.LastRun, &reported.LastNoopRun} {
		run.RunID = bus.ClipTo(run.RunID, maxIDLength)
		run.Status = events.Status(bus.ClipTo(string(run.Status), maxIDLength))
	}
	reported.DaemonID = bus.ClipTo(reported.DaemonID, maxIDLength)
	reported.BootID = bus.ClipTo(reported.BootID, maxIDLength)
	now := time.Now().UTC()
	var isOtherDaemon bool
	stored, err := s.presenceCache.Update(ctx, node, func(p *presence, _ bool) (bool, error) {
		before := *p
		if reported.DaemonID != p.Daemons.Latest {
			// An error is ignored, since without this time it only takes longer to notice two daemons.
			heard, _ := s.lastHeard.of(ctx, node)
			*p = p.heardAt(heard)
		}
		isOtherDaemon = p.note(reported, now)
		if err := s.announceDuplication(ctx, node, p, now); err != nil {
			return false, err
		}
		if !p.isRoutine(before) {
			return true, nil
		}
		// A routine heartbeat is written to disk only if its time cannot be shared in memory.
		isShared := s.lastHeard.note(node, now)
		return !isShared, nil
	})
	if err != nil {
		return api.HeartbeatReply{}, err
	}
	if isOtherDaemon {
		s.wakeDaemons(node, stored, now)
	}
	return api.HeartbeatReply{Idle: s.isIdle(ctx, node)}, nil
}

// note records a heartbeat. It reports whether that came from a different daemon while the previous one still counted
// as online.
func (p *presence) note(reported api.Presence, now time.Time) (isOtherDaemon bool) {
	wasOnline := p.online(now)
	p.Boots.observe(reported.BootID, now, bootHistoryAge)
	hasOtherID := p.Daemons.observe(reported.DaemonID, now, offlineAfter)
	isOtherDaemon = hasOtherID && wasOnline
	if reported.Once {
		// A single run says nothing about a daemon that may be running on the same node.
		reported.Daemon = p.Daemon
		reported.Noop = p.Noop
	} else {
		p.DaemonSeen = now
	}
	if !reported.Once && !reported.Daemon {
		// A daemon that says it is stopping no longer counts as a duplicate. If there were three, the other two will
		// be heard again.
		p.Daemons = idHistory{}
		p.Boots = idHistory{Latest: p.Boots.Latest, Former: p.Boots.Former}
	}
	p.Presence = reported
	p.Seen = now
	return isOtherDaemon
}

func (s *Service) forgetPresence(ctx context.Context, _ string, request api.NodeName) (rpc.Empty, error) {
	if err := events.CheckNode(request.Node); err != nil {
		return rpc.Empty{}, rpc.Refuse("%v", err)
	}
	if err := s.withdraw(ctx, request.Node); err != nil {
		return rpc.Empty{}, err
	}
	everyHold := func(holds.Hold) bool { return true }
	isNode := func(node string) bool { return node == request.Node }
	if err := s.release(ctx, everyHold, isNode, "its nodes were purged"); err != nil {
		return rpc.Empty{}, err
	}
	if err := s.lastHeard.forget(ctx, request.Node); err != nil {
		return rpc.Empty{}, err
	}
	defer s.presenceCache.Forget(request.Node)
	return rpc.Empty{}, s.presence.Delete(ctx, request.Node)
}

func (s *Service) listNodes(ctx context.Context, _ string, target events.RunRequest) ([]api.NodeSummary, error) {
	if err := checkTarget(target); err != nil {
		return nil, err
	}
	selected, known, err := s.selectNodes(ctx, target)
	if err != nil {
		return nil, err
	}
	// For a target of plain names nothing has been read yet. Such a target does not ask for the whole fleet, and so the data that is left
	// after a loss will do.
	if known == nil {
		known, err = s.knownAmong(ctx, selected)
	}
	if err != nil && !store.IsLoss(err) {
		return nil, err
	}
	holdStatuses, err := s.holdStatuses(ctx)
	if err != nil {
		return nil, err
	}
	slices.Sort(selected)
	summaries := []api.NodeSummary{}
	now := time.Now()
	for _, name := range selected {
		if n, ok := known[name]; ok {
			summaries = append(summaries, api.NodeSummary{
				Name:        name,
				Online:      n.online(now),
				LastSeen:    n.Seen,
				Running:     n.Running && now.Sub(n.Seen) < offlineAfter,
				Disabled:    n.Disabled,
				Noop:        n.Noop,
				Environment: n.environment,
				Version:     n.Version,
				LastRun:     n.LastRun,
				LastNoopRun: n.LastNoopRun,
				Held:        holdOn(holdStatuses, name, n.environment),
				Duplicate:   n.duplication(now),
				Unreadable:  n.damage(),
			})
		}
	}
	return summaries, nil
}

// isSilent reports whether a node has surely gone offline.
func (s *Service) isSilent(ctx context.Context, node string, now time.Time) (bool, error) {
	stored, _, err := s.presence.Get(ctx, node)
	// An unreadable row is not an error here: a live node rewrites it with its next heartbeat.
	if err != nil && !store.IsUnreadable(err) {
		return false, err
	}
	heard, err := s.lastHeard.of(ctx, node)
	if err != nil {
		return false, err
	}
	// After an outage of the services or a restart of the bus, every node looks silent until it has called again.
	followsOutage := now.Sub(s.started) <= offlineAfter || s.lastHeard.wentDownLately(now)
	timeMayBeLost := stored.Daemon && heard.IsZero() && s.lastHeard.mayHaveLost(now)
	isTooEarly := followsOutage || timeMayBeLost
	return !stored.heardAt(heard).online(now) && !isTooEarly, nil
}

// readyFirst moves to the front the nodes that can be expected to run, and keeps the order otherwise.
func (s *Service) readyFirst(ctx context.Context, nodes []string) error {
	heard, err := s.lastHeard.all(ctx)
	if err != nil {
		return err
	}
	rank := map[string]int{}
	now := time.Now()
	err = s.presence.Each(ctx, ">", func(row store.Row[presence]) error {
		if row.Value.heardAt(heard[row.Key]).online(now) && row.Value.Disabled == "" {
			rank[row.Key] = -1
		}
		return nil
	})
	slices.SortStableFunc(nodes, func(a, b string) int { return rank[a] - rank[b] })
	// The order is only a preference, so the remaining data of a damaged store will do.
	if store.IsLoss(err) {
		return nil
	}
	return err
}
