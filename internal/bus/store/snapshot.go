package store

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
)

// Rows returns the rows that [Table.Each] would visit, in the order of revisions, and fails in the same cases. It may
// include a row that is removed meanwhile.
func (t Table[T]) Rows(ctx context.Context, pattern string) ([]Row[T], error) {
	stream, err := t.js.Stream(ctx, t.streamName())
	if err != nil {
		return nil, err
	}
	newest := map[string]Row[T]{}
	_, err = t.list(ctx, stream, pattern, func(row Row[T]) error {
		newest[row.Key] = row
		if row.Deleted {
			delete(newest, row.Key)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	rows := slices.SortedFunc(maps.Values(newest), func(a, b Row[T]) int {
		return cmp.Or(cmp.Compare(a.Revision, b.Revision), cmp.Compare(a.Key, b.Key))
	})
	return rows, t.store.wholeNow(ctx)
}

// Snapshot is [Table.Rows] for a caller that needs every row. It fails if one is damaged.
func (t Table[T]) Snapshot(ctx context.Context, pattern string) ([]Row[T], error) {
	rows, err := t.Rows(ctx, pattern)
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		if row.Unreadable != nil {
			return nil, row.Unreadable
		}
	}
	return rows, nil
}

// Purge removes rows, except any row that has been rewritten since it was read. It leaves no deletion markers.
func (t Table[T]) Purge(ctx context.Context, rows []Row[T]) error {
	stream, err := t.js.Stream(ctx, "KV_"+t.kv.Bucket())
	for i := 0; i < len(rows) && err == nil; i++ {
		subject := "$KV." + t.kv.Bucket() + "." + rows[i].Key
		// A purge stops short of the sequence that it is given.
		err = stream.Purge(ctx, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeSequence(rows[i].Revision+1))
	}
	return err
}
