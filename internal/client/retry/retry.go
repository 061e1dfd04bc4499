// Package retry decides how long to wait after a failure, and repeats requests that may yet succeed.
package retry

import (
	"context"
	"math/rand/v2"
	"time"
)

// Delay is how long to wait after a number of failures in a row: up to ten
// seconds, and random so that a fleet does not return all at once.
func Delay(failures int) time.Duration {
	limit := min(100*time.Millisecond<<min(failures, 10), 10*time.Second)
	return limit/4 + rand.N(limit*3/4)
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
