package bus

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"
)

// persistentJetStream opens streams whose requests outlast a change of leader, or else end in good time.
type persistentJetStream struct{ jetstream.JetStream }

func (p persistentJetStream) Stream(ctx context.Context, name string) (jetstream.Stream, error) {
	stream, err := persistFor(ctx, func(ctx context.Context) (jetstream.Stream, error) { return p.JetStream.Stream(ctx, name) })
	if err != nil {
		return nil, err
	}
	return persistentStream{stream}, nil
}

// persistentStream leaves Info as it is, since a list of subjects takes as long as the stream is large.
type persistentStream struct{ jetstream.Stream }

func (p persistentStream) GetMsg(ctx context.Context, sequence uint64, options ...jetstream.GetMsgOpt) (*jetstream.RawStreamMsg, error) {
	return persistFor(ctx, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		return p.Stream.GetMsg(ctx, sequence, options...)
	})
}

func (p persistentStream) GetLastMsgForSubject(ctx context.Context, subject string) (*jetstream.RawStreamMsg, error) {
	return persistFor(ctx, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		return p.Stream.GetLastMsgForSubject(ctx, subject)
	})
}

func (p persistentStream) Purge(ctx context.Context, options ...jetstream.StreamPurgeOpt) error {
	return persist(ctx, func(ctx context.Context) error { return p.Stream.Purge(ctx, options...) })
}

// CreateConsumer may leave a second consumer behind, so give it an InactiveThreshold or a name.
func (p persistentStream) CreateConsumer(ctx context.Context, config jetstream.ConsumerConfig) (jetstream.Consumer, error) {
	return persistFor(ctx, func(ctx context.Context) (jetstream.Consumer, error) { return p.Stream.CreateConsumer(ctx, config) })
}

// persistentKV is a bucket whose requests outlast a change of leader, or else end in good time.
type persistentKV struct{ jetstream.KeyValue }

func (p persistentKV) Get(ctx context.Context, key string) (jetstream.KeyValueEntry, error) {
	return persistFor(ctx, func(ctx context.Context) (jetstream.KeyValueEntry, error) { return p.KeyValue.Get(ctx, key) })
}

func (p persistentKV) Put(ctx context.Context, key string, value []byte) (uint64, error) {
	return persistFor(ctx, func(ctx context.Context) (uint64, error) { return p.KeyValue.Put(ctx, key, value) })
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
