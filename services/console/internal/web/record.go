package web

import (
	"cmp"
	"context"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

const (
	// maxRecentRuns is how many finished runs the Live page lists.
	maxRecentRuns = 20
	// maxChangesShown is how many changes a job's page or the Live page lists.
	maxChangesShown = 50
	// recentSpan is how far back the Live page looks for changes. Without a bound, the search would go through the
	// whole history of a quiet fleet.
	recentSpan = time.Hour
)

// record is the services' stored data about one job, or of the fleet's latest runs. It is shared, and never changed.
type record struct {
	// job and holds are set only in the record of a job.
	job   *api.JobDetails
	holds []events.Hold
	runs  []api.PastRun
	// isStored has the keys of the runs.
	isStored map[runKey]bool
	changes  []api.PastChange
	// unreported are the changes of a job's runs whose agents went away, and so have no report in the history.
	unreported []api.PastChange
	// nodes is nil if the nodes could not be listed.
	nodes map[string]*node
}

// runKey identifies a run. A node chooses its runs' IDs, so an ID alone would let one node hide another's run.
type runKey struct{ node, runID string }

// readJob reads a job's record. Each part that cannot be read stays as it was before, so that a job can be seen and
// cancelled while the reporter is away.
func (s *site) readJob(ctx context.Context, id string, before record) (record, error) {
	stored := before
	details, err := api.DescribeJob.Call(ctx, s.caller, events.JobRef{JobID: id})
	if err != nil {
		return before, err
	}
	stored.job = &details
	holds, holdsErr := api.ListHolds.Call(ctx, s.caller, rpc.Empty{})
	if holdsErr == nil {
		stored.holds = holds
	}
	var nodesErr error
	if len(details.Nodes[events.NodeRunning]) > 0 {
		stored.nodes, nodesErr = s.nodesByName(ctx)
	}
	// Failures are asked for by themselves, so that no number of changes can crowd them out.
	// Asking for one more than is shown tells whether the list was cut short.
	changeQueries := []api.HistoryQuery{
		{JobID: details.JobID, Outcomes: failedOutcomes(), Limit: maxChangesShown + 1},
		{JobID: details.JobID, Outcomes: changedOutcomes(), Limit: maxChangesShown + 1},
	}
	runQueries := []api.HistoryQuery{{JobID: details.JobID}}
	historyErr := s.readHistory(ctx, &stored, runQueries, changeQueries)
	unreported, unreportedErr := s.readUnreported(ctx, stored)
	if unreportedErr == nil {
		stored.unreported = unreported
	}
	return stored, cmp.Or(historyErr, holdsErr, nodesErr, unreportedErr)
}

// readRecent reads the record of the Live page, which all browsers share.
func (s *site) readRecent(ctx context.Context, before record) (record, error) {
	stored, err := s.recent.get(ctx, struct{}{}, func(ctx context.Context) (stored record, err error) {
		var runs, changes []api.HistoryQuery
		for _, noop := range []bool{false, true} {
			runs = append(runs, api.HistoryQuery{Noop: noop, Limit: maxRecentRuns})
			for _, outcomes := range [][]string{failedOutcomes(), changedOutcomes()} {
				since := time.Now().Add(-recentSpan)
				changes = append(changes, api.HistoryQuery{Noop: noop, Since: since, Outcomes: outcomes, Limit: maxChangesShown + 1})
			}
		}
		err = s.readHistory(ctx, &stored, runs, changes)
		return stored, err
	})
	if err != nil {
		stored = before
	}
	var nodesErr error
	stored.nodes, nodesErr = s.nodesByName(ctx)
	return stored, cmp.Or(err, nodesErr)
}

// readHistory puts the answers to some queries in a record, unless any of them fails.
func (s *site) readHistory(ctx context.Context, into *record, runQueries, changeQueries []api.HistoryQuery) error {
	var runs []api.PastRun
	for _, query := range runQueries {
		found, err := api.ListRuns.Call(ctx, s.caller, query)
		if err != nil {
			return err
		}
		runs = append(runs, found...)
	}
	var changes []api.PastChange
	for _, query := range changeQueries {
		found, err := api.ListChanges.Call(ctx, s.caller, query)
		if err != nil {
			return err
		}
		changes = append(changes, found...)
	}
	into.runs = runs
	into.changes = changes
	into.isStored = make(map[runKey]bool, len(runs))
	for _, run := range runs {
		into.isStored[runKey{node: run.Node, runID: run.RunID}] = true
	}
	return nil
}

func (s *site) nodesByName(ctx context.Context) (map[string]*node, error) {
	all, err := s.fleet(ctx)
	if err != nil {
		return nil, err
	}
	byName := make(map[string]*node, len(all))
	for i := range all {
		byName[all[i].Name] = &all[i]
	}
	return byName, nil
}

func failedOutcomes() []string { return []string{string(events.OutcomeFailed)} }

func changedOutcomes() []string {
	return []string{string(events.OutcomeChanged), string(events.OutcomeRefreshed)}
}
