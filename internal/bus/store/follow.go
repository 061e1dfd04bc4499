package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/bunraku-project/bunraku/internal/client/retry"
)

const (
	// catchUpInterval is how long a follower can be behind if it has missed a change.
	catchUpInterval = 5 * time.Second
	// maxPasses is how often a follower tries to read to the end of a stream, before it fetches each key by itself.
	maxPasses = 4
	// allKeys is the pattern that every key matches.
	allKeys = ">"
)

// Follower tells a caller of each change to a table, whichever instance made it.
//
// It reads the table's stream by sequence, whenever it is notified of a write and also at intervals. It does not use a
// key-value watch, which cannot say that it is up to date, and is slow to notice that its server has gone.
type Follower[T any] struct {
	table  Table[T]
	stream jetstream.Stream
	// pattern says which keys are followed.
	pattern string
	apply   func(Row[T])
	// lock is held while reading, and guards the fields down to keys. It is a channel, so that a caller can stop
	// waiting when its context ends.
	lock     chan struct{}
	seen     uint64
	isLoaded bool
	// lastLoss is the ID of the table's latest loss at the time of loading.
	lastLoss string
	// keys holds the keys that have been applied. It is not kept for a table whose rows expire, since the bus does not report expiry.
	keys map[string]bool

	mutex      sync.Mutex
	unreadable map[string]error
}

// Owner is the service for which a [Follower] works.
type Owner interface {
	// Go runs background work, whose context ends when the service stops.
	Go(work func(context.Context))
	Logger() *zerolog.Logger
}

// Follow passes every row of the table to apply, and returns. From then on it passes each change, until the service
// stops. Calls come one at a time, and for each key in the order of revisions.
//
// A value that is replaced at once may be skipped, a value may come twice, and expiry is not reported. A row that
// cannot be read is not passed on: see [Follower.Whole].
func (t Table[T]) Follow(ctx context.Context, owner Owner, apply func(Row[T])) (*Follower[T], error) {
	return t.FollowKeys(ctx, owner, allKeys, apply)
}

// FollowKeys is [Table.Follow] for only the keys that match a pattern, such as "a.>".
func (t Table[T]) FollowKeys(ctx context.Context, owner Owner, pattern string, apply func(Row[T])) (*Follower[T], error) {
	stream, err := t.js.Stream(ctx, t.streamName())
	if err != nil {
		return nil, err
	}
	f := &Follower[T]{
		table:      t,
		stream:     stream,
		pattern:    pattern,
		apply:      apply,
		lock:       make(chan struct{}, 1),
		keys:       map[string]bool{},
		unreadable: map[string]error{},
	}
	written := make(chan struct{}, 1)
	sub, err := t.js.Conn().Subscribe(changePrefix(t.kv.Bucket())+pattern, func(*nats.Msg) {
		select {
		case written <- struct{}{}:
		default:
		}
	})
	if err != nil {
		return nil, err
	}
	// Unsubscribing fails only if the connection is closed.
	unsubscribe := func() { _ = sub.Unsubscribe() }
	if err := f.CatchUp(ctx); err != nil {
		unsubscribe()
		return nil, err
	}
	owner.Go(func(ctx context.Context) {
		defer unsubscribe()
		failures := 0
		for {
			wait := catchUpInterval
			if failures > 0 {
				wait = min(wait, retry.Delay(failures))
			}
			select {
			case <-ctx.Done():
				return
			case <-written:
			case <-time.After(wait):
			}
			if err := f.CatchUp(ctx); err == nil || ctx.Err() != nil {
				failures = 0
			} else {
				failures++
				if failures == 1 {
					owner.Logger().Warn().Err(err).Msg("cannot follow a store; will keep trying")
				}
			}
		}
	})
	return f, nil
}

// changeSubjects is where a bucket's stream tells of each write, once it is stored.
func changeSubjects(bucket string) string { return changePrefix(bucket) + allKeys }

func changePrefix(bucket string) string { return "bunraku.store." + bucket + "." }

// CatchUp returns once every change that was stored before the call has been applied, or superseded by a later change to the
// same key that has been applied. If nothing has changed, it costs one round trip.
func (f *Follower[T]) CatchUp(ctx context.Context) error {
	select {
	case f.lock <- struct{}{}:
		defer func() { <-f.lock }()
	case <-ctx.Done():
		return ctx.Err()
	}
	conn := f.table.js.Conn()
	for {
		reconnects := conn.Stats().Reconnects
		if err := f.catchUp(ctx); err != nil {
			return fmt.Errorf("reading %s: %w", f.table.kv.Bucket(), err)
		}
		// A pass that began while the bus was away has not checked the store for loss, and so may have missed rows.
		if conn.Stats().Reconnects == reconnects {
			return nil
		}
	}
}

