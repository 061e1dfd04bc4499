package exports

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
)

const (
	clockKey = "clock"
	// maxTick is the longest time between two ticks. At each tick the clock is moved on, and silent nodes are looked for.
	maxTick = 10 * time.Minute
	// maxNames is how many nodes the dispatcher is asked about by name. For more, it is asked about the whole fleet.
	maxNames = 2000
)

// clock counts the time during which at least one compiler was running. A node's silence is measured by it, so that
// neither an outage nor a jump of a server's own clock makes exports expire.
type clock struct {
	Uptime time.Duration `json:"uptime"`
	Ticked time.Time     `json:"ticked"`
}

// now returns the time by the fleet's [clock].
func (s *Store) now() time.Duration { return time.Duration(s.uptime.Load()) }

// tickInterval is a small fraction of the expiry, so that exports expire nearly on time.
func (s *Store) tickInterval() time.Duration {
	if s.cfg.Expiry < 0 {
		return maxTick
	}
	return max(min(s.cfg.Expiry/20, maxTick), time.Millisecond)
}

// seenWithin is how old a record's Seen may get before the record is written only to renew it.
func (s *Store) seenWithin() time.Duration {
	if s.cfg.Expiry < 0 {
		return DefaultExpiry / 10
	}
	return s.cfg.Expiry / 10
}

func (s *Store) isStale(r record) bool { return s.now()-r.Seen > s.seenWithin() }

// tick moves the fleet's clock on by the time since any compiler last moved it, but by no more than one interval.
func (s *Store) tick(ctx context.Context) error {
	c, err := s.clocks.Update(ctx, clockKey, func(c *clock, exists bool) (bool, error) {
		now := time.Now().UTC()
		passed := now.Sub(c.Ticked)
		if exists && passed < 0 && -passed < s.tickInterval() {
			// Another server's clock is a little ahead of this one's.
			return false, nil
		}
		if exists && passed > 0 {
			c.Uptime += min(passed, s.tickInterval())
		}
		c.Ticked = now
		return true, nil
	})
	if err == nil {
		s.uptime.Store(int64(c.Uptime))
	}
	return err
}

// Heard notes that a node is alive, though it has published nothing.
func (s *Store) Heard(ctx context.Context, node string) error {
	if known := s.mirror.record(node); known.isEmpty() || !s.isStale(known) {
		return nil
	}
	return s.updateRecord(ctx, node, func(r *record) bool {
		r.Seen = s.now()
		return true
	})
}

// updateRecord changes a node's record, if it has one and edit says so.
func (s *Store) updateRecord(ctx context.Context, node string, edit func(*record) bool) error {
	_, err := s.records.Update(ctx, node, func(r *record, _ bool) (bool, error) {
		if r.isEmpty() {
			return false, nil
		}
		return edit(r), nil
	})
	return err
}

func (s *Store) keepExpiring(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(s.tickInterval()):
		}
		err := s.tick(ctx)
		if err == nil && s.cfg.Expiry > 0 {
			err = s.expire(ctx)
		}
		if err != nil && ctx.Err() == nil {
			s.bus.Log.Warn().Err(err).Msg("could not look for exports that have expired")
		}
	}
}

// isSilent reports whether a node has been silent for long enough to expire. It allows for the lag of a record's Seen,
// so that nothing expires early.
func (s *Store) isSilent(r record) bool {
	limit := s.cfg.Expiry + s.seenWithin() + s.tickInterval()
	return !r.isEmpty() && s.now()-r.Seen > limit
}

// expire drops the records of the nodes that neither a compiler nor the dispatcher has heard.
func (s *Store) expire(ctx context.Context) error {
	s.mirror.mu.Lock()
	records := maps.Clone(s.mirror.records)
	s.mirror.mu.Unlock()
	maps.DeleteFunc(records, func(_ string, r record) bool { return !s.isSilent(r) })
	silent := slices.Sorted(maps.Keys(records))
	agents, err := s.agents(ctx, silent)
	if err != nil {
		return err
	}
	for _, node := range silent {
		// An agent that is disabled asks for no catalog, but is not gone.
		age := time.Since(agents[node].LastSeen)
		if agents[node].Online || age < s.cfg.Expiry {
			// Seen moves up to when the dispatcher last heard the node, but to no earlier than half of the expiry ago.
			silence := min(max(age, 0), s.cfg.Expiry/2)
			err = s.updateRecord(ctx, node, func(r *record) bool {
				r.Seen = max(r.Seen, s.now()-silence)
				return true
			})
		} else {
			err = s.clear(ctx, node, events.ExportsExpired, s.isSilent)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// agents returns the dispatcher's status for some nodes.
func (s *Store) agents(ctx context.Context, nodes []string) (map[string]api.NodeSummary, error) {
	if len(nodes) == 0 {
		return nil, nil
	}
	if len(nodes) > maxNames {
		// A request with no names is for all nodes.
		nodes = nil
	}
	summaries, err := api.ListNodes.Call(ctx, s.bus.Caller(), events.RunRequest{Nodes: nodes})
	agents := make(map[string]api.NodeSummary, len(summaries))
	for _, summary := range summaries {
		agents[summary.Name] = summary
	}
	return agents, err
}

// clear empties a node's record if it meets a condition. A compile may change the record meanwhile, and the condition
// is then tested again.
func (s *Store) clear(ctx context.Context, node string, reason events.ExportsReason, condition func(record) bool) error {
	for {
		row, err := s.records.GetRow(ctx, node)
		if err != nil {
			return err
		}
		// A record that cannot be read is emptied only when an operator purges or revokes the node, and never by
		// expiry.
		shouldClear := reason == events.ExportsPurged || reason == events.ExportsRevoked
		if row.Unreadable == nil {
			shouldClear = condition(row.Value)
		}
		if !shouldClear {
			return nil
		}
		old := row.Value
		revision := row.Revision
		swapped, err := s.records.Swap(ctx, node, record{}, revision)
		if err != nil {
			return err
		}
		if swapped {
			s.announce(ctx, node, api.Run{}, reason, old.Exports, packet{}, revision)
			s.dropParts(ctx, node, old.Exports)
			return nil
		}
	}
}

// Forget drops a node's exports and collectors, with any parts that a crash left behind.
func (s *Store) Forget(ctx context.Context, node string) error {
	hasContent := func(r record) bool { return !r.isEmpty() }
	if err := s.clear(ctx, node, events.ExportsPurged, hasContent); err != nil {
		return err
	}
	return s.packets.discardAll(ctx, node)
}

// Withdraw drops the exports and collectors of a node that has been revoked, and returns how many exports it had.
func (s *Store) Withdraw(ctx context.Context, node string) (count int, err error) {
	err = s.clear(ctx, node, events.ExportsRevoked, func(r record) bool {
		count = r.Exports.Count
		return !r.isEmpty()
	})
	return count, err
}
