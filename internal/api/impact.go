package api

import (
	"encoding/json"

	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

// The compiler's calls for `bunraku impact`. None changes anything. They give facts
// and parameters, and so are for admins.
var (
	// PreviewNode compiles a node in two environments, and gives the redacted difference.
	PreviewNode = rpc.AdminCall[PreviewRequest, PreviewReply]("preview", "compare", rpc.SlowTimeout)
	// PreviewInputs returns the inputs of a node's compile, such as its facts, for a caller that has the code.
	PreviewInputs = rpc.AdminCall[NodeName, NodeInputs]("preview", "inputs", rpc.SlowTimeout)
	// PreviewExports gives the exports of one type, without their secrets.
	PreviewExports = rpc.AdminCall[PreviewExportsRequest, []NodeExports]("preview", "exports", rpc.SlowTimeout)
	// PreviewQuery answers a node's puppetdb_query. The query and the rows are JSON.
	PreviewQuery = rpc.AdminCall[PreviewQueryRequest, json.RawMessage]("preview", "query", rpc.SlowTimeout)
)

// PreviewRequest is the request of [PreviewNode].
type PreviewRequest struct {
	Node string `json:"node"`
	From string `json:"from"`
	To   string `json:"to"`
	// As is the environment name under which both sides are compiled. If it is empty, each side uses its own name.
	As string `json:"as,omitempty"`
}

// PreviewReply is the reply of [PreviewNode].
type PreviewReply struct {
	// Result is an impact.Result, as JSON.
	Result Compressed `json:"result"`
}

// NodeInputs is the reply of [PreviewInputs].
type NodeInputs struct {
	// Values has the facts, trusted data and classification, as impact.EncodeNode writes
	// them. It is empty for a node that has sent no facts, and with an Error.
	Values Compressed `json:"values,omitempty"`
	// Error is the failure of the classifier or a trusted external command.
	Error string `json:"error,omitempty"`
}

// PreviewExportsRequest is the request of [PreviewExports].
type PreviewExportsRequest struct {
	Type string `json:"type"`
}

// NodeExports is some exports of one node. A list of them is in the order of collection.
type NodeExports struct {
	Node string `json:"node"`
	// Resources is a catalog that holds only these exports, in Puppet's JSON.
	Resources json.RawMessage `json:"resources"`
}

// PreviewQueryRequest is the request of [PreviewQuery].
type PreviewQueryRequest struct {
	Node  string          `json:"node"`
	Query json.RawMessage `json:"query"`
}
