package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/retry"
)

// How long a run retries a call that fails.
const (
	// requestedRetryTimeout covers the restart of a compiler or of a NATS server. It is long, since a requested run may not use the
	// cached catalog.
	requestedRetryTimeout = 5 * time.Minute
	scheduledRetryTimeout = 30 * time.Second
	onceRetryTimeout      = 15 * time.Second
	// contentRetryTimeout covers a failover. It is spent once in a run, and not for each file.
	contentRetryTimeout = 30 * time.Second
)

// unavailableError is the error of a call that ran out of retries without being answered or refused.
type unavailableError struct{ error }

func (e unavailableError) Unwrap() error { return e.error }

func isUnavailable(err error) bool {
	_, unavailable := errors.AsType[unavailableError](err)
	return unavailable
}

// retry repeats a call until it succeeds, is refused, or has been failing for longer than retryTimeout.
func (n *node) retry(ctx context.Context, retryTimeout time.Duration, call func() error) error {
	delays := &limitedBackOff{BackOff: retry.Backoff(200*time.Millisecond, 3200*time.Millisecond), limit: retryTimeout}
	attempt := func() (struct{}, error) {
		err := call()
		if rpc.IsRefusal(err) || ctx.Err() != nil {
			return struct{}{}, backoff.Permanent(err)
		}
		return struct{}{}, err
	}
	// Zero turns off the library's own limit on the time, since delays has one.
	_, err := backoff.Retry(ctx, attempt, backoff.WithBackOff(delays), backoff.WithMaxElapsedTime(0))
	if err == nil || rpc.IsRefusal(err) || ctx.Err() != nil {
		return err
	}
	return unavailableError{n.explain(err)}
}

// limitedBackOff stops some time after the first failure, with a last try at that moment.
// The library's own limit counts from the first try, so a slow compile that fails would never be repeated.
type limitedBackOff struct {
	backoff.BackOff
	limit    time.Duration
	deadline time.Time
}

func (b *limitedBackOff) NextBackOff() time.Duration {
	if b.deadline.IsZero() {
		b.deadline = time.Now().Add(b.limit)
	}
	left := time.Until(b.deadline)
	if left <= 0 {
		return backoff.Stop
	}
	return min(b.BackOff.NextBackOff(), left)
}

// explain rewords the failure of a call for the person who runs the node.
func (n *node) explain(err error) error {
	if errors.Is(err, nats.ErrNoResponders) {
		return fmt.Errorf("no service on the bus answers (%w)", err)
	}
	if n.cfg.Conn.IsConnected() {
		return err
	}
	if n.cfg.WhyAway != nil {
		if why := n.cfg.WhyAway(); why != nil {
			return why
		}
	}
	return unreachable(err)
}

func unreachable(cause error) error { return fmt.Errorf("the server cannot be reached (%w)", cause) }
