package api

import (
	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

// The names under which services request runs. Such a request does not come from an operator, and so ends no hold.
const (
	RequesterDeploys = "deploys"
	RequesterExports = "exports"
	RequesterRules   = "rules"
)

// The calls about holds. A hold keeps new code from the nodes that a staged job has not reached yet: see package
// holds.
var (
	// CheckHold asks the dispatcher whether a node may be given some code.
	CheckHold = rpc.AdminCall[HoldQuestion, HoldAnswer]("hold", "check", rpc.QuickTimeout)
	// ListHolds describes the jobs that hold nodes.
	ListHolds = rpc.AdminCall[rpc.Empty, []events.Hold]("hold", "list", rpc.QuickTimeout)
	// ReleaseHolds lets nodes have the code that was kept from them, and returns the names of the nodes that were held.
	ReleaseHolds = rpc.AdminCall[ReleaseRequest, []string]("hold", "release", rpc.SlowTimeout)
	// DigestCode asks a compiler for the digest of an environment's files.
	DigestCode = rpc.AdminCall[string, string]("code", "digest", rpc.SlowTimeout)
	// CountWaiting asks a compiler how many calls wait for its workers.
	CountWaiting = rpc.AdminCall[rpc.Empty, int]("code", "waiting", rpc.QuickTimeout)
)

// HoldQuestion is the request of [CheckHold].
type HoldQuestion struct {
	Node string `json:"node"`
	// JobID is the job that the node's run is for, if any.
	JobID       string `json:"job_id,omitempty"`
	Environment string `json:"environment"`
	// Code is the digest of the environment's files, as [DigestCode] returns it.
	Code string `json:"code"`
}

// HoldAnswer is the reply of [CheckHold].
type HoldAnswer struct {
	// Held is nil if the node may have the code.
	Held *events.HeldBy `json:"held,omitempty"`
}

// ReleaseRequest is the request of [ReleaseHolds]. It needs a job, or nodes, or both.
type ReleaseRequest struct {
	JobID string `json:"job_id,omitempty"`
	// Nodes are names or patterns.
	Nodes []string `json:"nodes,omitempty"`
}
