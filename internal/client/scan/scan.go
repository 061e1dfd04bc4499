// Package scan reads through the messages of a JetStream stream, once and in order.
package scan

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/internal/client/retry"
)

const (
	// batch bounds the messages in flight, which may be a megabyte each.
	batch = 64
	// infoTimeout keeps a request that was lost from using up the caller's whole deadline.
	infoTimeout = 5 * time.Second
	// maxMisses is how often a fetch may find nobody listening, though its consumer exists. That allows for a few seconds.
	maxMisses = 6
)

// Stream visits the messages that a consumer with the given filters and starting point would get, until there are no more or it has visited
// the sequence end. The consumer may sit on a replica that is behind. A message that goes missing on the way is an error.
func Stream(
	ctx context.Context,
	stream jetstream.Stream,
	config jetstream.ConsumerConfig,
	end uint64,
	visit func(jetstream.Msg, *jetstream.MsgMetadata) error,
) error {
	config.AckPolicy = jetstream.AckNonePolicy
	config.MemoryStorage = true
	config.Replicas = 1
	config.InactiveThreshold = 5 * time.Minute
	consumer, err := stream.CreateConsumer(ctx, config)
	if err != nil {
		return err
	}
	defer func() {
		// If this fails, the bus removes the consumer by itself once it has been inactive.
		_ = stream.DeleteConsumer(context.WithoutCancel(ctx), consumer.CachedInfo().Name)
	}()
	misses := 0
	for delivered := uint64(0); ctx.Err() == nil; {
		fetched, err := consumer.FetchNoWait(batch)
		if err != nil {
			return err
		}
		before := delivered
		for msg := range fetched.Messages() {
			meta, err := msg.Metadata()
			if err != nil {
				return err
			}
			delivered++
			if meta.Sequence.Consumer != delivered {
				return errLost
			}
			if err := visit(msg, meta); err != nil {
				return err
			}
			if meta.NumPending == 0 || meta.Sequence.Stream >= end {
				return nil
			}
		}
		// In a cluster, the answer that a consumer has been made can overtake the news that it listens for fetches.
		isMiss := errors.Is(fetched.Error(), nats.ErrNoResponders) && misses < maxMisses
		if fetched.Error() != nil && !isMiss {
			return fetched.Error()
		}
		if delivered == before {
			// A fetch that was never answered looks like one that found nothing.
			infoCtx, cancel := context.WithTimeout(ctx, infoTimeout)
			info, err := consumer.Info(infoCtx)
			cancel()
			if err != nil {
				return err
			}
			if info.Delivered.Consumer != delivered {
				return errLost
			}
			if info.NumPending == 0 {
				return nil
			}
		}
		if isMiss {
			retry.Pause(ctx, misses)
			misses++
		}
	}
	return ctx.Err()
}

// IsInterrupted reports whether an error of [Stream] says only that its consumer was lost, as it is when its server dies.
// A new consumer can then go on from the last message that was visited.
func IsInterrupted(err error) bool {
	isGone := errors.Is(err, jetstream.ErrConsumerNotFound) || errors.Is(err, jetstream.ErrConsumerDeleted)
	return retry.IsLeaderless(err) || isGone || errors.Is(err, errLost)
}

var errLost = errors.New("a message was lost on its way from the store")
