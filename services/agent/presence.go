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

// bootID is empty on systems that have none.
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
		if now, p := time.Now(), n.presence(daemon); p != sent || now.After(due) {
			reply, err := n.sendHeartbeat(ctx, p)
			n.isHeard.Store(err == nil)
			// A wake may have been lost. Only a routine heartbeat counts, since the daemon asks for work after a run anyway.
			if err == nil && !reply.Idle && p == sent {
				n.wake.raise()
			}
			sent = p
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

func (n *node) sendHeartbeat(ctx context.Context, p api.Presence) (api.HeartbeatReply, error) {
	reply, err := api.Heartbeat.Call(ctx, n.caller, p)
	if err != nil {
		n.cfg.Log.Debug().Err(err).Msg("cannot send a heartbeat")
	}
	return reply, err
}
