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

// runHistory copies runs from the record, the stream of stored events, into this instance's history, and answers queries from the history.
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

func openRunHistory(ctx context.Context, s *bus.Service, path string, retention time.Duration) (h *runHistory, err error) {
	h = &runHistory{bus: s, reports: events.NewClient(s.JetStream.Conn()), retention: retention, moved: make(chan struct{})}
	if h.record, err = s.JetStream.Stream(ctx, events.StreamRecord); err != nil {
		return nil, err
	}
	h.recordID = h.record.CachedInfo().Created.UTC().Format(time.RFC3339Nano)
	if h.History, err = history.Open(ctx, path); err != nil {
		return nil, err
	}
	end := h.record.CachedInfo().State.LastSeq
	if h.place, err = h.Place(ctx, h.recordID, end); err != nil {
		return nil, errors.Join(h.Explain(err), h.Close())
	}
	after := h.place
	s.Go(func(ctx context.Context) { s.FollowRecord(ctx, after, history.Types(), h.add) })
	s.Go(h.keepPruned)
	api.ListRuns.Handle(s.Server, queryWorkers, whenCaughtUp(h, h.runs))
	api.GetReport.Handle(s.Server, queryWorkers, whenCaughtUp(h, h.report))
	api.ListChanges.Handle(s.Server, queryWorkers, whenCaughtUp(h, h.Changes))
	api.ListQuiet.Handle(s.Server, queryWorkers, whenCaughtUp(h, h.Quiet))
	api.CountRuns.Handle(s.Server, queryWorkers, whenCaughtUp(h, h.Counts))
	h.serveQueries()
	return h, nil
}

// add writes a batch of events to the history, and then wakes the queries that wait for it.
func (h *runHistory) add(ctx context.Context, batch []bus.Recorded) error {
	var entries []history.Entry
	for i, e := range batch {
		entry := history.Entry{Recorded: e}
		if e.Type == events.TypeReportStored && time.Since(e.Stored) < h.retention {
			report, err := h.reports.ShortReport(ctx, e.Event)
			switch {
			case errors.Is(err, events.ErrPermanent):
				h.bus.Log.Warn().Err(err).Str("node", e.Node).Msg("left a report out of the history")
			case err != nil:
				return err
			default:
				entry.Report = &report
			}
		}
		// A report that was too large for its event may be huge, so it is written before the next one is fetched.
		small := !bytes.Contains(e.Data, []byte(`"overflow":`))
		entries = append(entries, entry)
		if small && i < len(batch)-1 {
			continue
		}
		err := h.Add(ctx, h.recordID, entries)
		err = h.Explain(err)
		h.noteWrite(err)
		if err != nil {
			return err
		}
		entries = nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	close(h.moved)
	h.place = batch[len(batch)-1].Place
	h.moved = make(chan struct{})
	return nil
}

func (h *runHistory) noteWrite(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.writeErr = err
}

// healthy returns an error while writes fail. A write that has failed is tried again until it succeeds.
func (h *runHistory) healthy() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.writeErr != nil {
		return fmt.Errorf("the history cannot be written: %w", h.writeErr)
	}
	return nil
}

func (h *runHistory) keepPruned(ctx context.Context) {
	// A history with a short retention is pruned more often.
	interval := min(pruneInterval, max(h.retention/10, time.Second))
	for ctx.Err() == nil {
		if err := h.Prune(ctx, time.Now().Add(-h.retention)); err != nil && ctx.Err() == nil {
			h.bus.Log.Warn().Err(h.Explain(err)).Msg("could not prune the history")
		}
		select {
		case <-ctx.Done():
		case <-time.After(interval):
		}
	}
}

// whenCaughtUp wraps a query so that it first waits for the history to reach the end of the record. Every instance then gives the
// same answer.
func whenCaughtUp[Request, Reply any](
	h *runHistory, answer func(context.Context, Request) (Reply, error),
) func(context.Context, string, Request) (Reply, error) {
	return func(ctx context.Context, _ string, q Request) (none Reply, err error) {
		end, err := bus.LastPlace(ctx, h.record, history.Types())
		if err != nil {
			return none, err
		}
		timeout := time.After(catchUpTime)
		for {
			h.mu.Lock()
			place := h.place
			moved := h.moved
			h.mu.Unlock()
			if place >= end {
				reply, err := answer(ctx, q)
				return reply, h.Explain(err)
			}
			select {
			case <-moved:
			case <-timeout:
				return none, fmt.Errorf("the history is still being made from the record, and is at event %d of %d", place, end)
			}
		}
	}
}

func (h *runHistory) runs(ctx context.Context, q api.HistoryQuery) ([]api.PastRun, error) {
	found, err := h.Runs(ctx, q)
	runs := make([]api.PastRun, len(found))
	for i, run := range found {
		runs[i] = run.PastRun
	}
	return runs, err
}

// report returns a run's report from the record. If the record has dropped it, it rebuilds as much of the report as
// it can from the history.
func (h *runHistory) report(ctx context.Context, asked api.HistoryQuery) (events.Report, error) {
	// Two runs are enough to tell that the start of an ID is ambiguous.
	found, err := h.Runs(ctx, api.HistoryQuery{RunID: asked.RunID, Nodes: asked.Nodes, Limit: 2})
	switch {
	case err != nil:
		return events.Report{}, err
	case len(found) == 0 || asked.RunID == "":
		return events.Report{}, rpc.Refuse("the history has no run %.80q", asked.RunID)
	case len(found) > 1:
		return events.Report{}, rpc.Refuse("more than one run fits %.80q: give more of its ID, or its node", asked.RunID)
	}
	run := found[0]
	key := api.RunKey{Node: run.Node, RunID: run.RunID}
	if report, isOnRecord, err := h.recordedReport(ctx, run.Place, key); isOnRecord || err != nil {
		return report, err
	}
	took := time.Duration(run.Seconds * float64(time.Second))
	report := events.Report{
		Node:        run.Node,
		RunID:       run.RunID,
		JobID:       run.JobID,
		Environment: run.Environment,
		RunFinished: run.RunFinished,
		Started:     run.Finished.Add(-took),
	}
	changes, err := h.Changes(ctx, api.HistoryQuery{RunID: run.RunID, Nodes: []string{run.Node}})
	for _, change := range changes {
		report.Resources = append(report.Resources, change.Resource)
	}
	return report, err
}

// recordedReport returns a run's report from its place on the record, unless the record has dropped it.
func (h *runHistory) recordedReport(ctx context.Context, place uint64, run api.RunKey) (report events.Report, isOnRecord bool, err error) {
	msg, err := h.record.GetMsg(ctx, place)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return report, false, nil
	}
	if err != nil {
		return report, false, err
	}
	// After a restore, another event may have that place.
	e, err := events.DecodeMessage(msg.Subject, msg.Data)
	isReport := err == nil && e.Type == events.TypeReportStored
	if isReport && e.RunID == run.RunID && e.Node == run.Node {
		report, err := h.reports.Report(ctx, e)
		return report, true, err
	}
	return report, false, nil
}
