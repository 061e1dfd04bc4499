package exports

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/store"
)

const (
	// maxDebounces bounds the wait for exports that keep changing.
	maxDebounces = 5
	// maxDepth is how many runs may each be caused by the one before.
	maxDepth = 8
	// A round has at most nodesPerSlot nodes for each run that may be under way at once. The ledger has at most
	// maxRequests in all.
	nodesPerSlot = 50
	maxRequests  = 2000
	// While a run is due or pending, the time between two checks doubles from minRecheck up to maxRecheck.
	minRecheck = 250 * time.Millisecond
	maxRecheck = 30 * time.Second
)

// keepRequesting requests the runs that are due, whenever exports change and at intervals, until ctx ends.
func (s *Store) keepRequesting(ctx context.Context) {
	// The first check finds the runs that became due while no compiler ran.
	recheck := minRecheck
	hasFailed := false
	timer := time.After(s.cfg.Debounce)
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.mirror.changed:
			s.debounce(ctx)
			recheck = minRecheck
		case <-timer:
		}
		pending, isDue, err := s.reconcile(ctx)
		if err != nil && !hasFailed && ctx.Err() == nil {
			s.bus.Log.Warn().Err(err).Msg("cannot have the collectors of changed exports run; will keep trying")
		}
		hasFailed = err != nil
		switch {
		case len(pending) > 0:
			// Runs are under way, and their ends may make room for others, so the checks stay frequent.
			recheck = min(2*recheck, 8*minRecheck)
		case isDue || hasFailed:
			recheck = min(2*recheck, maxRecheck)
		default:
			// Nothing is due, but another compiler may stop halfway through its work, so the checks go on.
			recheck = maxRecheck
		}
		timer = time.After(recheck)
	}
}

// debounce waits until exports have been unchanged for the debounce time, but no longer than maxDebounces times that long.
func (s *Store) debounce(ctx context.Context) {
	limit := time.After(maxDebounces * s.cfg.Debounce)
	for {
		select {
		case <-s.mirror.changed:
			continue
		case <-time.After(s.cfg.Debounce):
		case <-limit:
		case <-ctx.Done():
		}
		return
	}
}

// RequestRuns requests the runs that are due, with no debounce. It returns the nodes whose runs have not ended, by job ID.
func (s *Store) RequestRuns(ctx context.Context) (map[string][]string, error) {
	if s.cfg.NoRuns {
		return nil, nil
	}
	pending, _, err := s.reconcile(ctx)
	return pending, err
}

// reconcile brings the ledger up to date, and adds a round if one can start. It reports whether
// a node is due that could not be asked. Any number of compilers may call it at any time.
func (s *Store) reconcile(ctx context.Context) (pending map[string][]string, isDue bool, err error) {
	for {
		l, revision, err := s.ledgers.Get(ctx, ledgerKey)
		if err != nil {
			return nil, false, err
		}
		changed, err := s.advance(ctx, &l)
		if err != nil {
			return nil, false, err
		}
		// The view is taken after the jobs are seen, so that it has the exports that their runs collected.
		due, err := s.due(ctx, l)
		if err != nil {
			return nil, false, err
		}
		next, err := s.plan(ctx, l, due)
		if err != nil {
			return nil, false, err
		}
		isNew := len(next.Requests) > 0
		swapped := true
		if isNew {
			l.Last = next.Number
			l.Rounds = append(l.Rounds, next)
		}
		if changed || isNew {
			if swapped, err = s.ledgers.Swap(ctx, ledgerKey, l, revision); err != nil {
				return nil, false, err
			}
		}
		// Go round again to request the new round's job, or because another compiler changed the ledger first.
		if isNew || !swapped {
			continue
		}
		pending = map[string][]string{}
		for _, r := range l.Rounds {
			pending[r.JobID] = r.nodes()
		}
		return pending, len(due) > 0, nil
	}
}

// candidate is a node that is due.
type candidate struct {
	request
	record record
}

