package events

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/internal/bus/ack"
	"github.com/bunraku-project/bunraku/internal/bus/blob"
)

var (
	// ErrRefused is wrapped by the error for a run request that was not accepted.
	ErrRefused = errors.New("the run request was refused")
	// ErrPermanent is what a [ReportHandler]'s error wraps to have the report
	// dropped rather than tried again.
	ErrPermanent = ack.ErrPoison
)

// Client lets a program watch runs, request them and consume their reports. It
// is safe for concurrent use once its fields are set.
type Client struct {
	// Source is the source of the events that the client sends.
	Source string
	// OnError hears of trouble that the client deals with by itself: a malformed
	// message that it drops, or a report that it will try again. By default
	// nobody does.
	OnError func(error)

	conn *nats.Conn
}

// NewClient returns a client on a connection, which remains the caller's to close.
func NewClient(conn *nats.Conn) *Client {
	return &Client{Source: "/bunraku/client", conn: conn}
}

func (c *Client) warn(err error) {
	if c.OnError != nil {
		c.OnError(err)
	}
}

// RequestRun asks for runs, and returns once the request is stored. It does not
// wait for them: their events carry the job's ID.
func (c *Client) RequestRun(ctx context.Context, request RunRequest) (JobAccepted, error) {
	var job JobAccepted
	e, err := New(TypeRunRequested, c.Source, request)
	if err != nil {
		return job, err
	}
	msg, err := e.Message(SubjectRequestRun)
	if err != nil {
		return job, err
	}
	if msg, err = c.conn.RequestMsgWithContext(ctx, msg); err != nil {
		return job, fmt.Errorf("asking the dispatcher for a run: %w", err)
	}
	reply, err := Decode(msg.Data)
	if err != nil {
		return job, fmt.Errorf("the dispatcher's reply: %w", err)
	}
	if reply.Type == TypeJobAccepted {
		err = reply.DataAs(&job)
		return job, err
	}
	var refusal JobRefused
	if err := reply.DataAs(&refusal); err != nil {
		return job, err
	}
	return job, fmt.Errorf("%w: %s", ErrRefused, refusal.Reason)
}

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
	// share the work.
	Name    string
	Handler ReportHandler
}

// ConsumeReports hands reports to the consumer's handler, one at a time, until
// ctx ends; it then returns nil.
func (c *Client) ConsumeReports(ctx context.Context, consumer ReportConsumer) error {
	if consumer.Name == "" || consumer.Handler == nil {
		return errors.New("a report consumer needs a name and a handler")
	}
	js, err := jetstream.New(c.conn)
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
	handle := func(ctx context.Context, subject string, body []byte) error {
		e, err := DecodeMessage(subject, body)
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
	js, err := jetstream.New(c.conn)
	if err != nil {
		return nil, err
	}
	kv, err := js.KeyValue(ctx, blob.ReportsBucket)
	if err != nil {
		return nil, err
	}
	return blob.NewStore(kv).Get(ctx, digest)
}
