package embedded

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats-server/v2/server"

	"github.com/bunraku-project/bunraku/internal/client/retry"
)

const (
	// checkInterval is how often the server is asked for failed writes, and a full disk for room.
	checkInterval = time.Second
	// maxRestartDelay is the longest wait between restarts, for a fault that no restart mends.
	maxRestartDelay = time.Minute
	// trialSize is how much is written to see whether a disk works.
	trialSize = 64 << 10
)

// WriteFailure is a time during which the server could not write to a store.
type WriteFailure struct {
	// Number counts the failures from 1. It is 0 if there has been none.
	Number int
	Reason string
	// Mended is set once the server has restarted.
	Mended bool
}

// LastWriteFailure returns the latest failure, also after it has been mended.
func (s *Server) LastWriteFailure() WriteFailure {
	if failure := s.writeFailure.Load(); failure != nil {
		return *failure
	}
	return WriteFailure{}
}

// WriteProblem says why a nats-server cannot write, by its detailed health check, or returns "".
func WriteProblem(health *server.HealthStatus) string {
	for _, problem := range health.Errors {
		if problem.Error == server.NewJSNotEnabledError().Error() {
			return "JetStream has shut down, as it does when the disk is full"
		}
		// The health check has no code for this.
		if strings.Contains(problem.Error, "write error") {
			return problem.Error
		}
	}
	return ""
}

// keepRecovering restarts nats-server after each failed write, until ctx ends.
//
// nats-server never forgets such a failure: a single server takes no more writes to that stream, and one of a cluster
// shuts JetStream down. It has acknowledged nothing that is not on disk, so a restart loses nothing.
func (s *Server) keepRecovering(ctx context.Context) {
	var lastRestart time.Time
	delay := checkInterval
	for sleep(ctx, checkInterval) {
		reason := WriteProblem(s.nats.Healthz(&server.HealthzOptions{Details: true}))
		if reason == "" {
			continue
		}
		number := s.LastWriteFailure().Number + 1
		s.writeFailure.Store(&WriteFailure{Number: number, Reason: reason})
		s.log.Error().Str("reason", reason).Msg("the bus cannot write, and will restart once its disk has room")

		// Every restart makes the whole fleet reconnect, so the delay between restarts grows while the fault keeps coming back.
		delay = min(2*delay, maxRestartDelay)
		if time.Since(lastRestart) > 2*maxRestartDelay {
			delay = checkInterval
		}
		if !s.restartWhenWritable(ctx, delay) {
			return
		}
		lastRestart = time.Now()
		s.writeFailure.Store(&WriteFailure{Number: number, Reason: reason, Mended: true})
		s.log.Info().Msg("the bus has restarted, and can write again")
	}
}

// restartWhenWritable reports false if ctx ends first. Until the disk works, the old server goes on answering reads.
func (s *Server) restartWhenWritable(ctx context.Context, delay time.Duration) bool {
	if !sleep(ctx, delay) {
		return false
	}
	restart := func() error {
		if err := s.tryDisk(); err != nil {
			return err
		}
		s.close()
		return s.open()
	}
	logged := ""
	logIfNew := func(err error, _ time.Duration) {
		if err.Error() != logged {
			logged = err.Error()
			s.log.Error().Err(err).Msg("the bus cannot restart yet")
		}
	}
	err := retry.Do(ctx, backoff.NewConstantBackOff(checkInterval), restart, backoff.WithNotify(logIfNew))
	return err == nil
}

// tryDisk also writes a file, since free space says nothing of a quota or a disk that has become read-only.
func (s *Server) tryDisk() error {
	if err := CheckRoom(s.storeDir); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(s.storeDir, "trial"), os.O_CREATE|os.O_TRUNC|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(make([]byte, trialSize))
	syncErr := file.Sync()
	closeErr := file.Close()
	return errors.Join(err, syncErr, closeErr, os.Remove(file.Name()))
}
