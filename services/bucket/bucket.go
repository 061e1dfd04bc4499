// Package bucket is the service that keeps file content by digest: the old content of files that runs have replaced, and the module files
// that catalogs refer to. Small content lives in JetStream, and the rest in a folder.
//
// Knowing a digest grants nothing. A node reads a module file only with a "ticket", a signature that the compiler
// obtains and sends along with the node's catalog. It reads a backup only if the index has it under the node's own
// name.
//
// Content is kept while a row in the index of backups or a [lease] names it. prune.go removes the rest.
package bucket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/internal/node/backupindex"
	"github.com/bunraku-project/bunraku/internal/sys/memo"
)

// The defaults of [Config].
const (
	DefaultMaxReplicated = 16 << 20
	DefaultBackupQuota   = 1 << 30
	DefaultModuleFileAge = 90 * 24 * time.Hour
)

const (
	// listWorkers is low because a listing is held in memory.
	listWorkers = 4
	// maxSeen is how many digests [Service.seen] holds.
	maxSeen = 100_000
	// maxCachedPacks keeps the cache of packs within 32 MiB. A pack is many small files that are stored as one.
	maxCachedPacks = 128
	// seenLifetime is how long an entry of [Service.seen] is trusted. It bounds how long content that an operator has
	// removed is still taken to be stored.
	seenLifetime = 10 * time.Minute
)

// Config describes an instance of the service.
type Config struct {
	// Conn is the service's own connection. It remains the caller's to close.
	Conn *nats.Conn
	Log  zerolog.Logger
	// Dir is a folder that all instances share, for content too large for JetStream.
	// Without it, such content is refused.
	Dir string
	// MaxReplicated is the size of the largest content that is kept in JetStream.
	MaxReplicated int64
	// BackupQuota is how many bytes one node may back up in a day.
	BackupQuota int64
	// Retention limits the backups. If it is nil, [backupindex.ServerRetention] applies.
	Retention *backupindex.Retention
	// ModuleFileAge is how long a module file is kept after it was last granted or read.
	ModuleFileAge time.Duration
}

// Service is a running instance.
type Service struct {
	cfg     Config
	bus     *bus.Service
	content *blob.Store
	// large is the folder for content that is too large for JetStream, or "" if there is none.
	large folder
	// seen holds when each digest was last found, which spares a compile a read for each file.
	seen *lru.Cache[string, time.Time]
	// packs holds the packs of small files that were read last.
	packs   *lru.Cache[string, rpc.Chunk]
	backups store.Table[backupRow]
	leases  store.Table[lease]
	usage   store.Table[usage]
	tickets ticketKey
}

