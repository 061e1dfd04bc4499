package events

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/internal/client/ack"
)

// ErrPermanent marks a handler's error as final. If the error wraps it, the event or report is dropped rather than tried again.
var ErrPermanent = ack.ErrPoison

// Consumer describes a durable reader of the record.
type Consumer struct {
	// Name is the key under which the server stores the reader's position. Programs that use the same name share the work, and must have
	// the same filter and credentials of the same name.
	Name string
	// Filter may differ from one start to the next. The new filter then applies from where the reader had got to.
	Filter Filter
	// Since is where a consumer with a new name starts: by default, at the oldest event that is kept. To replay, use another name, or
	// [Client.DeleteConsumer] first.
	Since time.Time
}

// Consume hands recorded events to handle, one at a time, until ctx ends; it then returns nil.
//
// Each event comes at least once, so handle must be idempotent. After an error the event
// comes again, with a growing delay and perhaps after later ones, unless the error wraps
// [ErrPermanent]. A panic counts as permanent.
func (c *Client) Consume(ctx context.Context, consumer Consumer, handle func(context.Context, Event) error) error {
	durable, err := c.openConsumer(ctx, consumer)
	if err != nil {
		return fmt.Errorf("opening the consumer %q: %w", consumer.Name, err)
	}
	handleMessage := func(ctx context.Context, msg jetstream.Msg) error {
		e, err := DecodeMessage(msg.Subject(), msg.Data())
		if err != nil {
			return fmt.Errorf("%w: %w", ErrPermanent, err)
		}
		if !consumer.Filter.Match(e) {
			return nil
		}
		return handle(ctx, e)
	}
	loop := ack.Loop{Consumer: durable, OnError: c.warn, Handle: handleMessage}
	return loop.Run(ctx)
}

// ConsumeReports is like [Client.Consume], for whole reports of any size. The filter's
// Types and ResourceTypes must be empty.
func (c *Client) ConsumeReports(ctx context.Context, consumer Consumer, handle func(context.Context, Report) error) error {
	if len(consumer.Filter.Types)+len(consumer.Filter.ResourceTypes) > 0 {
		return errors.New("reports are not filtered by type")
	}
	consumer.Filter.Types = []Type{TypeReportStored}
	return c.Consume(ctx, consumer, func(ctx context.Context, e Event) error {
		report, err := c.Report(ctx, e)
		if err != nil {
			return err
		}
		return handle(ctx, report)
	})
}

func (c *Client) openConsumer(ctx context.Context, consumer Consumer) (jetstream.Consumer, error) {
	if consumer.Name == "" {
		return nil, errors.New("it needs a name")
	}
	if err := consumer.Filter.check(); err != nil {
		return nil, err
	}
	for _, t := range consumer.Filter.Types {
		if t.known() && !t.Recorded() {
			return nil, fmt.Errorf("%s is not kept on the record", t.Name())
		}
	}
	js, err := c.jetStream()
	if err != nil {
		return nil, err
	}
	config := startingAt(consumer.Since, consumer.Filter.recordSubjects())
	config.Durable = consumer.Name
	config.AckPolicy = jetstream.AckExplicitPolicy
	// This is tried twice, since another instance may create the consumer meanwhile, with a different starting point.
	for tries := 1; ; tries++ {
		existing, err := js.Consumer(ctx, StreamRecord, consumer.Name)
		if err == nil {
			kept := existing.CachedInfo().Config
			kept.FilterSubject = ""
			kept.FilterSubjects = config.FilterSubjects
			return js.UpdateConsumer(ctx, StreamRecord, kept)
		}
		if !errors.Is(err, jetstream.ErrConsumerNotFound) {
			return nil, err
		}
		created, err := js.CreateConsumer(ctx, StreamRecord, config)
		if !errors.Is(err, jetstream.ErrConsumerExists) || tries == 2 {
			return created, err
		}
	}
}

// DeleteConsumer has the server forget a consumer's place, if it knows the name.
func (c *Client) DeleteConsumer(ctx context.Context, name string) error {
	js, err := c.jetStream()
	if err == nil {
		err = js.DeleteConsumer(ctx, StreamRecord, name)
	}
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		return nil
	}
	return err
}
