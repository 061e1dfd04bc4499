package bus

import "time"

const (
	// nodeRoot holds the calls that every node may make, under its own name.
	nodeRoot = "bunraku.rpc"
	// adminRoot holds the calls of operators and services, which no node may make.
	adminRoot = "bunraku.admin"

	quickCall = 30 * time.Second
	slowCall  = 5 * time.Minute
)

// nodeCall declares a call that every node may make. Each call may be repeated
// without harm, and each noun belongs to one service.
func nodeCall[Request, Reply any](noun, verb string, timeout time.Duration) Method[Request, Reply] {
	return Method[Request, Reply]{route{nodeRoot, noun}, verb, timeout}
}

// adminCall declares a call that services may make, and operators whose role lists it in access.go.
func adminCall[Request, Reply any](noun, verb string, timeout time.Duration) Method[Request, Reply] {
	return Method[Request, Reply]{route{adminRoot, noun}, verb, timeout}
}

// Empty is the reply of a call that only succeeds or fails.
type Empty struct{}

// Chunk is a reply that travels as bare bytes.
type Chunk []byte

// Run places a call in a run.
type Run struct {
	RunID string `json:"run_id"`
	JobID string `json:"job_id,omitempty"`
}

// NodeName is the request of a call about one node.
type NodeName struct {
	Node string `json:"node"`
}
