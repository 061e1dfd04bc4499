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

// unspooledItem is something to deliver that the disk would not have.
type unspooledItem struct {
	kind    spool.Kind
	content any
	size    int
	// failures counts the failed attempts at it. Only the spool sender's rounds touch it.
	failures int
}

// unspooled is the end of the spool that is in memory, oldest first.
type unspooled struct {
	mu      sync.Mutex
	parcels []*unspooledItem
}

// add keeps something, and drops what is over the limit in the order in which the spool does.
func (u *unspooled) add(kind spool.Kind, content any) spool.Dropped {
	encoded, _ := rawtext.Marshal(content, json.Marshal) // events, reports and backups always can be
	u.mu.Lock()
	defer u.mu.Unlock()
	u.parcels = append(u.parcels, &unspooledItem{kind: kind, content: content, size: len(encoded)})
	size, dropped := 0, spool.Dropped{}
	for _, p := range u.parcels {
		size += p.size
	}
	for _, kind := range []spool.Kind{spool.Events, spool.Backups, spool.Report} {
		u.parcels = slices.DeleteFunc(u.parcels, func(p *unspooledItem) bool {
			if p.kind != kind || size <= maxUnspooled {
				return false
			}
			size -= p.size
			dropped[kind]++
			return true
		})
	}
	return dropped
}

func (u *unspooled) list() []*unspooledItem {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Clone(u.parcels)
}

func (u *unspooled) holds(kind spool.Kind) bool {
	return slices.ContainsFunc(u.list(), func(p *unspooledItem) bool { return p.kind == kind })
}

func (u *unspooled) remove(gone *unspooledItem) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.parcels = slices.DeleteFunc(u.parcels, func(p *unspooledItem) bool { return p == gone })
}
