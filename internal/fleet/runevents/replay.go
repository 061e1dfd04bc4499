package runevents

import (
	"strconv"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/pkg/apply"
	"github.com/bunraku-project/bunraku/pkg/catalog"
)

// Replay makes the events and the report of a run that is already over, under its TransactionUUID.
// The events have the times at which things happened, and the same IDs at every call.
func Replay(applied *apply.Report, cached bool, emit func(events.Event)) events.Report {
	at := applied.Started
	r := Begin(applied.Node, "", applied.Noop, func(e events.Event) {
		e.ID = bus.StableID(e.Node, e.RunID, strconv.FormatUint(e.Sequence, 10))
		e.Time = at.UTC()
		emit(e)
	})
	r.report.RunID = applied.TransactionUUID
	r.report.Started = applied.Started
	r.report.Environment = applied.Environment
	r.report.Cached = cached
	r.report.CatalogVersion = bus.Clip(applied.CatalogVersion)
	r.report.CatalogUUID = bus.Clip(applied.CatalogUUID)
	r.report.Counts = events.Counts{Total: applied.Unlisted, Unchanged: applied.Unlisted}
	end := applied.Started.Add(applied.Duration)
	// advance moves the time of the next event forward, but never back or past the run's end.
	advance := func(to time.Time) {
		if to.After(at) && !to.After(end) {
			at = to
		}
	}
	total := len(applied.Resources) + applied.Unlisted
	if applied.Error == "" || total > 0 {
		started := events.RunStarted{
			Environment: applied.Environment,
			Noop:        applied.Noop,
			Cached:      cached,
			Total:       total,
			Types:       map[string]int{},
		}
		for _, status := range applied.Resources {
			ref := clipRef(status.Ref())
			started.Types[ref.Type]++
		}
		r.send(r.event(events.TypeRunStarted, catalog.Ref{}, started))
	}
	logs := applied.Logs
	for _, status := range applied.Resources {
		done := status.Started.Add(status.Duration)
		// Send the messages that were logged before this resource was done.
		for len(logs) > 0 && !logs[0].Time.After(done) {
			advance(logs[0].Time)
			r.logged(logs[0])
			logs = logs[1:]
		}
		advance(done)
		r.finished(status)
	}
	advance(end)
	for _, entry := range logs {
		r.logged(entry)
	}
	var problem *events.Problem
	if applied.Error != "" {
		problem = &events.Problem{Message: applied.Error}
	}
	return r.finishAfter(applied.Duration, problem)
}
