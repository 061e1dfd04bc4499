package api

import "github.com/bunraku-project/bunraku/internal/bus/rpc"

// The calls by which `bunraku deploy` rolls new code out: see package rolloutfile.
var (
	// CheckRollout asks a compiler whether it can read a generation that is about to be deployed.
	CheckRollout = rpc.AdminCall[RolloutRef, rpc.Empty]("rollout", "check", rpc.QuickTimeout)
	// StartRollout has a compiler request the job that deployed code asks for, and returns the job's ID.
	StartRollout = rpc.AdminCall[RolloutRef, string]("rollout", "start", rpc.SlowTimeout)
)

// RolloutRef names a rollout, and says where its file is.
type RolloutRef struct {
	ID          string `json:"id"`
	Environment string `json:"environment"`
	Generation  int    `json:"generation"`
}
