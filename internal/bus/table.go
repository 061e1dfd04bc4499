package bus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

type versioned[T any] struct {
	Version int `json:"version"`
	Value   T   `json:"value"`
}

// Table is a bucket of JSON values of one type, each stored with its format version.
type Table[T any] struct {
	js jetstream.JetStream
	kv jetstream.KeyValue
}

// OpenTable opens a bucket as a table.
func OpenTable[T any](ctx context.Context, js jetstream.JetStream, b Bucket) (Table[T], error) {
	kv, err := b.Open(ctx, js)
	return Table[T]{js, kv}, err
}

// Get returns a key's value and revision. A missing key has revision 0.
func (t Table[T]) Get(ctx context.Context, key string) (value T, revision uint64, err error) {
	entry, err := t.kv.Get(ctx, key)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return value, 0, nil
	}
	if err != nil {
		return value, 0, err
	}
	value, err = t.decode(key, entry.Value())
	return value, entry.Revision(), err
}

// Swap stores a value if the key is still at the revision that Get returned,
// and reports whether it was.
func (t Table[T]) Swap(ctx context.Context, key string, value T, revision uint64) (bool, error) {
	encoded, err := json.Marshal(versioned[T]{FormatVersion, value})
	if err != nil {
		return false, err
	}
	if revision == 0 {
		_, err = t.kv.Create(ctx, key, encoded)
	} else {
		_, err = t.kv.Update(ctx, key, encoded, revision)
	}
	if errors.Is(err, jetstream.ErrKeyExists) || errors.Is(err, jetstream.ErrKeyRevisionMismatch) {
		return false, nil
	}
	return err == nil, err
}

// Create stores a value unless the key has one.
func (t Table[T]) Create(ctx context.Context, key string, value T) error {
	_, err := t.Swap(ctx, key, value, 0)
	return err
}

// Put stores a value, whatever the key held, and returns its revision.
func (t Table[T]) Put(ctx context.Context, key string, value T) (uint64, error) {
	encoded, err := json.Marshal(versioned[T]{FormatVersion, value})
	if err != nil {
		return 0, err
	}
	return t.kv.Put(ctx, key, encoded)
}

// Update stores what edit makes of a key's value, unless it returns false. If another
// writer comes between, edit is called again. It returns the value that then stands.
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

// Row is one key of a table.
type Row[T any] struct {
	Key      string
	Value    T
	Revision uint64
	// Deleted is set, with no value, for a key that has been removed.
	Deleted bool
}

// Each visits the rows whose keys match a pattern such as ">" or "a.*", in no fixed
// order. It opens a consumer, so keep it off the path of every run.
func (t Table[T]) Each(ctx context.Context, pattern string, visit func(Row[T]) error) error {
	stream, err := t.js.Stream(ctx, "KV_"+t.kv.Bucket())
	if err != nil {
		return err
	}
	return t.read(ctx, stream, pattern, 0, func(row Row[T]) error {
		if row.Deleted {
			return nil
		}
		return visit(row)
	})
}

func (t Table[T]) decode(key string, encoded []byte) (value T, err error) {
	where := key + " in " + t.kv.Bucket()
	var stored versioned[json.RawMessage]
	if err := json.Unmarshal(encoded, &stored); err != nil {
		return value, fmt.Errorf("%s: %w", where, err)
	}
	if err := checkVersion(where, stored.Version); err != nil {
		return value, err
	}
	if err := json.Unmarshal(stored.Value, &value); err != nil {
		return value, fmt.Errorf("%s: %w", where, err)
	}
	return value, nil
}
