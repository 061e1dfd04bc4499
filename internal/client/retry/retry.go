// Package retry decides how long to wait after a failure, and repeats requests that may yet succeed.
package retry

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// The usual limits for [Backoff].
const (
	ShortestDelay = 100 * time.Millisecond
	LongestDelay  = 10 * time.Second
)

// Backoff returns delays whose limit starts at first and doubles up to longest.
// Each is between a quarter of its limit and all of it, so that a fleet does not return all at once.
func Backoff(first, longest time.Duration) backoff.BackOff {
	// The library wants the middle of the range, which is 5/8 of the limit, and the share of that by which a delay may differ.
	return &backoff.ExponentialBackOff{
		InitialInterval:     first * 5 / 8,
		MaxInterval:         longest * 5 / 8,
		RandomizationFactor: 0.6,
		Multiplier:          2,
	}
}

// Do repeats an operation until it succeeds, returns a [backoff.Permanent] error, or ctx ends.
// Unlike [backoff.Retry], it has no time limit unless it is given one, and always returns the operation's last error.
func Do(ctx context.Context, delays backoff.BackOff, operation func() error, options ...backoff.RetryOption) error {
	var last error
	attempt := func() (struct{}, error) {
		last = operation()
		return struct{}{}, last
	}
	defaults := []backoff.RetryOption{backoff.WithBackOff(delays), backoff.WithMaxElapsedTime(0)}
	// If ctx has ended, the library's error would hide why the operation was failing.
	_, _ = backoff.Retry(ctx, attempt, append(defaults, options...)...)
	if permanent, ok := errors.AsType[*backoff.PermanentError](last); ok {
		return permanent.Err
	}
	return last
}

// Delay is the usual wait after a number of failures in a row. It is for a loop that other events wake too.
func Delay(failures int) time.Duration {
	// The shift is bounded so that it cannot overflow.
	doublings := min(failures, 10)
	limit := min(ShortestDelay<<doublings, LongestDelay)
	return Backoff(limit, limit).NextBackOff()
}

// Pause waits out the [Delay] after some failures, and reports whether ctx
// still allows another try.
func Pause(ctx context.Context, failures int) bool {
	timer := time.NewTimer(Delay(failures))
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return false
	case <-timer.C:
		return true
	}
}
