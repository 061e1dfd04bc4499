package store

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// versioned is the JSON of a row: its value, with the version of its format.
type versioned[T any] struct {
	Version int `json:"version"`
	Value   T   `json:"value"`
}

// Table is a bucket of JSON values of one type, each stored with its format version.
type Table[T any] struct {
	js jetstream.JetStream
	kv jetstream.KeyValue
	// store is nil if the bucket is not guarded against loss.
	store        *guardedStore
	checkpointed CheckpointedWrites
	isDisposable bool
	// maxRowBytes is 0 if only the bus limits a row.
	maxRowBytes int
}

// CheckpointedWrites says which writes to a table update its [checkpoint] before they return, so that their loss is
// found however soon it comes. Other writes reach the checkpoint within a few seconds.
type CheckpointedWrites int

// These are the choices. Each write that is checkpointed at once costs a second write.
const (
	// NewKeys are the writes of keys that had no row.
	NewKeys CheckpointedWrites = iota + 1
	// AllWrites are all writes except deletions.
	AllWrites
)

// OpenTable opens a bucket as a table.
func OpenTable[T any](ctx context.Context, js jetstream.JetStream, b Bucket) (Table[T], error) {
	kv, err := b.Open(ctx, js)
	t := Table[T]{js: js, kv: kv}
	if g, isGuard := js.(*guard); isGuard {
		t.store = g.store("KV_" + b.name)
	}
	return t, err
}

// Checkpointing returns the same table, with some writes checkpointed at once.
func (t Table[T]) Checkpointing(writes CheckpointedWrites) Table[T] {
	t.checkpointed = writes
	return t
}

// Disposable returns the same table, for a caller that can make a row anew. It deletes a row that it cannot read.
func (t Table[T]) Disposable() Table[T] {
	t.isDisposable = true
	return t
}

// LimitedTo returns the same table, which refuses a larger row with [nats.ErrMaxPayload], whatever the bus would take.
func (t Table[T]) LimitedTo(maxRowBytes int) Table[T] {
	t.maxRowBytes = maxRowBytes
	return t
}

// Whole returns a [LossError] if the table has lost data. Call it before concluding that a missing row never existed.
func (t Table[T]) Whole(ctx context.Context) error { return t.store.whole(ctx) }

// WholeNow is [Table.Whole] after a fresh look at the store. Call it after the reads, since the bus cuts a damaged block
// short only when that block is read.
func (t Table[T]) WholeNow(ctx context.Context) error { return t.store.wholeNow(ctx) }

// IsInDoubt reports, from memory, whether a key's row is known to be unreadable or may have been lost.
func (t Table[T]) IsInDoubt(key string) bool {
	if t.store == nil {
		return false
	}
	known := t.store.known.Load()
	_, isUnreadable := known.Unreadable[key]
	return isUnreadable || known.Loss != ""
}

// Mended ends a loss, once all the lost data has been written again. It does not end a later loss.
func (t Table[T]) Mended(ctx context.Context, loss *LossError) error {
	return t.store.guard.endLoss(ctx, t.streamName(), loss.ID)
}

func (t Table[T]) streamName() string { return "KV_" + t.kv.Bucket() }

// Get returns a key's value and revision. A missing key has revision 0, and a damaged one gives an [UnreadableError].
func (t Table[T]) Get(ctx context.Context, key string) (value T, revision uint64, err error) {
	row, err := t.GetRow(ctx, key)
	if err != nil {
		return value, 0, err
	}
	return row.Value, row.Revision, row.Unreadable
}

// GetRow is [Table.Get] for a caller that mends a damaged row. [Table.Swap] with its revision replaces it
// in one write, so that no reader takes it for missing in between.
func (t Table[T]) GetRow(ctx context.Context, key string) (row Row[T], err error) {
	if err := t.store.checkIfReconnected(ctx); err != nil {
		return row, err
	}
	entry, err := t.kv.Get(ctx, key)
	switch {
	case err == nil:
		row, err = t.decode(ctx, key, entry.Value(), entry.Revision())
	case errors.Is(err, jetstream.ErrKeyNotFound):
		row, err = t.confirmMissing(ctx, key)
	}
	if err != nil || row.Deleted {
		return Row[T]{Key: key}, err
	}
	// The bus can neither replace nor remove a message that it cannot read.
	if row.Revision == 0 {
		return row, row.Unreadable
	}
	return row, nil
}

// Swap stores a value if the key is still at the revision that Get returned, and reports whether it stored the value.
func (t Table[T]) Swap(ctx context.Context, key string, value T, revision uint64) (bool, error) {
	written, err := t.swap(ctx, key, value, revision)
	return written > 0, err
}

