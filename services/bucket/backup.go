package bucket

import (
	"context"
	"slices"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/node/backupindex"
)

const (
	// maxPath is longer than any path that an operating system accepts.
	maxPath = 32 << 10

	// clockSkew is how far a node's clock may be ahead before the time that it gives a backup is replaced.
	clockSkew = time.Hour

	quotaPeriod = 24 * time.Hour
	// minCharge is the least that a backup counts against the quota, so that the quota also bounds the number of
	// backups.
	minCharge = 64 << 10
)

// backupRow is a row in the index of backups.
type backupRow struct {
	backupindex.Entry
	claim
}

// backupKey returns a backup's key in the index. It starts with the node and then the path, so that a wildcard can
// list the backups of either.
func backupKey(e backupindex.Entry) string {
	return rpc.Token(e.Node) + "." + rpc.Token(e.File()) + "." + rpc.Token(e.RunID+e.SHA256)
}

// storedBackups returns the rows whose content is stored, oldest first.
func storedBackups(rows []store.Row[backupRow]) []store.Row[backupRow] {
	rows = slices.DeleteFunc(rows, func(r store.Row[backupRow]) bool { return r.Value.pending() })
	slices.SortStableFunc(rows, func(a, b store.Row[backupRow]) int { return a.Value.Time.Compare(b.Value.Time) })
	return rows
}

// usage is how much a node has backed up in its current period.
type usage struct {
	Since time.Time `json:"since"`
	Bytes int64     `json:"bytes"`
}

// storeBackup handles [api.StoreBackup].
func (s *Service) storeBackup(ctx context.Context, node string, request api.BackupRequest) (rpc.Empty, error) {
	if err := request.Check(); err != nil {
		return rpc.Empty{}, err
	}
	if request.Path == "" || max(len(request.Path), len(request.Details.RawPath)) > maxPath {
		return rpc.Empty{}, rpc.Refuse("a backup needs a path of 1 to %d bytes", maxPath)
	}
	ref := request.Upload.Ref
	if ref.Size < 0 || ref.Size > rpc.MaxTransfer {
		return rpc.Empty{}, rpc.Refuse("a backup holds at most %d MiB", rpc.MaxTransfer>>20)
	}
	details := request.Details
	entry := backupindex.Entry{
		Node:     node,
		Path:     request.Path,
		RawPath:  details.RawPath,
		Time:     details.Time,
		Previous: details.Previous,
		RunID:    request.RunID,
		SHA256:   ref.SHA256,
		Size:     ref.Size,
		Access:   details.Access,
		Interim:  details.Interim,
		Created:  details.Created,
		Secret:   details.Secret,
	}
	// A backup may be forwarded long after it was made, but one from the future would never grow old.
	if now := time.Now().UTC(); entry.Time.IsZero() || entry.Time.After(now.Add(clockSkew)) {
		entry.Time = now
	}
	if err := s.addBackup(ctx, entry, request.Upload); err != nil {
		return rpc.Empty{}, err
	}
	stored := events.FileStored{Path: entry.Path, Content: events.Content(ref)}
	return rpc.Empty{}, s.bus.Announce(ctx, events.TypeFileStored, node, request.Run, backupKey(entry), stored)
}

// addBackup claims a row, writes the content, and then settles the claim. prune.go explains why.
func (s *Service) addBackup(ctx context.Context, entry backupindex.Entry, upload rpc.Staged) error {
	chunks, err := s.inspect(ctx, entry.Node, upload)
	if err != nil {
		return err
	}
	// Update may call the function again after a conflict, and the quota must be charged only once.
	charged := false
	begun, err := s.backups.Update(ctx, backupKey(entry), func(row *backupRow, exists bool) (bool, error) {
		// A gap is only a note of backups that were pruned, so it counts as no row.
		exists = exists && !row.IsGap()
		if exists && !row.pending() {
			return false, nil
		}
		*row = backupRow{Entry: entry, claim: row.join(chunks)}
		if exists || charged {
			return true, nil
		}
		charged = true
		return true, s.charge(ctx, entry.Node, max(upload.Size, minCharge))
	})
	if err == nil {
		err = s.write(ctx, entry.Node, upload)
	}
	if err != nil || !begun.pending() {
		return err
	}
	_, err = s.backups.Update(ctx, backupKey(entry), func(row *backupRow, exists bool) (bool, error) {
		exists = exists && !row.IsGap()
		return true, row.settle(begun.claim, exists)
	})
	if err == nil {
		s.bus.Log.Info().Str("node", entry.Node).Str("path", entry.Path).Str("sha256", entry.SHA256).Msg("stored a backup")
	}
	return err
}

func (s *Service) listOwnBackups(ctx context.Context, node string, query backupindex.Query) ([]backupindex.Entry, error) {
	query.Node = node
	return s.listBackups(ctx, node, query)
}

func (s *Service) listBackups(ctx context.Context, _ string, query backupindex.Query) ([]backupindex.Entry, error) {
	// The pattern narrows the keys to read: all keys, one file's keys, or one node's keys. See [backupKey].
	pattern := ">"
	isForOneFile := query.Exact && query.File() != "" && !query.WithGaps
	if query.Node != "" && isForOneFile {
		pattern = rpc.Token(query.Node) + "." + rpc.Token(query.File()) + ".*"
	} else if query.Node != "" {
		pattern = rpc.Token(query.Node) + ".>"
	}
	rows, err := s.backups.Snapshot(ctx, pattern)
	entries := []backupindex.Entry{}
	for _, row := range storedBackups(rows) {
		if query.Matches(row.Value.Entry) {
			entries = append(entries, row.Value.Entry)
		}
	}
	return entries, err
}

func (s *Service) readOwnBackup(ctx context.Context, node string, request api.BackupReadRequest) (rpc.Chunk, error) {
	request.Backup.Node = node
	return s.readBackup(ctx, node, request)
}

func (s *Service) readBackup(ctx context.Context, _ string, request api.BackupReadRequest) (rpc.Chunk, error) {
	row, revision, err := s.backups.Get(ctx, backupKey(request.Backup))
	if err != nil {
		return nil, err
	}
	if revision == 0 || row.pending() || row.IsGap() {
		return nil, rpc.Refuse("%.255q has no such backup", request.Backup.Node)
	}
	return s.chunk(ctx, row.SHA256, request.Index)
}

// charge counts bytes against a node's daily quota, and refuses them if they would exceed it.
func (s *Service) charge(ctx context.Context, node string, size int64) error {
	_, err := s.usage.Update(ctx, node, func(u *usage, _ bool) (bool, error) {
		if time.Since(u.Since) > quotaPeriod {
			*u = usage{Since: time.Now().UTC()}
		}
		u.Bytes += size
		if u.Bytes > s.cfg.BackupQuota {
			return false, rpc.Refuse("this backup would take %s over its quota of %d bytes a day", node, s.cfg.BackupQuota)
		}
		return true, nil
	})
	return err
}
