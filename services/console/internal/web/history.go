package web

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/fleet/outcomes"
	"github.com/bunraku-project/bunraku/services/console/internal/live"
)

const (
	// maxSummary is how much of an error a list of runs shows.
	maxSummary = 500
	// maxChangesFound is how many of the latest changes a search goes through.
	maxChangesFound = 1000
)

// pastRun is a line of a list of runs.
type pastRun struct {
	api.PastRun
	// Summary is the run's summary, as `bunraku reports` prints it.
	Summary string `json:"summary"`
}

func pastRunOf(run api.PastRun) pastRun {
	summary := bus.ClipTo(outcomes.OfRun(run.RunFinished), maxSummary)
	// The error is left out of a list, since the run's own page shows it.
	run.Error = nil
	return pastRun{PastRun: run, Summary: summary}
}

type runList struct {
	Rows []pastRun `json:"rows"`
	// Older is the "before" of the next page, if there is one.
	Older time.Time `json:"older,omitzero"`
}

func (s *site) listRuns(ctx context.Context, r request) (list runList, err error) {
	// Asking for one more than a page tells whether there is another page.
	query := api.HistoryQuery{Noop: r.FormValue("noop") != "", Limit: pageSize + 1}
	if node := r.FormValue("node"); node != "" {
		query.Nodes = []string{node}
	}
	if status := r.FormValue("status"); status != "" {
		query.Outcomes = []string{status}
	}
	if before := r.FormValue("before"); before != "" {
		if query.Before, err = time.Parse(time.RFC3339Nano, before); err != nil {
			return list, rpc.Refuse("%.80q is not a time", before)
		}
	}
	runs, err := api.ListRuns.Call(ctx, s.caller, query)
	if len(runs) > pageSize {
		runs = runs[:pageSize]
		list.Older = runs[pageSize-1].Finished
	}
	list.Rows = []pastRun{}
	for _, run := range runs {
		list.Rows = append(list.Rows, pastRunOf(run))
	}
	return list, err
}

// latestRuns returns at most limit of a node's real runs and as many of its noop runs, the newest first.
func (s *site) latestRuns(ctx context.Context, node string, limit int) ([]api.PastRun, error) {
	var latest []api.PastRun
	for _, noop := range []bool{false, true} {
		found, err := api.ListRuns.Call(ctx, s.caller, api.HistoryQuery{Nodes: []string{node}, Noop: noop, Limit: limit})
		if err != nil {
			return nil, err
		}
		latest = append(latest, found...)
	}
	slices.SortStableFunc(latest, func(a, b api.PastRun) int { return b.Finished.Compare(a.Finished) })
	return latest, nil
}

type changeList struct {
	page[live.Change]
	// HasOlder says that the search stopped at its limit.
	HasOlder bool `json:"has_older,omitempty"`
}

// listChanges answers as `bunraku reports changes` and `bunraku reports failures` do.
func (s *site) listChanges(ctx context.Context, r request) (changeList, error) {
	query := api.HistoryQuery{Nodes: strings.Fields(r.FormValue("nodes")), Noop: r.FormValue("noop") != "", Limit: maxChangesFound}
	switch r.FormValue("show") {
	case "failed":
		query.Outcomes = failedOutcomes()
	case "changed":
		query.Outcomes = changedOutcomes()
	default:
		query.Outcomes = slices.Concat(failedOutcomes(), changedOutcomes())
	}
	resource := strings.TrimSpace(r.FormValue("resource"))
	if isValid := query.SelectResource(resource); !isValid {
		return changeList{}, rpc.Refuse("a resource is a type such as File, or a reference such as File[/etc/motd]")
	}
	found, err := api.ListChanges.Call(ctx, s.caller, query)
	changes := make([]live.Change, len(found))
	for i, c := range found {
		changes[i] = live.ChangeOf(c.Node, c.RunID, c.Finished, c.Resource)
	}
	slices.SortStableFunc(changes, newestFirst)
	return changeList{page: pageOf(r, "offset", changes), HasOlder: len(found) == maxChangesFound}, err
}

// mentions reports whether any of the texts contains the search text, ignoring case. An empty search matches everything.
func mentions(search string, texts ...string) bool {
	search = strings.ToLower(strings.TrimSpace(search))
	containsSearch := func(text string) bool { return strings.Contains(strings.ToLower(text), search) }
	return search == "" || slices.ContainsFunc(texts, containsSearch)
}
