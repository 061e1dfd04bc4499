package web

import (
	"context"
	"slices"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
)

// maxFilteredNodes is how many nodes the bus is asked for by name. For more, it is asked for all, and they are picked out here.
const maxFilteredNodes = 100

// readUnreported returns the changes that a job's lost and offline nodes made before their agents went away. Each change was recorded as an
// event when it was made. As for reported runs, it returns one more failure and change than a page shows.
func (s *site) readUnreported(ctx context.Context, stored record) ([]api.PastChange, error) {
	names := slices.Clone(stored.job.Nodes[events.NodeLost])
	for _, name := range stored.job.Nodes[events.NodeRunning] {
		if stored.hasGoneOffline(name) {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return nil, nil
	}
	slices.Sort(names)
	filter := events.Filter{
		JobID: stored.job.JobID,
		Types: []events.Type{events.TypeResourceChanged, events.TypeResourceRefreshed, events.TypeResourceFailed},
	}
	if len(names) <= maxFilteredNodes {
		filter.Nodes = names
	}
	var failures, changes []api.PastChange
	err := s.client.Read(ctx, filter, stored.job.Accepted, func(e events.Event) error {
		_, isAway := slices.BinarySearch(names, e.Node)
		if !isAway || stored.isStored[runKey{node: e.Node, runID: e.RunID}] {
			return nil
		}
		change := api.PastChange{Node: e.Node, RunID: e.RunID, Finished: e.Time}
		if err := e.DataAs(&change.Resource); err != nil {
			return err
		}
		if e.Type == events.TypeResourceFailed && len(failures) <= maxChangesShown {
			failures = append(failures, change)
		} else if e.Type != events.TypeResourceFailed && len(changes) <= maxChangesShown {
			changes = append(changes, change)
		}
		return nil
	})
	return append(failures, changes...), err
}
