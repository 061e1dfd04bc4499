package ca

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/identity/pki"
)

// registry has the record of each "holder", which is a node or a set of credentials with its certificates. It keeps that in
// three places: in JetStream, where instances agree on changes; in memory, for the auth callout; and in the folder, which
// survives the loss of the store.
type registry struct {
	authority *pki.Authority
	log       zerolog.Logger
	bus       *bus.Service
	table     store.Table[pki.Holder]
	follower  *store.Follower[pki.Holder]
	// revoked is signalled when a revocation becomes known.
	revoked chan struct{}

	mu      sync.RWMutex
	holders map[pki.ID]pki.Holder
}

func loadRegistry(authority *pki.Authority, log zerolog.Logger) (*registry, error) {
	r := &registry{authority: authority, log: log, revoked: make(chan struct{}, 1), holders: map[pki.ID]pki.Holder{}}
	if err := r.readFolder(pki.KindNode); err != nil {
		return nil, err
	}
	return r, r.readFolder(pki.KindCredentials)
}

func (r *registry) readFolder(kind pki.Kind) error {
	holders, err := r.authority.Holders(kind)
	for _, h := range holders {
		r.remember(h)
	}
	return err
}

func (r *registry) open(ctx context.Context, s *bus.Service) (err error) {
	r.bus = s
	bucket := store.NewBucket("BUNRAKU_CERTIFICATES", "ca: each name's certificates and revocations", 0)
	if r.table, err = store.OpenTable[pki.Holder](ctx, s.JetStream, bucket); err != nil {
		return err
	}
	// The table is disposable because the folder has a copy of each record.
	r.table = r.table.Disposable().Checkpointing(store.NewKeys)
	r.follower, err = r.table.Follow(ctx, s, func(row store.Row[pki.Holder]) {
		if row.Deleted {
			return
		}
		if changed := r.remember(row.Value); !changed {
			return
		}
		if err := r.authority.Keep(row.Value); err != nil {
			r.log.Error().Err(err).Stringer("holder", row.Value.ID).Msg("could not copy a record to the ca's folder")
		}
	})
	return err
}

// restore writes to the store what only this instance knows: an adopted CA's certificates, credentials made offline,
// or everything if the store was lost.
func (r *registry) restore(ctx context.Context) error {
	stored := map[pki.ID]pki.Holder{}
	rows, err := r.table.Rows(ctx, ">")
	for _, row := range rows {
		stored[row.Value.ID] = row.Value
	}
	loss, isLoss := errors.AsType[*store.LossError](err)
	if err != nil && !isLoss {
		return err
	}
	isNode := func(h pki.Holder) bool { return h.Kind == pki.KindNode }
	hadNodes := slices.ContainsFunc(r.all(), isNode) && !r.authority.IsUnserved()
	if len(rows) == 0 && !isLoss && hadNodes {
		// The folder has nodes but the store is new. So the whole bus was lost, along with the checkpoints that would
		// have shown that.
		if err := r.bus.MarkEmptied(ctx); err != nil {
			return err
		}
	}
	for _, h := range r.all() {
		storedHolder := stored[h.ID]
		if isBehind := storedHolder.Merge(h); isBehind {
			// An update merges what is in memory into the store, even with no edit of its own.
			noEdit := func(*pki.Holder) (bool, error) { return false, nil }
			if _, err := r.update(ctx, h.ID, noEdit); err != nil {
				return err
			}
		}
	}
	if err := r.authority.MarkServed(); err != nil {
		return err
	}
	if isLoss {
		r.log.Info().Msg("made the store of certificates again from the ca's folder")
		return r.table.Mended(ctx, loss)
	}
	return nil
}

// remember merges a record into memory, and reports whether that changed anything.
func (r *registry) remember(other pki.Holder) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	h := r.holders[other.ID]
	if other.RevokedThrough > h.RevokedThrough {
		select {
		case r.revoked <- struct{}{}:
		default:
		}
	}
	changed := h.Merge(other)
	if changed {
		r.holders[h.ID] = h
	}
	return changed
}

// known answers from memory, which may be a moment behind.
func (r *registry) known(id pki.ID) pki.Holder {
	r.mu.RLock()
	defer r.mu.RUnlock()
	h := r.holders[id]
	h.ID = id
	return h
}

func (r *registry) all() []pki.Holder {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.SortedFunc(maps.Values(r.holders), func(a, b pki.Holder) int { return strings.Compare(a.String(), b.String()) })
}

// get reads a record from the store, merged with what is in memory.
func (r *registry) get(ctx context.Context, id pki.ID) (pki.Holder, error) {
	h, _, err := r.table.Get(ctx, id.String())
	h.Merge(r.known(id))
	return h, err
}

// update returns once an edit is in all three places. It may call edit more than once.
func (r *registry) update(ctx context.Context, id pki.ID, edit func(*pki.Holder) (changed bool, err error)) (pki.Holder, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	h, err := r.table.Update(ctx, id.String(), func(h *pki.Holder, _ bool) (bool, error) {
		behind := h.Merge(r.known(id))
		changed, err := edit(h)
		return changed || behind, err
	})
	if err != nil {
		return h, err
	}
	r.remember(h)
	return h, errors.Join(r.authority.Keep(h), r.authority.MarkServed())
}
