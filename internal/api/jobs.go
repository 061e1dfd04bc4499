package api

import (
	"encoding/json"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

// The dispatcher's calls that read jobs. Requesting, showing and cancelling one are public: see package events.
var (
	// PlanJob says what a run request would do if it were sent now, or refuses it as the dispatcher then would.
	// It stores nothing.
	PlanJob = rpc.AdminCall[PlanRequest, JobPlan]("jobs", "plan", rpc.SlowTimeout)
	// FindJob returns the whole ID of the one job whose ID starts with some text.
	FindJob = rpc.AdminCall[events.JobRef, events.JobRef]("jobid", "find", rpc.SlowTimeout)
	// DescribeJob says how a job stands, and what was asked for. The ID may be as short as for [FindJob].
	DescribeJob = rpc.AdminCall[events.JobRef, JobDetails]("jobs", "describe", rpc.SlowTimeout)
	// ListJobs returns a page of the jobs: the open ones first, and otherwise the newest first.
	ListJobs = rpc.AdminCall[JobsQuery, JobList]("jobs", "list", rpc.SlowTimeout)
)

// PlanRequest is the request of [PlanJob].
type PlanRequest struct {
	// Request is an [events.RunRequest] as its author wrote it, since a null or a limit of 0 would not survive decoding.
	Request json.RawMessage `json:"request"`
}

// JobPlan is the reply of [PlanJob]. Each list of nodes is in the order in which they would run.
type JobPlan struct {
	// Request has the selected nodes in place of its names and patterns. The canaries are the first of those nodes. That
	// does not hold for a request for changed nodes, since those are found only once the request is accepted.
	Request events.RunRequest `json:"request"`
	// Unknown are the plain names that no node has. The job would wait for them.
	Unknown []events.UnknownNode `json:"unknown,omitempty"`
	// Unmatched are the request's names and patterns that fit none of the selected nodes.
	Unmatched []string `json:"unmatched,omitempty"`
	Offline   []string `json:"offline,omitempty"`
	Disabled  []string `json:"disabled,omitempty"`
	SetToNoop []string `json:"set_to_noop,omitempty"`
	Duplicate []string `json:"duplicate,omitempty"`
	// Held are the nodes that an earlier job holds. A real request would release them.
	Held  []string   `json:"held,omitempty"`
	Pause PauseState `json:"pause"`
}

// JobDetails is the reply of [DescribeJob].
type JobDetails struct {
	events.Job
	// Request has no Nodes.
	Request  events.RunRequest `json:"request"`
	Canaries []string          `json:"canaries,omitempty"`
}

// JobsQuery is the request of [ListJobs].
type JobsQuery struct {
	Offset int `json:"offset"`
	Limit  int `json:"limit"`
}

// JobList is the reply of [ListJobs].
type JobList struct {
	Total int          `json:"total"`
	Jobs  []JobSummary `json:"jobs"`
}

// JobSummary is a job with only the first few names of the nodes in each state.
type JobSummary struct {
	events.Job
	Counts map[events.NodeState]int `json:"counts"`
}
