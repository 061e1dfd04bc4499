package store

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

// maxCacheAge is how long a cached row can be out of date, if the news of its change has been lost.
const maxCacheAge = 10 * time.Minute

// Cache remembers the rows of a table that one instance has read or written, and forgets each when the bus tells of a later
// write. Unlike a [Follower], it reads nothing that it is not asked for. A row can be a moment behind another instance's
// write, so use it only to find that there is nothing to write. It is safe for concurrent use.
type Cache[T any] struct {
	table Table[T]

	mu   sync.Mutex
	rows map[string]cachedRow[T]
	// reconnects is how often the connection had reconnected when the rows were read. No news comes while it is down.
	reconnects uint64
}

type cachedRow[T any] struct {
	value    T
	revision uint64
	// read is zero if nothing but the revision is known.
	read time.Time
}

// Cache returns a cache of the table, which works until the service stops.
func (t Table[T]) Cache(owner Owner) (*Cache[T], error) {
	c := &Cache[T]{table: t, rows: map[string]cachedRow[T]{}}
	prefix := changePrefix(t.kv.Bucket())
	sub, err := t.js.Conn().Subscribe(prefix+allKeys, func(msg *nats.Msg) {
		if revision, err := strconv.ParseUint(msg.Header.Get(nats.JSSequence), 10, 64); err == nil {
			c.keep(strings.TrimPrefix(msg.Subject, prefix), cachedRow[T]{revision: revision})
		}
	})
	if err != nil {
		return nil, err
	}
	owner.Go(func(ctx context.Context) {
		<-ctx.Done()
		_ = sub.Unsubscribe() // It fails only if the connection is closed.
	})
	return c, nil
}

// Update is like [Table.Update], but first calls edit with the cached row, if there is one. The value must not be changed
// through any pointer, map or slice that it holds.
func (c *Cache[T]) Update(ctx context.Context, key string, edit func(value *T, exists bool) (store bool, err error)) (T, error) {
	row, isCached := c.find(key)
	for {
		if !isCached {
			value, revision, err := c.table.Get(ctx, key)
			if err != nil {
				return value, err
			}
			row = cachedRow[T]{value: value, revision: revision, read: time.Now()}
			c.keep(key, row)
		}
		if store, err := edit(&row.value, row.revision > 0); !store || err != nil {
			return row.value, err
		}
		written, err := c.table.swap(ctx, key, row.value, row.revision)
		if written > 0 {
			c.keep(key, cachedRow[T]{value: row.value, revision: written, read: time.Now()})
		}
		if written > 0 || err != nil {
			return row.value, err
		}
		// Another instance has written the row, so it is read again.
		c.Forget(key)
		isCached = false
	}
}

// Forget makes the next use of a key read its row. Call it after writing the row in any other way.
func (c *Cache[T]) Forget(key string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.rows, key)
}

func (c *Cache[T]) find(key string) (row cachedRow[T], isCached bool) {
	reconnects := c.table.js.Conn().Stats().Reconnects
	isInDoubt := c.table.IsInDoubt(key)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.reconnects != reconnects {
		clear(c.rows)
		c.reconnects = reconnects
	}
	row = c.rows[key]
	// The row is dropped, since a store that has lost its last writes uses their revisions again.
	if isInDoubt || time.Since(row.read) > maxCacheAge {
		delete(c.rows, key)
		return row, false
	}
	return row, true
}

// keep remembers a row, unless it is missing or a later revision of it is known.
func (c *Cache[T]) keep(key string, row cachedRow[T]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	known := c.rows[key]
	isLater := row.revision > known.revision || (row.revision == known.revision && row.read.After(known.read))
	if row.revision > 0 && isLater {
		c.rows[key] = row
	}
}
