package bucket

import (
	"context"
	"errors"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/blob"
)

// lease keeps a module file, under its digest, for as long as catalogs name it.
type lease struct {
	claim
	// Used is when a catalog was last granted the file, or a node read it, give or take [Service.renewAfter].
	Used time.Time `json:"used"`
	// Damaged makes the next compile upload the file again.
	Damaged bool `json:"damaged,omitempty"`
}

// renewAfter is how stale a lease may get, which spares a compile a write for each file.
func (s *Service) renewAfter() time.Duration { return min(24*time.Hour, s.cfg.ModuleFileAge/4) }

// renew reports whether a module file is stored, and if so renews its lease so that it is not pruned.
func (s *Service) renew(ctx context.Context, digest string) (stored bool, err error) {
	if at, _ := s.seen.Get(digest); time.Since(at) < min(seenLifetime, s.renewAfter()) {
		return true, nil
	}
	current, err := s.leases.Update(ctx, digest, func(l *lease, exists bool) (bool, error) {
		if !exists || time.Since(l.Used) < s.renewAfter() {
			return false, nil
		}
		l.Used = time.Now().UTC()
		return true, nil
	})
	hasLease := !current.Used.IsZero() && !current.pending()
	if err != nil || !hasLease || current.Damaged {
		return false, err
	}
	stored = s.large.has(digest)
	if !stored {
		stored, err = s.content.Has(ctx, digest)
	}
	if stored {
		s.seen.Add(digest, time.Now())
	}
	if errors.Is(err, blob.ErrCorrupt) {
		return false, nil
	}
	return stored, err
}

// storeLeased stores a module file in the three steps that prune.go explains: it claims the lease, calls write, and settles.
func (s *Service) storeLeased(ctx context.Context, digest string, chunks []string, write func() error) error {
	if !blob.ValidDigest(digest) {
		return rpc.Refuse("%.80q is not a SHA-256 digest", digest)
	}
	begun, err := s.leases.Update(ctx, digest, func(l *lease, exists bool) (bool, error) {
		l.Used = time.Now().UTC()
		if !exists || l.pending() {
			l.claim = l.join(chunks)
		}
		return true, nil
	})
	if err == nil {
		err = write()
	}
	if err != nil {
		return err
	}
	_, err = s.leases.Update(ctx, digest, func(l *lease, exists bool) (bool, error) {
		l.Damaged = false
		return true, l.settle(begun.claim, exists)
	})
	return err
}

func (s *Service) storeContent(ctx context.Context, caller string, upload rpc.Staged) (rpc.Empty, error) {
	chunks, err := s.inspect(ctx, caller, upload)
	if err != nil {
		return rpc.Empty{}, err
	}
	write := func() error { return s.write(ctx, caller, upload) }
	return rpc.Empty{}, s.storeLeased(ctx, upload.SHA256, chunks, write)
}

func (s *Service) storeLargeContent(ctx context.Context, _ string, upload rpc.Staged) (rpc.Empty, error) {
	commit := func() error { return s.large.commit(upload) }
	return rpc.Empty{}, s.storeLeased(ctx, upload.SHA256, nil, commit)
}

// grant signs a ticket for each digest, with which one node may read that content. It also lists the digests that must be uploaded.
func (s *Service) grant(ctx context.Context, _ string, request api.GrantRequest) (api.GrantReply, error) {
	if err := events.CheckNode(request.Node); err != nil {
		return api.GrantReply{}, rpc.Refuse("%v", err)
	}
	reply := api.GrantReply{Tickets: make(map[string]string, len(request.Digests)), Limits: s.limits()}
	for _, digest := range request.Digests {
		if !blob.ValidDigest(digest) {
			return api.GrantReply{}, rpc.Refuse("%.80q is not a SHA-256 digest", digest)
		}
		stored, err := s.renew(ctx, digest)
		if err != nil {
			return api.GrantReply{}, err
		}
		if !stored {
			reply.Missing = append(reply.Missing, digest)
		}
		reply.Tickets[digest] = s.tickets.sign(request.Node, digest)
	}
	return reply, nil
}

func (s *Service) read(ctx context.Context, node string, request api.ReadRequest) (rpc.Chunk, error) {
	if part, ticket, isPacked := api.ParsePackTicket(request.Ticket); isPacked {
		return s.readPacked(ctx, node, part, ticket)
	}
	if !s.tickets.isValid(node, request.SHA256, request.Ticket) {
		return nil, rpc.Refuse("%s has no ticket for this content", node)
	}
	if request.Index == 0 && blob.ValidDigest(request.SHA256) {
		// A read renews the lease, so that the files of a cached catalog stay. The read goes on even if that fails.
		_, _ = s.renew(ctx, request.SHA256)
	}
	return s.chunk(ctx, request.SHA256, request.Index)
}

// readPacked returns a small file out of its pack, for a caller that takes one file at a time, as the gateway does.
// Such a caller reads the files of a pack one after another, so packs are cached.
func (s *Service) readPacked(ctx context.Context, node string, part api.PackPart, ticket string) (rpc.Chunk, error) {
	if !s.tickets.isValid(node, part.Pack, ticket) {
		return nil, rpc.Refuse("%s has no ticket for this content", node)
	}
	// As for a file of its own, the read goes on even if the lease cannot be renewed.
	_, _ = s.renew(ctx, part.Pack)
	pack, isCached := s.packs.Get(part.Pack)
	if !isCached {
		var err error
		pack, err = s.chunk(ctx, part.Pack, 0)
		if err != nil {
			return nil, err
		}
		s.packs.Add(part.Pack, pack)
	}
	return part.Cut(pack)
}

// noteDamage marks a module file's lease, so that the file is uploaded again. If that fails, the next read marks it.
func (s *Service) noteDamage(ctx context.Context, digest string) {
	_, _ = s.leases.Update(ctx, digest, func(l *lease, exists bool) (bool, error) {
		known := l.Damaged
		l.Damaged = true
		return exists && !known, nil
	})
	// The zero time makes the cache's entry stale, so the next grant reads the lease.
	s.seen.Add(digest, time.Time{})
}
