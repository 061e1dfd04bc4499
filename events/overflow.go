package events

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/internal/client/blob"
)

// Report returns the whole report that a [TypeReportStored] event holds or
// points to. The error wraps [ErrPermanent] if it is malformed or has expired.
func (c *Client) Report(ctx context.Context, e Event) (Report, error) {
	report, err := c.ShortReport(ctx, e)
	if err != nil || report.ResourceList == nil {
		return report, err
	}
	whole, err := c.withListedResources(ctx, report)
	if err != nil {
		return Report{}, fetchError(report, err)
	}
	return whole, nil
}

// ShortReport is like [Client.Report], but may leave out the resources to which nothing happened: see [Report.ResourceList].
// It is much quicker, and is enough for a program that looks only at changes, failures, counts and logs.
func (c *Client) ShortReport(ctx context.Context, e Event) (Report, error) {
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
	if err != nil {
		return Report{}, fetchError(report, err)
	}
	report = Report{}
	if err := json.Unmarshal(whole, &report); err != nil {
		return Report{}, fmt.Errorf("%w: %w", ErrPermanent, err)
	}
	return report, nil
}

// fetchError names the run whose report could not be fetched, and says whether another try could help.
func fetchError(report Report, err error) error {
	if errors.Is(err, blob.ErrNotFound) || errors.Is(err, blob.ErrCorrupt) {
		err = fmt.Errorf("%w: %w", ErrPermanent, err)
	}
	return fmt.Errorf("fetching the report of run %s: %w", report.RunID, err)
}

func (c *Client) overflow(ctx context.Context, digest string) ([]byte, error) {
	kv, err := c.reportsBucket(ctx)
	if err != nil {
		return nil, err
	}
	return blob.NewStore(kv).Get(ctx, digest)
}

func (c *Client) reportsBucket(ctx context.Context) (jetstream.KeyValue, error) {
	js, err := c.jetStream()
	if err != nil {
		return nil, err
	}
	return js.KeyValue(ctx, blob.ReportsBucket)
}
