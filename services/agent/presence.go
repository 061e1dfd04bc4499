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

// lookInterval is how often the agent looks for what another process has changed, as --disable does.
const lookInterval = 3 * time.Second

func (n *node) presence(daemon bool) api.Presence {
	s, _ := n.home.readState()
	return api.Presence{
		Daemon: daemon, Once: !daemon, Running: s.Running != nil, Disabled: n.disabled(),
		DaemonID: n.daemonID, BootID: n.bootID,
		Version: n.cfg.Version, LastRun: s.LastRun, LastNoopRun: s.LastNoopRun,
	}
}

// bootID is empty on systems that have none.
func bootID() string {
	text, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(text))
}

// beat tells the dispatcher how the agent is: on connecting, on any change, and at intervals.
func (n *node) beat(ctx context.Context, daemon bool) {
	connected := n.cfg.Conn.StatusChanged(nats.CONNECTED)
	defer n.cfg.Conn.RemoveStatusListener(connected)
	look := time.NewTicker(lookInterval)
	defer look.Stop()
	partitionDetector := bus.PartitionDetector{Conn: n.cfg.Conn, Log: n.cfg.Log}
	var told api.Presence
	var due time.Time
	for {
		if now, p := time.Now(), n.presence(daemon); p != told || now.After(due) {
			err := n.tell(ctx, p)
			told, due = p, (time.Time{})
			if err == nil {
				due = now.Add(api.HeartbeatInterval - 2*lookInterval)
			}
			partitionDetector.NoteCall(err, time.Now())
		}
		select {
		case <-ctx.Done():
			return
		case <-connected:
			due = time.Time{}
		case <-n.changed:
		case <-look.C:
		}
	}
}

func (n *node) tell(ctx context.Context, p api.Presence) error {
	_, err := api.Heartbeat.Call(ctx, n.caller, p)
	if err != nil {
		n.cfg.Log.Debug().Err(err).Msg("cannot send a heartbeat")
	}
	return err
}
