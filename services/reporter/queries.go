package reporter

import (
	"context"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

// serveQueries answers the calls behind PuppetDB's queries of reports and events.
func (p *runHistory) serveQueries() {
	api.ScanRuns.Handle(p.bus.Server, queryWorkers, whenCaughtUp(p, p.scanRuns))
	api.LatestRuns.Handle(p.bus.Server, queryWorkers, whenCaughtUp(p, p.latestRuns))
	api.ReadReport.Handle(p.bus.Server, queryWorkers, whenCaughtUp(p, p.readReport))
}

func (p *runHistory) scanRuns(ctx context.Context, scan api.RunScan) ([]api.StoredRun, error) {
	start, err := p.recordStart(ctx)
	if err != nil {
		return nil, err
	}
	if start.After(scan.StoredSince) {
		scan.StoredSince = start
	}
	return p.Scan(ctx, scan)
}

func (p *runHistory) latestRuns(ctx context.Context, nodes []string) ([]api.StoredRun, error) {
	start, err := p.recordStart(ctx)
	if err != nil {
		return nil, err
	}
	return p.Latest(ctx, nodes, start)
}

// recordStart returns when the oldest event on the record was stored. The history may have older runs, but only a part
// of their reports. It fails if the record has lost data, since the history may then lack runs.
func (p *runHistory) recordStart(ctx context.Context) (time.Time, error) {
	if err := p.bus.Whole(ctx, events.StreamRecord); err != nil {
		return time.Time{}, err
	}
	// The shared handle is not safe for asking the stream's state concurrently.
	record, err := p.bus.JetStream.Stream(ctx, events.StreamRecord)
	if err != nil {
		return time.Time{}, err
	}
	return record.CachedInfo().State.FirstTime, nil
}

func (p *runHistory) readReport(ctx context.Context, run api.RunKey) (events.Report, error) {
	place, err := p.PlaceOf(ctx, run)
	if err != nil {
		return events.Report{}, err
	}
	report, isOnRecord, err := p.recordedReport(ctx, place, run)
	if err == nil && !isOnRecord {
		err = rpc.Refuse("the record no longer has the report %.80q of %s", run.RunID, run.Node)
	}
	return report, err
}
