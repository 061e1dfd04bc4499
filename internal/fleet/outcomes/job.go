package outcomes

import "github.com/bunraku-project/bunraku/events"

// NodeGroup is the nodes of a job that are in one state.
type NodeGroup struct {
	State events.NodeState
	Label string
	Nodes []string
	// NeedsAttention is false for a state whose nodes an operator rarely needs to know by name.
	NeedsAttention bool
}

// OfJob returns a group for each state that some of a job's nodes are in.
func OfJob(job events.Job) []NodeGroup {
	var groups []NodeGroup
	for _, group := range []NodeGroup{
		{State: events.NodeUnchanged, Label: "unchanged"},
		{State: events.NodeChanged, Label: OfResource(events.OutcomeChanged, job.Noop)},
		{State: events.NodeFailed, Label: "failed", NeedsAttention: true},
		{State: events.NodeNoop, Label: "set to noop", NeedsAttention: true},
		{State: events.NodeDisabled, Label: "disabled", NeedsAttention: true},
		{State: events.NodeHeld, Label: "held", NeedsAttention: true},
		{State: events.NodeDuplicate, Label: "duplicate", NeedsAttention: true},
		{State: events.NodeLost, Label: "never finished", NeedsAttention: true},
		{State: events.NodeUnanswered, Label: "never answered", NeedsAttention: true},
		{State: events.NodeSkipped, Label: "skipped"},
		{State: events.NodeRunning, Label: "running", NeedsAttention: true},
		{State: events.NodeWaiting, Label: "not begun", NeedsAttention: true},
	} {
		group.Nodes = job.Nodes[group.State]
		if len(group.Nodes) > 0 {
			groups = append(groups, group)
		}
	}
	return groups
}
