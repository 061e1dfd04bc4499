// Package memo helps concurrent callers to do a piece of work once: a lock for
// each key, and a cache of results that cannot grow without end.
package memo

import (
	"context"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
)

// NewCache returns a cache of results that can be worked out again. It is safe for concurrent use.
// Once it has limit entries, it drops the one that was used least recently.
func NewCache[K comparable, V any](limit int) *lru.Cache[K, V] {
	// New fails only for a size below 1.
	cache, _ := lru.New[K, V](max(limit, 1))
	return cache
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
