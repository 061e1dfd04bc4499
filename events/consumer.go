package events

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/internal/bus/ack"
	"github.com/bunraku-project/bunraku/internal/bus/blob"
)

// ErrPermanent is what a [ReportHandler]'s error wraps to have the report
// dropped rather than tried again.
var ErrPermanent = ack.ErrPoison

// ReportHandler processes reports.
type ReportHandler interface {
	// HandleReport is called at least once for each report, so it must be
	// idempotent. After an error the report comes again, with a growing delay and
	// perhaps after later ones, unless the error wraps [ErrPermanent]. A panic
	// counts as permanent.
	HandleReport(ctx context.Context, report Report) error
}

// ReportHandlerFunc makes a function a [ReportHandler].
type ReportHandlerFunc func(ctx context.Context, report Report) error

// HandleReport calls f.
func (f ReportHandlerFunc) HandleReport(ctx context.Context, report Report) error {
	return f(ctx, report)
}

// ReportConsumer describes a durable reader of reports.
type ReportConsumer struct {
	// Name is what the server remembers the reader's position under. A new name
	// starts at the oldest report that is kept. Programs that use the same name
	// share the work, and must have credentials of the same name.
	Name    string
	Handler ReportHandler
}

// ConsumeReports hands reports to the consumer's handler, one at a time, until
// ctx ends; it then returns nil.
func (c *Client) ConsumeReports(ctx context.Context, consumer ReportConsumer) error {
	if consumer.Name == "" || consumer.Handler == nil {
		return errors.New("a report consumer needs a name and a handler")
	}
	js, err := c.jetStream()
	if err != nil {
		return err
	}
	durable, err := js.CreateOrUpdateConsumer(ctx, StreamRecord, jetstream.ConsumerConfig{
		Durable:       consumer.Name,
		FilterSubject: RecordSubject(TypeReportStored, ">"),
		AckPolicy:     jetstream.AckExplicitPolicy,
	})
	if err != nil {
		return fmt.Errorf("creating the report consumer %q: %w", consumer.Name, err)
	}
	handle := func(ctx context.Context, msg jetstream.Msg) error {
		e, err := DecodeMessage(msg.Subject(), msg.Data())
		if err != nil {
			return fmt.Errorf("%w: %w", ErrPermanent, err)
		}
		report, err := c.Report(ctx, e)
		if err != nil {
			return err
		}
		return consumer.Handler.HandleReport(ctx, report)
	}
	return ack.Loop{Consumer: durable, Handle: handle, OnError: c.warn}.Run(ctx)
}

// Report returns the whole report that a [TypeReportStored] event holds or
// points to. The error wraps [ErrPermanent] if it is malformed or has expired.
func (c *Client) Report(ctx context.Context, e Event) (Report, error) {
	var report Report
	if e.Type != TypeReportStored {
		return report, fmt.Errorf("%w: a %.100q event holds no report", ErrPermanent, e.Type)
	}
	if err := e.DataAs(&report); err != nil {
		return Report{}, fmt.Errorf("%w: %w", ErrPermanent, err)
	}
	if report.Overflow == nil {
		return report, nil
	}
	whole, err := c.overflow(ctx, report.Overflow.SHA256)
	if errors.Is(err, blob.ErrNotFound) || errors.Is(err, blob.ErrCorrupt) {
		err = fmt.Errorf("%w: %w", ErrPermanent, err)
	}
	if err != nil {
		return Report{}, fmt.Errorf("fetching the report of run %s: %w", report.RunID, err)
	}
	report = Report{}
	if err := json.Unmarshal(whole, &report); err != nil {
		return Report{}, fmt.Errorf("%w: %w", ErrPermanent, err)
	}
	return report, nil
}

func (c *Client) overflow(ctx context.Context, digest string) ([]byte, error) {
	js, err := c.jetStream()
	if err != nil {
		return nil, err
	}
	kv, err := js.KeyValue(ctx, blob.ReportsBucket)
	if err != nil {
		return nil, err
	}
	return blob.NewStore(kv).Get(ctx, digest)
}
