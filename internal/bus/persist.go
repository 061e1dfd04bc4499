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
	// storeTimeout is how long a store may take to answer. A request that reaches a
	// cluster while it elects a leader is never answered.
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

// persistentKV is a bucket whose requests outlast a change of leader, or else end in good time.
type persistentKV struct{ jetstream.KeyValue }

func (p persistentKV) Get(ctx context.Context, key string) (entry jetstream.KeyValueEntry, err error) {
	err = persist(ctx, func(ctx context.Context) (err error) {
		entry, err = p.KeyValue.Get(ctx, key)
		return err
	})
	return entry, err
}

func (p persistentKV) Put(ctx context.Context, key string, value []byte) (revision uint64, err error) {
	err = persist(ctx, func(ctx context.Context) (err error) {
		revision, err = p.KeyValue.Put(ctx, key, value)
		return err
	})
	return revision, err
}

func (p persistentKV) Delete(ctx context.Context, key string, options ...jetstream.KVDeleteOpt) error {
	return persist(ctx, func(ctx context.Context) error { return p.KeyValue.Delete(ctx, key, options...) })
}

// Create and Update are not repeated: a second try could not tell its own first from a rival.

func (p persistentKV) Create(ctx context.Context, key string, value []byte, options ...jetstream.KVCreateOpt) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*storeTimeout)
	defer cancel()
	return p.KeyValue.Create(ctx, key, value, options...)
}

func (p persistentKV) Update(ctx context.Context, key string, value []byte, revision uint64) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*storeTimeout)
	defer cancel()
	return p.KeyValue.Update(ctx, key, value, revision)
}
