package store

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/internal/client/retry"
	"github.com/bunraku-project/bunraku/internal/client/scan"
)

// maxSingleReads is how many changes are fetched one by one, before a consumer is quicker.
const maxSingleReads = 32

// Each visits the rows whose keys match a pattern such as ">" or "a.*", in no fixed order. A key that is
// there throughout is visited exactly once, however often it is rewritten. It opens a consumer, so keep it off the path of every run.
//
// A damaged row is visited too, with [Row.Unreadable] set. If the table has lost data, Each visits the remaining rows and returns a
// [LossError]. It holds one row at a time, and so on a cluster may give a value that has just been replaced. [Table.Rows] does not.
func (t Table[T]) Each(ctx context.Context, pattern string, visit func(Row[T]) error) error {
	stream, err := t.js.Stream(ctx, t.streamName())
	if err != nil {
		return err
	}
	visited := map[string]bool{}
	_, err = t.list(ctx, stream, pattern, func(row Row[T]) error {
		if row.Deleted || visited[row.Key] {
			return nil
		}
		visited[row.Key] = true
		return visit(row)
	})
	if err != nil {
		return err
	}
	// The check comes last, since the bus cuts a damaged block short only when that block is read.
	return t.store.wholeNow(ctx)
}

// Keys returns the table's keys, sorted, and reads no value. A key that was removed with [Table.Delete] is among them.
func (t Table[T]) Keys(ctx context.Context) ([]string, error) {
	stream, err := t.js.Stream(ctx, t.streamName())
	if err != nil {
		return nil, err
	}
	keys, _, err := t.keys(ctx, stream, ">")
	return keys, err
}

// list visits each key at least once, the newest of its rows last, and returns a revision up to which it has missed no change.
func (t Table[T]) list(ctx context.Context, stream jetstream.Stream, pattern string, visit func(Row[T]) error) (end uint64, err error) {
	keys, end, err := t.keys(ctx, stream, pattern)
	if err != nil {
		return 0, err
	}
	visited := make(map[string]bool, len(keys))
	_, err = t.read(ctx, stream, pattern, 0, func(row Row[T]) error {
		visited[row.Key] = true
		return visit(row)
	})
	if err != nil {
		return 0, err
	}
	// A row that is rewritten moves to the end of the stream, where the reading may not reach it. The reading also skips a damaged row.
	return end, t.fetchOthers(ctx, keys, visited, visit)
}

// keys returns the keys that match a pattern, sorted, and the last revision from before they were listed.
func (t Table[T]) keys(ctx context.Context, stream jetstream.Stream, pattern string) (keys []string, end uint64, err error) {
	prefix := keyPrefix(t.streamName())
	info, err := listSubjects(ctx, stream, prefix+pattern)
	if err != nil {
		return nil, 0, err
	}
	for subject := range info.State.Subjects {
		keys = append(keys, strings.TrimPrefix(subject, prefix))
	}
	slices.Sort(keys)
	return keys, info.State.LastSeq, nil
}

// fetchOthers visits, one by one, the keys that have not been visited.
func (t Table[T]) fetchOthers(ctx context.Context, keys []string, visited map[string]bool, visit func(Row[T]) error) error {
	for _, key := range keys {
		if visited[key] {
			continue
		}
		row, err := t.fetch(ctx, key)
		if err != nil {
			return err
		}
		if err := visit(row); err != nil {
			return err
		}
	}
	return nil
}

// read visits the rows that were written after a revision, in order. It goes at least as far as the stream went
// when it began, and reports whether it came to the very end. If not, it may have missed rows that were rewritten meanwhile.
func (t Table[T]) read(ctx context.Context, stream jetstream.Stream, pattern string, after uint64, visit func(Row[T]) error) (isAtEnd bool, err error) {
	filter := keyPrefix(t.streamName()) + pattern
	take := func(row Row[T], err error) error {
		if err != nil {
			return err
		}
		after = row.Revision
		return visit(row)
	}
	// Only the stream's leader answers a single read, so only a single read can show that there are no more rows. A consumer
	// is quicker but may be on a replica that is behind, so it is used only to read the bulk of a long backlog.
	var end uint64
	for reads := 1; reads < 2*maxSingleReads || after < end; reads++ {
		if reads == maxSingleReads {
			info, err := streamInfo(ctx, t.js.Conn(), t.streamName(), "")
			if err != nil {
				return false, err
			}
			end = info.State.LastSeq
			err = scanThroughFailover(ctx, stream, filter, after, end, func(msg jetstream.Msg, meta *jetstream.MsgMetadata) error {
				return take(t.rowOf(ctx, msg.Subject(), msg.Headers(), msg.Data(), meta.Sequence.Stream))
			})
			if err != nil {
				return false, err
			}
		}
		msg, err := stream.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(filter))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return true, nil
		}
		if err != nil {
			return false, err
		}
		if err := take(t.rowOf(ctx, msg.Subject, msg.Header, msg.Data, msg.Sequence)); err != nil {
			return false, err
		}
	}
	return false, nil
}

// scanThroughFailover visits the messages after one sequence and up to another. A consumer lives on one server, so if that
// server is lost, the scan goes on with a new consumer.
func scanThroughFailover(
	ctx context.Context,
	stream jetstream.Stream,
	filter string,
	after, end uint64,
	visit func(jetstream.Msg, *jetstream.MsgMetadata) error,
) error {
	const maxConsumers = 3
	attempt := func() error {
		rest := jetstream.ConsumerConfig{
			FilterSubject: filter,
			DeliverPolicy: jetstream.DeliverByStartSequencePolicy,
			OptStartSeq:   after + 1,
		}
		var visitErr error
		err := scan.Stream(ctx, stream, rest, end, func(msg jetstream.Msg, meta *jetstream.MsgMetadata) error {
			after = meta.Sequence.Stream
			visitErr = visit(msg, meta)
			return visitErr
		})
		if visitErr == nil && scan.IsInterrupted(err) {
			return err
		}
		return backoff.Permanent(err)
	}
	return retry.Do(ctx, backoff.NewConstantBackOff(retry.ShortestDelay), attempt, backoff.WithMaxTries(maxConsumers))
}
