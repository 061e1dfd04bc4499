package agent

import (
	"context"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
)

// stateCheckInterval is how often the agent checks for state that another process has changed, as --disable does.
const stateCheckInterval = 3 * time.Second

// presence returns the node's state, for a heartbeat. If the state cannot be read, it says nothing of runs.
func (n *node) presence(daemon bool) api.Presence {
	s, _ := n.home.readState()
	return api.Presence{
		Daemon:      daemon,
		Once:        !daemon,
		Running:     s.Running != nil,
		Disabled:    n.disabled(),
		Noop:        n.cfg.Noop || n.cfg.ForceNoop,
		DaemonID:    n.daemonID,
		BootID:      n.bootID,
		Version:     n.cfg.Version,
		LastRun:     s.LastRun,
		LastNoopRun: s.LastNoopRun,
	}
}

// bootID returns the ID that Linux gives each boot, or "" on another system.
func bootID() string {
	text, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(text))
}

// sendHeartbeats sends heartbeats to the dispatcher: on connecting, on any change, and at intervals.
func (n *node) sendHeartbeats(ctx context.Context, daemon bool) {
	connected := n.cfg.Conn.StatusChanged(nats.CONNECTED)
	defer n.cfg.Conn.RemoveStatusListener(connected)
	ticker := time.NewTicker(stateCheckInterval)
	defer ticker.Stop()
	partitionDetector := bus.PartitionDetector{Conn: n.cfg.Conn, Log: n.cfg.Log}
	var sent api.Presence
	var due time.Time
	for {
		now := time.Now()
		current := n.presence(daemon)
		if current != sent || now.After(due) {
			reply, err := n.sendHeartbeat(ctx, current)
			n.isHeard.Store(err == nil)
			// If the dispatcher has work for the node, its wake may have been lost. Only a heartbeat with no news wakes the daemon, since
			// the daemon asks for work after a run anyway.
			if err == nil && !reply.Idle && current == sent {
				n.wake.raise()
			}
			sent = current
			due = time.Time{}
			if err == nil {
				// The next one is due a little early, since this loop wakes only at its own ticks.
				due = now.Add(api.HeartbeatInterval - 2*stateCheckInterval)
			}
			partitionDetector.NoteCall(err, time.Now())
		}
		select {
		case <-ctx.Done():
			return
		case <-connected:
			due = time.Time{}
		case <-n.changed:
		case <-ticker.C:
		}
	}
}

func (n *node) sendHeartbeat(ctx context.Context, current api.Presence) (api.HeartbeatReply, error) {
	reply, err := api.Heartbeat.Call(ctx, n.caller, current)
	if err != nil {
		n.cfg.Log.Debug().Err(err).Msg("cannot send a heartbeat")
	}
	return reply, err
}
