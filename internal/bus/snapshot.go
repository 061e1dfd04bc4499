package bus

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
)

// Snapshot returns the rows that match a pattern, in the order of their revisions. Unlike
// [Table.Each], it cannot miss a row that is rewritten meanwhile. It may include one that is removed meanwhile.
func (t Table[T]) Snapshot(ctx context.Context, pattern string) ([]Row[T], error) {
	stream, err := t.js.Stream(ctx, "KV_"+t.kv.Bucket())
	if err != nil {
		return nil, err
	}
	rows := map[string]Row[T]{}
	for seen := uint64(0); ; {
		before := seen
		err := t.read(ctx, stream, pattern, seen, func(row Row[T]) error {
			if rows[row.Key], seen = row, row.Revision; row.Deleted {
				delete(rows, row.Key)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		if seen == before {
			return slices.SortedFunc(maps.Values(rows), func(a, b Row[T]) int { return cmp.Compare(a.Revision, b.Revision) }), nil
		}
	}
}

// Purge removes rows, but for any that has been written again since it was read. It leaves no deletion markers.
func (t Table[T]) Purge(ctx context.Context, rows []Row[T]) error {
	stream, err := t.js.Stream(ctx, "KV_"+t.kv.Bucket())
	for i := 0; i < len(rows) && err == nil; i++ {
		err = stream.Purge(ctx, jetstream.WithPurgeSubject("$KV."+t.kv.Bucket()+"."+rows[i].Key), jetstream.WithPurgeSequence(rows[i].Revision+1))
	}
	return err
}
