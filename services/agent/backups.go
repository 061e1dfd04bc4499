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

// backups keeps each backup on the node, which is all that its resource waits
// for. It then forwards those that may leave the node to the bucket service.
type backups struct {
	*filebucket.Run
	jobID string
	out   *outbox
	node  *node
}

// keptBackup names a backup in the local bucket that the bucket service has yet to be given.
type keptBackup struct {
	backupindex.Entry
	JobID string `json:"job_id,omitempty"`
}

func (b backups) Store(ctx context.Context, old resource.Backup) (string, error) {
	entry, err := b.Keep(ctx, old)
	if err == nil && old.Shareable {
		kept := keptBackup{entry, b.jobID}
		if err := b.node.note(kept); err != nil {
			b.node.cfg.Log.Warn().Err(err).Str("path", entry.Path).Msg("a crash in this run would leave a backup on the node alone")
		}
		b.out.offerBackup(kept)
	}
	return entry.SHA256, err
}

// note adds a backup to those of the run in hand, in case the agent is killed before it has spooled them.
func (n *node) note(kept keptBackup) error {
	line, err := stored.Encode(kept)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(n.home.path(notedFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	// The line before may have been cut short by a full disk.
	_, err = file.Write(append([]byte{'\n'}, line...))
	return errors.Join(err, file.Close())
}

// readNoted returns the backups that have been noted, and what is wrong with the file or any other line.
func readNoted(path string) (noted []keptBackup, damage error) {
	lines, damage := os.ReadFile(path)
	if errors.Is(damage, fs.ErrNotExist) {
		return nil, nil // most runs make none
	}
	for line := range bytes.FieldsFuncSeq(lines, func(r rune) bool { return r == '\n' }) {
		var kept keptBackup
		if err := stored.Decode(line, &kept); err != nil {
			damage = errors.Join(damage, err)
			continue
		}
		noted = append(noted, kept)
	}
	return noted, damage
}

// forwardNoted spools the backups that an earlier run did not. The server takes one that it has already as a repeat.
func (n *node) forwardNoted() error {
	noted, damage := readNoted(n.home.path(notedFile))
	if stored.IsShortage(damage) {
		return damage
	}
	if damage != nil {
		n.cfg.Log.Warn().Err(damage).Str("file", n.home.path(notedFile)).Msg("passed over a backup to forward")
	}
	for batch := range slices.Chunk(noted, maxBatch) {
		n.spoolSender.post(spool.Backups, batch)
	}
	n.forgetNoted()
	return nil
}

// forgetNoted drops the notes, unless some backups are known only to them and to memory.
func (n *node) forgetNoted() {
	if !n.spoolSender.unspooled.holds(spool.Backups) {
		_ = os.Remove(n.home.path(notedFile)) // the worst is that backups are forwarded twice
	}
}

// HoldOffRuns keeps the agent of a vardir, if it has one, from starting a run. During one it fails with [apply.ErrLocked].
func HoldOffRuns(varDir string) (unlock func(), err error) {
	path := filepath.Join(varDir, "agent", "run.lock")
	switch unlock, err = filelock.Try(path); {
	case errors.Is(err, fs.ErrNotExist):
		return func() {}, nil
	case err == nil && unlock == nil:
		return nil, fmt.Errorf("%w: it holds %s", apply.ErrLocked, path)
	}
	return unlock, err
}

// WaitingBackups returns a test of whether a local backup has yet to be forwarded. It holds until the agent's next run.
func WaitingBackups(varDir string) (func(backupindex.Entry) bool, error) {
	s := spool.Spool{Dir: filepath.Join(varDir, "agent", "spool")}
	items, err := s.List()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	waiting := map[string]bool{}
	noted, damage := readNoted(filepath.Join(varDir, "agent", notedFile))
	if stored.IsShortage(damage) { // the agent tells of any other
		return nil, damage
	}
	for _, kept := range noted {
		waiting[kept.ID()] = true
	}
	for _, item := range items {
		if item.Kind != spool.Backups {
			continue
		}
		var batch []keptBackup
		// It may have been delivered meanwhile.
		if err := s.Read(item, &batch); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, kept := range batch {
			waiting[kept.ID()] = true
		}
	}
	return func(e backupindex.Entry) bool { return waiting[e.ID()] }, nil
}

// PruneBackups applies limits after a run that added to a bucket, and keeps what has yet to be forwarded.
// The caller must hold the agent's run lock.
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

// forwardAll goes on after a refusal, which it returns at the end, and stops at any other error.
func (n *node) forwardAll(ctx context.Context, kept []keptBackup) (refusals error) {
	for _, one := range kept {
		if err := n.forward(ctx, one); rpc.IsRefusal(err) {
			refusals = errors.Join(refusals, fmt.Errorf("the backup of %s: %w", one.Path, err))
		} else if err != nil {
			return err
		}
	}
	return refusals
}

func (n *node) forward(ctx context.Context, kept keptBackup) error {
	file, err := filebucket.InVarDir(n.cfg.VarDir).Open(kept.SHA256)
	if err != nil {
		return final(err)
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

// final keeps a disk's error from holding up later backups for ever. A shortage passes, and so is tried again.
func final(err error) error {
	if stored.IsShortage(err) {
		return err
	}
	return rpc.Refuse("%v", err)
}

// localReader makes a disk's errors [final].
type localReader struct{ file io.Reader }

func (r localReader) Read(p []byte) (int, error) {
	n, err := r.file.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = final(err)
	}
	return n, err
}
