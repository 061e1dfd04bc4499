package store

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/internal/client/retry"
)

// maxUnreadable bounds the rows that a checkpoint names.
const maxUnreadable = 1000

// guardedStore compares one stream with its [checkpoint]. A nil pointer is a stream that is not guarded, and its
// methods then find nothing wrong.
type guardedStore struct {
	guard  *guard
	config jetstream.StreamConfig
	// lock is held during a check. It is a channel, so that a caller can stop waiting when its context ends.
	lock chan struct{}
	// known is the checkpoint as of the last check. reconnects is how often the connection had reconnected before that
	// check.
	known      atomic.Pointer[checkpoint]
	reconnects atomic.Uint64
}

// check records any loss in the checkpoint, and otherwise brings the checkpoint up to date. It creates a stream that is missing.
func (s *guardedStore) check(ctx context.Context) error {
	return s.checkUnless(ctx, func() bool { return false })
}

// checkUnless is check, but does nothing if isUnneeded holds once it has the lock. So one check serves all the callers
// that waited for it.
func (s *guardedStore) checkUnless(ctx context.Context, isUnneeded func() bool) error {
	select {
	case s.lock <- struct{}{}:
		defer func() { <-s.lock }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if isUnneeded() {
		return nil
	}
	reconnects := s.guard.Conn().Stats().Reconnects
	for {
		isDone, err := s.compare(ctx)
		if err != nil {
			return fmt.Errorf("checking the stream %s: %w", s.config.Name, err)
		}
		if isDone {
			s.reconnects.Store(reconnects)
			return nil
		}
	}
}

// compare compares the stream with its checkpoint once, and stores the result. It reports false if it must be called
// again, because it created the stream or another instance changed the checkpoint.
func (s *guardedStore) compare(ctx context.Context) (isDone bool, err error) {
	// The checkpoint is read first, so that it cannot be newer than the state.
	cp, revision, err := s.guard.checkpoints.Get(ctx, s.config.Name)
	if err != nil {
		return false, err
	}
	info, err := streamInfo(ctx, s.guard.Conn(), s.config.Name, "")
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return false, s.create(ctx, revision)
	}
	if err != nil {
		return false, err
	}
	loss := cp.findLoss(info)
	if loss != "" {
		if err := confirmLoss(ctx, s.guard.Conn(), cp, info); err != nil {
			return false, err
		}
		cp.noteLoss(loss)
	}
	hasAdvanced := cp.advance(info)
	hasMended := s.forgetMendedRows(ctx, &cp)
	if revision == 0 || loss != "" || hasAdvanced || hasMended {
		swapped, err := s.guard.checkpoints.Swap(ctx, s.config.Name, cp, revision)
		// If the write fails, as on a full disk, the old checkpoint is still valid. Only a loss must be stored.
		if err != nil && loss != "" {
			return false, err
		}
		if err == nil && !swapped {
			return false, nil
		}
	}
	s.remember(cp)
	return true, nil
}

// create makes the stream. If it has a checkpoint, it existed before, and the loss is stored first.
func (s *guardedStore) create(ctx context.Context, revision uint64) error {
	if revision > 0 {
		if err := confirmAbsence(ctx, s.guard, s.config.Name); err != nil {
			return err
		}
		next := checkpoint{}
		// nats-server may find some of the old files again, so this counts as loss even if the store was last seen
		// empty.
		next.noteLoss("the bus could not recover it, or it was removed")
		swapped, err := s.guard.checkpoints.Swap(ctx, s.config.Name, next, revision)
		if err != nil || !swapped {
			return err
		}
	}
	return retry.JetStream(ctx, func(ctx context.Context) error {
		_, err := createStream(ctx, s.guard, s.config)
		return err
	})
}

func (s *guardedStore) remember(cp checkpoint) {
	before := s.known.Swap(&cp)
	isNewLoss := before == nil || before.LossID != cp.LossID
	if isNewLoss && cp.Loss != "" {
		s.guard.log.Error().Msg(cp.lossError(s.config.Name).Error())
	}
}

// checkIfReconnected checks a store before its first use on a new connection, since the bus may have restarted.
func (s *guardedStore) checkIfReconnected(ctx context.Context) error {
	isChecked := func() bool { return s.reconnects.Load() == s.guard.Conn().Stats().Reconnects }
	if s == nil || isChecked() {
		return nil
	}
	return s.checkUnless(ctx, isChecked)
}

