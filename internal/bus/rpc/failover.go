package rpc

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/internal/client/retry"
)

// noServiceTimeout is how long a server that is cut off may say that no service runs, before its clients are moved. It is
// short because the same answer comes when the service really is not running.
const noServiceTimeout = 5 * time.Second

// throughFailover makes a call. For a caller that outlasts a failover, it repeats the call while the errors are those
// that the loss of a server causes. The time is counted from the first failure, since a call may have run for minutes.
func (c Caller) throughFailover(ctx context.Context, call func() error) error {
	if !c.outlastsFailover {
		return call()
	}
	var firstFailure time.Time
	return retry.Do(ctx, retry.Backoff(retry.ShortestDelay, 800*time.Millisecond), func() error {
		err := call()
		if firstFailure.IsZero() {
			firstFailure = time.Now()
		}
		if time.Since(firstFailure) < failoverTimeout(err) {
			return err
		}
		return backoff.Permanent(err)
	})
}

// failoverTimeout returns how long an error may last if the loss of a server is its cause.
func failoverTimeout(err error) time.Duration {
	switch {
	case errors.Is(err, nats.ErrDisconnected), errors.Is(err, ErrLost):
		return retry.Failover
	case errors.Is(err, nats.ErrNoResponders):
		return noServiceTimeout
	default:
		return 0
	}
}