// catchUp does the work of [Follower.CatchUp]. The caller holds f.lock.
func (f *Follower[T]) catchUp(ctx context.Context) error {
	if err := f.table.store.checkIfReconnected(ctx); err != nil {
		return err
	}
	// A store that has lost its last writes uses their revisions again.
	if lastLoss := f.table.store.lastLoss(); !f.isLoaded || lastLoss != f.lastLoss {
		if err := f.load(ctx); err != nil {
			return err
		}
		f.isLoaded = true
		f.lastLoss = lastLoss
	}
	if f.pattern == allKeys {
		return f.readChanges(ctx)
	}
	// A follower of some keys also moves past the writes to the others. Otherwise the bus would search all of those
	// again at each call.
	info, err := streamInfo(ctx, f.table.js.Conn(), f.table.streamName(), "")
	if err != nil || info.State.LastSeq == f.seen {
		return err
	}
	if err := f.readChanges(ctx); err != nil {
		return err
	}
	f.seen = max(f.seen, info.State.LastSeq)
	return nil
}

// readChanges applies every row that was stored after f.seen and before the call. If a row has been rewritten since, it may
// apply the later version instead.
func (f *Follower[T]) readChanges(ctx context.Context) error {
	taken := map[string]bool{}
	for range maxPasses {
		isAtEnd, err := f.table.read(ctx, f.stream, f.pattern, f.seen, func(row Row[T]) error {
			f.take(row)
			f.seen = row.Revision
			taken[row.Key] = true
			return nil
		})
		if err != nil || isAtEnd {
			return err
		}
	}
	// The writers are quicker than this reader. A row that they keep rewriting might never be reached, so the
	// remaining keys are fetched one by one.
	keys, _, err := f.table.keys(ctx, f.stream, f.pattern)
	if err != nil {
		return err
	}
	return f.table.fetchOthers(ctx, keys, taken, func(row Row[T]) error {
		if row.Revision > f.seen {
			f.take(row)
		}
		return nil
	})
}

// load applies every row, and passes on as deleted the keys that were applied before and are now gone.
func (f *Follower[T]) load(ctx context.Context) error {
	gone := maps.Clone(f.keys)
	end, err := f.table.list(ctx, f.stream, f.pattern, func(row Row[T]) error {
		f.take(row)
		delete(gone, row.Key)
		return nil
	})
	if err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(gone)) {
		f.take(Row[T]{Key: key, Deleted: true})
	}
	f.seen = end
	return nil
}

// DropPurged passes on, as deleted, each key that has been purged. A purge leaves no marker, so nothing else reports it.
func (f *Follower[T]) DropPurged(ctx context.Context) error {
	select {
	case f.lock <- struct{}{}:
		defer func() { <-f.lock }()
	case <-ctx.Done():
		return ctx.Err()
	}
	listed, _, err := f.table.keys(ctx, f.stream, f.pattern)
	if err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(f.keys)) {
		if _, isListed := slices.BinarySearch(listed, key); isListed {
			continue
		}
		// A long listing comes in pages and may miss a key, so each is asked for by itself.
		row, err := f.table.fetch(ctx, key)
		if err != nil {
			return err
		}
		if row.Deleted {
			f.take(row)
		}
	}
	return nil
}

// take applies one row, or notes that it cannot be read.
func (f *Follower[T]) take(row Row[T]) {
	// A row that has been mended is applied first, so that a reader always finds it either applied or unreadable.
	if row.Unreadable == nil {
		f.apply(row)
	}
	f.mutex.Lock()
	delete(f.unreadable, row.Key)
	if row.Unreadable != nil {
		f.unreadable[row.Key] = row.Unreadable
	}
	f.mutex.Unlock()
	if row.Deleted {
		delete(f.keys, row.Key)
	} else if f.stream.CachedInfo().Config.MaxAge == 0 {
		f.keys[row.Key] = true
	}
}

// Unreadable returns the error of each row that could not be applied, by its key.
func (f *Follower[T]) Unreadable() map[string]error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return maps.Clone(f.unreadable)
}

// Whole returns an error unless every row that the table ever stored could be applied.
func (f *Follower[T]) Whole(ctx context.Context) error {
	if err := f.table.Whole(ctx); err != nil {
		return err
	}
	unreadable := f.Unreadable()
	if len(unreadable) == 0 {
		return nil
	}
	// Taking the lowest key keeps the error from depending on the map's order.
	firstKey := slices.Min(slices.Collect(maps.Keys(unreadable)))
	return unreadable[firstKey]
}
