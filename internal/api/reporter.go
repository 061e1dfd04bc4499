package api

import (
	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

// The reporter's calls.
var (
	// IngestEvents puts a run's events on the record.
	IngestEvents = rpc.NodeCall[[]events.Event, rpc.Empty]("event", "ingest", rpc.QuickTimeout)
	// IngestReport stores a report.
	IngestReport = rpc.NodeCall[events.Report, rpc.Empty]("report", "ingest", rpc.SlowTimeout)
	// IngestShortReport stores a report that points to its list of resources, if the reporter has that list.
	IngestShortReport = rpc.NodeCall[events.Report, ShortReportReply]("report", "short", rpc.SlowTimeout)
)

// ShortReportReply is the reply of [IngestShortReport].
type ShortReportReply struct {
	// NeedsWhole says that nothing was stored, and that the node must call [IngestReport].
	NeedsWhole bool `json:"needs_whole,omitempty"`
}
