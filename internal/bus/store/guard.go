package store

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
)

const (
	// CheckpointStream holds the checkpoint of every other store. A backup must save it before those stores.
	CheckpointStream = "KV_" + checkpointBucket
	checkpointBucket = "BUNRAKU_STORES"

	// guardInterval is how often each store is compared with its checkpoint.
	guardInterval = 5 * time.Second
	// A bucket whose values expire within minGuardedAge is not guarded, since it holds only short-lived things such as
	// sessions and transfers.
	minGuardedAge = 24 * time.Hour
)

// guard finds loss in the stores that one service has opened. The service uses it as its JetStream handle, so the
// guard sees every store that is opened or purged.
type guard struct {
	jetstream.JetStream
	checkpoints Table[checkpoint]
	log         zerolog.Logger

	mutex  sync.Mutex
	stores map[string]*guardedStore
}

func openCheckpoints[T any](ctx context.Context, js jetstream.JetStream) (Table[T], error) {
	bucket := NewBucket(checkpointBucket, "any service: what each store is known to have held", 0)
	table, err := OpenTable[T](ctx, js, bucket)
	return table.Disposable(), err
}

func newGuard(ctx context.Context, js jetstream.JetStream, log zerolog.Logger) (*guard, error) {
	checkpoints, err := openCheckpoints[checkpoint](ctx, js)
	if err != nil {
		return nil, err
	}
	return &guard{JetStream: js, checkpoints: checkpoints, log: log, stores: map[string]*guardedStore{}}, nil
}

// guardStream checks a stream for loss, and adds it to the streams that are checked at intervals. Call it before the
// stream is created, since creating the stream would hide that it was gone.
func guardStream(ctx context.Context, js jetstream.JetStream, cfg jetstream.StreamConfig) error {
	g, isGuard := js.(*guard)
	isShortLived := !isLog(cfg) && cfg.MaxAge > 0 && cfg.MaxAge <= minGuardedAge
	if !isGuard || cfg.Storage != jetstream.FileStorage || isShortLived || g.store(cfg.Name) != nil {
		return nil
	}
	store := &guardedStore{guard: g, config: cfg, lock: make(chan struct{}, 1)}
	if err := store.check(ctx); err != nil {
		return err
	}
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.stores[cfg.Name] = store
	return nil
}

// store returns nil for a stream that is not guarded.
func (g *guard) store(stream string) *guardedStore {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	return g.stores[stream]
}

func (g *guard) all() []*guardedStore {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	var stores []*guardedStore
	for _, name := range slices.Sorted(maps.Keys(g.stores)) {
		stores = append(stores, g.stores[name])
	}
	return stores
}

func (g *guard) keepChecking(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(guardInterval):
		}
		for _, store := range g.all() {
			// An outage is reported by whatever needs the store.
			if err := store.check(ctx); err != nil {
				g.log.Debug().Err(err).Msg("could not check a store for loss")
			}
		}
	}
}

// Stream returns a stream whose purges are not taken for loss.
func (g *guard) Stream(ctx context.Context, name string) (jetstream.Stream, error) {
	stream, err := g.JetStream.Stream(ctx, name)
	store := g.store(name)
	if err != nil || store == nil || !isBucket(store.config) {
		return stream, err
	}
	return guardedStream{Stream: stream, store: store}, nil
}

type guardedStream struct {
	jetstream.Stream
	store *guardedStore
}

func (s guardedStream) Purge(ctx context.Context, options ...jetstream.StreamPurgeOpt) error {
	if err := s.store.expectPurge(ctx); err != nil {
		return err
	}
	return s.Stream.Purge(ctx, options...)
}
