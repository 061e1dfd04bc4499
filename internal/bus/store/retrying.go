package store

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/internal/client/failover"
	"github.com/bunraku-project/bunraku/internal/client/retry"
)

// retryingJetStream opens streams whose requests are retried through a change of leader, and have a time limit.
type retryingJetStream struct{ jetstream.JetStream }

func (r retryingJetStream) Stream(ctx context.Context, name string) (jetstream.Stream, error) {
	stream, err := retry.JetStreamValue(ctx, func(ctx context.Context) (jetstream.Stream, error) {
		return r.JetStream.Stream(ctx, name)
	})
	if err != nil {
		return nil, err
	}
	return retryingStream{stream}, nil
}

// retryingStream leaves Info as it is, since a list of subjects takes as long as the stream is large.
type retryingStream struct{ jetstream.Stream }

func (r retryingStream) GetMsg(ctx context.Context, sequence uint64, options ...jetstream.GetMsgOpt) (*jetstream.RawStreamMsg, error) {
	return retry.JetStreamValue(ctx, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		return r.Stream.GetMsg(ctx, sequence, options...)
	})
}

func (r retryingStream) GetLastMsgForSubject(ctx context.Context, subject string) (*jetstream.RawStreamMsg, error) {
	return retry.JetStreamValue(ctx, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		return r.Stream.GetLastMsgForSubject(ctx, subject)
	})
}

func (r retryingStream) Purge(ctx context.Context, options ...jetstream.StreamPurgeOpt) error {
	return retry.JetStream(ctx, func(ctx context.Context) error { return r.Stream.Purge(ctx, options...) })
}

// CreateConsumer may leave a second consumer behind, so give it an InactiveThreshold or a name.
func (r retryingStream) CreateConsumer(ctx context.Context, config jetstream.ConsumerConfig) (jetstream.Consumer, error) {
	return retry.JetStreamValue(ctx, func(ctx context.Context) (jetstream.Consumer, error) {
		return r.Stream.CreateConsumer(ctx, config)
	})
}

// retryingKV is a bucket whose requests are retried through a change of leader, and have a time limit.
type retryingKV struct {
	jetstream.KeyValue
	conn *nats.Conn
}

func (r retryingKV) Get(ctx context.Context, key string) (jetstream.KeyValueEntry, error) {
	return retry.JetStreamValue(ctx, func(ctx context.Context) (jetstream.KeyValueEntry, error) { return r.KeyValue.Get(ctx, key) })
}

func (r retryingKV) Put(ctx context.Context, key string, value []byte) (uint64, error) {
	return retry.JetStreamValue(ctx, func(ctx context.Context) (uint64, error) { return r.KeyValue.Put(ctx, key, value) })
}

func (r retryingKV) Delete(ctx context.Context, key string, options ...jetstream.KVDeleteOpt) error {
	return retry.JetStream(ctx, func(ctx context.Context) error { return r.KeyValue.Delete(ctx, key, options...) })
}

// Create and Update are not retried: a conflict on the second attempt could come from the first attempt or from
// another writer.

func (r retryingKV) Create(ctx context.Context, key string, value []byte, options ...jetstream.KVCreateOpt) (uint64, error) {
	return r.writeOnce(ctx, func(ctx context.Context) (uint64, error) { return r.KeyValue.Create(ctx, key, value, options...) })
}

func (r retryingKV) Update(ctx context.Context, key string, value []byte, revision uint64) (uint64, error) {
	return r.writeOnce(ctx, func(ctx context.Context) (uint64, error) { return r.KeyValue.Update(ctx, key, value, revision) })
}

// writeOnce waits long for a write, since it gets no second attempt, but not beyond the loss of the server that took it.
func (r retryingKV) writeOnce(ctx context.Context, write func(context.Context) (uint64, error)) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*retry.RequestTimeout)
	defer cancel()
	ctx, stop := failover.WhileConnected(ctx, r.conn)
	defer stop()
	revision, err := write(ctx)
	if errors.Is(err, context.Canceled) {
		err = context.Cause(ctx)
	}
	return revision, err
}
