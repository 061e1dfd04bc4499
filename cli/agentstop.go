package cli

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/bunraku-project/bunraku/cli/internal/systemd"
	"github.com/bunraku-project/bunraku/pkg/support/command"
	"github.com/bunraku-project/bunraku/services/agent"
)

const (
	// stopExtension is how much more time a stopping agent asks systemd for, once a second.
	stopExtension = 10 * time.Second
	// longestStop keeps a package manager that hangs from holding up a shutdown for ever.
	longestStop = time.Hour
)

// stopDaemon waits for the daemon's run to end, and keeps asking systemd to wait too.
func stopDaemon(daemon *agent.Agent, own *command.OwnService, service systemd.Service) {
	// systemd sends SIGTERM again before it stops waiting, which must not end the run.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM)
	stopped := make(chan struct{})
	go func() {
		daemon.Stop()
		close(stopped)
	}()
	began := time.Now()
	for {
		select {
		case <-stopped:
			return
		case <-time.After(time.Second):
		}
		// If the run is itself waiting for systemd, as after it restarts this service, making systemd wait would be a deadlock.
		if time.Since(began) < longestStop && !own.WaitsForSystemd() {
			_ = service.ExtendStop(stopExtension) // If this fails, systemd stops waiting, but kills nothing.
		}
	}
}
