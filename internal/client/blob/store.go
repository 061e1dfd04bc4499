package blob

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/internal/model/formatversion"
)

const (
	// ReportsBucket holds the reports that are too large for one message, and the lists of resources that reports share. The
	// reporter writes it, and the client in package events reads it.
	ReportsBucket = "BUNRAKU_REPORTS"
	// ListPrefix and the digest of such a list make its key.
	ListPrefix = "list."
)

// formatVersion is the version of a [manifest].
const formatVersion = 1

// manifest lists the digests of the chunks of some content, in order.
type manifest struct {
	Version int      `json:"version"`
	Size    int64    `json:"size"`
	Chunks  []string `json:"chunks"`
}

// Store keeps content in a bucket under its SHA-256 digest. It is safe for concurrent use.
//
// Each chunk is stored under its own digest, and the content becomes visible when its [manifest] is written last. The store
// computes every key itself, so concurrent or abandoned writes cannot damage stored content.
type Store struct{ kv jetstream.KeyValue }

// NewStore returns the store that lives in kv.
func NewStore(kv jetstream.KeyValue) *Store { return &Store{kv} }

// Put stores everything that r yields. If r fails, nothing becomes visible.
func (s *Store) Put(ctx context.Context, r io.Reader) (Ref, error) {
	m := manifest{Version: formatVersion}
	ref, err := Split(r, func(_ int, chunk []byte) error {
		digest := Digest(chunk)
		m.Chunks = append(m.Chunks, digest)
		_, err := s.kv.Put(ctx, "chunk."+digest, chunk)
		return err
	})
	if err != nil {
		return Ref{}, err
	}
	m.Size = ref.Size
	encoded, err := json.Marshal(m)
	if err != nil {
		return Ref{}, err
	}
	_, err = s.kv.Put(ctx, "content."+ref.SHA256, encoded)
	return ref, err
}

// Has reports whether the content with this digest is stored.
func (s *Store) Has(ctx context.Context, digest string) (bool, error) {
	_, err := s.manifest(ctx, digest)
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// Chunk returns one chunk of the content, counting from 0, verified.
func (s *Store) Chunk(ctx context.Context, digest string, index int) ([]byte, error) {
	m, err := s.manifest(ctx, digest)
	if err != nil {
		return nil, err
	}
	return s.chunk(ctx, m, index)
}

// Get returns the whole content, verified.
func (s *Store) Get(ctx context.Context, digest string) ([]byte, error) {
	m, err := s.manifest(ctx, digest)
	if err != nil {
		return nil, err
	}
	content := Join(Ref{SHA256: digest, Size: m.Size}, func(index int) ([]byte, error) {
		return s.chunk(ctx, m, index)
	})
	return io.ReadAll(content)
}

func (s *Store) chunk(ctx context.Context, m manifest, index int) ([]byte, error) {
	if index < 0 || index >= len(m.Chunks) {
		return nil, fmt.Errorf("%w: chunk %d of %d", ErrNotFound, index, len(m.Chunks))
	}
	chunk, err := s.value(ctx, "chunk.", m.Chunks[index])
	isDamaged := err == nil && Digest(chunk) != m.Chunks[index]
	if errors.Is(err, ErrNotFound) || isDamaged {
		return nil, fmt.Errorf("%w: chunk %d", ErrCorrupt, index)
	}
	return chunk, err
}

func (s *Store) manifest(ctx context.Context, digest string) (manifest, error) {
	var m manifest
	encoded, err := s.value(ctx, "content.", digest)
	if err != nil {
		return m, err
	}
	if err := json.Unmarshal(encoded, &m); err != nil {
		return m, fmt.Errorf("%w: the chunk list of %s: %w", ErrCorrupt, digest, err)
	}
	if err := formatversion.Check("content "+digest, m.Version, formatVersion); err != nil {
		return m, err
	}
	return m, nil
}

func (s *Store) value(ctx context.Context, prefix, digest string) ([]byte, error) {
	if !ValidDigest(digest) {
		return nil, fmt.Errorf("%w: %.80q is not a SHA-256 digest", ErrNotFound, digest)
	}
	entry, err := s.kv.Get(ctx, prefix+digest)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return nil, fmt.Errorf("%w: %s", ErrNotFound, digest)
	}
	if err != nil {
		return nil, err
	}
	return entry.Value(), nil
}
