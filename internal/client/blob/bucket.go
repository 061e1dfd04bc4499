package blob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"
)

// ErrMissingChunk means that a chunk is not in its [Bucket]. It is also an [ErrCorrupt], although a reader
// gets it too if the value was replaced and removed during the read.
var ErrMissingChunk = fmt.Errorf("%w: a chunk is missing", ErrCorrupt)

// Bucket keeps the chunks of a value under the keys NAME.0, NAME.1 and so on. It is safe for concurrent use.
//
// A name is one or more tokens with dots between them, and is used for only one value. Its first tokens
// name a group, such as all the values of one node, which can be counted or removed as a whole.
type Bucket struct {
	kv jetstream.KeyValue
	// stream is the stream behind kv. Only a stream can remove keys without leaving deletion markers.
	stream jetstream.Stream
}

// NewBucket returns the chunks that live in kv, given the stream behind kv.
func NewBucket(kv jetstream.KeyValue, stream jetstream.Stream) *Bucket {
	return &Bucket{kv: kv, stream: stream}
}

// OpenBucket is [NewBucket] for a caller that has not opened the stream.
func OpenBucket(ctx context.Context, js jetstream.JetStream, kv jetstream.KeyValue) (*Bucket, error) {
	stream, err := js.Stream(ctx, "KV_"+kv.Bucket())
	if err != nil {
		return nil, err
	}
	return NewBucket(kv, stream), nil
}

func chunkKey(name string, index int) string { return name + "." + strconv.Itoa(index) }

// subject returns the subject under which the stream keeps a key, or a pattern of keys.
func (b *Bucket) subject(key string) string { return "$KV." + b.kv.Bucket() + "." + key }

// Write stores everything that it reads from r. If it fails, the chunks that it has written stay.
func (b *Bucket) Write(ctx context.Context, name string, r io.Reader) (Ref, error) {
	return Split(r, func(index int, chunk []byte) error {
		_, err := b.PutChunk(ctx, name, index, chunk)
		return err
	})
}

// PutChunk stores one chunk of a value, and returns its revision.
func (b *Bucket) PutChunk(ctx context.Context, name string, index int, chunk []byte) (revision uint64, err error) {
	return b.kv.Put(ctx, chunkKey(name, index), chunk)
}

// Chunk returns one chunk of a value, or [ErrMissingChunk]. Only the whole value can be verified: see [Join].
func (b *Bucket) Chunk(ctx context.Context, name string, index int) ([]byte, error) {
	entry, err := b.kv.Get(ctx, chunkKey(name, index))
	// A name that was read from a damaged row may not even be a valid key.
	if errors.Is(err, jetstream.ErrKeyNotFound) || errors.Is(err, jetstream.ErrInvalidKey) {
		return nil, ErrMissingChunk
	}
	if err != nil {
		return nil, err
	}
	return entry.Value(), nil
}

// Count returns how many chunks a value or a group has.
func (b *Bucket) Count(ctx context.Context, name string) (int, error) {
	info, err := b.stream.Info(ctx, jetstream.WithSubjectFilter(b.subject(name+".>")))
	if err != nil {
		return 0, err
	}
	return len(info.State.Subjects), nil
}

// Remove removes the chunks of a value or a group, if there are any.
func (b *Bucket) Remove(ctx context.Context, name string) error {
	return b.stream.Purge(ctx, jetstream.WithPurgeSubject(b.subject(name+".>")))
}

// RemoveBefore is [Bucket.Remove] for only those chunks that were written before a revision.
func (b *Bucket) RemoveBefore(ctx context.Context, name string, revision uint64) error {
	return b.purgeBefore(ctx, name+".>", revision)
}

// purgeBefore removes the keys that match a pattern and were last written before a revision.
func (b *Bucket) purgeBefore(ctx context.Context, pattern string, revision uint64) error {
	// Revisions start at 1, so there is nothing to remove. NATS would take 0 to mean everything.
	if revision <= 1 {
		return nil
	}
	return b.stream.Purge(ctx, jetstream.WithPurgeSubject(b.subject(pattern)), jetstream.WithPurgeSequence(revision))
}
