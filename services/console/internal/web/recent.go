package web

import (
	"context"
	"sync"
	"time"
)

const (
	// A value stays fresh for minFreshTime. If it was slow to fetch, it stays fresh for freshFactor times as long as the fetch took.
	minFreshTime = time.Second
	freshFactor  = 10
	// Until it is maxStaleTime old, a stale value is returned if a new one takes more than staleWait.
	maxStaleTime = time.Minute
	staleWait    = 100 * time.Millisecond
)

// sharedCache shares the results of a few costly calls between all browsers. Its zero value is ready for use.
type sharedCache[K comparable, V any] struct {
	mu    sync.Mutex
	slots map[K]*slot[V]
}

// slot holds the last fetch of a key that succeeded, and the one that is under way. Either may be nil.
type slot[V any] struct{ last, pending *attempt[V] }

// attempt is one fetch of a value. Its other fields are set when done is closed.
type attempt[V any] struct {
	done  chan struct{}
	value V
	err   error
	at    time.Time
	took  time.Duration
}

// isFresh reports whether a finished attempt's value is recent enough to use without fetching another.
func (a *attempt[V]) isFresh() bool {
	freshTime := max(minFreshTime, freshFactor*a.took)
	return time.Since(a.at) < min(freshTime, maxStaleTime/2)
}

// get returns a value that is shared, and so must not be changed.
func (c *sharedCache[K, V]) get(ctx context.Context, key K, fetch func(context.Context) (V, error)) (none V, err error) {
	last, pending := c.lookUp(ctx, key, fetch)
	if pending == nil {
		return last.value, nil
	}
	var timeout <-chan time.Time
	if last != nil && time.Since(last.at) < maxStaleTime {
		timeout = time.After(staleWait)
	}
	select {
	case <-pending.done:
		return pending.value, pending.err
	case <-timeout:
		return last.value, nil
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// lookUp returns the last good attempt, and also the attempt that is under way, unless the last one is fresh.
func (c *sharedCache[K, V]) lookUp(ctx context.Context, key K, fetch func(context.Context) (V, error)) (last, pending *attempt[V]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.slots == nil {
		c.slots = map[K]*slot[V]{}
	}
	if c.slots[key] == nil {
		c.slots[key] = &slot[V]{}
	}
	s := c.slots[key]
	if s.last != nil && s.last.isFresh() {
		return s.last, nil
	}
	if s.pending == nil {
		s.pending = &attempt[V]{done: make(chan struct{})}
		// Other browsers wait for the same fetch, so it must not end with this request.
		go c.fill(context.WithoutCancel(ctx), s, s.pending, fetch)
	}
	return s.last, s.pending
}

func (c *sharedCache[K, V]) fill(ctx context.Context, s *slot[V], a *attempt[V], fetch func(context.Context) (V, error)) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	began := time.Now()
	a.value, a.err = fetch(ctx)
	a.at = time.Now()
	a.took = time.Since(began)
	c.mu.Lock()
	defer c.mu.Unlock()
	s.pending = nil
	if a.err == nil {
		s.last = a
	}
	close(a.done)
}
