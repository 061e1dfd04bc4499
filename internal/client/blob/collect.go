package blob

import (
	"context"
	"errors"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// Collection removes content from a store, but nothing that is written after the collection began.
// [Store.Put] writes all of its keys every time, so whatever is put later stays whole.
type Collection struct {
	store  *Store
	stream jetstream.Stream
	prefix string
	// began is the store's last revision at the start.
	began uint64
	keys  map[string]uint64
}

// BeginCollection notes what the store holds now.
func (s *Store) BeginCollection(ctx context.Context, js jetstream.JetStream) (*Collection, error) {
	c := &Collection{store: s, prefix: "$KV." + s.kv.Bucket() + "."}
	var err error
	if c.stream, err = js.Stream(ctx, "KV_"+s.kv.Bucket()); err != nil {
		return nil, err
	}
	info, err := c.stream.Info(ctx, jetstream.WithSubjectFilter(c.prefix+">"))
	if err != nil {
		return nil, err
	}
	c.began, c.keys = info.State.LastSeq, info.State.Subjects
	return c, nil
}

// Finish removes all but some contents, their chunks, and some other chunks.
func (c *Collection) Finish(ctx context.Context, contents, chunks map[string]bool) error {
	// Lists of chunks go first, so that content which can be seen is never short of one.
	for subject := range c.keys {
		if digest, ok := strings.CutPrefix(subject, c.prefix+"content."); ok && !contents[digest] {
			if err := c.purge(ctx, subject); err != nil {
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
	for subject := range c.keys {
		if digest, ok := strings.CutPrefix(subject, c.prefix+"chunk."); ok && !chunks[digest] && !needed[digest] {
			if err := c.purge(ctx, subject); err != nil {
				return err
			}
		}
	}
	return nil
}

// purge is a removal on condition, as a deletion at a revision is, but leaves no marker.
func (c *Collection) purge(ctx context.Context, subject string) error {
	return c.stream.Purge(ctx, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeSequence(c.began+1))
}
