package api

import (
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

// The reporter's calls about past runs. Lists have the newest first.
var (
	// ListRuns sums up runs.
	ListRuns = rpc.AdminCall[HistoryQuery, []PastRun]("history", "runs", rpc.QuickTimeout)
	// ListChanges lists what runs did to resources.
	ListChanges = rpc.AdminCall[HistoryQuery, []PastChange]("history", "changes", rpc.QuickTimeout)
	// GetReport returns the report of the run with the query's RunID, noop or not. Once the record has dropped the full
	// report, the reply has no logs and no unchanged resources.
	GetReport = rpc.AdminCall[HistoryQuery, events.Report]("history", "report", rpc.SlowTimeout)
	// ListQuiet lists by name the nodes that have not reported since the query's Since.
	ListQuiet = rpc.AdminCall[HistoryQuery, []QuietNode]("history", "quiet", rpc.QuickTimeout)
	// CountRuns counts the runs since the query's Since, oldest first, in steps of [CountStep].
	// It leaves out steps that have none.
	CountRuns = rpc.AdminCall[HistoryQuery, []RunCount]("history", "count", rpc.QuickTimeout)
)

// The reporter's calls for PuppetDB's queries. They know only the runs whose report the record still has, and fail if
// the record has lost data.
var (
	// ScanRuns lists up to [RunsPerCall] runs, with the last stored first.
	ScanRuns = rpc.AdminCall[RunScan, []StoredRun]("history", "scan", rpc.QuickTimeout)
	// LatestRuns returns the run that ended last, noop or not, for each given node that has run. It takes up to [RunsPerCall] nodes.
	LatestRuns = rpc.AdminCall[[]string, []StoredRun]("history", "latest", rpc.QuickTimeout)
	// ReadReport returns the whole report of a run.
	ReadReport = rpc.AdminCall[RunKey, events.Report]("history", "read", rpc.SlowTimeout)
)

const (
	// MaxHistoryRows is the greatest [HistoryQuery.Limit], and its default.
	MaxHistoryRows = 10_000
	// RunsPerCall bounds the runs and the nodes in one call of [ScanRuns] or [LatestRuns].
	RunsPerCall = 1000
	// CountStep is the span of a [RunCount].
	CountStep = 5 * time.Minute
)

// HistoryQuery selects runs, or their changes to resources. A row must fit every field that is set.
type HistoryQuery struct {
	// Nodes are names, or patterns with *, ? and [...].
	Nodes []string `json:"nodes,omitempty"`
	// RunID may be only the start of an ID.
	RunID string `json:"run_id,omitempty"`
	JobID string `json:"job_id,omitempty"`
	// Since and Before bound the time at which a run ended.
	Since  time.Time `json:"since,omitzero"`
	Before time.Time `json:"before,omitzero"`
	// Noop selects noop runs, in place of real ones.
	Noop bool `json:"noop,omitempty"`
	// Outcomes are matched against a resource's outcome, or against a run's status when runs are listed.
	Outcomes []string `json:"outcomes,omitempty"`
	// Type, in any case, and Title select resources. The title may be a pattern.
	Type  string `json:"type,omitempty"`
	Title string `json:"title,omitempty"`
	Limit int    `json:"limit,omitempty"`
}

// PastRun is a report without its resources and logs.
type PastRun struct {
	Node        string `json:"node"`
	RunID       string `json:"run_id"`
	JobID       string `json:"job_id,omitempty"`
	Environment string `json:"environment"`
	// Finished is by the node's clock, but never after the report was stored.
	Finished time.Time `json:"finished"`
	events.RunFinished
}

// RunKey identifies a run. The key includes the node, since each node chooses its own run IDs.
type RunKey struct {
	Node  string `json:"node"`
	RunID string `json:"run_id"`
}

// RunScan is the request of [ScanRuns]. A run must fit every field that is set, and none is a pattern.
type RunScan struct {
	Nodes       []string  `json:"nodes,omitempty"`
	RunID       string    `json:"run_id,omitempty"`
	StoredSince time.Time `json:"stored_since,omitzero"`
	// OnlyFailed asks for the runs that failed. An older reporter lists the others too.
	OnlyFailed bool `json:"only_failed,omitempty"`
	// After is the last run of the page before.
	After RunKey `json:"after,omitzero"`
}

// StoredRun is a run, and when its report was stored.
type StoredRun struct {
	PastRun
	Stored time.Time `json:"stored"`
	// IsLatest says that no run of its node ended later.
	IsLatest bool `json:"latest,omitempty"`
}

// Key identifies the run.
func (r StoredRun) Key() RunKey { return RunKey{Node: r.Node, RunID: r.RunID} }

// PastChange is a resource that was not unchanged in one run.
type PastChange struct {
	Node     string    `json:"node"`
	RunID    string    `json:"run_id"`
	Finished time.Time `json:"finished"`
	// Resource has its long texts cut.
	Resource events.Resource `json:"resource"`
}

// QuietNode says when a node's last reports were stored. Both are zero if the node has enrolled but never reported.
type QuietNode struct {
	Node        string    `json:"node"`
	LastRun     time.Time `json:"last_run,omitzero"`
	LastNoopRun time.Time `json:"last_noop_run,omitzero"`
}

// RunCount is how many runs of each status ended in a span of time.
type RunCount struct {
	Start     time.Time `json:"start"`
	Unchanged int       `json:"unchanged"`
	Changed   int       `json:"changed"`
	Failed    int       `json:"failed"`
}
