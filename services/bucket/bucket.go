// Package bucket is the service that keeps file content by digest: what a file
// held before a run replaced it, and the module files that catalogs refer to.
//
// Knowing a digest grants nothing. A node reads content only with a ticket for
// it, which the compiler obtains and sends along with the node's catalog.
package bucket

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/blob"
)

// maxPath is longer than any path that an operating system accepts.
const maxPath = 32 << 10

// Config describes an instance of the service.
type Config struct {
	// Conn is the service's own connection. It remains the caller's to close.
	Conn *nats.Conn
	Log  zerolog.Logger
	// Dir is a folder that all instances share, for content too large for JetStream.
	// Without it, such content is refused.
	Dir string
}

// Service is a running instance.
type Service struct {
	bus     *bus.Service
	content *blob.Store
	backups bus.Table[backup]
	tickets ticketKey
}

// backup is an entry in the index of backups.
type backup struct {
	Node string    `json:"node"`
	Path string    `json:"path"`
	Time time.Time `json:"time"`
	bus.Run
	blob.Ref
}

// Start returns once the service is answering. The context covers only the start.
func Start(ctx context.Context, cfg Config) (*Service, error) {
	base, err := bus.NewService(ctx, cfg.Conn, "bucket", cfg.Log)
	if err != nil {
		return nil, err
	}
	content, err := bus.Content.Open(ctx, base.JetStream)
	if err != nil {
		return nil, err
	}
	s := &Service{bus: base, content: blob.NewStore(content)}
	if s.backups, err = bus.OpenTable[backup](ctx, base.JetStream, bus.Backups); err != nil {
		return nil, err
	}
	if s.tickets, err = loadTicketKey(ctx, base.JetStream); err != nil {
		return nil, err
	}
	bus.StoreBackup.Handle(base, bus.DefaultWorkers, s.storeBackup)
	bus.StoreContent.Handle(base, bus.DefaultWorkers, s.storeContent)
	bus.GrantContent.Handle(base, bus.DefaultWorkers, s.grant)
	bus.ReadContent.Handle(base, bus.DefaultWorkers, s.read)
	if err := base.Ready(); err != nil {
		return nil, err
	}
	return s, nil
}

// Stop finishes the calls in hand and takes no more.
func (s *Service) Stop() { s.bus.Stop() }

func (s *Service) storeContent(ctx context.Context, caller string, upload bus.Staged) (bus.Empty, error) {
	// Content that is already here is read through all the same: a caller must
	// not learn from the answer what others have stored.
	content := s.bus.OpenUpload(ctx, caller, upload)
	has, err := s.content.Has(ctx, upload.SHA256)
	if err != nil {
		return bus.Empty{}, err
	}
	if has {
		_, err = blob.Split(content, func(int, []byte) error { return nil })
	} else {
		_, err = s.content.Put(ctx, content)
	}
	return bus.Empty{}, err
}

func (s *Service) storeBackup(ctx context.Context, node string, request bus.BackupRequest) (bus.Empty, error) {
	if err := request.Check(); err != nil {
		return bus.Empty{}, err
	}
	if request.Path == "" || len(request.Path) > maxPath {
		return bus.Empty{}, bus.Refuse("a backup needs a path of 1 to %d bytes", maxPath)
	}
	if _, err := s.storeContent(ctx, node, request.Upload); err != nil {
		return bus.Empty{}, err
	}
	ref := request.Upload.Ref
	// By node and then by path, so that either can be listed with a wildcard.
	key := bus.Token(node) + "." + bus.Token(request.Path) + "." + bus.Token(request.RunID+ref.SHA256)
	if err := s.backups.Create(ctx, key, backup{node, request.Path, time.Now().UTC(), request.Run, ref}); err != nil {
		return bus.Empty{}, err
	}
	s.bus.Log.Info().Str("node", node).Str("path", request.Path).Str("sha256", ref.SHA256).Msg("stored a backup")
	stored := events.FileStored{Path: request.Path, Content: events.Content(ref)}
	return bus.Empty{}, s.bus.Announce(ctx, events.TypeFileStored, node, request.Run, key, stored)
}

func (s *Service) grant(ctx context.Context, _ string, request bus.GrantRequest) (bus.GrantReply, error) {
	if err := events.CheckNode(request.Node); err != nil {
		return bus.GrantReply{}, bus.Refuse("%v", err)
	}
	reply := bus.GrantReply{Tickets: make(map[string]string, len(request.Digests))}
	for _, digest := range request.Digests {
		if !blob.ValidDigest(digest) {
			return bus.GrantReply{}, bus.Refuse("%.80q is not a SHA-256 digest", digest)
		}
		has, err := s.content.Has(ctx, digest)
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

func (s *Service) read(ctx context.Context, node string, request bus.ReadRequest) (bus.Chunk, error) {
	if !s.tickets.admits(node, request.SHA256, request.Ticket) {
		return nil, bus.Refuse("%s has no ticket for this content", node)
	}
	chunk, err := s.content.Chunk(ctx, request.SHA256, request.Index)
	if errors.Is(err, blob.ErrNotFound) {
		return nil, bus.Refuse("%v", err)
	}
	return chunk, err
}
