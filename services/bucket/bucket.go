// Package bucket is the service that keeps file content by digest: what a file
// held before a run replaced it, and the module files that catalogs refer to.
// Small content lives in JetStream, and the rest in a folder.
//
// Knowing a digest grants nothing. A node reads content only with a ticket for
// it, which the compiler obtains and sends along with the node's catalog.
package bucket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/blob"
	"github.com/bunraku-project/bunraku/internal/memo"
)

// The defaults of [Config].
const (
	DefaultMaxReplicated = 16 << 20
	DefaultBackupQuota   = 1 << 30
)

const (
	maxRemembered = 100_000
	// rememberFor bounds how long content that an operator has removed passes for stored.
	rememberFor = 10 * time.Minute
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
}

// Service is a running instance.
type Service struct {
	cfg     Config
	bus     *bus.Service
	content *blob.Store
	large   folder
	// seen holds when each digest was last found, which spares a compile a read for each file.
	seen    *memo.Map[string, time.Time]
	backups bus.Table[backup]
	usage   bus.Table[usage]
	tickets ticketKey
}

// Start returns once the service is answering. The context covers only the start.
func Start(ctx context.Context, cfg Config) (*Service, error) {
	cfg.MaxReplicated = cmp.Or(cfg.MaxReplicated, DefaultMaxReplicated)
	cfg.BackupQuota = cmp.Or(cfg.BackupQuota, DefaultBackupQuota)
	if cfg.MaxReplicated < 0 || cfg.MaxReplicated > bus.MaxTransfer {
		return nil, fmt.Errorf("JetStream takes content of up to %d MiB, not %d bytes", bus.MaxTransfer>>20, cfg.MaxReplicated)
	}
	base, err := bus.NewService(ctx, cfg.Conn, "bucket", cfg.Log)
	if err != nil {
		return nil, err
	}
	s := &Service{cfg: cfg, bus: base, seen: memo.NewMap[string, time.Time](maxRemembered)}
	if err := s.openStores(ctx); err != nil {
		base.Stop()
		return nil, err
	}
	bus.StoreBackup.Handle(base, bus.DefaultWorkers, s.storeBackup)
	bus.StoreContent.Handle(base, bus.DefaultWorkers, s.storeContent)
	bus.GrantContent.Handle(base, bus.DefaultWorkers, s.grant)
	bus.ReadContent.Handle(base, bus.DefaultWorkers, s.read)
	if s.large != "" {
		bus.HandleLargeUploads(base, s.large.write)
		bus.StoreLargeContent.Handle(base, bus.DefaultWorkers, func(_ context.Context, _ string, upload bus.Staged) (bus.Empty, error) {
			return bus.Empty{}, s.large.commit(upload)
		})
		base.Go(s.large.sweep)
	}
	if err := base.Ready(); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Service) openStores(ctx context.Context) error {
	js := s.bus.JetStream
	content, err := bus.Content.Open(ctx, js)
	if err != nil {
		return err
	}
	s.content = blob.NewStore(content)
	if s.backups, err = bus.OpenTable[backup](ctx, js, bus.Backups); err != nil {
		return err
	}
	quotas := bus.NewBucket("BUNRAKU_BACKUP_USAGE", "bucket: what each node has backed up today", quotaPeriod)
	if s.usage, err = bus.OpenTable[usage](ctx, js, quotas); err != nil {
		return err
	}
	if s.tickets, err = loadTicketKey(ctx, js); err != nil || s.cfg.Dir == "" {
		return err
	}
	s.large, err = openFolder(s.cfg.Dir)
	return err
}

// Stop finishes the calls in hand and takes no more.
func (s *Service) Stop() { s.bus.Stop() }

func (s *Service) limits() bus.ContentLimits {
	return bus.ContentLimits{MaxReplicated: s.cfg.MaxReplicated, HasFolder: s.large != ""}
}

func (s *Service) has(ctx context.Context, digest string) (has bool, err error) {
	if at, _ := s.seen.Get(digest); time.Since(at) < rememberFor || s.large.has(digest) {
		return true, nil
	}
	if has, err = s.content.Has(ctx, digest); has {
		s.seen.Put(digest, time.Now())
	}
	return has, err
}

func (s *Service) storeContent(ctx context.Context, caller string, upload bus.Staged) (bus.Empty, error) {
	if err := s.limits().Check(upload.Size); err != nil {
		return bus.Empty{}, err
	}
	content := s.bus.OpenUpload(ctx, caller, upload)
	has, err := s.has(ctx, upload.SHA256)
	switch {
	case err != nil:
	case has:
		// It is read through all the same: a caller must not learn from the answer what others have stored.
		_, err = blob.Split(content, func(int, []byte) error { return nil })
	case upload.Size > s.cfg.MaxReplicated:
		err = s.large.put(content)
	default:
		_, err = s.content.Put(ctx, content)
	}
	return bus.Empty{}, err
}

func (s *Service) grant(ctx context.Context, _ string, request bus.GrantRequest) (bus.GrantReply, error) {
	if err := events.CheckNode(request.Node); err != nil {
		return bus.GrantReply{}, bus.Refuse("%v", err)
	}
	reply := bus.GrantReply{Tickets: make(map[string]string, len(request.Digests)), Limits: s.limits()}
	for _, digest := range request.Digests {
		if !blob.ValidDigest(digest) {
			return bus.GrantReply{}, bus.Refuse("%.80q is not a SHA-256 digest", digest)
		}
		has, err := s.has(ctx, digest)
		if err != nil {
			return bus.GrantReply{}, err
		}
		if !has {
			reply.Missing = append(reply.Missing, digest)
		}
		reply.Tickets[digest] = s.tickets.sign(request.Node, digest)
	}
	return reply, nil
}

func (s *Service) read(ctx context.Context, node string, request bus.ReadRequest) (chunk bus.Chunk, err error) {
	if !s.tickets.admits(node, request.SHA256, request.Ticket) {
		return nil, bus.Refuse("%s has no ticket for this content", node)
	}
	if s.large.has(request.SHA256) {
		chunk, err = s.large.chunk(request.SHA256, request.Index)
	} else {
		chunk, err = s.content.Chunk(ctx, request.SHA256, request.Index)
	}
	if errors.Is(err, blob.ErrNotFound) {
		return nil, bus.Refuse("%v", err)
	}
	return chunk, err
}
