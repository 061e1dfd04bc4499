// Package memo helps concurrent callers to do a piece of work once: a lock for
// each key, and a map of results that cannot grow without end.
package memo

import (
	"context"
	"sync"
)

// Map holds results that can be worked out again. It is safe for concurrent use.
type Map[K comparable, V any] struct {
	mu      sync.RWMutex
	limit   int
	entries map[K]V
}

// NewMap returns a map of at most limit entries.
func NewMap[K comparable, V any](limit int) *Map[K, V] {
	return &Map[K, V]{limit: limit, entries: map[K]V{}}
}

// Get returns a key's value, if it is still held.
func (m *Map[K, V]) Get(key K) (V, bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	v, ok := m.entries[key]
	return v, ok
}

// Put sets a key's value. A full map first drops an entry at random.
func (m *Map[K, V]) Put(key K, v V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, replaces := m.entries[key]; !replaces && len(m.entries) >= m.limit {
		for victim := range m.entries {
			delete(m.entries, victim)
			break
		}
	}
	m.entries[key] = v
}

// Locks is a lock for each key. The zero value is ready for use.
type Locks[K comparable] struct {
	mu   sync.Mutex
	held map[K]chan struct{}
}

// Lock waits for a key's lock, or until ctx ends.
func (l *Locks[K]) Lock(ctx context.Context, key K) (unlock func(), err error) {
	for {
		l.mu.Lock()
		released, isHeld := l.held[key]
		if !isHeld {
			released = make(chan struct{})
			if l.held == nil {
				l.held = map[K]chan struct{}{}
			}
			l.held[key] = released
		}
		l.mu.Unlock()
		if !isHeld {
			return func() {
				l.mu.Lock()
				defer l.mu.Unlock()
				delete(l.held, key)
				close(released)
			}, nil
		}
		select {
		case <-released:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}
