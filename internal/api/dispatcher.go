package api

import (
	"slices"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

// HeartbeatInterval is the longest that a connected agent lets pass between two calls of [Heartbeat].
const HeartbeatInterval = time.Minute

// WakeSubject is where the dispatcher tells an agent to call [NextRun]. The
// message is empty, so a forged one costs only that call.
func WakeSubject(node string) string { return "bunraku.wake." + node }

// The dispatcher's calls.
var (
	// NextRun asks for a run that the node may start now. The run counts against its job's limits from then on, so the
	// node must start at once. The node is given the same run again until it says that it has finished.
	NextRun = rpc.NodeCall[NextRunRequest, NextRunReply]("run", "next", rpc.QuickTimeout)
	// Heartbeat says how an agent is: on connecting, on any change, and at intervals.
	Heartbeat = rpc.NodeCall[Presence, HeartbeatReply]("presence", "tell", rpc.QuickTimeout)
	// ListNodes describes the nodes that a target selects, or all nodes if the target is empty.
	ListNodes = rpc.AdminCall[events.RunRequest, []NodeSummary]("node", "list", rpc.SlowTimeout)
	// ShowPause says whether the fleet is paused.
	ShowPause = rpc.AdminCall[rpc.Empty, PauseState]("fleet", "show", rpc.QuickTimeout)
	// PauseFleet keeps runs from starting, and returns the pause that is then in force.
	PauseFleet = rpc.AdminCall[PauseRequest, PauseState]("fleet", "pause", rpc.QuickTimeout)
	// ResumeFleet lets runs start again, and returns the previous state of the pause.
	ResumeFleet = rpc.AdminCall[rpc.Empty, PauseState]("fleet", "resume", rpc.QuickTimeout)
	// ForgetPresence drops the dispatcher's data about a node, and takes the node out of the open jobs.
	ForgetPresence = rpc.AdminCall[NodeName, rpc.Empty]("node", "forget", rpc.QuickTimeout)
)

// NextRunRequest is the request of [NextRun].
type NextRunRequest struct {
	// Finished is the last requested run that the node completed. The node sends it with each call until one succeeds.
	Finished *FinishedRun `json:"finished,omitempty"`
	// Leaving says that the agent is stopping, and must be given no run.
	Leaving bool `json:"leaving,omitempty"`
	// DaemonID is as in [Presence].
	DaemonID string `json:"daemon_id,omitempty"`
}

// FinishedRun is the outcome of one node's run for a job.
type FinishedRun struct {
	JobID string `json:"job_id"`
	// State is one of unchanged, changed, failed, noop, held and disabled.
	State events.NodeState `json:"state"`
}

// NextRunReply is the reply of [NextRun].
type NextRunReply struct {
	// Pending is nil if there is nothing to do.
	Pending *PendingRun `json:"pending,omitempty"`
	// Paused is the reason why the fleet is paused, if it is. The node then starts no run of its own.
	Paused string `json:"paused,omitempty"`
}

// PauseRequest is the request of [PauseFleet].
type PauseRequest struct {
	Reason string `json:"reason,omitempty"`
}

// PauseState is the fleet's pause switch.
type PauseState struct {
	Paused bool `json:"paused"`
	events.Pause
}

// PendingRun is one node's share of a run request.
type PendingRun struct {
	JobID string `json:"job_id"`
	// Noop applies even to resources that say noop => false.
	Noop bool     `json:"noop,omitempty"`
	Tags []string `json:"tags,omitempty"`
}

// Presence is the status that an agent reports about itself.
type Presence struct {
	// Daemon is true while the agent takes run requests. A daemon that stops says false.
	Daemon bool `json:"daemon"`
	// DaemonID is new for each daemon, and BootID for each start of the machine. They show that two machines share a certificate.
	DaemonID string `json:"daemon_id,omitempty"`
	BootID   string `json:"boot_id,omitempty"`
	// Once says that this comes from a single run, and so says nothing about any daemon on the same node.
	Once    bool `json:"once,omitempty"`
	Running bool `json:"running,omitempty"`
	// Noop says that the daemon is set to noop, so that even a real job changes nothing on its node.
	Noop bool `json:"noop,omitempty"`
	// Disabled is the reason why the agent does no runs, if it does none.
	Disabled string  `json:"disabled,omitempty"`
	Version  string  `json:"version,omitempty"`
	LastRun  LastRun `json:"last_run,omitzero"`
	// LastNoopRun is kept apart from the last real run, so that a noop run cannot hide a real run's failure.
	LastNoopRun LastRun `json:"last_noop_run,omitzero"`
}

// HeartbeatReply is the reply of [Heartbeat].
type HeartbeatReply struct {
	// Idle says that no job waits for the node and that the fleet is not paused, so that the node need not poll [NextRun].
	Idle bool `json:"idle,omitempty"`
}

// LastRun sums up a node's latest run.
type LastRun struct {
	RunID    string        `json:"run_id"`
	Finished time.Time     `json:"finished"`
	Status   events.Status `json:"status"`
	// Cached says that it applied the node's cached catalog.
	Cached bool `json:"cached,omitempty"`
	// Partial says that the run's tags left some resources out, so its status does not cover those resources.
	Partial bool `json:"partial,omitempty"`
}

// LastRunOf sums up a run that has just finished.
func LastRunOf(report events.Report) LastRun {
	isPartial := slices.ContainsFunc(report.Resources, func(r events.Resource) bool { return r.SkippedByTags })
	return LastRun{RunID: report.RunID, Finished: time.Now().UTC(), Status: report.Status, Cached: report.Cached, Partial: isPartial}
}

// NodeSummary is a line of `bunraku nodes`.
type NodeSummary struct {
	Name string `json:"name"`
	// Online says that the node's daemon has been heard lately.
	Online      bool      `json:"online"`
	LastSeen    time.Time `json:"last_seen,omitzero"`
	Running     bool      `json:"running"`
	Disabled    string    `json:"disabled,omitempty"`
	Environment string    `json:"environment,omitempty"`
	Version     string    `json:"version,omitempty"`
	LastRun     LastRun   `json:"last_run,omitzero"`
	LastNoopRun LastRun   `json:"last_noop_run,omitzero"`
	// Noop is as in [Presence].
	Noop bool `json:"noop,omitempty"`
	// Held is set if a job keeps its code from the node.
	Held *events.HeldBy `json:"held,omitempty"`
	// Duplicate gives the evidence that several agents are using the node's certificate. It is empty if there is none.
	Duplicate string `json:"duplicate,omitempty"`
	// Unreadable describes the damage if some of the node's stored data cannot be read.
	Unreadable string `json:"unreadable,omitempty"`
}

// HasFailedNoop reports whether the node's latest run of either kind was a noop run that failed.
func (n NodeSummary) HasFailedNoop() bool {
	return n.LastNoopRun.Status == events.StatusFailed && n.LastNoopRun.Finished.After(n.LastRun.Finished)
}