// due returns the nodes that would now collect something else, and are in no round. The nodes that have waited longest come first.
func (s *Store) due(ctx context.Context, l ledger) ([]candidate, error) {
	v, err := s.wholeView(ctx)
	// With a damaged store their runs would only fail. Mending it changes the store, which leads to another check.
	if store.IsDamage(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	isAsked := map[string]bool{}
	for _, r := range l.Rounds {
		for _, asked := range r.Requests {
			isAsked[asked.Node] = true
		}
	}
	var due []candidate
	for node, r := range v.records {
		queries, err := parseQueries(r.Queries)
		if err != nil || len(queries) == 0 || isAsked[node] {
			continue
		}
		wanted := v.collected(node, queries)
		if wanted == r.Collected || wanted == r.Tried {
			continue
		}
		causes := v.causes(node, queries)
		// The node is taken to be in a loop if the chain of runs is long, its own last run changed its exports, and
		// nothing that it collects has changed for another reason.
		lastRunChangedExports := r.Ran > 0 && r.ChangedIn == r.Ran
		if causes.depth >= maxDepth && lastRunChangedExports && causes.outside.String() == r.Outside {
			if err := s.holdBack(ctx, node, r, causes); err != nil {
				return nil, err
			}
			continue
		}
		asked := request{Node: node, Had: r.Collected, Wanted: wanted, Depth: causes.depth + 1}
		due = append(due, candidate{request: asked, record: r})
	}
	slices.SortFunc(due, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.record.Ran, b.record.Ran), strings.Compare(a.Node, b.Node))
	})
	return due, nil
}

// causes says how a node came to be due.
type causes struct {
	// depth is the greatest [record.Depth] of the changes since the node's last requested run. nodes are the nodes that made these changes.
	depth int
	nodes map[string]bool
	// outside is the digest of the collected exports that no requested run has changed.
	outside digest
}

func (v view) causes(node string, queries []query) causes {
	c := causes{nodes: map[string]bool{}}
	ran := v.records[node].Ran
	for _, q := range queries {
		for name, share := range v.match(q).byNode {
			switch exporter := v.records[name]; {
			case name == node:
				// A node's own exports do not make it due.
			case exporter.Depth == 0:
				c.outside.add(share.digest)
			case exporter.ChangedIn >= ran:
				c.depth = max(c.depth, exporter.Depth)
				c.nodes[name] = true
			}
		}
	}
	return c
}

// holdBack raises an alert, once, that a node which is due is not asked to run because of a loop.
func (s *Store) holdBack(ctx context.Context, node string, r record, c causes) error {
	if r.Looping {
		return nil
	}
	const maxNamesLength = 500
	names := slices.Sorted(maps.Keys(c.nodes))
	others := bus.ClipTo(strings.Join(names, ", "), maxNamesLength)
	key := events.RuleExportsLoop + strconv.FormatUint(r.Ran, 10)
	alert := events.Alert{ID: bus.StableID(node, key), Rule: events.RuleExportsLoop, Message: fmt.Sprintf(
		"exports are still changing after %d runs that each caused the next, so %s is not run again for those of %s; "+
			"look for an exported value that differs at every compile", c.depth, node, others)}
	if err := s.bus.Announce(ctx, events.TypeAlertRaised, node, api.Run{}, key, alert); err != nil {
		return err
	}
	return s.updateRecord(ctx, node, func(current *record) bool {
		// The mark is stored only if the node has not run meanwhile.
		current.Looping = true
		return current.Ran == r.Ran && current.ChangedIn == r.ChangedIn
	})
}

// plan makes a round of the due nodes that can run now, within the concurrency that other rounds leave.
func (s *Store) plan(ctx context.Context, l ledger, due []candidate) (round, error) {
	isPutOff := func(c candidate) bool { return time.Now().Before(c.record.NotBefore) }
	due = slices.DeleteFunc(slices.Clone(due), isPutOff)
	if len(due) == 0 {
		return round{}, nil
	}
	var names []string
	for _, r := range l.Rounds {
		names = append(names, r.nodes()...)
	}
	room := maxRequests - len(names)
	for _, c := range due {
		names = append(names, c.Node)
	}
	agents, err := s.agents(ctx, names)
	if err != nil {
		return round{}, err
	}
	next := round{Number: l.Last + 1, EventID: uuid.NewString(), Concurrency: s.cfg.Concurrency}
	for _, r := range l.Rounds {
		// A node that has gone offline since it was asked does not count against the concurrency.
		online := slices.DeleteFunc(r.nodes(), func(node string) bool { return !agents[node].Online })
		next.Concurrency -= min(r.Concurrency, len(online))
	}
	room = min(room, next.Concurrency*nodesPerSlot)
	for _, c := range due {
		agent := agents[c.Node]
		canRun := agent.Online && agent.Disabled == "" && agent.Held == nil
		if canRun && len(next.Requests) < room {
			next.Requests = append(next.Requests, c.request)
		}
	}
	return next, nil
}
