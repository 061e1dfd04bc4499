package ack_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/internal/client/ack"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

// queue is a durable consumer on a real bus. It lets one message out at a time, so the order of deliveries is fixed.
type queue struct {
	*bustest.Bus
	t        *testing.T
	js       jetstream.JetStream
	consumer jetstream.Consumer
	// handled lists the deliveries, and reported what OnError heard.
	handled, reported []string
}

func start(t *testing.T, messages ...string) *queue {
	q := &queue{Bus: bustest.Start(t), t: t}
	q.connect()
	for _, message := range messages {
		_, err := q.js.Publish(q.Ctx, "work", []byte(message))
		bustest.Check(t, err)
	}
	return q
}

func (q *queue) connect() {
	var err error
	q.js, err = jetstream.New(q.Connect("test"))
	bustest.Check(q.t, err)
	stream, err := q.js.CreateStream(q.Ctx, jetstream.StreamConfig{Name: "WORK", Subjects: []string{"work"}})
	bustest.Check(q.t, err)
	q.consumer, err = stream.CreateConsumer(q.Ctx, jetstream.ConsumerConfig{Durable: "worker", MaxAckPending: 1, AckWait: time.Hour})
	bustest.Check(q.t, err)
}

// runUntil runs a loop, whose context ends as the message last is handed over.
func (q *queue) runUntil(last string, handle func(ctx context.Context, message string) error) {
	ctx, cancel := context.WithCancel(q.Ctx)
	defer cancel()
	loop := ack.Loop{
		Consumer: q.consumer,
		Handle: func(ctx context.Context, msg jetstream.Msg) error {
			message := string(msg.Data())
			q.handled = append(q.handled, message)
			if message == last {
				cancel()
			}
			return handle(ctx, message)
		},
		OnError: func(err error) { q.reported = append(q.reported, err.Error()) },
		Delay:   func(uint64, error) time.Duration { return time.Millisecond },
	}
	bustest.Check(q.t, loop.Run(ctx))
}

func (q *queue) wantHandled(want ...string) {
	q.t.Helper()
	if !slices.Equal(q.handled, want) {
		q.t.Errorf("handled %q, want %q; errors: %q", q.handled, want, q.reported)
	}
}

func succeed(context.Context, string) error { return nil }

func TestAFailedMessageComesAgainUntilItSucceeds(t *testing.T) {
	q := start(t, "flaky", "last")
	q.runUntil("last", func(context.Context, string) error {
		if len(q.handled) < 3 {
			return errors.New("the disk is full")
		}
		return nil
	})
	q.wantHandled("flaky", "flaky", "flaky", "last")
	if want := slices.Repeat([]string{"will retry a message on work: the disk is full"}, 2); !slices.Equal(q.reported, want) {
		t.Errorf("reported %q, want %q", q.reported, want)
	}
}

func TestPoisonAndPanicsDropOnlyTheirMessage(t *testing.T) {
	q := start(t, "poison", "panic", "last")
	q.runUntil("last", func(_ context.Context, message string) error {
		switch message {
		case "poison":
			return fmt.Errorf("%w: not JSON", ack.ErrPoison)
		case "panic":
			panic("out of range")
		}
		return nil
	})
	q.wantHandled("poison", "panic", "last")
	if len(q.reported) != 2 || !strings.Contains(q.reported[0], "not JSON") || !strings.Contains(q.reported[1], "out of range") {
		t.Errorf("reported %q, want the reason for each drop", q.reported)
	}
}

func TestWorkThatAShutdownCutsShortGoesToTheNextLoop(t *testing.T) {
	q := start(t, "cut", "last")
	q.runUntil("cut", func(ctx context.Context, _ string) error { return ctx.Err() })
	q.runUntil("last", succeed)
	q.wantHandled("cut", "cut", "last")
}

func TestWorkFinishedDuringAShutdownIsNotRepeatedAfterARestart(t *testing.T) {
	q := start(t, "finished", "last")
	q.runUntil("finished", succeed)
	q.Stop()
	q.Resume()
	q.connect()
	q.runUntil("last", succeed)
	q.wantHandled("finished", "last")
}

func TestAMessageIsNotAcknowledgedBeforeItsHandlerReturns(t *testing.T) {
	q := start(t, "only")
	// Info changes a consumer's cached state, which the loop reads, so the test has a handle of its own.
	observer, err := q.js.Consumer(q.Ctx, "WORK", "worker")
	bustest.Check(t, err)
	var unacknowledged []int
	observe := func() {
		info, err := observer.Info(q.Ctx)
		bustest.Check(t, err)
		unacknowledged = append(unacknowledged, info.NumAckPending)
	}
	q.runUntil("only", func(context.Context, string) error {
		observe()
		return nil
	})
	observe()
	if !slices.Equal(unacknowledged, []int{1, 0}) {
		t.Errorf("unacknowledged during and after the handler: %v, want 1 and 0", unacknowledged)
	}
}

func TestALostConnectionEndsTheLoopWithAnError(t *testing.T) {
	q := start(t, "only")
	loop := ack.Loop{
		Consumer: q.consumer,
		Handle: func(context.Context, jetstream.Msg) error {
			q.js.Conn().Close()
			return nil
		},
		OnError: func(err error) { q.reported = append(q.reported, err.Error()) },
	}
	err := loop.Run(q.Ctx)
	if err == nil || len(q.reported) != 1 || !strings.HasPrefix(q.reported[0], "acknowledging") {
		t.Errorf("Run returned %v and reported %q, want an error and the failed acknowledgement", err, q.reported)
	}
}
