package reporter

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/services/reporter/internal/history"
)

const (
	// catchUpTime is how long a query waits for this instance's history to reach the end of the record.
	catchUpTime   = 20 * time.Second
	pruneInterval = time.Hour
	queryWorkers  = 4
)

// runHistory keeps this instance's history up with the record, and answers from it.
type runHistory struct {
	*history.History
	bus     *bus.Service
	reports *events.Client
	record  jetstream.Stream
	// recordID identifies this record. If the stream is lost and made again, its sequence numbers start over, and the old ones must
	// not be used.
	recordID  string
	retention time.Duration

	mu sync.Mutex
	// place is the sequence number up to which the record has been added.
	place uint64
	// moved is closed and replaced whenever place changes.
	moved chan struct{}
	// writeErr is the outcome of the last write.
	writeErr error
}

func openRunHistory(ctx context.Context, s *bus.Service, path string, retention time.Duration) (p *runHistory, err error) {
	p = &runHistory{bus: s, reports: events.NewClient(s.JetStream.Conn()), retention: retention, moved: make(chan struct{})}
	if p.record, err = s.JetStream.Stream(ctx, events.StreamRecord); err != nil {
		return nil, err
	}
	p.recordID = p.record.CachedInfo().Created.UTC().Format(time.RFC3339Nano)
	if p.History, err = history.Open(ctx, path); err != nil {
		return nil, err
	}
	if p.place, err = p.Place(ctx, p.recordID, p.record.CachedInfo().State.LastSeq); err != nil {
		return nil, errors.Join(p.Explain(err), p.Close())
	}
	after := p.place
	s.Go(func(ctx context.Context) { s.FollowRecord(ctx, after, history.Types(), p.add) })
	s.Go(p.keepPruned)
	api.ListRuns.Handle(s.Server, queryWorkers, whenCaughtUp(p, p.runs))
	api.GetReport.Handle(s.Server, queryWorkers, whenCaughtUp(p, p.report))
	api.ListChanges.Handle(s.Server, queryWorkers, whenCaughtUp(p, p.Changes))
	api.ListQuiet.Handle(s.Server, queryWorkers, whenCaughtUp(p, p.Quiet))
	api.CountRuns.Handle(s.Server, queryWorkers, whenCaughtUp(p, p.Counts))
	p.serveQueries()
	return p, nil
}

func (p *runHistory) add(ctx context.Context, batch []bus.Recorded) error {
	var entries []history.Entry
	for i, e := range batch {
		entry := history.Entry{Recorded: e}
		if e.Type == events.TypeReportStored && time.Since(e.Stored) < p.retention {
			report, err := p.reports.ShortReport(ctx, e.Event)
			if errors.Is(err, events.ErrPermanent) {
				p.bus.Log.Warn().Err(err).Str("node", e.Node).Msg("left a report out of the history")
			} else {
				entry.Report = &report
				if err != nil {
					return err
				}
			}
		}
		// A report that was too large for its event may be huge, so it is written before the next one is fetched.
		small := !bytes.Contains(e.Data, []byte(`"overflow":`))
		entries = append(entries, entry)
		if small && i < len(batch)-1 {
			continue
		}
		err := p.Add(ctx, p.recordID, entries)
		err = p.Explain(err)
		p.noteWrite(err)
		if err != nil {
			return err
		}
		entries = nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	close(p.moved)
	p.place = batch[len(batch)-1].Place
	p.moved = make(chan struct{})
	return nil
}

func (p *runHistory) noteWrite(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.writeErr = err
}

// healthy returns an error while writes fail. One that has failed is tried again until it succeeds.
func (p *runHistory) healthy() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.writeErr != nil {
		return fmt.Errorf("the history cannot be written: %w", p.writeErr)
	}
	return nil
}

func (p *runHistory) keepPruned(ctx context.Context) {
	for ctx.Err() == nil {
		if err := p.Prune(ctx, time.Now().Add(-p.retention)); err != nil && ctx.Err() == nil {
			p.bus.Log.Warn().Err(p.Explain(err)).Msg("could not prune the history")
		}
		select {
		case <-ctx.Done():
		case <-time.After(min(pruneInterval, max(p.retention/10, time.Second))):
		}
	}
}

// whenCaughtUp wraps a query so that it first waits for the history to reach the end of the record. Every instance then gives the
// same answer.
func whenCaughtUp[Request, Reply any](p *runHistory, answer func(context.Context, Request) (Reply, error)) func(context.Context, string, Request) (Reply, error) {
	return func(ctx context.Context, _ string, q Request) (none Reply, err error) {
		end, err := bus.LastPlace(ctx, p.record, history.Types())
		if err != nil {
			return none, err
		}
		for timeout := time.After(catchUpTime); ; {
			p.mu.Lock()
			place := p.place
			moved := p.moved
			p.mu.Unlock()
			if place >= end {
				reply, err := answer(ctx, q)
				return reply, p.Explain(err)
			}
			select {
			case <-moved:
			case <-timeout:
				return none, fmt.Errorf("the history is still being made from the record, and is at event %d of %d", place, end)
			}
		}
	}
}

func (p *runHistory) runs(ctx context.Context, q api.HistoryQuery) ([]api.PastRun, error) {
	found, err := p.Runs(ctx, q)
	runs := make([]api.PastRun, len(found))
	for i, run := range found {
		runs[i] = run.PastRun
	}
	return runs, err
}

// report returns a run's report from the record. If the record has dropped it, it rebuilds what it can from the history.
func (p *runHistory) report(ctx context.Context, asked api.HistoryQuery) (events.Report, error) {
	found, err := p.Runs(ctx, api.HistoryQuery{RunID: asked.RunID, Nodes: asked.Nodes, Limit: 2})
	switch {
	case err != nil:
		return events.Report{}, err
	case len(found) == 0 || asked.RunID == "":
		return events.Report{}, rpc.Refuse("the history has no run %.80q", asked.RunID)
	case len(found) > 1:
		return events.Report{}, rpc.Refuse("more than one run fits %.80q: give more of its ID, or its node", asked.RunID)
	}
	run := found[0]
	if report, isOnRecord, err := p.recordedReport(ctx, run.Place, api.RunKey{Node: run.Node, RunID: run.RunID}); isOnRecord || err != nil {
		return report, err
	}
	report := events.Report{
		Node:        run.Node,
		RunID:       run.RunID,
		JobID:       run.JobID,
		Environment: run.Environment,
		RunFinished: run.RunFinished,
		Started:     run.Finished.Add(-time.Duration(run.Seconds * float64(time.Second))),
	}
	changes, err := p.Changes(ctx, api.HistoryQuery{RunID: run.RunID, Nodes: []string{run.Node}})
	for _, change := range changes {
		report.Resources = append(report.Resources, change.Resource)
	}
	return report, err
}

// recordedReport returns a run's report from its place on the record, unless the record has dropped it.
func (p *runHistory) recordedReport(ctx context.Context, place uint64, run api.RunKey) (report events.Report, isOnRecord bool, err error) {
	msg, err := p.record.GetMsg(ctx, place)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return report, false, nil
	}
	if err != nil {
		return report, false, err
	}
	// After a restore, another event may have that place.
	if e, err := events.DecodeMessage(msg.Subject, msg.Data); err == nil && e.Type == events.TypeReportStored && e.RunID == run.RunID && e.Node == run.Node {
		report, err := p.reports.Report(ctx, e)
		return report, true, err
	}
	return report, false, nil
}
