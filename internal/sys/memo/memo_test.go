package memo

import (
	"context"
	"errors"
	"testing"
)

func TestAMapStaysWithinItsLimit(t *testing.T) {
	m := NewMap[int, int](3)
	for i := range 10 {
		m.Put(i, -i)
	}
	if last, _ := m.Get(9); last != -9 || len(m.entries) != 3 {
		t.Errorf("it holds %v", m.entries)
	}
}

func TestALockHoldsUpOnlyItsOwnKey(t *testing.T) {
	var locks Locks[string]
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	unlock, _ := locks.Lock(ended, "a")
	_, same := locks.Lock(ended, "a")
	_, other := locks.Lock(ended, "b")
	go unlock()
	if _, later := locks.Lock(t.Context(), "a"); !errors.Is(same, context.Canceled) || other != nil || later != nil {
		t.Error(same, other, later)
	}
}
