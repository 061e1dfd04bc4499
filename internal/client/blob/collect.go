package blob

import (
	"context"
	"errors"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// Collection is one garbage collection of a store. It removes nothing that is written after it began. [Store.Put]
// writes all of its keys every time, so content that is put later stays whole.
type Collection struct {
	store  *Store
	bucket *Bucket
	// began is the store's last revision at the start.
	began uint64
	// keys lists the keys that the store had at the start.
	keys []string
}

// BeginCollection notes the store's current keys and revision.
func (s *Store) BeginCollection(ctx context.Context, js jetstream.JetStream) (*Collection, error) {
	bucket, err := OpenBucket(ctx, js, s.kv)
	if err != nil {
		return nil, err
	}
	info, err := bucket.stream.Info(ctx, jetstream.WithSubjectFilter(bucket.subject(">")))
	if err != nil {
		return nil, err
	}
	c := &Collection{store: s, bucket: bucket, began: info.State.LastSeq}
	for subject := range info.State.Subjects {
		c.keys = append(c.keys, strings.TrimPrefix(subject, bucket.subject("")))
	}
	return c, nil
}

// Finish removes everything except the given contents with their chunks, and the given chunks. Both sets hold digests.
func (c *Collection) Finish(ctx context.Context, contents, chunks map[string]bool) error {
	// Manifests are removed first, so that no visible content ever lacks a chunk.
	for _, key := range c.keys {
		if digest, ok := strings.CutPrefix(key, "content."); ok && !contents[digest] {
			if err := c.purge(ctx, key); err != nil {
				return err
			}
		}
	}
	needed := map[string]bool{}
	for digest := range contents {
		m, err := c.store.manifest(ctx, digest)
		if err != nil && !errors.Is(err, ErrNotFound) && !errors.Is(err, ErrCorrupt) {
			return err
		}
		for _, chunk := range m.Chunks {
			needed[chunk] = true
		}
	}
	for _, key := range c.keys {
		if digest, ok := strings.CutPrefix(key, "chunk."); ok && !chunks[digest] && !needed[digest] {
			if err := c.purge(ctx, key); err != nil {
				return err
			}
		}
	}
	return nil
}

// purge removes a key, unless it has been written since the collection began.
func (c *Collection) purge(ctx context.Context, key string) error {
	return c.bucket.purgeBefore(ctx, key, c.began+1)
}
