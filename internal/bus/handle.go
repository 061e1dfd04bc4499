package bus

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus/blob"
)

// DefaultWorkers suits a handler that mostly waits for JetStream.
const DefaultWorkers = 32

// Handle has a service answer the method's calls, up to workers of them at once.
// The handler is given the caller's name, as the subject states it.
func (m Method[Request, Reply]) Handle(s *Service, workers int, handle func(ctx context.Context, caller string, request Request) (Reply, error)) {
	s.serveTransfers(m.route)
	s.serve(m.subject(m.verb, ""), workers, func(ctx context.Context, caller string, msg *nats.Msg) (*nats.Msg, error) {
		ctx, cancel := context.WithTimeout(ctx, m.timeout)
		defer cancel()
		e, err := events.Decode(msg.Data)
		if err != nil {
			return nil, Refuse("%v", err)
		}
		var request Request
		err = unpack(e, m.eventType(), &request, func(staged Staged) io.Reader { return s.OpenUpload(ctx, caller, staged) })
		if err != nil {
			return nil, err
		}
		reply, err := handle(ctx, caller, request)
		if err != nil {
			return nil, err
		}
		if chunk, ok := any(reply).(Chunk); ok {
			return &nats.Msg{Header: nats.Header{headerContentType: {contentTypeChunk}}, Data: chunk}, nil
		}
		return pack(typeReplied, s.Source(), reply, func(body io.Reader) (Staged, error) { return s.stage(ctx, caller, body) })
	})
}

// serve answers the subjects made of prefix and a caller's name.
func (s *Service) serve(prefix string, workers int, handle func(ctx context.Context, caller string, msg *nats.Msg) (*nats.Msg, error)) {
	s.Subscribe(prefix+">", workers, func(ctx context.Context, msg *nats.Msg) *nats.Msg {
		caller := strings.TrimPrefix(msg.Subject, prefix)
		var reply *nats.Msg
		err := events.CheckNode(caller)
		if err != nil {
			err = Refuse("%v", err)
		} else if reply, err = handle(ctx, caller, msg); err == nil {
			return reply
		}
		if IsRefusal(err) {
			s.Log.Warn().Err(err).Str("subject", msg.Subject).Msg("refused a message")
		} else {
			s.Log.Error().Err(err).Str("subject", msg.Subject).Msg("could not answer a call")
		}
		return s.failed(err)
	})
}

func (s *Service) failed(cause error) *nats.Msg {
	// A short struct of plain values always encodes, and is never staged.
	msg, _ := pack(typeFailed, s.Source(), failure{fmt.Sprintf("%.4000s", cause), IsRefusal(cause)}, nil)
	return msg
}

// serveTransfers answers the put and get verbs of a route, if nothing does yet.
func (s *Service) serveTransfers(r route) {
	if s.routes[r] {
		return
	}
	s.routes[r] = true
	s.serve(r.subject(verbPut, ""), DefaultWorkers, s.putChunk)
	r.getChunk().Handle(s, DefaultWorkers, func(ctx context.Context, caller string, request chunkRequest) (Chunk, error) {
		return s.stagedChunk(ctx, caller, request.Transfer, request.Index)
	})
}

func (s *Service) putChunk(ctx context.Context, caller string, msg *nats.Msg) (*nats.Msg, error) {
	transfer, err := uuid.Parse(msg.Header.Get(headerTransfer))
	if err != nil {
		return nil, Refuse("the header %s must be a UUID", headerTransfer)
	}
	index, err := strconv.Atoi(msg.Header.Get(headerChunk))
	if err != nil || index < 0 {
		return nil, Refuse("the header %s must be a number from 0", headerChunk)
	}
	if index >= MaxTransfer/blob.ChunkSize {
		return nil, errTooLarge()
	}
	if len(msg.Data) > blob.ChunkSize {
		return nil, Refuse("a chunk holds at most %d bytes", blob.ChunkSize)
	}
	if _, err := s.staging.Put(ctx, stagingKey(caller, transfer, index), msg.Data); err != nil {
		return nil, err
	}
	return pack(typeReplied, s.Source(), Empty{}, nil)
}

// OpenUpload reads what a caller has staged. The reader fails, short of the end,
// if the content is incomplete or is not what the caller said it was.
func (s *Service) OpenUpload(ctx context.Context, caller string, staged Staged) io.Reader {
	return refuseCorrupt{blob.Join(staged.Ref, func(index int) ([]byte, error) {
		return s.stagedChunk(ctx, caller, staged.Transfer, index)
	})}
}

type refuseCorrupt struct{ io.Reader }

func (r refuseCorrupt) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if errors.Is(err, blob.ErrCorrupt) {
		err = Refuse("%v", err)
	}
	return n, err
}

func (s *Service) stage(ctx context.Context, caller string, body io.Reader) (Staged, error) {
	transfer := uuid.New()
	ref, err := blob.Split(body, func(index int, chunk []byte) error {
		_, err := s.staging.Put(ctx, stagingKey(caller, transfer, index), chunk)
		return err
	})
	return Staged{transfer, ref}, err
}

func (s *Service) stagedChunk(ctx context.Context, caller string, transfer uuid.UUID, index int) ([]byte, error) {
	entry, err := s.staging.Get(ctx, stagingKey(caller, transfer, index))
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return nil, Refuse("transfer %s has no chunk %d", transfer, index)
	}
	if err != nil {
		return nil, err
	}
	return entry.Value(), nil
}

func stagingKey(caller string, transfer uuid.UUID, index int) string {
	return fmt.Sprintf("%s.%s.%d", Token(caller), transfer, index)
}
