package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/filebucket"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// backups keeps each backup on the node, which is all that its resource waits
// for. It then forwards those that may leave the node to the bucket service.
type backups struct {
	local filebucket.Bucket
	run   bus.Run
	out   *outbox
}

// keptBackup names a backup in the local bucket that the bucket service has yet to be given.
type keptBackup struct {
	bus.Run
	Path   string `json:"path"`
	SHA256 string `json:"sha256"`
}

func (b backups) Store(ctx context.Context, backup resource.Backup) (string, error) {
	digest, err := b.local.Store(ctx, backup)
	if err == nil && backup.Shareable {
		offer(b.out, b.out.backups, &keptBackup{b.run, backup.Path, digest})
	}
	return digest, err
}

// forwardAll goes on after a refusal, which it returns at the end, and stops at any other error.
func (n *node) forwardAll(ctx context.Context, kept []keptBackup) (refusals error) {
	for _, backup := range kept {
		if err := n.forward(ctx, backup); bus.IsRefusal(err) {
			refusals = errors.Join(refusals, fmt.Errorf("the backup of %s: %w", backup.Path, err))
		} else if err != nil {
			return err
		}
	}
	return refusals
}

func (n *node) forward(ctx context.Context, backup keptBackup) error {
	kept, err := filebucket.InVarDir(n.cfg.VarDir).ContentPath(backup.SHA256)
	if err != nil {
		return bus.Refuse("%v", err)
	}
	file, err := os.Open(kept)
	if err != nil {
		return bus.Refuse("%v", err)
	}
	defer func() { _ = file.Close() }()
	upload, err := bus.StoreBackup.Upload(ctx, n.caller, localReader{file})
	if err != nil {
		return err
	}
	defer bus.StoreBackup.Drop(n.caller, upload)
	upload.SHA256 = backup.SHA256 // so that a copy that has been damaged here is refused
	_, err = bus.StoreBackup.Call(ctx, n.caller, bus.BackupRequest{Run: backup.Run, Path: backup.Path, Upload: upload})
	return err
}

// localReader makes a disk's errors final, lest they hold up later backups for ever.
type localReader struct{ file *os.File }

func (r localReader) Read(p []byte) (int, error) {
	n, err := r.file.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = bus.Refuse("%v", err)
	}
	return n, err
}
