// Package store keeps the services' data in JetStream. A "store" is one stream or key-value bucket, and settings.go
// declares their settings.
//
// Most code uses a [Table], which is a bucket of typed JSON rows. A table can be listed, and a [Follower] keeps a copy
// of it in memory.
//
// NATS tells no client when it has lost messages. So a "guard" keeps a "checkpoint" of each store's size in another
// store, and compares the two. It reports a [LossError] for lost data, and an [UnreadableError] for one damaged row.
// docs/operating/damaged-stores.md says what operators then do.
package store

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
)

// Stores is one service's access to its streams and buckets.
type Stores struct {
	// JetStream opens streams that are checked for loss, and that repeat a request which gets no answer.
	JetStream jetstream.JetStream

	guard    *guard
	restores Table[Restore]
}

// Open opens the stores that every service needs, the record among them.
func Open(ctx context.Context, js jetstream.JetStream, log zerolog.Logger) (*Stores, error) {
	guard, err := newGuard(ctx, retryingJetStream{js}, log)
	if err != nil {
		return nil, err
	}
	if err := openRecord(ctx, guard); err != nil {
		return nil, err
	}
	restores, err := openCheckpoints[Restore](ctx, retryingJetStream{js})
	if err != nil {
		return nil, err
	}
	return &Stores{JetStream: guard, guard: guard, restores: restores}, nil
}

// WatchForLoss checks every open store at intervals, until ctx ends.
func (s *Stores) WatchForLoss(ctx context.Context) { s.guard.keepChecking(ctx) }
