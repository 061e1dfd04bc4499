package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/internal/client/scan"
)

// AuditStores has the bus read every message of every store, and notes the messages that the bus cannot read. nats-server
// still counts such a message, and passes over it in silence, so nothing else shows it until the message is needed.
func (s *Stores) AuditStores(ctx context.Context) error {
	rows, err := s.guard.checkpointRows(ctx)
	if err != nil {
		return err
	}
	var failures []error
	for _, row := range rows {
		if err := s.guard.audit(ctx, row.Key); err != nil {
			failures = append(failures, fmt.Errorf("reading the stream %s: %w", row.Key, err))
		}
	}
	return errors.Join(failures...)
}

func (g *guard) audit(ctx context.Context, name string) error {
	stream, err := g.Stream(ctx, name)
	// The service that owns a missing stream finds that out.
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	switch info := stream.CachedInfo(); {
	case info.State.Msgs == 0:
	case isBucket(info.Config):
		return g.auditBucket(ctx, stream, name)
	case isLog(info.Config):
		return g.auditLog(ctx, stream, name)
	}
	return nil
}

// auditBucket notes each key that the bus lists but cannot read.
func (g *guard) auditBucket(ctx context.Context, stream jetstream.Stream, name string) error {
	info, err := listSubjects(ctx, stream, ">")
	if err != nil {
		return err
	}
	unseen := info.State.Subjects
	noteSeen := func(msg jetstream.Msg, _ *jetstream.MsgMetadata) error {
		delete(unseen, msg.Subject())
		return nil
	}
	err = scan.Stream(ctx, stream, jetstream.ConsumerConfig{HeadersOnly: true}, info.State.LastSeq, noteSeen)
	if err != nil {
		return err
	}
	for _, subject := range slices.Sorted(maps.Keys(unseen)) {
		_, err := lastOfKey(ctx, g, name, strings.TrimPrefix(subject, keyPrefix(name)))
		if row, isUnreadable := errors.AsType[*UnreadableError](err); isUnreadable {
			err = g.noteUnreadable(ctx, name, row)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// auditLog reads a stream in order. If the bus skips a message that the stream should still have, it records a loss.
func (g *guard) auditLog(ctx context.Context, stream jetstream.Stream, name string) error {
	state := stream.CachedInfo().State
	next := state.FirstSeq
	skipped := uint64(0)
	noteSkipped := func(_ jetstream.Msg, meta *jetstream.MsgMetadata) error {
		if meta.Sequence.Stream > next {
			skipped = meta.Sequence.Stream - 1
		}
		next = meta.Sequence.Stream + 1
		return nil
	}
	err := scan.Stream(ctx, stream, jetstream.ConsumerConfig{HeadersOnly: true}, state.LastSeq, noteSkipped)
	if err != nil {
		return err
	}
	if next <= state.LastSeq {
		skipped = state.LastSeq
	}
	if skipped == 0 {
		return nil
	}
	// The consumer may have been on a replica that is behind, and the message may have grown too old meanwhile.
	if _, err := stream.GetMsg(ctx, skipped); !errors.Is(err, jetstream.ErrMsgNotFound) {
		return err
	}
	info, err := streamInfo(ctx, g.Conn(), name, "")
	if err != nil || skipped < info.State.FirstSeq {
		return err
	}
	_, err = g.checkpoints.Update(ctx, name, func(cp *checkpoint, _ bool) (bool, error) {
		if skipped <= cp.LastSkipped {
			return false, nil
		}
		cp.LastSkipped = skipped
		cp.noteLoss(fmt.Sprintf("its entry %d cannot be read", skipped))
		return true, nil
	})
	return err
}
