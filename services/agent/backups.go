package agent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/node/backupindex"
	"github.com/bunraku-project/bunraku/internal/node/filebucket"
	"github.com/bunraku-project/bunraku/internal/sys/filelock"
	"github.com/bunraku-project/bunraku/pkg/apply"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/services/agent/internal/spool"
	"github.com/bunraku-project/bunraku/services/agent/internal/stored"
)

// backupSink is the backup sink of an agent's run. It stores each backup on the node, and the resource waits only for that.
// Backups that may leave the node are then queued for the bucket service.
type backupSink struct {
	*filebucket.Run
	jobID string
	out   *outbox
	node  *node
}

// pendingBackup names a backup in the local bucket that has not yet been sent to the bucket service.
type pendingBackup struct {
	backupindex.Entry
	JobID string `json:"job_id,omitempty"`
}

func (b backupSink) Store(ctx context.Context, old resource.Backup) (string, error) {
	entry, err := b.Keep(ctx, old)
	if err == nil && old.Shareable {
		kept := pendingBackup{Entry: entry, JobID: b.jobID}
		if err := b.node.journalBackup(kept); err != nil {
			b.node.cfg.Log.Warn().Err(err).Str("path", entry.Path).Msg("a crash in this run would leave a backup on the node alone")
		}
		b.out.offerBackup(kept)
	}
	return entry.SHA256, err
}

// journalBackup adds a backup to the journal, a file that lists the current run's backups in case the agent is killed before it spools
// them.
func (n *node) journalBackup(kept pendingBackup) error {
	line, err := stored.Encode(kept)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(n.home.path(backupJournalFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	// The line break comes first, since a full disk may have cut the line before short.
	_, err = file.Write(append([]byte{'\n'}, line...))
	return errors.Join(err, file.Close())
}

// readBackupJournal returns the backups in the journal, and an error for the file or for each line that cannot be read.
func readBackupJournal(path string) (journalled []pendingBackup, damage error) {
	lines, damage := os.ReadFile(path)
	if errors.Is(damage, fs.ErrNotExist) {
		// Most runs make no backups, and so leave no journal.
		return nil, nil
	}
	isLineBreak := func(r rune) bool { return r == '\n' }
	for line := range bytes.FieldsFuncSeq(lines, isLineBreak) {
		var kept pendingBackup
		if err := stored.Decode(line, &kept); err != nil {
			damage = errors.Join(damage, err)
			continue
		}
		journalled = append(journalled, kept)
	}
	return journalled, damage
}

// forwardJournalledBackups spools the backups that an earlier run left in the journal. The server ignores any that it already has.
func (n *node) forwardJournalledBackups() error {
	journalled, damage := readBackupJournal(n.home.path(backupJournalFile))
	if stored.IsShortage(damage) {
		return damage
	}
	if damage != nil {
		n.cfg.Log.Warn().Err(damage).Str("file", n.home.path(backupJournalFile)).Msg("passed over a backup to forward")
	}
	for batch := range slices.Chunk(journalled, maxBatch) {
		n.spoolSender.post(spool.Backups, batch)
	}
	n.removeBackupJournal()
	return nil
}

// removeBackupJournal removes the journal, unless some backups could not be spooled and would be lost in a crash without it.
func (n *node) removeBackupJournal() {
	if !n.spoolSender.unspooled.holds(spool.Backups) {
		// If this fails, the backups are only forwarded twice.
		_ = os.Remove(n.home.path(backupJournalFile))
	}
}

// HoldOffRuns keeps the agent of a vardir, if there is one, from starting a run. If a run is in progress, it fails with
// [apply.ErrLocked].
func HoldOffRuns(varDir string) (unlock func(), err error) {
	path := filepath.Join(varDir, "agent", "run.lock")
	unlock, err = filelock.Try(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return func() {}, nil
	case err == nil && unlock == nil:
		return nil, fmt.Errorf("%w: it holds %s", apply.ErrLocked, path)
	}
	return unlock, err
}

// WaitingBackups returns a function that reports whether a local backup has yet to be forwarded. Its answers are valid until
// the agent's next run.
func WaitingBackups(varDir string) (func(backupindex.Entry) bool, error) {
	s := spool.Spool{Dir: filepath.Join(varDir, "agent", "spool")}
	items, err := s.List()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	waiting := map[string]bool{}
	journalled, damage := readBackupJournal(filepath.Join(varDir, "agent", backupJournalFile))
	// Any other error is ignored here, since the agent itself logs it.
	if stored.IsShortage(damage) {
		return nil, damage
	}
	for _, kept := range journalled {
		waiting[kept.ID()] = true
	}
	for _, item := range items {
		if item.Kind != spool.Backups {
			continue
		}
		var batch []pendingBackup
		// An item that is missing has been delivered since it was listed.
		if err := s.Read(item, &batch); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, kept := range batch {
			waiting[kept.ID()] = true
		}
	}
	return func(e backupindex.Entry) bool { return waiting[e.ID()] }, nil
}

// PruneBackups applies limits after a run that added to a bucket, and keeps the backups that have yet to be forwarded. The caller must hold
// the agent's run lock.
func PruneBackups(ctx context.Context, run *filebucket.Run, varDir string, limits backupindex.Retention) error {
	if !run.Wrote() {
		return nil
	}
	waiting, err := WaitingBackups(varDir)
	if err != nil {
		return err
	}
	return run.Prune(ctx, limits, waiting)
}

// forwardAll sends backups to the bucket service. It goes on after a refusal and returns the refusals at the end, but
// stops at any other error.
func (n *node) forwardAll(ctx context.Context, kept []pendingBackup) (refusals error) {
	for _, one := range kept {
		if err := n.forward(ctx, one); rpc.IsRefusal(err) {
			refusals = errors.Join(refusals, fmt.Errorf("the backup of %s: %w", one.Path, err))
		} else if err != nil {
			return err
		}
	}
	return refusals
}

// forward uploads one backup from the local bucket to the bucket service.
func (n *node) forward(ctx context.Context, kept pendingBackup) error {
	file, err := filebucket.InVarDir(n.cfg.VarDir).Open(kept.SHA256)
	if err != nil {
		return asRefusal(err)
	}
	defer func() { _ = file.Close() }()
	upload, err := api.StoreBackup.Upload(ctx, n.caller, localReader{file})
	if err != nil {
		return err
	}
	defer api.StoreBackup.Drop(n.caller, upload)
	run := api.Run{RunID: kept.RunID, JobID: kept.JobID}
	_, err = api.StoreBackup.Call(ctx, n.caller, api.BackupRequest{Run: run, Path: kept.Path, Upload: upload, Details: kept.Entry})
	return err
}

// asRefusal turns a disk's error into a refusal, so that the backup is not retried for ever and does not hold up later ones. A lack
// of memory or file descriptors is temporary, and so stays an error that is retried.
func asRefusal(err error) error {
	if stored.IsShortage(err) {
		return err
	}
	return rpc.Refuse("%v", err)
}

// localReader passes a file's read errors through [asRefusal].
type localReader struct{ file io.Reader }

func (r localReader) Read(p []byte) (int, error) {
	n, err := r.file.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = asRefusal(err)
	}
	return n, err
}
