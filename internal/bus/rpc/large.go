package rpc

import (
	"context"
	"io"
	"strconv"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/internal/client/blob"
)

// MaxContent is the size of the largest module file.
const MaxContent = 8 << 30

// verbWrite carries a chunk straight to the bucket's folder, and not through JetStream.
const verbWrite = "write"

// UploadLarge sends content to the service itself, for a request of this method to name. Only a service may.
func (m Method[Request, Reply]) UploadLarge(ctx context.Context, c Caller, content io.Reader) (Staged, error) {
	return c.sendChunks(ctx, Endpoint{route: m.route, verb: verbWrite}, content)
}

// HandleLargeUploads has a service take the chunks that [Method.UploadLarge] sends.
func (m Method[Request, Reply]) HandleLargeUploads(s *Server, write func(transfer uuid.UUID, offset int64, chunk []byte) error) {
	endpoint := Endpoint{route: m.route, verb: verbWrite}
	s.serve(endpoint, DefaultWorkers, QuickTimeout, func(_ context.Context, _ string, msg *nats.Msg) (*nats.Msg, error) {
		transfer, index, err := chunkOf(msg, MaxContent)
		if err != nil {
			return nil, err
		}
		return s.done(), write(transfer, int64(index)*blob.ChunkSize, msg.Data)
	})
}

// chunkOf says where a chunk belongs, in content of at most limit bytes.
func chunkOf(msg *nats.Msg, limit int64) (transfer uuid.UUID, index int, err error) {
	transfer, err = uuid.Parse(msg.Header.Get(headerTransfer))
	if err != nil {
		return transfer, 0, Refuse("the header %s must be a UUID", headerTransfer)
	}
	index, err = strconv.Atoi(msg.Header.Get(headerChunk))
	switch {
	case err != nil || index < 0:
		err = Refuse("the header %s must be a number from 0", headerChunk)
	case int64(index) >= limit/blob.ChunkSize:
		err = Refuse("the content is over the limit of %d MiB", limit>>20)
	case len(msg.Data) > blob.ChunkSize:
		err = Refuse("a chunk holds at most %d bytes", blob.ChunkSize)
	}
	return transfer, index, err
}
