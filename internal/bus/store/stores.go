// Package store keeps the services' data in JetStream. It has the settings of every stream and bucket,
// a [Table] of typed rows with its listings and followers, and the checks that find data which the bus has lost.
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
