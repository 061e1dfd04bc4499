package bus

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/internal/bus/scan"
)

const (
	// catchUpInterval is how long a follower can be behind if it has missed a change.
	catchUpInterval = 5 * time.Second
	// maxSingleReads is how many changes are fetched one by one, before a consumer is quicker.
	maxSingleReads = 32
)

// Follower keeps a caller told of the changes to a table, by whichever instance.
//
// It reads the table's stream by sequence, whenever it overhears a write and now and
// then. A key-value watch would do, but cannot say that it is up to date, and is slow
// to notice that its server has gone.
type Follower[T any] struct {
	table  Table[T]
	stream jetstream.Stream
	apply  func(Row[T])
	// turn is held while reading, and guards seen.
	turn chan struct{}
	seen uint64
}

// Follow hands apply every row of the table, and returns; from then on, until the service
// stops, it hands it each change. Calls come one at a time, in the order of revisions.
// A value that is replaced at once may be passed over, and one that expires is not told of.
func (t Table[T]) Follow(ctx context.Context, s *Service, apply func(Row[T])) (*Follower[T], error) {
	stream, err := t.js.Stream(ctx, "KV_"+t.kv.Bucket())
	if err != nil {
		return nil, err
	}
	f := &Follower[T]{table: t, stream: stream, apply: apply, turn: make(chan struct{}, 1)}
	written := make(chan struct{}, 1)
	sub, err := s.conn.Subscribe(changeSubjects(t.kv.Bucket()), func(*nats.Msg) {
		select {
		case written <- struct{}{}:
		default:
		}
	})
	if err != nil {
		return nil, err
	}
	s.subs = append(s.subs, sub)
	if err := f.CatchUp(ctx); err != nil {
		return nil, err
	}
	s.Go(func(ctx context.Context) {
		for failures := 0; ; {
			wait := catchUpInterval
			if failures > 0 {
				wait = min(wait, Backoff(failures))
			}
			select {
			case <-ctx.Done():
				return
			case <-written:
			case <-time.After(wait):
			}
			if err := f.CatchUp(ctx); err == nil || ctx.Err() != nil {
				failures = 0
			} else if failures++; failures == 1 {
				s.Log.Warn().Err(err).Msg("cannot follow a store; will keep trying")
			}
		}
	})
	return f, nil
}

// changeSubjects is where a bucket's stream tells of each write, once it is stored.
func changeSubjects(bucket string) string { return "bunraku.store." + bucket + ".>" }

// CatchUp returns once every change that was stored before the call has been applied.
// If nothing has changed, it costs one round trip.
func (f *Follower[T]) CatchUp(ctx context.Context) error {
	select {
	case f.turn <- struct{}{}:
		defer func() { <-f.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	err := f.table.read(ctx, f.stream, ">", f.seen, func(row Row[T]) error {
		f.apply(row)
		f.seen = row.Revision
		return nil
	})
	if err != nil {
		return fmt.Errorf("reading %s: %w", f.table.kv.Bucket(), err)
	}
	return nil
}

// read visits the rows that were written after a revision.
func (t Table[T]) read(ctx context.Context, stream jetstream.Stream, pattern string, after uint64, visit func(Row[T]) error) error {
	prefix := "$KV." + t.kv.Bucket() + "."
	take := func(subject string, header nats.Header, data []byte, revision uint64) (err error) {
		row := Row[T]{Key: strings.TrimPrefix(subject, prefix), Revision: revision, Deleted: header.Get("KV-Operation") != ""}
		if !row.Deleted {
			if row.Value, err = t.decode(row.Key, data); err != nil {
				return err
			}
		}
		after = revision
		return visit(row)
	}
	// Only the stream's leader answers a single read, so "no more" from it is the truth.
	// A consumer may sit on a replica, and so serves only to cover most of the way.
	var end uint64
	for reads := 1; ; reads++ {
		if reads == maxSingleReads {
			info, err := persistFor(ctx, func(ctx context.Context) (*jetstream.StreamInfo, error) { return stream.Info(ctx) })
			if err != nil {
				return err
			}
			end = info.State.LastSeq
			rest := jetstream.ConsumerConfig{FilterSubject: prefix + pattern, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: after + 1}
			err = scan.Stream(ctx, stream, rest, end, func(msg jetstream.Msg, meta *jetstream.MsgMetadata) error {
				return take(msg.Subject(), msg.Headers(), msg.Data(), meta.Sequence.Stream)
			})
			if err != nil {
				return err
			}
		}
		if end > 0 && after >= end {
			return nil
		}
		msg, err := stream.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(prefix+pattern))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil
		}
		if err == nil {
			err = take(msg.Subject, msg.Header, msg.Data, msg.Sequence)
		}
		if err != nil {
			return err
		}
	}
}
