package api

import (
	"github.com/google/uuid"

	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

// Run identifies the run that a call belongs to.
type Run struct {
	RunID string `json:"run_id"`
	JobID string `json:"job_id,omitempty"`
}

// Check refuses IDs that are not UUIDs. They come from a node, and end up in
// events and keys.
func (r Run) Check() error {
	if uuid.Validate(r.RunID) != nil {
		return rpc.Refuse("the run ID %.80q is not a UUID", r.RunID)
	}
	if r.JobID != "" && uuid.Validate(r.JobID) != nil {
		return rpc.Refuse("the job ID %.80q is not a UUID", r.JobID)
	}
	return nil
}

// NodeName is the request of a call about one node.
type NodeName struct {
	Node string `json:"node"`
}