// swap is [Table.Swap], but returns the new revision, or 0 if it stored nothing.
func (t Table[T]) swap(ctx context.Context, key string, value T, revision uint64) (written uint64, err error) {
	encoded, err := t.prepare(ctx, value)
	if err != nil {
		return 0, err
	}
	if revision == 0 {
		written, err = t.kv.Create(ctx, key, encoded)
	} else {
		written, err = t.kv.Update(ctx, key, encoded, revision)
	}
	if isConflict(err) && revision == 0 {
		// A damaged message looks missing to a reader but present to a writer, so [Table.Update] would loop for ever.
		// lastOfKey reports the damage.
		_, err := lastOfKey(ctx, t.js, t.streamName(), key)
		return 0, err
	}
	if isConflict(err) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	if t.checkpointed == AllWrites || (t.checkpointed == NewKeys && revision == 0) {
		t.store.checkpointWrite(ctx, written)
	}
	return written, nil
}

// isConflict reports whether a write failed because its key was at another revision.
func isConflict(err error) bool {
	return errors.Is(err, jetstream.ErrKeyExists) || errors.Is(err, jetstream.ErrKeyRevisionMismatch)
}

// prepare encodes a value. After a reconnection it first checks the store for loss, since a write could hide the loss.
func (t Table[T]) prepare(ctx context.Context, value T) ([]byte, error) {
	if err := t.store.checkIfReconnected(ctx); err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(versioned[T]{Version: FormatVersion, Value: value})
	if t.maxRowBytes > 0 && len(encoded) > t.maxRowBytes {
		return nil, nats.ErrMaxPayload
	}
	return encoded, err
}

// Create stores a value unless the key has one.
func (t Table[T]) Create(ctx context.Context, key string, value T) error {
	if t.isDisposable {
		// Reading drops a damaged row, which would otherwise count as a value.
		if _, revision, err := t.Get(ctx, key); err != nil || revision > 0 {
			return err
		}
	}
	_, err := t.Swap(ctx, key, value, 0)
	return err
}

// Put stores a value, whatever the key held, and returns its revision.
func (t Table[T]) Put(ctx context.Context, key string, value T) (uint64, error) {
	encoded, err := t.prepare(ctx, value)
	if err != nil {
		return 0, err
	}
	written, err := t.kv.Put(ctx, key, encoded)
	if err == nil && t.checkpointed == AllWrites {
		t.store.checkpointWrite(ctx, written)
	}
	return written, err
}

// PutAll stores several values, whatever their keys held. It sends them together, which costs far less than a [Table.Put] for
// each. It makes only one attempt, and after an error any of them may be stored.
func (t Table[T]) PutAll(ctx context.Context, values map[string]T) error {
	// Replies to this inbox are dropped once the call returns, so a write that is never answered leaves nothing behind.
	conn := t.js.Conn()
	replies := make(chan *nats.Msg, len(values))
	sub, err := conn.ChanSubscribe(conn.NewInbox(), replies)
	if err != nil {
		return err
	}
	defer func() { _ = sub.Unsubscribe() }() // It fails only if the connection is closed.
	for key, value := range values {
		encoded, err := t.prepare(ctx, value)
		if err != nil {
			return err
		}
		if err := conn.PublishRequest(keyPrefix(t.streamName())+key, sub.Subject, encoded); err != nil {
			return err
		}
	}
	for range values {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case reply := <-replies:
			if err := checkAck(reply); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkAck fails unless a reply is a stream's acknowledgement of a write.
func checkAck(reply *nats.Msg) error {
	var ack struct {
		Error *jetstream.APIError `json:"error"`
	}
	// The bus's own reply for a stream that is not there is empty.
	if err := json.Unmarshal(reply.Data, &ack); err != nil {
		return errors.Join(jetstream.ErrNoStreamResponse, err)
	}
	if ack.Error != nil {
		return ack.Error
	}
	return nil
}

// Update reads a key's value, calls edit, and stores the result unless edit returns false. If another writer comes
// between, it starts again. It returns the value as edit left it.
func (t Table[T]) Update(ctx context.Context, key string, edit func(value *T, exists bool) (store bool, err error)) (T, error) {
	for {
		value, revision, err := t.Get(ctx, key)
		if err != nil {
			return value, err
		}
		if store, err := edit(&value, revision > 0); !store || err != nil {
			return value, err
		}
		if swapped, err := t.Swap(ctx, key, value, revision); swapped || err != nil {
			return value, err
		}
	}
}

// Delete removes a key, if it is there.
func (t Table[T]) Delete(ctx context.Context, key string) error { return t.kv.Delete(ctx, key) }
