package history

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

// maxTerms bounds each list in a query.
const maxTerms = 256

// conditions is a WHERE clause. Values reach SQLite only as arguments.
type conditions struct {
	clauses   []string
	arguments []any
}

func (c *conditions) add(clause string, arguments ...any) {
	c.clauses = append(c.clauses, clause)
	c.arguments = append(c.arguments, arguments...)
}

// anyOf requires a column to equal one of some texts, or to fit it as a pattern.
func (c *conditions) anyOf(column string, texts ...string) {
	var alternatives []string
	for _, text := range texts {
		alternatives = append(alternatives, column+" = ?")
		c.arguments = append(c.arguments, text)
		if strings.ContainsAny(text, "*?[") {
			alternatives = append(alternatives, column+" GLOB ?")
			c.arguments = append(c.arguments, text)
		}
	}
	if len(texts) > 0 {
		c.clauses = append(c.clauses, "("+strings.Join(alternatives, " OR ")+")")
	}
}

func (c *conditions) String() string { return " WHERE " + strings.Join(c.clauses, " AND ") }

// runConditions returns a query's conditions on runs. It leaves out outcomes, which mean one thing for runs and another for resources.
func runConditions(q api.HistoryQuery) *conditions {
	c := &conditions{}
	if q.RunID != "" {
		// The prefix is searched as a range, so that the index is used. No ID has a character that sorts after "~".
		c.add("run_id >= ? AND run_id < ?", q.RunID, q.RunID+"~")
	}
	if q.JobID != "" {
		// The first condition repeats the condition of the partial index runs_by_job, which SQLite would otherwise not use.
		c.add("job_id != '' AND job_id = ?", q.JobID)
	}
	// A search by ID finds both noop runs and real ones.
	if len(c.clauses) == 0 {
		c.add("noop = ?", q.Noop)
	}
	c.anyOf("node", q.Nodes...)
	if !q.Since.IsZero() {
		c.add("finished >= ?", q.Since.UnixMilli())
	}
	if !q.Before.IsZero() {
		c.add("finished < ?", q.Before.UnixMilli())
	}
	return c
}

// ofResources adds a query's conditions on resources, and returns c.
func (c *conditions) ofResources(q api.HistoryQuery) *conditions {
	c.anyOf("changes.outcome", q.Outcomes...)
	if q.Type != "" {
		c.add("type = ?", q.Type)
	}
	if q.Title != "" {
		c.anyOf("title", q.Title)
	}
	return c
}

// joinFor chooses the order of the join in a search for changes, which SQLite does badly without statistics. For a rare
// resource it is fastest to find its changes and sort them. For a common one it is fastest to go through the latest runs.
func (h *History) joinFor(ctx context.Context, q api.HistoryQuery) (string, error) {
	// A resource counts as common if it has this many changes.
	const common = 5000
	const fromRuns = "runs CROSS JOIN changes INDEXED BY changes_by_run"
	if q.Type == "" || len(q.Outcomes) > maxTerms {
		return fromRuns, nil
	}
	var found int
	c := new(conditions).ofResources(q)
	query := "SELECT count(*) FROM (SELECT 1 FROM changes" + c.String() + " LIMIT ?)"
	c.arguments = append(c.arguments, common)
	err := h.db.QueryRowContext(ctx, query, c.arguments...).Scan(&found)
	if found == common {
		return fromRuns, err
	}
	return "changes CROSS JOIN runs NOT INDEXED", err
}

// list checks the limits of q, runs the SQL in query with the arguments of c, and calls scan for each row.
func list[Row any](
	ctx context.Context, h *History, q api.HistoryQuery, query string, c *conditions, scan func(*sql.Rows, *Row) error,
) ([]Row, error) {
	if q.Limit < 0 || q.Limit > api.MaxHistoryRows || max(len(q.Nodes), len(q.Outcomes)) > maxTerms {
		return nil, rpc.Refuse("a query has a limit of 1 to %d rows, and at most %d nodes or patterns", api.MaxHistoryRows, maxTerms)
	}
	rows, err := h.db.QueryContext(ctx, query, c.arguments...)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	found := []Row{}
	for rows.Next() {
		var row Row
		if err := scan(rows, &row); err != nil {
			return nil, err
		}
		found = append(found, row)
	}
	return found, rows.Err()
}