// whole returns a [LossError] if the store has lost data. As long as no loss is known, the call costs no round trip.
func (s *guardedStore) whole(ctx context.Context) error {
	if s == nil {
		return nil
	}
	if err := s.checkIfReconnected(ctx); err != nil {
		return err
	}
	if s.known.Load().Loss == "" {
		return nil
	}
	return s.wholeNow(ctx)
}

// wholeNow is [guardedStore.whole] after a fresh check.
func (s *guardedStore) wholeNow(ctx context.Context) error {
	if s == nil {
		return nil
	}
	if isSound, err := s.isStillSound(ctx); isSound || err != nil {
		return err
	}
	if err := s.check(ctx); err != nil {
		return err
	}
	return s.known.Load().lossError(s.config.Name)
}

// isStillSound reports whether a check would have nothing to note but new writes.
// Unlike a check it only reads, so that a full disk does not hold it up.
func (s *guardedStore) isStillSound(ctx context.Context) (bool, error) {
	// The checkpoint is read first, so that it cannot be newer than the state.
	stored, revision, err := s.guard.checkpoints.Get(ctx, s.config.Name)
	if err != nil {
		return false, fmt.Errorf("checking the stream %s: %w", s.config.Name, err)
	}
	known := s.known.Load()
	if revision == 0 || stored.isDamaged() || known.isDamaged() || stored.LossID != known.LossID {
		return false, nil
	}
	info, err := streamInfo(ctx, s.guard.Conn(), s.config.Name, "")
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("checking the stream %s: %w", s.config.Name, err)
	}
	return stored.findLoss(info) == "", nil
}

// lastLoss returns the ID of the last loss that was found, or "".
func (s *guardedStore) lastLoss() string {
	if s == nil {
		return ""
	}
	return s.known.Load().LossID
}

// checkpointWrite returns once the checkpoint includes a revision. A failure is only logged, since the write itself
// has succeeded.
func (s *guardedStore) checkpointWrite(ctx context.Context, revision uint64) {
	if s == nil {
		return
	}
	err := s.checkUnless(ctx, func() bool { return s.known.Load().LastSequence >= revision })
	if err != nil {
		s.guard.log.Debug().Err(err).Msg("could not bring a store's checkpoint up to date after a write")
	}
}

// expectPurge notes in the checkpoint that a purge is coming, so that the lower count is not taken for loss.
func (s *guardedStore) expectPurge(ctx context.Context) error {
	_, err := s.guard.checkpoints.Update(ctx, s.config.Name, func(cp *checkpoint, _ bool) (bool, error) {
		if cp.Count == 0 && time.Until(cp.PurgeEnds) > purgeTime {
			return false, nil
		}
		cp.Count = 0
		cp.PurgeEnds = time.Now().Add(2 * purgeTime)
		return true, nil
	})
	return err
}

// noteUnreadable puts a row in the checkpoint, from where it reaches the health check and the alert.
func (s *guardedStore) noteUnreadable(ctx context.Context, row *UnreadableError) {
	if s == nil {
		return
	}
	if err := s.guard.noteUnreadable(ctx, s.config.Name, row); err != nil {
		s.guard.log.Warn().Err(err).Msg("could not note a row that cannot be read")
	}
}

func (g *guard) noteUnreadable(ctx context.Context, stream string, row *UnreadableError) error {
	_, err := g.checkpoints.Update(ctx, stream, func(cp *checkpoint, _ bool) (bool, error) {
		revision, isKnown := cp.Unreadable[row.Key]
		isNoted := isKnown && revision == row.revision
		if isNoted || len(cp.Unreadable) >= maxUnreadable {
			return false, nil
		}
		if cp.Unreadable == nil {
			cp.Unreadable = map[string]uint64{}
		}
		cp.Unreadable[row.Key] = row.revision
		g.log.Error().Msg(row.Error())
		return true, nil
	})
	return err
}

// forgetMendedRows takes out of a checkpoint the rows that have been written again or removed, and reports whether there were any.
func (s *guardedStore) forgetMendedRows(ctx context.Context, cp *checkpoint) bool {
	before := len(cp.Unreadable)
	for key, revision := range cp.Unreadable {
		if s.guard.isMended(ctx, s.config.Name, key, revision) {
			delete(cp.Unreadable, key)
		}
	}
	return len(cp.Unreadable) < before
}

func (g *guard) isMended(ctx context.Context, stream, key string, revision uint64) bool {
	msg, err := lastOfKey(ctx, g, stream, key)
	return err == nil && (msg == nil || msg.Sequence != revision)
}
