package events

// Hold describes the nodes from which a job withholds its new code. They go on applying their cached catalog.
type Hold struct {
	JobID string `json:"job_id"`
	// Reason says why the nodes are held, or in hold.ended why they no longer are.
	Reason string `json:"reason"`
	// Count is the number of nodes, and Nodes names up to 100 of them, sorted.
	Count int      `json:"count"`
	Nodes []string `json:"nodes,omitempty"`
}

// HeldBy says why one node gets no new catalog.
type HeldBy struct {
	// JobID is the job whose code is withheld from the node.
	JobID  string `json:"job_id"`
	Reason string `json:"reason"`
}

// Explain describes the hold for people.
func (h HeldBy) Explain() string {
	return "the job " + h.JobID + " keeps its code from this node, since " + h.Reason + "; `bunraku holds release` ends that"
}

// Duplicate says that more than one machine or agent is using a node's certificate, or no longer is.
type Duplicate struct {
	// Evidence says how the duplicate was detected.
	Evidence string `json:"evidence"`
}
