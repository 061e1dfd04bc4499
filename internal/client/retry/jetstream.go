package retry

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// RequestTimeout is how long a store may take to answer. A request is never answered if it reaches a cluster
	// that is electing a leader, or its connection drops, and the client then waits out the caller's whole deadline.
	RequestTimeout = 5 * time.Second
	// Failover is longer than a cluster takes to replace a leader.
	Failover = 20 * time.Second
)

// JetStream repeats a request to JetStream, which must be safe to repeat, through a change of leader.
func JetStream(ctx context.Context, request func(context.Context) error) error {
	attempt := func() error {
		limited, cancel := context.WithTimeout(ctx, RequestTimeout)
		defer cancel()
		err := request(limited)
		if !IsLeaderless(err) && !isBeingStored(err) {
			return backoff.Permanent(err)
		}
		return err
	}
	return Do(ctx, Backoff(ShortestDelay, 800*time.Millisecond), attempt, backoff.WithMaxElapsedTime(Failover))
}

// JetStreamValue is [JetStream] for a request that has a result.
func JetStreamValue[T any](ctx context.Context, request func(context.Context) (T, error)) (result T, err error) {
	err = JetStream(ctx, func(ctx context.Context) (err error) {
		result, err = request(ctx)
		return err
	})
	return result, err
}

// isBeingStored reports whether a message was refused because another with its ID has yet to reach the replicas. Once that
// message is stored, a repeat is acknowledged as a duplicate.
func isBeingStored(err error) bool {
	const duplicateInProcess = 10158
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && api.ErrorCode == duplicateInProcess
}

// IsLeaderless reports whether an error is one that JetStream gives while it has no leader.
func IsLeaderless(err error) bool {
	const noLeader = 10008
	if api, ok := errors.AsType[*jetstream.APIError](err); ok {
		return api.ErrorCode == noLeader
	}
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, nats.ErrNoResponders) || errors.Is(err, jetstream.ErrNoStreamResponse)
}
