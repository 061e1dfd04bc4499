package web

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

// node is a line of the fleet's list.
type node struct {
	api.NodeSummary
	// States are the filters that select it. The first is its last real run's status, "cached" or "unreported".
	// It is "failed" too if a noop run has failed since.
	States []string `json:"states"`
}

func describe(n api.NodeSummary) node {
	states := []string{cmp.Or(string(n.LastRun.Status), "unreported")}
	if n.LastRun.Cached && n.LastRun.Status != events.StatusFailed {
		// A node that applied a cached catalog may not match the present code, so it counts as neither changed nor
		// unchanged.
		states[0] = "cached"
	}
	if n.HasFailedNoop() {
		states[0] = "failed"
	}
	if n.Running {
		states = append(states, "running")
	}
	if !n.Online {
		states = append(states, "offline")
	}
	if n.Disabled != "" {
		states = append(states, "disabled")
	}
	if n.Held != nil {
		states = append(states, "held")
	}
	if n.Duplicate != "" {
		states = append(states, "duplicate")
	}
	return node{NodeSummary: n, States: states}
}

// fleet returns every node, with those that need attention first, and otherwise by name.
func (s *site) fleet(ctx context.Context) ([]node, error) {
	return s.nodes.get(ctx, struct{}{}, func(ctx context.Context) ([]node, error) {
		listed, err := api.ListNodes.Call(ctx, s.caller, events.RunRequest{})
		nodes := make([]node, len(listed))
		for i, n := range listed {
			nodes[i] = describe(n)
		}
		urgency := map[string]int{"failed": 3, "cached": 2, "changed": 1}
		slices.SortStableFunc(nodes, func(a, b node) int { return urgency[b.States[0]] - urgency[a.States[0]] })
		return nodes, err
	})
}

type nodeList struct {
	page[*node]
	// Totals and Environments cover the whole fleet.
	Totals       map[string]int `json:"totals"`
	Environments []string       `json:"environments"`
}

func (s *site) listNodes(ctx context.Context, r request) (nodeList, error) {
	all, err := s.fleet(ctx)
	if err != nil {
		return nodeList{}, err
	}
	search := strings.ToLower(strings.TrimSpace(r.FormValue("q")))
	state := r.FormValue("state")
	environment := r.FormValue("environment")
	hasFact, err := s.factFilter(ctx, r.FormValue("fact"))
	if err != nil {
		return nodeList{}, err
	}
	totals := map[string]int{"all": len(all)}
	environments := map[string]bool{}
	var found []*node
	for i := range all {
		n := &all[i]
		for _, state := range n.States {
			totals[state]++
		}
		environments[n.Environment] = true
		hasState := state == "" || slices.Contains(n.States, state)
		isInEnvironment := environment == "" || environment == n.Environment
		if hasState && isInEnvironment && nameFits(search, n.Name) && hasFact(n.Name) {
			found = append(found, n)
		}
	}
	switch r.FormValue("sort") {
	case "name":
		slices.SortFunc(found, func(a, b *node) int { return strings.Compare(a.Name, b.Name) })
	case "oldest":
		slices.SortStableFunc(found, func(a, b *node) int { return a.LastRun.Finished.Compare(b.LastRun.Finished) })
	case "newest":
		slices.SortStableFunc(found, func(a, b *node) int { return b.LastRun.Finished.Compare(a.LastRun.Finished) })
	}
	delete(environments, "")
	return nodeList{page: pageOf(r, "offset", found), Totals: totals, Environments: slices.Sorted(maps.Keys(environments))}, nil
}

// factFilter returns a test of whether `bunraku nodes --fact` would list a node. With no fact, every node passes.
func (s *site) factFilter(ctx context.Context, fact string) (func(node string) bool, error) {
	if strings.TrimSpace(fact) == "" {
		return func(string) bool { return true }, nil
	}
	name, wanted, ok := strings.Cut(fact, "=")
	if !ok {
		return nil, rpc.Refuse("write a fact as NAME=VALUE, such as os.family=Debian")
	}
	facts := map[string]string{strings.TrimSpace(name): wanted}
	found, err := api.ListNodes.Call(ctx, s.caller, events.RunRequest{Facts: facts})
	fits := make(map[string]bool, len(found))
	for _, n := range found {
		fits[n.Name] = true
	}
	return func(node string) bool { return fits[node] }, err
}

