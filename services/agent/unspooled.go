package agent

import (
	"encoding/json"
	"slices"
	"sync"

	"github.com/bunraku-project/bunraku/internal/text/rawtext"
	"github.com/bunraku-project/bunraku/services/agent/internal/spool"
)

// maxUnspooled is how many bytes may wait in memory.
const maxUnspooled = 32 << 20

// unspooledItem is an item to deliver that could not be written to the spool.
type unspooledItem struct {
	kind    spool.Kind
	content any
	size    int
	// failures counts the failed attempts at it. Only the spool sender's rounds touch it.
	failures int
}

// memoryQueue holds in memory the items that could not be written to the spool, oldest first.
type memoryQueue struct {
	mu    sync.Mutex
	items []*unspooledItem
}

// add queues an item. If the queue is then over its limit, it drops items in the same order as the spool does.
func (u *memoryQueue) add(kind spool.Kind, content any) spool.Dropped {
	// The content is encoded only to measure it. Events, reports and backups can always be encoded.
	encoded, _ := rawtext.Marshal(content, json.Marshal)
	u.mu.Lock()
	defer u.mu.Unlock()
	u.items = append(u.items, &unspooledItem{kind: kind, content: content, size: len(encoded)})
	size := 0
	dropped := spool.Dropped{}
	for _, item := range u.items {
		size += item.size
	}
	for _, kind := range []spool.Kind{spool.Events, spool.Backups, spool.Report} {
		u.items = slices.DeleteFunc(u.items, func(item *unspooledItem) bool {
			if item.kind != kind || size <= maxUnspooled {
				return false
			}
			size -= item.size
			dropped[kind]++
			return true
		})
	}
	return dropped
}

func (u *memoryQueue) list() []*unspooledItem {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Clone(u.items)
}

func (u *memoryQueue) holds(kind spool.Kind) bool {
	return slices.ContainsFunc(u.list(), func(item *unspooledItem) bool { return item.kind == kind })
}

func (u *memoryQueue) remove(gone *unspooledItem) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.items = slices.DeleteFunc(u.items, func(item *unspooledItem) bool { return item == gone })
}
