package bus

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// storeTimeout is how long a store may take to answer. A request is never answered if it reaches a cluster
	// that is electing a leader, or its connection drops, and the client then waits out the caller's whole deadline.
	storeTimeout = 5 * time.Second
	// failover is longer than a cluster takes to replace a leader.
	failover = 20 * time.Second
)

// persist repeats a request to JetStream, which must be safe to repeat, through a change of leader.
func persist(ctx context.Context, request func(context.Context) error) error {
	began := time.Now()
	for failures := 0; ; failures++ {
		attempt, cancel := context.WithTimeout(ctx, storeTimeout)
		err := request(attempt)
		cancel()
		if !leaderless(err) || time.Since(began) > failover || !Pause(ctx, min(failures, 3)) {
			return err
		}
	}
}

// persistFor is [persist] for a request that has a result.
func persistFor[T any](ctx context.Context, request func(context.Context) (T, error)) (result T, err error) {
	err = persist(ctx, func(ctx context.Context) (err error) {
		result, err = request(ctx)
		return err
	})
	return result, err
}

// IsUnavailable reports whether an error says only that the bus, or its stores, cannot be reached just now.
func IsUnavailable(err error) bool {
	const noPeers = 10005
	if api, ok := errors.AsType[*jetstream.APIError](err); ok && api.ErrorCode == noPeers {
		return true
	}
	_, network := errors.AsType[*net.OpError](err)
	// A server refuses everyone until the ca has connected to it.
	return network || leaderless(err) || slices.ContainsFunc([]error{
		nats.ErrNoServers, nats.ErrAuthorization, ErrUndecided, nats.ErrTimeout, nats.ErrDisconnected, io.EOF,
	}, func(target error) bool { return errors.Is(err, target) })
}

func leaderless(err error) bool {
	const noLeader = 10008
	if api, ok := errors.AsType[*jetstream.APIError](err); ok {
		return api.ErrorCode == noLeader
	}
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, nats.ErrNoResponders) || errors.Is(err, jetstream.ErrNoStreamResponse)
}
