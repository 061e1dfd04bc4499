package embedded

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime/debug"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/rs/zerolog"

	"github.com/bunraku-project/bunraku/internal/client/retry"
	"github.com/bunraku-project/bunraku/internal/sys/diskspace"
)

const (
	// leastFree lets nats-server rewrite two of its largest blocks, as it may while it opens a store.
	leastFree = 16 << 20
	// leastDisk is the size of the smallest disk on which a server can work. The queue of run requests reserves 64 MiB of it.
	leastDisk = 64<<20 + leastFree
	// leastMemory is how many bytes streams may always keep in memory, however low GOMEMLIMIT is.
	leastMemory = 8 << 20
)

// ErrNoRoom says that a store's disk is too full just now.
var ErrNoRoom = errors.New("the bus has no room")

// CheckRoom makes a store's folder if need be, and returns an error unless a server can start on it.
func CheckRoom(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	space, err := diskspace.Measure(dir)
	switch {
	case err != nil:
		return err
	case space.Total == 0:
		// Some file systems do not tell their size.
		return nil
	case space.Total < leastDisk:
		size := diskspace.Format(space.Total)
		return fmt.Errorf("the disk of %s holds %s, and the bus needs one of %s or more", dir, size, diskspace.Format(leastDisk))
	case space.Free < leastFree:
		return fmt.Errorf("%w: it needs %s free on the disk of %s", ErrNoRoom, diskspace.Format(leastFree), dir)
	}
	return nil
}

// AwaitRoom calls start until it no longer fails with [ErrNoRoom], or ctx ends.
func AwaitRoom(ctx context.Context, log zerolog.Logger, start func() error) error {
	hasLogged := false
	err := retry.Do(ctx, backoff.NewConstantBackOff(checkInterval), func() error {
		err := start()
		if !errors.Is(err, ErrNoRoom) {
			return backoff.Permanent(err)
		}
		if !hasLogged {
			log.Error().Err(err).Msg("waiting for room on the disk")
			hasLogged = true
		}
		return err
	})
	if errors.Is(err, ErrNoRoom) {
		return ctx.Err()
	}
	return err
}

// setLimits replaces the limits that nats-server would choose by itself.
func setLimits(options *server.Options) {
	// By default nats-server takes a share of the space that is free at its start. After a start on a disk that was
	// nearly full, it would refuse every write, however much was freed later.
	space, err := diskspace.Measure(options.StoreDir)
	if options.JetStreamMaxStore <= 0 && err == nil {
		options.JetStreamMaxStore = space.Total
	}
	// By default nats-server takes most of GOMEMLIMIT, which would leave the services too little. A negative argument
	// only reads the limit.
	memory := debug.SetMemoryLimit(-1)
	if options.JetStreamMaxMemory <= 0 && memory != math.MaxInt64 {
		options.JetStreamMaxMemory = max(memory/4, leastMemory)
	}
}

// sleep reports false if ctx ends first.
func sleep(ctx context.Context, span time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(span):
		return true
	}
}
