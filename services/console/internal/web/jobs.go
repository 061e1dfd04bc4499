package web

import (
	"context"
	"slices"
	"strconv"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/fleet/outcomes"
)

// maxNames is how many nodes of each state a job's page names, until it is asked for all of them.
const maxNames = 100

// nodeGroup is the nodes of a job that are in one state.
type nodeGroup struct {
	State events.NodeState `json:"state"`
	Label string           `json:"label"`
	Count int              `json:"count"`
	First []string         `json:"first"`
	// Settled is false for the nodes that have yet to begin or end.
	Settled bool `json:"settled"`
}

// job is a job with its nodes in groups, which have the names and the order that `bunraku run` gives them.
type job struct {
	events.Job
	Nodes []nodeGroup `json:"nodes"`
}

// groupNodes groups a job's nodes by state. Each group names its first few nodes, but the group of the state
// shownInFull names them all.
func groupNodes(whole events.Job, shownInFull events.NodeState) job {
	grouped := job{Job: whole, Nodes: []nodeGroup{}}
	for _, group := range outcomes.OfJob(whole) {
		first := group.Nodes
		if group.State != shownInFull {
			first = first[:min(len(first), maxNames)]
		}
		grouped.Nodes = append(grouped.Nodes, nodeGroup{
			State:   group.State,
			Label:   group.Label,
			Count:   len(group.Nodes),
			First:   first,
			Settled: group.State != events.NodeWaiting && group.State != events.NodeRunning,
		})
	}
	return grouped
}

func (s *site) listJobs(ctx context.Context, r request) (page[job], error) {
	// An offset that is not a number means the first page. Any other is rounded down to the start of a page.
	offset, _ := strconv.Atoi(r.FormValue("offset"))
	offset = max(0, offset) / pageSize * pageSize
	list, err := api.ListJobs.Call(ctx, s.caller, api.JobsQuery{Offset: offset, Limit: pageSize})
	jobs := page[job]{Total: list.Total, Offset: offset, Size: pageSize, Rows: []job{}}
	for _, summary := range list.Jobs {
		row := groupNodes(summary.Job, "")
		for i, group := range row.Nodes {
			row.Nodes[i].Count = summary.Counts[group.State]
		}
		jobs.Rows = append(jobs.Rows, row)
	}
	return jobs, err
}

// findJob returns the whole ID of the job in a URL, which may give only its start. It fails if there is no such job.
func (s *site) findJob(ctx context.Context, r request) (events.JobRef, error) {
	details, err := api.DescribeJob.Call(ctx, s.caller, events.JobRef{JobID: r.PathValue("job")})
	return events.JobRef{JobID: details.JobID}, err
}

// jobView is the top of a job's page.
type jobView struct {
	job
	Request  events.RunRequest `json:"request"`
	Canaries []string          `json:"canaries,omitempty"`
	// Offline are the nodes whose agents have gone away in their runs. The job waits for them to come back.
	Offline []string     `json:"offline,omitempty"`
	Hold    *events.Hold `json:"hold,omitempty"`
}

func viewJob(stored record, shownInFull events.NodeState) *jobView {
	if stored.job == nil {
		return nil
	}
	view := &jobView{job: groupNodes(stored.job.Job, shownInFull), Request: stored.job.Request, Canaries: stored.job.Canaries}
	for _, name := range stored.job.Nodes[events.NodeRunning] {
		if stored.hasGoneOffline(name) {
			view.Offline = append(view.Offline, name)
		}
	}
	isOfJob := func(h events.Hold) bool { return h.JobID == view.JobID }
	if i := slices.IndexFunc(stored.holds, isOfJob); i >= 0 {
		view.Hold = &stored.holds[i]
	}
	return view
}
