package agent

import "sync"

// queue passes items from one goroutine to another. Unlike a channel, it takes memory only for the items that are waiting.
type queue[T any] struct {
	// ready has a token whenever there may be something to take, or the queue has been closed.
	ready signal

	mu     sync.Mutex
	items  []T
	closed bool
}

func newQueue[T any]() *queue[T] { return &queue[T]{ready: newSignal()} }

// add adds the item if fewer than limit are waiting, and reports whether it did.
func (q *queue[T]) add(item T, limit int) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.items) >= limit {
		return false
	}
	q.items = append(q.items, item)
	q.ready.raise()
	return true
}

func (q *queue[T]) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.ready.raise()
}

// take returns the first few items, if there are any, and whether more can follow. It does not wait.
func (q *queue[T]) take(most int) (items []T, open bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	n := min(most, len(q.items))
	items = q.items[:n:n]
	q.items = q.items[n:]
	if len(q.items) > 0 {
		q.ready.raise()
		return items, true
	}
	q.items = nil
	return items, !q.closed
}
