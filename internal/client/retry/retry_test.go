package retry_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/bunraku-project/bunraku/internal/client/retry"
)

func TestDelaysDoubleUpToTheirLimit(t *testing.T) {
	for range 100 {
		delays := retry.Backoff(time.Second, 5*time.Second)
		for _, limit := range []time.Duration{time.Second, 2 * time.Second, 4 * time.Second, 5 * time.Second, 5 * time.Second} {
			if delay := delays.NextBackOff(); delay < limit/4 || delay > limit {
				t.Fatalf("a delay of %v, with a limit of %v", delay, limit)
			}
		}
	}
}

func TestDoReturnsTheLastError(t *testing.T) {
	errAway, errRefused := errors.New("away"), errors.New("refused")
	for name, c := range map[string]struct {
		third, want error
		cancels     bool
	}{
		"success":      {},
		"permanent":    {third: backoff.Permanent(errRefused), want: errRefused},
		"cancellation": {third: errRefused, want: errRefused, cancels: true},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			tries := 0
			err := retry.Do(ctx, &backoff.ZeroBackOff{}, func() error {
				tries++
				if tries < 3 {
					return errAway
				}
				if c.cancels {
					cancel()
				}
				return c.third
			})
			if !errors.Is(err, c.want) || tries != 3 {
				t.Errorf("got %v after %d tries", err, tries)
			}
		})
	}
}
