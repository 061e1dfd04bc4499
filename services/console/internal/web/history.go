package web

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

// maxText is how much of one diff or message a browser is sent.
const maxText = 128 << 10

type runList struct {
	Rows []api.PastRun `json:"rows"`
	// Older is the "before" of the next page, if there is one.
	Older time.Time `json:"older,omitzero"`
}

func (s *site) listRuns(ctx context.Context, r request) (list runList, err error) {
	query := api.HistoryQuery{JobID: r.FormValue("job"), Noop: r.FormValue("noop") != "", Limit: pageSize + 1}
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
	list.Rows = append([]api.PastRun{}, runs...)
	return list, err
}

// report is an [events.Report] with only one page each of its resources and its logs.
type report struct {
	events.Report
	Resources page[events.Resource]       `json:"resources"`
	Logs      page[events.ResourceOutput] `json:"logs"`
	// Outcomes, if asked for, stands in for Resources, and has all that would be on any of its pages.
	Outcomes map[string]events.Outcome `json:"outcomes,omitempty"`
}

func (s *site) showReport(ctx context.Context, r request) (report, error) {
	whole, err := api.GetReport.Call(ctx, s.caller, api.HistoryQuery{Nodes: []string{r.PathValue("node")}, RunID: r.PathValue("run")})
	if err != nil {
		return report{}, err
	}
	whole.TagSets = nil // The console shows no tags.
	show := r.FormValue("show")
	search := r.FormValue("q")
	result := report{Report: whole, Logs: pageOf(r, "logs", whole.Logs)}
	found := slices.DeleteFunc(whole.Resources, func(resource events.Resource) bool {
		shown := show == "all" || show == string(resource.Outcome) || show == "" && resource.Outcome != events.OutcomeUnchanged
		return !shown || !mentions(search, resource.Ref())
	})
	if r.FormValue("outcomes") != "" {
		result.Outcomes = map[string]events.Outcome{}
		for _, resource := range found {
			result.Outcomes[resource.Ref()] = resource.Outcome
		}
		found = nil
	}
	result.Resources = pageOf(r, "offset", found)
	for _, resource := range result.Resources.Rows {
		for i := range resource.Changes {
			c := &resource.Changes[i]
			c.Diff = bus.ClipTo(c.Diff, maxText)
			c.Message = bus.ClipTo(c.Message, maxText)
			c.From = bus.ClipTo(c.From, maxValue)
			c.To = bus.ClipTo(c.To, maxValue)
		}
	}
	for i, line := range result.Logs.Rows {
		result.Logs.Rows[i].Text = bus.ClipTo(line.Text, maxText)
	}
	return result, nil
}

// mentions reports whether any of some texts holds a search, in any case.
func mentions(search string, texts ...string) bool {
	search = strings.ToLower(strings.TrimSpace(search))
	return search == "" || slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(strings.ToLower(text), search) })
}
