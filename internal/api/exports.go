package api

import (
	"time"

	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

// ListExports asks the compiler who exports and who collects. The answer holds no parameter's value.
var ListExports = rpc.AdminCall[ExportsFilter, ExportsListing]("exports", "list", rpc.SlowTimeout)

// ExportsFilter is the request of [ListExports]. An empty field does not narrow the selection.
type ExportsFilter struct {
	// Exporters and Collectors are names of nodes, or patterns. A node must fit one.
	Exporters  []string `json:"exporters,omitempty"`
	Collectors []string `json:"collectors,omitempty"`
	Type       string   `json:"type,omitempty"`
	Tag        string   `json:"tag,omitempty"`
}

// ExportsListing is the reply of [ListExports], by node and then by declaration.
type ExportsListing struct {
	Exports    []ListedExport    `json:"exports"`
	Collectors []ListedCollector `json:"collectors"`
	// Unreadable names the nodes whose stored exports or collectors are damaged.
	Unreadable []string `json:"unreadable,omitempty"`
}

// ListedExport is one exported resource.
type ListedExport struct {
	Node  string   `json:"node"`
	Type  string   `json:"type"`
	Title string   `json:"title"`
	Tags  []string `json:"tags"`
	File  string   `json:"file,omitempty"`
	Line  int      `json:"line,omitempty"`
	// Changed is when any export of its node last changed.
	Changed time.Time `json:"changed"`
	// CollectorCount is how many other nodes collect it, and CollectedBy names the first few.
	CollectorCount int      `json:"collector_count"`
	CollectedBy    []string `json:"collected_by"`
}

// ListedCollector is one <<| |>> in a node's last real catalog.
type ListedCollector struct {
	Node  string `json:"node"`
	Type  string `json:"type"`
	Query string `json:"query"`
	// Matches is how many exports of other nodes it would collect now.
	Matches int `json:"matches"`
	// State is the state of the collector's node: "current" if its last real catalog has all the exports that it would
	// collect now, "looping" if its runs are held back, and otherwise "behind".
	State string `json:"state"`
}
