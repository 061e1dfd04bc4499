package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/client/retry"
)

// recordBatch is the most events that a follower of the record is handed at once.
const recordBatch = 128

// Recorded is an event from the record. Place is its sequence number in the stream, and Stored is when it was stored.
type Recorded struct {
	events.Event
	Place  uint64
	Stored time.Time
}

// FollowRecord passes to handle the events of some types whose sequence number is greater than after, until ctx ends.
// They come in order, in batches of as many as are waiting. If handle fails, it gets the same events again.
//
// It creates no durable consumer, which an operator could name, so the caller must store its own position.
func (s *Service) FollowRecord(ctx context.Context, after uint64, types []events.Type, handle func(context.Context, []Recorded) error) {
	var subjects []string
	for _, t := range types {
		subjects = append(subjects, events.RecordSubject(t, ">"))
	}
	delays := retry.Backoff(retry.ShortestDelay, retry.LongestDelay)
	hasWarned := false
	take := func(batch []Recorded) error {
		if err := handle(ctx, batch); err != nil {
			return err
		}
		after = batch[len(batch)-1].Place
		hasWarned = false
		delays.Reset()
		return nil
	}
	warnOnce := func(err error, _ time.Duration) {
		if !hasWarned {
			s.Log.Warn().Err(err).Msg("cannot follow the record; will keep trying")
		}
		hasWarned = true
	}
	read := func() error { return s.readRecord(ctx, after, subjects, take) }
	// This returns only when ctx ends.
	_ = retry.Do(ctx, delays, read, backoff.WithNotify(warnOnce))
}

// readRecord reads the record through one consumer, until ctx ends or something fails.
func (s *Service) readRecord(ctx context.Context, after uint64, subjects []string, handle func([]Recorded) error) error {
	consumer, err := s.JetStream.OrderedConsumer(ctx, events.StreamRecord, jetstream.OrderedConsumerConfig{
		FilterSubjects:    subjects,
		DeliverPolicy:     jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:       after + 1,
		InactiveThreshold: time.Minute,
		MaxResetAttempts:  1,
	})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages(jetstream.PullMaxMessages(recordBatch), jetstream.PullExpiry(10*time.Second))
	if err != nil {
		return err
	}
	defer messages.Stop()
	batch := []Recorded{}
	for {
		msg, err := messages.Next(jetstream.NextContext(ctx))
		if err != nil {
			return err
		}
		meta, err := msg.Metadata()
		if err != nil {
			return err
		}
		if e, err := events.DecodeMessage(msg.Subject(), msg.Data()); err != nil {
			s.Log.Warn().Err(err).Str("subject", msg.Subject()).Msg("passed over a malformed event on the record")
		} else {
			batch = append(batch, Recorded{Event: e, Place: meta.Sequence.Stream, Stored: meta.Timestamp})
		}
		isAtEnd := len(batch) > 0 && meta.NumPending == 0
		if len(batch) == recordBatch || isAtEnd {
			if err := handle(batch); err != nil {
				return err
			}
			batch = nil
		}
	}
}

// LastPlace returns the sequence number of the last event on the record that has one of the given types, or 0 if there is none.
func LastPlace(ctx context.Context, record jetstream.Stream, types []events.Type) (end uint64, err error) {
	for _, t := range types {
		last, err := lastSequenceOf(ctx, record, events.RecordSubject(t, ">"))
		if err != nil {
			return 0, err
		}
		end = max(end, last)
	}
	return end, nil
}

func lastSequenceOf(ctx context.Context, record jetstream.Stream, subject string) (place uint64, err error) {
	last, err := record.GetLastMsgForSubject(ctx, subject)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	return last.Sequence, nil
}

// RecordOnce puts an event on the record, unless an event with its ID is there with a sequence number greater than
// after. [Service.Record] drops a duplicate only within two minutes, but RecordOnce always does. It searches the
// subject, and then writes on condition that nothing has been added to the subject since.
func (s *Service) RecordOnce(ctx context.Context, record jetstream.Stream, e events.Event, after uint64) error {
	msg, err := e.Message(events.RecordSubject(e.Type, cmp.Or(e.Node, events.Fleet)))
	if err != nil {
		return err
	}
	for {
		last, err := lastSequenceOf(ctx, record, msg.Subject)
		if err != nil {
			return err
		}
		for after < last {
			next, err := record.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(msg.Subject))
			if err != nil {
				return err
			}
			if found, err := events.Decode(next.Data); err == nil && found.ID == e.ID {
				return nil
			}
			after = next.Sequence
		}
		err = retry.JetStream(ctx, func(ctx context.Context) error {
			_, err := s.JetStream.PublishMsg(ctx, msg, jetstream.WithExpectLastSequencePerSubject(last))
			return err
		})
		if err == nil {
			s.meters.recorded.WithLabelValues(e.Type.Name()).Inc()
			return nil
		}
		if !isWrongLastSequence(err) {
			return fmt.Errorf("recording %s: %w", e.Type.Name(), err)
		}
	}
}

// isWrongLastSequence reports whether a write was refused because another writer had added to its subject.
func isWrongLastSequence(err error) bool {
	api, ok := errors.AsType[*jetstream.APIError](err)
	if !ok {
		return false
	}
	return api.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence ||
		api.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequenceConstant
}
