package ca

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/store"
)

// expiring is a value that counts only until some time.
type expiring interface{ expiry() time.Time }

// mirror is a table of expiring values, with a copy in memory.
type mirror[T expiring] struct {
	store.Table[T]
	follower *store.Follower[T]

	mu   sync.Mutex
	rows map[string]T
}

// open opens the table, and keeps the copy in memory up to date from then on. With a ttl of zero, rows are kept for ever.
func (m *mirror[T]) open(ctx context.Context, s *bus.Service, name, description string, ttl time.Duration) (err error) {
	if m.Table, err = store.OpenTable[T](ctx, s.JetStream, store.NewBucket(name, description, ttl)); err != nil {
		return err
	}
	m.rows = map[string]T{}
	m.follower, err = m.Follow(ctx, s, func(row store.Row[T]) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.rows[row.Key] = row.Value
		if row.Deleted {
			delete(m.rows, row.Key)
		}
	})
	return err
}

func isLive(value expiring) bool { return time.Now().Before(value.expiry()) }

// known answers from memory, which may be a moment behind.
func (m *mirror[T]) known(key string) T {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.rows[key]
}

// all returns the live values as they stand, in the order of their keys.
func (m *mirror[T]) all(ctx context.Context) ([]T, error) {
	if err := m.follower.CatchUp(ctx); err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.rows, func(_ string, value T) bool { return !isLive(value) })
	values := make([]T, 0, len(m.rows))
	for _, key := range slices.Sorted(maps.Keys(m.rows)) {
		values = append(values, m.rows[key])
	}
	return values, nil
}
