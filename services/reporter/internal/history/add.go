package history

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
)

// Entry is one event of the record.
type Entry struct {
	bus.Recorded
	// Report is set for an event that stores one. It need not list the unchanged resources.
	Report *events.Report
}

// Types returns the types of the events that the history is made from.
func Types() []events.Type {
	return []events.Type{events.TypeReportStored, events.TypeNodeEnrolled, events.TypeNodeRevoked}
}

// Add adds events of a record, and in the same transaction saves how far that record has been read.
func (h *History) Add(ctx context.Context, record string, entries []Entry) error {
	return h.write(ctx, func(tx *sql.Tx) (err error) {
		for _, e := range entries {
			switch {
			case e.Report != nil:
				err = addRun(ctx, tx, e)
			case e.Type == events.TypeNodeEnrolled:
				_, err = tx.ExecContext(ctx, "INSERT OR IGNORE INTO nodes (node, heard) VALUES (?, ?)", e.Node, e.Stored.UnixMilli())
			case e.Type == events.TypeNodeRevoked:
				_, err = tx.ExecContext(ctx, "DELETE FROM nodes WHERE node = ? AND heard <= ?", e.Node, e.Stored.UnixMilli())
			}
			if err != nil {
				return err
			}
		}
		const savePlace = "INSERT INTO progress VALUES (?, ?) ON CONFLICT DO UPDATE SET place = max(place, excluded.place)"
		_, err = tx.ExecContext(ctx, savePlace, record, entries[len(entries)-1].Place)
		return err
	})
}

// addRun adds a run and its changes, counts it for the chart, and notes that its node has been heard.
func addRun(ctx context.Context, tx *sql.Tx, e Entry) error {
	report := e.Report
	stored := e.Stored.UnixMilli()
	run := api.PastRun{
		Node:        e.Node,
		RunID:       e.RunID,
		JobID:       e.JobID,
		Environment: bus.Clip(report.Environment),
		RunFinished: report.RunFinished,
	}
	run.Error = bus.ClipProblem(run.Error)
	// A report may have waited in an agent's spool, so the node's own time is used, unless it is plainly wrong.
	took := time.Duration(report.Seconds * float64(time.Second))
	run.Finished = report.Started.Add(took)
	if run.Finished.After(e.Stored) || run.Finished.Unix() <= 0 {
		run.Finished = e.Stored
	}
	run.Finished = run.Finished.UTC()
	summary, err := json.Marshal(run)
	if err != nil {
		return err
	}
	var id int64
	err = tx.QueryRowContext(ctx, "INSERT OR IGNORE INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
		run.RunID, run.Node, run.JobID, run.Noop, string(run.Status), run.Finished.UnixMilli(), stored, e.Place, string(summary)).Scan(&id)
	if errors.Is(err, sql.ErrNoRows) {
		// Nothing was inserted, since the history has the run already.
		return nil
	}
	if err != nil {
		return err
	}
	if err := addChanges(ctx, tx, id, report.Resources); err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, "INSERT INTO counts VALUES (?, ?, ?, 1) ON CONFLICT DO UPDATE SET runs = runs + 1",
		run.Noop, run.Finished.Truncate(api.CountStep).UnixMilli(), string(run.Status))
	if err != nil {
		return err
	}
	lastRun := stored
	lastNoopRun := int64(0)
	if run.Noop {
		lastRun = 0
		lastNoopRun = stored
	}
	_, err = tx.ExecContext(ctx, `INSERT INTO nodes VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET heard = max(heard, excluded.heard),
		last_run = max(last_run, excluded.last_run), last_noop_run = max(last_noop_run, excluded.last_noop_run)`,
		run.Node, stored, lastRun, lastNoopRun)
	return err
}

func addChanges(ctx context.Context, tx *sql.Tx, run int64, resources []events.Resource) error {
	for _, r := range resourcesToKeep(resources) {
		encoded, err := json.Marshal(clip(r))
		if err == nil {
			_, err = tx.ExecContext(ctx, "INSERT INTO changes VALUES (?, ?, ?, ?, ?)",
				run, bus.Clip(r.Type), bus.Clip(r.Title), string(r.Outcome), string(encoded))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// resourcesToKeep returns the resources that get a row: those that were not unchanged, in order. Every query waits while rows are
// added, so one run gets no more rows than a query can list, and failures are chosen first.
func resourcesToKeep(resources []events.Resource) (kept []events.Resource) {
	failures := 0
	for _, r := range resources {
		if r.Outcome == events.OutcomeFailed {
			failures++
		}
	}
	others := api.MaxHistoryRows - failures
	for _, r := range resources {
		switch {
		case r.Outcome == events.OutcomeFailed && len(kept) < api.MaxHistoryRows:
			kept = append(kept, r)
		case r.Outcome != events.OutcomeUnchanged && others > 0:
			kept = append(kept, r)
			others--
		}
	}
	return kept
}

// clip shortens a resource so that its row stays small. The record has the whole.
func clip(r events.Resource) events.Resource {
	const maxItems = 32
	// These refer to parts of the report that the history does not keep.
	r.TagSet = 0
	r.StartOffset = 0
	r.Truncated = r.Truncated || len(r.Changes) > maxItems
	r.Changes = slices.Clone(r.Changes[:min(len(r.Changes), maxItems)])
	r.Containers = slices.Clone(r.Containers[:min(len(r.Containers), maxItems)])
	texts := []*string{&r.Type, &r.Title, &r.File, &r.Message}
	for i := range r.Containers {
		texts = append(texts, &r.Containers[i])
	}
	for i := range r.Changes {
		c := &r.Changes[i]
		texts = append(texts, &c.Property, &c.From, &c.To, &c.Message, &c.Diff)
	}
	for _, text := range texts {
		if clipped := bus.Clip(*text); clipped != *text {
			*text = clipped
			r.Truncated = true
		}
	}
	return r
}
