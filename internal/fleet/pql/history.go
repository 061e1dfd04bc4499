package pql

import (
	"context"
	"slices"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func (s *search) history() (History, error) {
	history, hasHistory := s.source.(History)
	if !hasHistory {
		return nil, invalid("the query needs reports, and there are none without a server")
	}
	return history, nil
}

// eachHistoryRow visits the rows of reports or of events, with the last stored report first.
func (s *search) eachHistoryRow(ctx context.Context, q *query, p plan, visit visitor) error {
	history, err := s.history()
	if err != nil {
		return err
	}
	status, _ := requiredText(q.filter, "status")
	visitRun := func(run api.StoredRun) error {
		// Only a query that names this field has it in its rows.
		var isLatest value.Value
		if p.tested[isLatestField] || p.selected[isLatestField] {
			isLatest = value.Boolean(run.IsLatest)
		}
		if q.entity == "reports" {
			return visit(reportRow(ctx, history, run, isLatest))
		}
		if !mayHaveEvents(run, status) {
			return nil
		}
		return eachEventRow(ctx, history, run, isLatest, visit)
	}
	if isLatest, isRequired := required(q.filter, isLatestField); isRequired && value.Truthy(isLatest) {
		return s.eachLatestRun(ctx, history, q, visitRun)
	}
	return s.eachRun(ctx, history, q, visitRun)
}

func (s *search) eachLatestRun(ctx context.Context, history History, q *query, visit func(api.StoredRun) error) error {
	nodes, err := s.candidateNodes(ctx, q)
	if err != nil {
		return err
	}
	var runs []api.StoredRun
	for batch := range slices.Chunk(nodes, api.RunsPerCall) {
		latest, err := history.LatestRuns(ctx, nodeNames(batch))
		if err != nil {
			return err
		}
		runs = append(runs, latest...)
	}
	slices.SortStableFunc(runs, func(a, b api.StoredRun) int { return b.Stored.Compare(a.Stored) })
	for _, run := range runs {
		if err := visit(run); err != nil {
			return err
		}
	}
	return nil
}

// eachRun visits the runs that could pass a query's filter. It leaves out the runs of nodes that have been purged.
func (s *search) eachRun(ctx context.Context, history History, q *query, visit func(api.StoredRun) error) error {
	found, err := s.candidates(ctx, q.entity, q.filter)
	matchesNoNode := found.isNarrowed && len(found.names) == 0
	if err != nil || matchesNoNode {
		return err
	}
	scan := api.RunScan{StoredSince: earliestTime(q.filter)}
	status, _ := requiredText(q.filter, "status")
	scan.OnlyFailed = q.entity == "reports" && status == string(events.StatusFailed)
	if len(found.names) <= api.RunsPerCall {
		scan.Nodes = found.names
	}
	for _, field := range []string{"hash", "transaction_uuid", "report"} {
		if id, isRequired := requiredText(q.filter, field); isRequired {
			scan.RunID = id
		}
	}
	for {
		runs, err := history.ScanRuns(ctx, scan)
		if err != nil {
			return err
		}
		if err := s.visitRunsOfKnownNodes(ctx, runs, visit); err != nil {
			return err
		}
		if len(runs) < api.RunsPerCall {
			return nil
		}
		scan.After = runs[len(runs)-1].Key()
	}
}

func (s *search) visitRunsOfKnownNodes(ctx context.Context, runs []api.StoredRun, visit func(api.StoredRun) error) error {
	names := make([]string, len(runs))
	for i, run := range runs {
		names[i] = run.Node
	}
	nodes, err := s.nodesNamed(ctx, names)
	if err != nil {
		return err
	}
	known := nodeNames(nodes)
	for _, run := range runs {
		if _, isKnown := slices.BinarySearch(known, run.Node); !isKnown {
			continue
		}
		if err := visit(run); err != nil {
			return err
		}
	}
	return nil
}

// earliestTime returns the latest lower bound that a filter of reports or events puts on a time, or zero. None of the times
// of a report is later than the time when the report was stored, so the bound also applies to the time of storing.
func earliestTime(f *filter) (earliest time.Time) {
	timeFields := []string{
		"start_time", "end_time", "producer_timestamp", "receive_time", "timestamp", "run_start_time", "run_end_time", "report_receive_time",
	}
	for _, condition := range conditionsOf(f) {
		isLowerBound := condition.operator == ">" || condition.operator == ">=" || condition.operator == "="
		if !isLowerBound || !slices.Contains(timeFields, condition.fields[0]) {
			continue
		}
		if bound, err := time.Parse(time.RFC3339, condition.value.String()); err == nil && bound.After(earliest) {
			earliest = bound
		}
	}
	return earliest
}

func (s *search) eachNodeRowWithReport(ctx context.Context, nodes []Node, visit visitor) error {
	history, err := s.history()
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(nodes, api.RunsPerCall) {
		runs, err := history.LatestRuns(ctx, nodeNames(batch))
		if err != nil {
			return err
		}
		latest := make(map[string]*api.StoredRun, len(runs))
		for i, run := range runs {
			latest[run.Node] = &runs[i]
		}
		for _, n := range batch {
			fields := nodeFields(n)
			putLatestReport(fields, latest[n.Name])
			if err := visit(row{fields: fields}); err != nil {
				return err
			}
		}
	}
	return nil
}
