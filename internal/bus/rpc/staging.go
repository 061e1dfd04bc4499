package rpc

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/internal/client/retry"
)

// maxStagedChunks is how much one node or operator may have in staging: the largest request and the largest reply.
const maxStagedChunks = 2 * MaxTransfer / blob.ChunkSize

// serveTransfers answers the verbs of a route that move staged bodies.
func (s *Server) serveTransfers(r route) {
	put := Endpoint{route: r, verb: verbPut}
	s.serve(put, DefaultWorkers, QuickTimeout, func(ctx context.Context, caller string, msg *nats.Msg) (*nats.Msg, error) {
		hasQuota := r.root == nodeRoot
		return s.done(), s.putChunk(ctx, caller, msg, hasQuota)
	})
	r.getChunk().Handle(s, DefaultWorkers, func(ctx context.Context, caller string, request chunkRequest) (Chunk, error) {
		return s.stagedChunk(ctx, caller, request.Transfer, request.Index)
	})
	r.dropTransfer().Handle(s, DefaultWorkers, func(ctx context.Context, caller string, request chunkRequest) (Empty, error) {
		return Empty{}, s.dropStaged(ctx, caller, request.Transfer)
	})
}

func (s *Server) putChunk(ctx context.Context, caller string, msg *nats.Msg, hasQuota bool) error {
	transfer, index, err := chunkOf(msg, MaxTransfer)
	if err != nil {
		return err
	}
	if hasQuota {
		if err := s.checkQuota(ctx, caller); err != nil {
			return err
		}
	}
	_, err = s.staging.PutChunk(ctx, transferName(caller, transfer), index, msg.Data)
	return err
}

// checkQuota fails if a caller has too many chunks staged. It asks the store, since each chunk may have come through
// another instance. Its error is not a [Refusal]: staged chunks expire, so a later attempt may succeed.
func (s *Server) checkQuota(ctx context.Context, caller string) error {
	chunks, err := retry.JetStreamValue(ctx, func(ctx context.Context) (int, error) {
		return s.staging.Count(ctx, Token(caller))
	})
	if err == nil && chunks >= maxStagedChunks {
		return fmt.Errorf("%s is at its limit of %d chunks (%d MiB) of unfinished transfers, which expire in %v",
			caller, maxStagedChunks, 2*MaxTransfer>>20, s.stagingTTL)
	}
	return err
}

// OpenUpload reads the content that a caller has staged. The reader fails, short of the end, if the content is incomplete or
// does not match the digest and size that the caller gave.
func (s *Server) OpenUpload(ctx context.Context, caller string, staged Staged) io.Reader {
	content := blob.Join(staged.Ref, func(index int) ([]byte, error) {
		return s.stagedChunk(ctx, caller, staged.Transfer, index)
	})
	return refusingReader{content}
}

// refusingReader turns [blob.ErrCorrupt] into a [Refusal], since the same upload would fail again.
type refusingReader struct{ io.Reader }

func (r refusingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if errors.Is(err, blob.ErrCorrupt) {
		err = Refuse("%v", err)
	}
	return n, err
}

// openBody opens a request that is to be read whole, once there is room for it in memory.
func (s *Server) openBody(ctx context.Context, caller string, staged Staged) (io.Reader, error) {
	if staged.Size < 0 || staged.Size > MaxTransfer {
		return nil, TooLarge()
	}
	if err := s.bodies.Acquire(ctx, staged.Size); err != nil {
		return nil, err
	}
	// The room is given back when ctx ends, which is when the call does.
	context.AfterFunc(ctx, func() { s.bodies.Release(staged.Size) })
	return s.OpenUpload(ctx, caller, staged), nil
}

func (s *Server) stage(ctx context.Context, caller string, body io.Reader) (Staged, error) {
	if err := s.checkQuota(ctx, caller); err != nil {
		return Staged{}, err
	}
	transfer := uuid.New()
	ref, err := s.staging.Write(ctx, transferName(caller, transfer), body)
	return Staged{Transfer: transfer, Ref: ref}, err
}

func (s *Server) stagedChunk(ctx context.Context, caller string, transfer uuid.UUID, index int) ([]byte, error) {
	if index < 0 {
		return nil, Refuse("chunks are counted from 0")
	}
	chunk, err := s.staging.Chunk(ctx, transferName(caller, transfer), index)
	if errors.Is(err, blob.ErrMissingChunk) {
		return nil, Refuse("transfer %s has no chunk %d", transfer, index)
	}
	return chunk, err
}

func (s *Server) dropStaged(ctx context.Context, caller string, transfer uuid.UUID) error {
	ctx, cancel := context.WithTimeout(ctx, retry.RequestTimeout)
	defer cancel()
	return s.staging.Remove(ctx, transferName(caller, transfer))
}

// transferName starts with the caller, so that no caller can name another's transfer, and each one's chunks can be counted.
func transferName(caller string, transfer uuid.UUID) string {
	return Token(caller) + "." + transfer.String()
}
