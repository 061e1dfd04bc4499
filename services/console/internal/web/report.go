package web

import (
	"context"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/fleet/outcomes"
)

// maxText is how much of one diff, message or output a browser is sent.
const maxText = 128 << 10

// report is an [events.Report] with only one page each of its resources and its logs.
type report struct {
	events.Report
	// Summary is the run's summary, as `bunraku run` prints it.
	Summary   string                      `json:"summary"`
	Totals    []outcomeTotal              `json:"totals"`
	Resources page[reportedResource]      `json:"resources"`
	Logs      page[events.ResourceOutput] `json:"logs"`
	HasLogs   bool                        `json:"has_logs"`
}

// outcomeTotal is how many resources had one outcome.
type outcomeTotal struct {
	Label string `json:"label"`
	Count int    `json:"count"`
}

type reportedResource struct {
	events.Resource
	Label string `json:"label"`
	// Output holds the log's lines from a resource that failed.
	Output string `json:"output,omitempty"`
}

func (s *site) showReport(ctx context.Context, r request) (report, error) {
	query := api.HistoryQuery{Nodes: []string{r.PathValue("node")}, RunID: r.PathValue("run")}
	whole, err := api.GetReport.Call(ctx, s.caller, query)
	if err != nil {
		return report{}, err
	}
	// The console shows no tags, so they are not sent.
	whole.TagSets = nil
	return report{
		Report:    whole,
		Summary:   outcomes.Tally(whole.Counts, whole.Noop),
		Totals:    totalsOf(whole.RunFinished),
		Resources: resourcePage(r, whole),
		Logs:      logPage(r, whole.Logs),
		HasLogs:   len(whole.Logs) > 0,
	}, nil
}

func totalsOf(run events.RunFinished) []outcomeTotal {
	noop := outcomes.ChangedNothing(run.Counts, run.Noop)
	return []outcomeTotal{
		{Label: string(events.OutcomeFailed), Count: run.Counts.Failed},
		{Label: outcomes.OfResource(events.OutcomeChanged, noop), Count: run.Counts.Changed},
		{Label: outcomes.OfResource(events.OutcomeRefreshed, noop), Count: run.Counts.Refreshed},
		{Label: string(events.OutcomeSkipped), Count: run.Counts.Skipped},
		{Label: string(events.OutcomeUnchanged), Count: run.Counts.Unchanged},
	}
}

// resourcePage has the failures first, and otherwise the order in which the resources were applied.
func resourcePage(r request, whole events.Report) page[reportedResource] {
	show := r.FormValue("show")
	var found []reportedResource
	for _, resource := range whole.Resources {
		isShownByDefault := show == "" && resource.Outcome != events.OutcomeUnchanged
		isShown := show == "all" || show == string(resource.Outcome) || isShownByDefault
		if isShown && mentions(r.FormValue("q"), resource.Ref()) {
			found = append(found, reportedResource{Resource: resource, Label: outcomes.OfResource(resource.Outcome, resource.Noop)})
		}
	}
	slices.SortStableFunc(found, func(a, b reportedResource) int {
		return failuresFirst(a.Outcome == events.OutcomeFailed, b.Outcome == events.OutcomeFailed)
	})
	resources := pageOf(r, "offset", found)
	for i := range resources.Rows {
		resource := &resources.Rows[i]
		if resource.Outcome == events.OutcomeFailed {
			resource.Output = outputOf(resource.Resource, whole.Logs)
		}
		for i := range resource.Changes {
			c := &resource.Changes[i]
			c.Diff = bus.ClipTo(c.Diff, maxText)
			c.Message = bus.ClipTo(c.Message, maxText)
			c.From = bus.ClipTo(c.From, maxValue)
			c.To = bus.ClipTo(c.To, maxValue)
		}
	}
	return resources
}

// outputOf joins a resource's lines in a log, except the lines that repeat the resource's own messages. If they are too long it keeps the
// end, which is where a command says why it failed.
func outputOf(resource events.Resource, logs []events.ResourceOutput) string {
	var lines []string
	for _, line := range logs {
		if line.Type != resource.Type || line.Title != resource.Title || line.Text == resource.Message {
			continue
		}
		hasSameText := func(c events.Change) bool { return c.Message == line.Text }
		if !slices.ContainsFunc(resource.Changes, hasSameText) {
			lines = append(lines, line.Text)
		}
	}
	output := strings.Join(lines, "\n")
	if len(output) > maxText {
		return "…" + strings.ToValidUTF8(output[len(output)-maxText:], "")
	}
	return output
}

func logPage(r request, logs []events.ResourceOutput) page[events.ResourceOutput] {
	var found []events.ResourceOutput
	for _, line := range logs {
		if mentions(r.FormValue("log"), line.Text, line.Level, line.Type+"["+line.Title+"]") {
			line.Text = bus.ClipTo(line.Text, maxText)
			found = append(found, line)
		}
	}
	return pageOf(r, "logs", found)
}
