package reporter

import (
	"context"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

// serveQueries answers the calls behind PuppetDB's queries of reports and events.
func (h *runHistory) serveQueries() {
	api.ScanRuns.Handle(h.bus.Server, queryWorkers, whenCaughtUp(h, h.scanRuns))
	api.LatestRuns.Handle(h.bus.Server, queryWorkers, whenCaughtUp(h, h.latestRuns))
	api.ReadReport.Handle(h.bus.Server, queryWorkers, whenCaughtUp(h, h.readReport))
}

func (h *runHistory) scanRuns(ctx context.Context, scan api.RunScan) ([]api.StoredRun, error) {
	start, err := h.recordStart(ctx)
	if err != nil {
		return nil, err
	}
	if start.After(scan.StoredSince) {
		scan.StoredSince = start
	}
	return h.Scan(ctx, scan)
}

func (h *runHistory) latestRuns(ctx context.Context, nodes []string) ([]api.StoredRun, error) {
	start, err := h.recordStart(ctx)
	if err != nil {
		return nil, err
	}
	return h.Latest(ctx, nodes, start)
}

// recordStart returns when the oldest event on the record was stored. The history may have older runs, but only a part
// of their reports. It fails if the record has lost data, since the history may then lack runs.
func (h *runHistory) recordStart(ctx context.Context) (time.Time, error) {
	if err := h.bus.Whole(ctx, events.StreamRecord); err != nil {
		return time.Time{}, err
	}
	// The shared handle is not safe for asking the stream's state concurrently.
	record, err := h.bus.JetStream.Stream(ctx, events.StreamRecord)
	if err != nil {
		return time.Time{}, err
	}
	return record.CachedInfo().State.FirstTime, nil
}

func (h *runHistory) readReport(ctx context.Context, run api.RunKey) (events.Report, error) {
	place, err := h.PlaceOf(ctx, run)
	if err != nil {
		return events.Report{}, err
	}
	report, isOnRecord, err := h.recordedReport(ctx, place, run)
	if err == nil && !isOnRecord {
		err = rpc.Refuse("the record no longer has the report %.80q of %s", run.RunID, run.Node)
	}
	return report, err
}
