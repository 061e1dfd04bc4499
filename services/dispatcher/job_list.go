package dispatcher

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/bus/store"
)

const (
	maxJobsListed = 100
	// maxNamedInList is how many nodes of each state a listed job names.
	maxNamedInList = 3
	// maxSingleReads is how many jobs are read one by one, before reading the whole table is quicker.
	maxSingleReads = 32
)

// acceptanceTimes remembers when each job was accepted, so that a listing need not read every job again to sort them.
// Its zero value is ready for use.
type acceptanceTimes struct {
	mu    sync.Mutex
	times map[string]time.Time
}

// of returns the times of some jobs, and forgets all others. A job that cannot be read has the zero time.
// The result must not be changed.
func (a *acceptanceTimes) of(ctx context.Context, specs store.Table[job], ids []string) (map[string]time.Time, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	times := make(map[string]time.Time, len(ids))
	var missing []string
	for _, id := range ids {
		accepted, isKnown := a.times[id]
		times[id] = accepted
		if !isKnown {
			missing = append(missing, id)
		}
	}
	if len(missing) > maxSingleReads {
		missing = nil
		err := specs.Each(ctx, ">", func(row store.Row[job]) error {
			times[row.Key] = row.Value.Accepted
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	for _, id := range missing {
		spec, _, err := specs.Get(ctx, id)
		if err != nil && !store.IsUnreadable(err) {
			return nil, err
		}
		times[id] = spec.Accepted
	}
	a.times = times
	return times, nil
}

func (js *jobs) openIDs() []string {
	js.mu.Lock()
	defer js.mu.Unlock()
	return slices.Sorted(maps.Keys(js.open))
}

func (cs *comparisons) openIDs() []string {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return slices.Sorted(maps.Keys(cs.open))
}

// orderedJobIDs lists the jobs, the newest first. Open jobs come before all others, so that one which waits for days is not
// buried under newer ones.
func (s *Service) orderedJobIDs(ctx context.Context) ([]string, error) {
	if err := s.jobs.whole(ctx); err != nil {
		return nil, err
	}
	ids, err := s.jobIDs(ctx)
	if err != nil {
		return nil, err
	}
	accepted, err := s.acceptanceTimes.of(ctx, s.jobs.specs, ids)
	if err != nil {
		return nil, err
	}
	rank := map[string]int{}
	for _, id := range slices.Concat(s.jobs.openIDs(), s.comparisons.openIDs()) {
		rank[id] = -1
	}
	slices.SortStableFunc(ids, func(a, b string) int {
		if rank[a] != rank[b] {
			return rank[a] - rank[b]
		}
		return accepted[b].Compare(accepted[a])
	})
	return ids, nil
}

func (s *Service) listJobs(ctx context.Context, _ string, query api.JobsQuery) (list api.JobList, err error) {
	if query.Offset < 0 || query.Limit < 1 || query.Limit > maxJobsListed {
		return list, rpc.Refuse("a page has 1 to %d jobs, and its offset cannot be negative", maxJobsListed)
	}
	ids, err := s.orderedJobIDs(ctx)
	if err != nil {
		return list, err
	}
	list.Total = len(ids)
	ids = ids[min(query.Offset, len(ids)):]
	for _, id := range ids[:min(query.Limit, len(ids))] {
		current, err := s.currentJob(ctx, id, "")
		// A job that has just expired, or cannot be read, must not hide the others.
		if rpc.IsRefusal(err) {
			continue
		}
		if err != nil {
			return list, err
		}
		list.Jobs = append(list.Jobs, summariseJob(current))
	}
	return list, nil
}

func summariseJob(whole events.Job) api.JobSummary {
	summary := api.JobSummary{Job: whole, Counts: map[events.NodeState]int{}}
	summary.Nodes = map[events.NodeState][]string{}
	for state, nodes := range whole.Nodes {
		summary.Counts[state] = len(nodes)
		summary.Nodes[state] = nodes[:min(len(nodes), maxNamedInList)]
	}
	return summary
}
