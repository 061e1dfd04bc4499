package history

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"time"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

// latestRunOf returns the SQL for the ID of the run that ended last, of the node that an expression names.
// It looks once among real runs and once among noop runs, since the index keeps those apart.
func latestRunOf(node string) string {
	lastOf := func(noop string) string {
		return "SELECT * FROM (SELECT id, finished FROM runs AS other INDEXED BY runs_by_node WHERE other.node = " + node +
			" AND other.noop = " + noop + " ORDER BY finished DESC, id DESC LIMIT 1)"
	}
	return "(SELECT id FROM (" + lastOf("0") + " UNION ALL " + lastOf("1") + ") ORDER BY finished DESC, id DESC LIMIT 1)"
}

// Scan returns one page of runs, starting with the one that was stored last.
func (h *History) Scan(ctx context.Context, scan api.RunScan) ([]api.StoredRun, error) {
	c := &conditions{}
	// This keeps the WHERE clause valid if no other condition is added.
	c.add("TRUE")
	if scan.After != (api.RunKey{}) {
		// A page ends at a run and not at an ID, since the next page may come from another instance's file.
		var id int64
		if err := h.findRun(ctx, "id", scan.After, &id); err != nil {
			return nil, err
		}
		c.add("id < ?", id)
	}
	if scan.RunID != "" {
		c.add("run_id = ?", scan.RunID)
	}
	if scan.OnlyFailed {
		// The plus keeps SQLite from the index of outcomes, with which it would sort all failures again for each page.
		c.add("+outcome = 'failed'")
	}
	if len(scan.Nodes) > 0 {
		nodes, err := encodeNodes(scan.Nodes)
		if err != nil {
			return nil, err
		}
		c.add("node IN (SELECT value FROM json_each(?))", nodes)
	}
	page := "SELECT id FROM runs" + c.String() + " ORDER BY id DESC LIMIT ?"
	query := "SELECT summary, stored, id = " + latestRunOf("runs.node") + " FROM runs WHERE id IN (" + page + ") ORDER BY id DESC"
	// IDs are in the order of storing, so a page that has a run from before StoredSince comes back short, and is the last.
	return h.storedRuns(ctx, scan.StoredSince, query, append(c.arguments, api.RunsPerCall)...)
}

// Latest returns the latest run of each of some nodes. It leaves out the runs that were stored before a time.
func (h *History) Latest(ctx context.Context, nodes []string, since time.Time) ([]api.StoredRun, error) {
	encoded, err := encodeNodes(nodes)
	if err != nil {
		return nil, err
	}
	query := "SELECT summary, stored, TRUE FROM json_each(?) AS wanted CROSS JOIN runs ON runs.id = " + latestRunOf("wanted.value")
	return h.storedRuns(ctx, since, query, encoded)
}

// PlaceOf returns where on the record a run's report is.
func (h *History) PlaceOf(ctx context.Context, run api.RunKey) (place uint64, err error) {
	err = h.findRun(ctx, "place", run, &place)
	return place, err
}

// findRun reads one column of a run, which must be there.
func (h *History) findRun(ctx context.Context, column string, run api.RunKey, into any) error {
	err := h.db.QueryRowContext(ctx, "SELECT "+column+" FROM runs WHERE run_id = ? AND node = ?", run.RunID, run.Node).Scan(into)
	if errors.Is(err, sql.ErrNoRows) {
		return rpc.Refuse("the history no longer has the run %.80q of %.300s", run.RunID, run.Node)
	}
	return err
}

// encodeNodes returns names as a JSON array, which reaches SQLite as one argument.
func encodeNodes(nodes []string) (string, error) {
	if len(nodes) > api.RunsPerCall {
		return "", rpc.Refuse("one call may name at most %d nodes", api.RunsPerCall)
	}
	encoded, err := json.Marshal(nodes)
	return string(encoded), err
}

// storedRuns runs a query that selects a run's summary, when it was stored, and whether it is its node's latest.
// It leaves out the runs that were stored before since.
func (h *History) storedRuns(ctx context.Context, since time.Time, query string, arguments ...any) ([]api.StoredRun, error) {
	rows, err := h.db.QueryContext(ctx, query, arguments...)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	since = since.Truncate(time.Millisecond)
	var runs []api.StoredRun
	for rows.Next() {
		var run api.StoredRun
		var summary []byte
		if err := rows.Scan(&summary, (*storedTime)(&run.Stored), &run.IsLatest); err != nil {
			return nil, err
		}
		if run.Stored.Before(since) {
			continue
		}
		if err := json.Unmarshal(summary, &run.PastRun); err != nil {
			return nil, err
		}
		runs = append(runs, run)
	}
	return runs, rows.Err()
}
