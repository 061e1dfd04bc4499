// Package ack reads a durable JetStream consumer. It acknowledges a message after its handler has succeeded, tells the
// server that long work is still in progress, delays retries, and drops a message that can never be processed.
package ack

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// ErrPoison marks a handler's error as one that no retry can cure.
var ErrPoison = errors.New("cannot be processed")

const (
	shortestRetryDelay = 250 * time.Millisecond
	longestRetryDelay  = time.Minute
	// pullExpiry is about how long it takes to notice that the server which had a pull is gone.
	pullExpiry = 10 * time.Second
)

// Loop hands each message of a consumer to a handler, one at a time.
type Loop struct {
	Consumer jetstream.Consumer
	// Handle processes a message. An error that wraps ErrPoison, or a panic,
	// drops the message; any other error has it delivered again later.
	Handle func(ctx context.Context, msg jetstream.Msg) error
	// OnError hears of each message that is dropped or put back.
	OnError func(error)
	// Delay, if set, says how long a message that failed waits for its next delivery. It is given the number of deliveries
	// so far, and the handler's error.
	Delay func(deliveries uint64, cause error) time.Duration
}

// Run reads until ctx ends, when it returns nil, or until the consumer or the
// connection is gone for good.
func (l Loop) Run(ctx context.Context) error {
	// A message fetched ahead would time out behind a slow handler.
	messages, err := l.Consumer.Messages(jetstream.PullMaxMessages(1), jetstream.PullExpiry(pullExpiry))
	if err != nil {
		return err
	}
	defer messages.Stop()
	// The context is checked before each pull. A message that was pulled and not handled would be delivered again only
	// after its time-out.
	for ctx.Err() == nil {
		msg, err := messages.Next(jetstream.NextContext(ctx))
		switch {
		case err == nil:
			l.settle(ctx, msg)
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, jetstream.ErrNoHeartbeat):
			l.OnError(err)
		default:
			return err
		}
	}
	return nil
}

func (l Loop) settle(ctx context.Context, msg jetstream.Msg) {
	err := l.handle(ctx, msg)
	switch {
	case err == nil:
		// Wait for the server, so that a program that exits next is not sent the message again.
		confirm, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		err = msg.DoubleAck(confirm)
	case errors.Is(err, ErrPoison):
		l.OnError(fmt.Errorf("dropped a message on %s: %w", msg.Subject(), err))
		err = msg.TermWithReason(ErrPoison.Error())
	default:
		l.OnError(fmt.Errorf("will retry a message on %s: %w", msg.Subject(), err))
		err = msg.NakWithDelay(l.retryDelay(msg, err))
	}
	if err != nil {
		l.OnError(fmt.Errorf("acknowledging a message on %s: %w", msg.Subject(), err))
	}
}

func (l Loop) handle(ctx context.Context, msg jetstream.Msg) (err error) {
	done := make(chan struct{})
	defer close(done)
	// The server is told of the work three times within its time-out, so that it does not deliver the message again.
	interval := l.Consumer.CachedInfo().Config.AckWait / 3
	go keepAlive(msg, interval, done)
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: the handler panicked: %v", ErrPoison, cause)
		}
	}()
	return l.Handle(ctx, msg)
}

func keepAlive(msg jetstream.Msg, every time.Duration, done <-chan struct{}) {
	tick := time.NewTicker(max(every, time.Millisecond))
	defer tick.Stop()
	for {
		select {
		case <-done:
			return
		case <-tick.C:
			// If this fails, the worst result is that the message is delivered twice.
			_ = msg.InProgress()
		}
	}
}

func (l Loop) retryDelay(msg jetstream.Msg, cause error) time.Duration {
	meta, err := msg.Metadata()
	if err != nil {
		return longestRetryDelay
	}
	if l.Delay != nil {
		return l.Delay(meta.NumDelivered, cause)
	}
	// The shift is bounded so that it cannot overflow.
	doublings := min(meta.NumDelivered-1, 10)
	return min(shortestRetryDelay<<doublings, longestRetryDelay)
}
