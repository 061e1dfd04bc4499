package memo

import (
	"context"
	"errors"
	"slices"
	"testing"
)

func TestAFullCacheDropsWhatWasUsedLeastRecently(t *testing.T) {
	cache := NewCache[string, int](2)
	cache.Add("used", 1)
	cache.Add("idle", 2)
	cache.Get("used")
	cache.Add("new", 3)
	if keys := cache.Keys(); !slices.Equal(keys, []string{"used", "new"}) {
		t.Errorf("it holds %v", keys)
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
