package bus

import "github.com/bunraku-project/bunraku/events"

// The reporter's calls.
var (
	// IngestEvents puts a run's events on the record.
	IngestEvents = nodeCall[[]events.Event, Empty]("event", "ingest", quickCall)
	// IngestReport stores a report.
	IngestReport = nodeCall[events.Report, Empty]("report", "ingest", slowCall)
)
