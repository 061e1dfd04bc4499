package bucket

import (
	"context"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/blob"
)

const (
	// maxPath is longer than any path that an operating system accepts.
	maxPath = 32 << 10

	quotaPeriod = 24 * time.Hour
	// leastCharge makes the quota bound the number of backups too.
	leastCharge = 64 << 10
)

// backup is an entry in the index of backups.
type backup struct {
	Node string    `json:"node"`
	Path string    `json:"path"`
	Time time.Time `json:"time"`
	bus.Run
	blob.Ref
}

// usage is what a node has backed up in its current period.
type usage struct {
	Since time.Time `json:"since"`
	Bytes int64     `json:"bytes"`
}

func (s *Service) storeBackup(ctx context.Context, node string, request bus.BackupRequest) (bus.Empty, error) {
	if err := request.Check(); err != nil {
		return bus.Empty{}, err
	}
	if request.Path == "" || len(request.Path) > maxPath {
		return bus.Empty{}, bus.Refuse("a backup needs a path of 1 to %d bytes", maxPath)
	}
	ref := request.Upload.Ref
	if ref.Size < 0 || ref.Size > bus.MaxTransfer {
		return bus.Empty{}, bus.Refuse("a backup holds at most %d MiB", bus.MaxTransfer>>20)
	}
	// By node and then by path, so that either can be listed with a wildcard.
	key := bus.Token(node) + "." + bus.Token(request.Path) + "." + bus.Token(request.RunID+ref.SHA256)
	entry, revision, err := s.backups.Get(ctx, key)
	if err == nil && revision == 0 {
		entry = backup{node, request.Path, time.Now().UTC(), request.Run, ref}
		err = s.addBackup(ctx, key, entry, request.Upload)
	}
	if err != nil {
		return bus.Empty{}, err
	}
	stored := events.FileStored{Path: entry.Path, Content: events.Content(entry.Ref)}
	return bus.Empty{}, s.bus.Announce(ctx, events.TypeFileStored, node, entry.Run, key, stored)
}

func (s *Service) addBackup(ctx context.Context, key string, entry backup, upload bus.Staged) error {
	if err := s.limits().Check(upload.Size); err != nil {
		return err
	}
	// An attempt that fails is charged too, since it may leave chunks behind.
	if err := s.charge(ctx, entry.Node, max(upload.Size, leastCharge)); err != nil {
		return err
	}
	if _, err := s.storeContent(ctx, entry.Node, upload); err != nil {
		return err
	}
	if err := s.backups.Create(ctx, key, entry); err != nil {
		return err
	}
	s.bus.Log.Info().Str("node", entry.Node).Str("path", entry.Path).Str("sha256", entry.SHA256).Msg("stored a backup")
	return nil
}

func (s *Service) charge(ctx context.Context, node string, size int64) error {
	_, err := s.usage.Update(ctx, node, func(u *usage, _ bool) (bool, error) {
		if time.Since(u.Since) > quotaPeriod {
			*u = usage{Since: time.Now().UTC()}
		}
		if u.Bytes += size; u.Bytes > s.cfg.BackupQuota {
			return false, bus.Refuse("this backup would take %s over its quota of %d bytes a day", node, s.cfg.BackupQuota)
		}
		return true, nil
	})
	return err
}