// Run is a past run, and where on the record its report is.
type Run struct {
	api.PastRun
	Place uint64
}

// Runs returns the runs that fit a query, the latest first.
func (h *History) Runs(ctx context.Context, q api.HistoryQuery) ([]Run, error) {
	c := runConditions(q)
	c.anyOf("outcome", q.Outcomes...)
	c.arguments = append(c.arguments, cmp.Or(q.Limit, api.MaxHistoryRows))
	query := "SELECT summary, place FROM runs" + c.String() + " ORDER BY finished DESC, id DESC LIMIT ?"
	return list(ctx, h, q, query, c, func(rows *sql.Rows, run *Run) error {
		var summary []byte
		if err := rows.Scan(&summary, &run.Place); err != nil {
			return err
		}
		return json.Unmarshal(summary, &run.PastRun)
	})
}

// Changes returns the changes that runs made to the resources that fit a query, the latest run first. The changes of one run are in the
// order in which they were made.
func (h *History) Changes(ctx context.Context, q api.HistoryQuery) ([]api.PastChange, error) {
	tables, err := h.joinFor(ctx, q)
	if err != nil {
		return nil, err
	}
	c := runConditions(q).ofResources(q)
	c.arguments = append(c.arguments, cmp.Or(q.Limit, api.MaxHistoryRows))
	query := "SELECT node, run_id, finished, resource FROM " + tables + " ON run = id" + c.String() +
		" ORDER BY finished DESC, id DESC, changes.rowid LIMIT ?"
	return list(ctx, h, q, query, c, func(rows *sql.Rows, change *api.PastChange) error {
		var resource []byte
		if err := rows.Scan(&change.Node, &change.RunID, (*storedTime)(&change.Finished), &resource); err != nil {
			return err
		}
		return json.Unmarshal(resource, &change.Resource)
	})
}

// Quiet returns the nodes that have not been heard since the query's time.
func (h *History) Quiet(ctx context.Context, q api.HistoryQuery) ([]api.QuietNode, error) {
	c := &conditions{}
	c.add("heard < ?", q.Since.UnixMilli())
	c.anyOf("node", q.Nodes...)
	query := "SELECT node, last_run, last_noop_run FROM nodes" + c.String() + " ORDER BY node"
	return list(ctx, h, q, query, c, func(rows *sql.Rows, n *api.QuietNode) error {
		return rows.Scan(&n.Node, (*storedTime)(&n.LastRun), (*storedTime)(&n.LastNoopRun))
	})
}

// Counts returns how many runs had each status, in each step of time since the query's start time.
func (h *History) Counts(ctx context.Context, q api.HistoryQuery) ([]api.RunCount, error) {
	c := &conditions{}
	c.add("noop = ? AND start >= ?", q.Noop, q.Since.Truncate(api.CountStep).UnixMilli())
	query := `SELECT start, sum(runs * (outcome = 'unchanged')), sum(runs * (outcome = 'changed')), sum(runs * (outcome = 'failed'))
		FROM counts` + c.String() + " GROUP BY start ORDER BY start"
	return list(ctx, h, q, query, c, func(rows *sql.Rows, n *api.RunCount) error {
		return rows.Scan((*storedTime)(&n.Start), &n.Unchanged, &n.Changed, &n.Failed)
	})
}

// storedTime reads a stored time, of which 0 means none.
type storedTime time.Time

// Scan implements [sql.Scanner].
func (t *storedTime) Scan(stored any) error {
	var milliseconds sql.NullInt64
	err := milliseconds.Scan(stored)
	if milliseconds.Int64 != 0 {
		*t = storedTime(time.UnixMilli(milliseconds.Int64).UTC())
	}
	return err
}
