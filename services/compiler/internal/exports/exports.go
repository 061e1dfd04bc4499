// Package exports keeps exported resources in JetStream, and requests runs of the nodes that collect them.
//
// Each node has one [record], which is replaced by compare-and-swap. It holds the node's exports, its collectors' queries, and a digest of
// the exports that those queries last collected. Every compiler keeps a [mirror] of all records.
//
// A node is "due" to run while that digest differs from the one that its queries would give now. A crash or a race
// therefore cannot lose a run, since the difference remains. Due nodes are run in jobs that are called rounds, which
// the [ledger] lists.
package exports

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/internal/fleet/inventory"
)

// The defaults of [Config].
const (
	DefaultDebounce    = time.Second
	DefaultConcurrency = 20
	DefaultExpiry      = 14 * 24 * time.Hour

	maxConcurrency = 1000
)

// ErrUnavailable means that the store could not be read or written, which is not the code's fault.
var ErrUnavailable = errors.New("the store of exports is unavailable")

// Config holds the settings. Zero stands for the default.
type Config struct {
	// NoRuns keeps this instance from requesting runs.
	NoRuns bool
	// Debounce is how long exports must stay unchanged before collectors run.
	Debounce time.Duration
	// Concurrency is how many such runs may be under way in the whole fleet.
	Concurrency int
	// Expiry is how long a node may be silent and keep its exports. If negative, it is for ever.
	Expiry time.Duration
}

// Store is one compiler's access to the fleet's exports. It is safe for concurrent use.
type Store struct {
	cfg     Config
	bus     *bus.Service
	records store.Table[record]
	packets packets
	mirror  *mirror
	refill  *refill
	ledgers store.Table[ledger]
	clocks  store.Table[clock]
	// uptime is the fleet's [clock], as last read.
	uptime atomic.Int64
}

// Open returns once every record has been read. Its background work ends with the service.
func Open(ctx context.Context, service *bus.Service, nodes *inventory.Inventory, cfg Config) (*Store, error) {
	cfg.Debounce = cmp.Or(cfg.Debounce, DefaultDebounce)
	cfg.Concurrency = cmp.Or(cfg.Concurrency, DefaultConcurrency)
	cfg.Expiry = cmp.Or(cfg.Expiry, DefaultExpiry)
	if cfg.Debounce < 0 || cfg.Concurrency < 0 || cfg.Concurrency > maxConcurrency {
		return nil, fmt.Errorf("runs for exports need a debounce that is not negative, and a concurrency from 1 to %d", maxConcurrency)
	}
	s := &Store{cfg: cfg, bus: service}
	js := service.JetStream
	records := store.NewBucket("BUNRAKU_EXPORTS", "compiler: each node's exports and collectors", 0)
	parts := store.NewBucket(partsBucket, "compiler: exports too large for their record", 0)
	state := store.NewBucket("BUNRAKU_EXPORT_STATE", "compiler: runs requested for exports, and the clock of their expiry", 0)
	var err error
	if s.records, err = store.OpenTable[record](ctx, js, records); err != nil {
		return nil, err
	}
	if s.ledgers, err = store.OpenTable[ledger](ctx, js, state); err != nil {
		return nil, err
	}
	if s.clocks, err = store.OpenTable[clock](ctx, js, state); err != nil {
		return nil, err
	}
	published, err := store.OpenTable[string](ctx, js, state)
	if err != nil {
		return nil, err
	}
	s.records = s.records.Checkpointing(store.AllWrites)
	// A lost ledger costs a needless run at most, and a lost clock only puts off expiry.
	s.ledgers = s.ledgers.Disposable()
	s.clocks = s.clocks.Disposable()
	kv, err := parts.Open(ctx, js)
	if err != nil {
		return nil, err
	}
	if s.packets.chunks, err = blob.OpenBucket(ctx, js, kv); err != nil {
		return nil, err
	}
	if err := s.tick(ctx); err != nil {
		return nil, err
	}
	if s.mirror, err = follow(ctx, service, s.records, s.packets); err != nil {
		return nil, err
	}
	s.refill = &refill{records: s.records, inventory: nodes, mirror: s.mirror, published: published.Disposable()}
	service.Go(s.keepExpiring)
	if !cfg.NoRuns {
		service.Go(s.keepRequesting)
	}
	return s, nil
}

// unavailable wraps an outage in [ErrUnavailable]. It leaves an error about damage as it is, since asking again does not help.
func unavailable(err error) error {
	if err == nil || store.IsDamage(err) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}
