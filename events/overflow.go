package events

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/bunraku-project/bunraku/internal/client/blob"
)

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