// Start returns once the service is answering. The context covers only the start.
func Start(ctx context.Context, cfg Config) (*Service, error) {
	cfg.MaxReplicated = cmp.Or(cfg.MaxReplicated, DefaultMaxReplicated)
	cfg.BackupQuota = cmp.Or(cfg.BackupQuota, DefaultBackupQuota)
	cfg.ModuleFileAge = cmp.Or(cfg.ModuleFileAge, DefaultModuleFileAge)
	cfg.Retention = cmp.Or(cfg.Retention, new(backupindex.ServerRetention()))
	if cfg.MaxReplicated < 0 || cfg.MaxReplicated > rpc.MaxTransfer {
		return nil, fmt.Errorf("JetStream takes content of up to %d MiB, not %d bytes", rpc.MaxTransfer>>20, cfg.MaxReplicated)
	}
	base, err := bus.NewService(ctx, cfg.Conn, "bucket", cfg.Log)
	if err != nil {
		return nil, err
	}
	s := &Service{
		cfg:   cfg,
		bus:   base,
		seen:  memo.NewCache[string, time.Time](maxSeen),
		packs: memo.NewCache[string, rpc.Chunk](maxCachedPacks),
	}
	if err := s.openStores(ctx); err != nil {
		base.Stop()
		return nil, err
	}
	api.StoreBackup.Handle(base.Server, rpc.DefaultWorkers, s.storeBackup)
	api.StoreContent.Handle(base.Server, rpc.DefaultWorkers, s.storeContent)
	api.GrantContent.Handle(base.Server, rpc.DefaultWorkers, s.grant)
	api.ReadContent.Handle(base.Server, rpc.DefaultWorkers, s.read)
	api.ListOwnBackups.Handle(base.Server, listWorkers, s.listOwnBackups)
	api.ListBackups.Handle(base.Server, listWorkers, s.listBackups)
	api.ReadOwnBackup.Handle(base.Server, rpc.DefaultWorkers, s.readOwnBackup)
	api.ReadBackup.Handle(base.Server, rpc.DefaultWorkers, s.readBackup)
	api.PruneBackups.Handle(base.Server, 1, s.prune)
	base.Go(s.keepPruned)
	if s.large != "" {
		api.StoreLargeContent.HandleLargeUploads(base.Server, s.large.write)
		api.StoreLargeContent.Handle(base.Server, rpc.DefaultWorkers, s.storeLargeContent)
		base.Go(s.large.sweep)
	}
	if err := base.Ready(); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Service) openStores(ctx context.Context) error {
	js := s.bus.JetStream
	content, err := store.Content.Open(ctx, js)
	if err != nil {
		return err
	}
	s.content = blob.NewStore(content)
	if s.backups, err = store.OpenTable[backupRow](ctx, js, store.Backups); err != nil {
		return err
	}
	leases := store.NewBucket("BUNRAKU_MODULE_FILES", "bucket: when each module file was last used", 0)
	if s.leases, err = store.OpenTable[lease](ctx, js, leases); err != nil {
		return err
	}
	quotas := store.NewBucket("BUNRAKU_BACKUP_USAGE", "bucket: what each node has backed up today", quotaPeriod)
	if s.usage, err = store.OpenTable[usage](ctx, js, quotas); err != nil {
		return err
	}
	if s.tickets, err = loadTicketKey(ctx, js); err != nil || s.cfg.Dir == "" {
		return err
	}
	s.large, err = openFolder(s.cfg.Dir)
	return err
}

// Stop finishes the calls that are under way, and takes no more.
func (s *Service) Stop() { s.bus.Stop() }

func (s *Service) limits() api.ContentLimits {
	return api.ContentLimits{MaxReplicated: s.cfg.MaxReplicated, HasFolder: s.large != ""}
}

// inspect reads an upload through, which verifies it, and returns the digests of the chunks that JetStream would hold.
func (s *Service) inspect(ctx context.Context, caller string, upload rpc.Staged) (chunks []string, err error) {
	if err := s.limits().Check(upload.Size); err != nil {
		return nil, err
	}
	_, err = blob.Split(s.bus.OpenUpload(ctx, caller, upload), func(_ int, chunk []byte) error {
		if upload.Size <= s.cfg.MaxReplicated {
			chunks = append(chunks, blob.Digest(chunk))
		}
		return nil
	})
	return chunks, err
}

// write stores an upload even if its content is there already. That mends a damaged copy, protects it from a garbage collection that is
// under way, and tells the caller nothing about the content that others have stored.
func (s *Service) write(ctx context.Context, caller string, upload rpc.Staged) error {
	content := s.bus.OpenUpload(ctx, caller, upload)
	// A copy in the folder is the one that is read, whatever the limit was when it was made.
	if upload.Size > s.cfg.MaxReplicated || s.large.has(upload.SHA256) {
		return s.large.put(content)
	}
	_, err := s.content.Put(ctx, content)
	return err
}

// chunk reads one chunk of some content. A copy in the folder is verified when its first chunk is read.
func (s *Service) chunk(ctx context.Context, digest string, index int) (chunk rpc.Chunk, err error) {
	if s.large.has(digest) {
		if chunk, err = s.large.chunk(digest, index); err == nil && index == 0 {
			err = s.large.verify(digest)
		}
	} else {
		chunk, err = s.content.Chunk(ctx, digest, index)
	}
	switch {
	case errors.Is(err, blob.ErrCorrupt):
		s.noteDamage(ctx, digest)
		return nil, rpc.Refuse("the server's copy of %s is damaged: %v", digest, err)
	case errors.Is(err, blob.ErrNotFound):
		return nil, rpc.Refuse("%v", err)
	}
	return chunk, err
}
