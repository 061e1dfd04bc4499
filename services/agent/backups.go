package agent

import (
	"context"
	"errors"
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

func (b backups) Store(ctx context.Context, backup resource.Backup) (string, error) {
	digest, err := b.local.Store(ctx, backup)
	if err == nil && backup.Shareable {
		path := backup.Path
		offer(b.out, b.out.uploads, func(ctx context.Context) {
			b.out.agent.deliver(ctx, "the backup of "+path, func() error { return b.forward(ctx, path, digest) })
		})
	}
	return digest, err
}

func (b backups) forward(ctx context.Context, path, digest string) error {
	kept, err := b.local.ContentPath(digest)
	if err != nil {
		return bus.Refuse("%v", err)
	}
	file, err := os.Open(kept)
	if err != nil {
		return bus.Refuse("%v", err)
	}
	defer func() { _ = file.Close() }()
	caller := b.out.agent.caller
	upload, err := bus.StoreBackup.Upload(ctx, caller, localReader{file})
	if err != nil {
		return err
	}
	upload.SHA256 = digest // so that a copy that has been damaged here is refused
	_, err = bus.StoreBackup.Call(ctx, caller, bus.BackupRequest{Run: b.run, Path: path, Upload: upload})
	return err
}

// localReader makes a disk's errors final, lest they hold up the report for ever.
type localReader struct{ file *os.File }

func (r localReader) Read(p []byte) (int, error) {
	n, err := r.file.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = bus.Refuse("%v", err)
	}
	return n, err
}
