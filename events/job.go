package events

import "time"

// RunRequest asks for one run on each of some nodes. A request with a field that the dispatcher does not know is refused, since running
// without it could do what the sender meant to prevent. So is a request that explicitly sets a limit to zero.
//
// Nodes, Facts, Classes, Environment and Changed are the target. At least one must be given, and a node must fit all that are given. A
// field that is empty but not nil is refused. The nodes are fixed when the request is accepted.
type RunRequest struct {
	// Nodes are names, or patterns with *, ? and [...]. A node must fit any one.
	Nodes []string `json:"nodes,omitzero"`
	// Facts holds the value that each fact, such as "os.family", must have had at the
	// node's last run. A value may be a pattern.
	Facts map[string]string `json:"facts,omitzero"`
	// Classes must all be in the node's last catalog.
	Classes []string `json:"classes,omitzero"`
	// Environment is where the node's last catalog must have come from.
	Environment string `json:"environment,omitempty"`
	// Changed leaves out the nodes whose catalog is still the one that they last applied. Finding
	// them takes time, so the reply comes first: see [JobAccepted.Comparison].
	Changed bool `json:"changed,omitempty"`

	// Noop makes the runs change nothing, even for resources that say noop => false.
	Noop bool `json:"noop,omitempty"`
	// Tags makes the runs skip every resource that has none of these tags. A list that is empty but not nil is refused.
	Tags []string `json:"tags,omitzero"`

	// Canary is how many nodes run first. Unless all of them succeed, no other node starts.
	Canary int `json:"canary,omitempty"`
	// Batch is how many of the remaining nodes run at a time. Each batch starts after the previous one has ended.
	Batch int `json:"batch,omitempty"`
	// Concurrency is how many nodes may be running at once.
	Concurrency int `json:"concurrency,omitempty"`
	// MaxFailures is the number of failed nodes at which no further node starts.
	MaxFailures int `json:"max_failures,omitempty"`
	// ExpiresIn is how many seconds a node has to begin. The default is an hour.
	ExpiresIn int `json:"expires_in,omitempty"`
}

// Unattributed stands for whoever published on [SubjectRequestRun], which does not
// name its sender. No credentials have this name.
const Unattributed = "(unattributed)"

// JobAccepted is the answer to a [RunRequest] that has been stored.
type JobAccepted struct {
	// JobID is the [Event.JobID] of everything that follows from the request.
	JobID string `json:"job_id"`
	// Nodes are the nodes that the target selected, sorted.
	Nodes    []string `json:"nodes"`
	Canaries []string `json:"canaries,omitempty"`
	// Unknown lists up to 20 names in the target that are not patterns and match no known node.
	Unknown []UnknownNode `json:"unknown,omitempty"`
	// RequestedBy is the name in the sender's credentials, or [Unattributed].
	RequestedBy string `json:"requested_by"`
	// Expires is the deadline for a node to begin its run.
	Expires time.Time `json:"expires"`
	// Comparison is set for a request with [RunRequest.Changed]. Until it is done there are no
	// Nodes, and the job's events have not begun.
	Comparison *Comparison `json:"comparison,omitempty"`
}

// UnknownNode is a name in a request that may be mistyped. The job waits for such a node to enrol.
type UnknownNode struct {
	Name string `json:"name"`
	// Nearest is the known node whose name is most like it, if there is any.
	Nearest string `json:"nearest,omitempty"`
}

// Comparison says which nodes of a target would now get a different catalog from the one that they last applied. The job runs on every node
// except those whose catalog is the same.
type Comparison struct {
	// Done says that the job's nodes are fixed. If it was cancelled or expired first, the counts fall short of Nodes.
	Done bool `json:"done"`
	// Nodes is the number of nodes that the target's other fields selected.
	Nodes  int `json:"nodes"`
	Same   int `json:"same"`
	Differ int `json:"differ"`
	// Failing counts the nodes whose catalog does not compile.
	Failing int `json:"failing"`
	// Unknown counts the nodes that are not known to have applied the whole of their last catalog, or have had none.
	Unknown int `json:"unknown"`
	// FailingNodes and UnknownNodes name up to 20 of each.
	FailingNodes []string `json:"failing_nodes,omitempty"`
	UnknownNodes []string `json:"unknown_nodes,omitempty"`
}

// JobRefused is the answer to a request about a job that was not accepted.
type JobRefused struct {
	Reason string `json:"reason"`
	// Retry says that the trouble was with the bus, and not with the request.
	Retry bool `json:"retry,omitempty"`
}

// JobRef names the job to show or cancel.
type JobRef struct {
	JobID string `json:"job_id"`
}

// JobState sums up a job.
type JobState string

// The states of a job. Every one but JobRunning is final.
const (
	JobRunning JobState = "running"
	// JobSucceeded is a job in which every node ran, and none failed.
	JobSucceeded JobState = "succeeded"
	// JobFailed is a job that ran its course, and in which a node failed.
	JobFailed JobState = "failed"
	// JobIncomplete is a job in which no node failed, but some did not run.
	JobIncomplete JobState = "incomplete"
	// JobStopped is a job that a canary, too many failures or a deploy cut short.
	JobStopped   JobState = "stopped"
	JobCancelled JobState = "cancelled"
)

// NodeState is where one node stands in a job.
type NodeState string

// The states of a node in a job. Every one but the first two is final.
const (
	NodeWaiting   NodeState = "waiting"
	NodeRunning   NodeState = "running"
	NodeUnchanged NodeState = "unchanged"
	NodeChanged   NodeState = "changed"
	NodeFailed    NodeState = "failed"
	// NodeNoop is a node whose agent is set to noop, and so made none of the changes that were due.
	NodeNoop NodeState = "noop"
	// NodeDisabled is a node whose agent is disabled, and so did not run.
	NodeDisabled NodeState = "disabled"
	// NodeHeld is a node that got no new catalog, since the code had changed or another job keeps it from the node.
	NodeHeld NodeState = "held"
	// NodeDuplicate is a node for which two agents answer, so the result of neither is counted.
	NodeDuplicate NodeState = "duplicate"
	// NodeSkipped is a node whose turn had not come when the job ended.
	NodeSkipped NodeState = "skipped"
	// NodeUnanswered is a node that was free to begin, and had not when the job expired.
	NodeUnanswered NodeState = "unanswered"
	// NodeLost is a node that began its run, and never said how it ended.
	NodeLost NodeState = "lost"
)

// Job is the current state of a run request.
type Job struct {
	JobID string   `json:"job_id"`
	State JobState `json:"state"`
	// Reason says why no more nodes start, if the job was stopped or cancelled. Its state stays [JobRunning] until the runs in
	// progress have ended.
	Reason      string    `json:"reason,omitempty"`
	RequestedBy string    `json:"requested_by"`
	Noop        bool      `json:"noop,omitempty"`
	Accepted    time.Time `json:"accepted"`
	Expires     time.Time `json:"expires"`
	// Nodes holds the sorted names of the nodes in each state.
	Nodes map[NodeState][]string `json:"nodes"`
	// Comparison is as in [JobAccepted].
	Comparison *Comparison `json:"comparison,omitempty"`
}
