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
)
