package web

import (
	"context"
	"sync"
	"time"
)

const (
	// An answer is given again for freshFor, or if it was slow to get, for restFactor times as long as that took.
	freshFor   = time.Second
	restFactor = 10
	// Up to usableFor, it still stands in for a new one that takes more than briefWait.
	usableFor = time.Minute
	briefWait = 100 * time.Millisecond
)

// recent shares the answers to a few costly questions between all browsers. Its zero value is ready.
type recent[K comparable, V any] struct {
	mu    sync.Mutex
	slots map[K]*slot[V]
}

type slot[V any] struct{ last, pending *attempt[V] }

// attempt's other fields are set when done is closed.
type attempt[V any] struct {
	done  chan struct{}
	value V
	err   error
	at    time.Time
	took  time.Duration
}

// get returns a value that is shared, and so must not be changed.
func (c *recent[K, V]) get(ctx context.Context, key K, fetch func(context.Context) (V, error)) (none V, err error) {
	last, pending := c.look(ctx, key, fetch)
	if pending == nil {
		return last.value, nil
	}
	var timeout <-chan time.Time
	if last != nil && time.Since(last.at) < usableFor {
		timeout = time.After(briefWait)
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

// look returns the last good attempt, and unless that is fresh, one that is under way.
func (c *recent[K, V]) look(ctx context.Context, key K, fetch func(context.Context) (V, error)) (last, pending *attempt[V]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.slots == nil {
		c.slots = map[K]*slot[V]{}
	}
	if c.slots[key] == nil {
		c.slots[key] = &slot[V]{}
	}
	s := c.slots[key]
	if s.last != nil && time.Since(s.last.at) < min(max(freshFor, restFactor*s.last.took), usableFor/2) {
		return s.last, nil
	}
	if s.pending == nil {
		s.pending = &attempt[V]{done: make(chan struct{})}
		go c.fill(context.WithoutCancel(ctx), s, s.pending, fetch)
	}
	return s.last, s.pending
}

func (c *recent[K, V]) fill(ctx context.Context, s *slot[V], a *attempt[V], fetch func(context.Context) (V, error)) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	began := time.Now()
	a.value, a.err = fetch(ctx)
	a.at, a.took = time.Now(), time.Since(began)
	c.mu.Lock()
	defer c.mu.Unlock()
	s.pending = nil
	if a.err == nil {
		s.last = a
	}
	close(a.done)
}
