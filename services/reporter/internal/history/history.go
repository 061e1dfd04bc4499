// Package history keeps past runs, and what they did to each resource, in SQLite.
//
// It is derived from the record, the stream of stored events. A file that is lost is made again from there, as far
// back as the record goes. Adding the same report twice changes nothing.
package history

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/bunraku-project/bunraku/internal/model/formatversion"
)

const formatVersion = 1

// Times are in milliseconds since 1970. A run's summary and a change's resource are JSON.
const schema = `
CREATE TABLE IF NOT EXISTS progress (record TEXT PRIMARY KEY, place INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS runs (
	id INTEGER PRIMARY KEY, run_id TEXT NOT NULL, node TEXT NOT NULL, job_id TEXT NOT NULL,
	noop INTEGER NOT NULL, outcome TEXT NOT NULL, finished INTEGER NOT NULL, stored INTEGER NOT NULL,
	place INTEGER NOT NULL, summary TEXT NOT NULL, UNIQUE (run_id, node));
CREATE INDEX IF NOT EXISTS runs_by_time ON runs (noop, finished);
CREATE INDEX IF NOT EXISTS runs_by_node ON runs (node, noop, finished);
CREATE INDEX IF NOT EXISTS runs_by_outcome ON runs (outcome, noop, finished);
CREATE INDEX IF NOT EXISTS runs_by_job ON runs (job_id) WHERE job_id != '';
CREATE TABLE IF NOT EXISTS changes (
	run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
	type TEXT NOT NULL COLLATE NOCASE, title TEXT NOT NULL, outcome TEXT NOT NULL, resource TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS changes_by_run ON changes (run);
CREATE INDEX IF NOT EXISTS changes_by_resource ON changes (type, title, outcome);
CREATE TABLE IF NOT EXISTS nodes (
	node TEXT PRIMARY KEY, heard INTEGER NOT NULL, last_run INTEGER NOT NULL DEFAULT 0, last_noop_run INTEGER NOT NULL DEFAULT 0);
CREATE TABLE IF NOT EXISTS counts (
	noop INTEGER, start INTEGER, outcome TEXT, runs INTEGER NOT NULL, PRIMARY KEY (noop, start, outcome)) WITHOUT ROWID;
`

// History is one file. It is safe for concurrent use, also by several processes.
type History struct {
	db   *sql.DB
	path string
}

// Open opens the file, which it creates if need be, for its owner alone.
func Open(ctx context.Context, path string) (*History, error) {
	path, err := filepath.Abs(path)
	if err == nil {
		err = create(path)
	}
	if err != nil {
		return nil, err
	}
	// Anything that a power cut loses can be read again from the record, so a commit need not wait for the disk.
	settings := url.Values{
		"_pragma": {"busy_timeout(30000)", "journal_mode(wal)", "synchronous(normal)", "foreign_keys(on)"},
		"_txlock": {"immediate"},
	}
	// A path on Windows starts with a drive letter, and needs a slash before it in a URL.
	urlPath := "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")
	address := url.URL{Scheme: "file", Path: urlPath, RawQuery: settings.Encode()}
	db, err := sql.Open("sqlite", address.String())
	if err != nil {
		return nil, err
	}
	h := &History{db: db, path: path}
	if err := h.prepare(ctx); err != nil {
		err = fmt.Errorf("opening %s: %w", path, h.Explain(err))
		return nil, errors.Join(err, db.Close())
	}
	return h, nil
}

// create makes an empty file that only its owner can read, unless there is one.
func create(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, os.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return file.Close()
}

func (h *History) prepare(ctx context.Context) error {
	var version int
	if err := h.db.QueryRowContext(ctx, "PRAGMA user_version").Scan(&version); err != nil {
		return err
	}
	if err := formatversion.Check("it", version, formatVersion); err != nil {
		return err
	}
	return h.write(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, fmt.Sprintf("%s PRAGMA user_version = %d", schema, formatVersion))
		return err
	})
}

// Explain adds the file's name and the cure to an error that says that the file is damaged. It returns any other error as it is.
func (h *History) Explain(err error) error {
	failure, isSQLite := errors.AsType[*sqlite.Error](err)
	if !isSQLite {
		return err
	}
	// The low byte is SQLite's primary result code. The higher bits only add detail.
	code := failure.Code() & 0xff
	if code != sqlite3.SQLITE_CORRUPT && code != sqlite3.SQLITE_NOTADB {
		return err
	}
	return fmt.Errorf("the history is damaged (%w): stop the server and remove %s*, and it is made again from the record", err, h.path)
}

// Close closes the file.
func (h *History) Close() error { return h.db.Close() }

func (h *History) write(ctx context.Context, work func(*sql.Tx) error) error {
	tx, err := h.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	// After a commit the rollback fails, and does nothing.
	defer func() { _ = tx.Rollback() }()
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// Place returns how far the named record has been read, which is 0 for a new name. It is also 0 if the record now ends before
// that place: it was then restored from a backup, and will use those sequence numbers again.
func (h *History) Place(ctx context.Context, record string, end uint64) (place uint64, err error) {
	if _, err := h.db.ExecContext(ctx, "DELETE FROM progress WHERE record = ? AND place > ?", record, end); err != nil {
		return 0, err
	}
	err = h.db.QueryRowContext(ctx, "SELECT coalesce(max(place), 0) FROM progress WHERE record = ?", record).Scan(&place)
	return place, err
}

// Prune drops the runs that were stored before a time, a few at once so that writers never wait long.
func (h *History) Prune(ctx context.Context, before time.Time) error {
	for {
		// IDs are in the order of storing, so the old ones are found with no index of their own.
		const dropSome = "DELETE FROM runs WHERE id IN (SELECT id FROM runs ORDER BY id LIMIT 1000) AND stored < ?"
		result, err := h.db.ExecContext(ctx, dropSome, before.UnixMilli())
		if err != nil {
			return err
		}
		// RowsAffected never fails with this driver.
		if dropped, _ := result.RowsAffected(); dropped == 0 {
			_, err := h.db.ExecContext(ctx, "DELETE FROM counts WHERE start < ?", before.UnixMilli())
			return err
		}
	}
}