// nameFits reports whether a name contains the search text, or matches it if it is a pattern.
func nameFits(search, name string) bool {
	if !strings.ContainsAny(search, "*?[") {
		return strings.Contains(name, search)
	}
	// A malformed pattern, such as one that is half typed, matches nothing.
	matched, _ := path.Match(search, name)
	return matched
}

type chartQuery struct {
	span, step time.Duration
	noop       bool
}

type chart struct {
	StepSeconds float64        `json:"step_seconds"`
	Steps       []api.RunCount `json:"steps"`
}

// showChart counts the runs by their status, in each step of a span of time.
func (s *site) showChart(ctx context.Context, r request) (chart, error) {
	spans := map[string]chartQuery{
		"6h":  {span: 6 * time.Hour, step: api.CountStep},
		"24h": {span: 24 * time.Hour, step: 30 * time.Minute},
		"7d":  {span: 7 * 24 * time.Hour, step: 2 * time.Hour},
	}
	q, known := spans[r.FormValue("span")]
	if !known {
		return chart{}, rpc.Refuse("the span is 6h, 24h or 7d")
	}
	q.noop = r.FormValue("noop") != ""
	return s.charts.get(ctx, q, func(ctx context.Context) (chart, error) {
		// The last step is the one that has the present time.
		start := time.Now().Truncate(q.step).Add(q.step - q.span)
		counts, err := api.CountRuns.Call(ctx, s.caller, api.HistoryQuery{Since: start, Noop: q.noop})
		steps := make([]api.RunCount, q.span/q.step)
		for i := range steps {
			steps[i].Start = start.Add(time.Duration(i) * q.step)
		}
		for _, c := range counts {
			if i := int(c.Start.Sub(start) / q.step); i >= 0 && i < len(steps) {
				steps[i].Unchanged += c.Unchanged
				steps[i].Changed += c.Changed
				steps[i].Failed += c.Failed
			}
		}
		return chart{StepSeconds: q.step.Seconds(), Steps: steps}, err
	})
}

// notices holds the notices that appear on every page.
type notices struct {
	Alerts int            `json:"alerts"`
	Pause  api.PauseState `json:"pause"`
}

func (s *site) showNotices(ctx context.Context, _ request) (notices, error) {
	// An error in listing alerts is ignored here, so that it cannot hide a pause. The page about alerts shows it.
	alerts, _ := s.openAlerts.get(ctx, struct{}{}, func(ctx context.Context) (int, error) {
		open, err := api.ListAlerts.Call(ctx, s.caller, api.AlertsQuery{})
		return len(open.Alerts), err
	})
	// The pause is not cached, so that whoever pauses or resumes sees the result at once.
	pause, err := api.ShowPause.Call(ctx, s.caller, rpc.Empty{})
	return notices{Alerts: alerts, Pause: pause}, err
}

type alertList struct {
	page[api.ListedAlert]
	RulesErrors []string `json:"rules_errors"`
}

func (s *site) listAlerts(ctx context.Context, r request) (alertList, error) {
	var query api.AlertsQuery
	if node := r.FormValue("node"); node != "" {
		query.Nodes = []string{node}
	}
	cleared := r.FormValue("cleared") != ""
	if cleared {
		query.ClearedSince = time.Now().Add(-24 * time.Hour)
	}
	listing, err := api.ListAlerts.Call(ctx, s.caller, query)
	// The page shows either the open alerts or the cleared ones.
	alerts := slices.DeleteFunc(listing.Alerts, func(a api.ListedAlert) bool {
		isCleared := !a.Cleared.IsZero()
		return isCleared != cleared
	})
	return alertList{page: pageOf(r, "offset", alerts), RulesErrors: listing.RulesErrors}, err
}
