package agent

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

const (
	// An unchanged resource waits for others to share its batch: for watchedDelay if anyone is watching, and otherwise for unwatchedDelay,
	// which is how long a watcher who joins in mid-run has to wait.
	watchedDelay   = 2 * time.Millisecond
	unwatchedDelay = 500 * time.Millisecond
	// watchersInterval is how often a run asks who is watching, and watchersTimeout is how long it waits for the answer.
	watchersInterval = 2 * time.Second
	watchersTimeout  = 2 * time.Second
)

// liveProgress sends one run's events to the watchers. Unchanged resources go in batches, unless a watcher cannot read batches.
type liveProgress struct {
	node     *node
	batcher  *bus.Batcher
	watchers api.Watchers
	// asked is when the last answer about the watchers came, and isSettled says that the run will not ask again.
	asked     time.Time
	isSettled bool
	// wasConnected says that the run has had a connection at some time.
	wasConnected bool
	// due tells when to call flush. It is nil while nothing is held.
	due <-chan time.Time
}

func (n *node) newLiveProgress() *liveProgress {
	return &liveProgress{node: n, batcher: n.progress.NewBatcher(n.cfg.Conn, n.cfg.Node)}
}

func (p *liveProgress) send(e events.Event) {
	// The NATS client buffers messages while it reconnects, which covers a failover. Until the run has been connected once, nothing
	// is published, since those messages would be stale by the time they were sent.
	p.wasConnected = p.wasConnected || p.node.cfg.Conn.IsConnected()
	if !p.wasConnected {
		return
	}
	if e.Type == events.TypeResourceUnchanged && !p.isSettled && time.Since(p.asked) > watchersInterval {
		p.findWatchers()
	}
	if p.watchers.Unbatched {
		p.batcher.Send(e)
	} else {
		p.batcher.Add(e)
	}
	switch {
	case !p.batcher.IsHolding():
		p.due = nil
	case p.due == nil && p.watchers.Any:
		p.due = time.After(watchedDelay)
	case p.due == nil:
		p.due = time.After(unwatchedDelay)
	}
}

func (p *liveProgress) flush() {
	p.batcher.Flush()
	p.due = nil
}

// findWatchers holds up the run's events while it waits, but never the run itself.
func (p *liveProgress) findWatchers() {
	ctx, cancel := context.WithTimeout(context.Background(), watchersTimeout)
	defer cancel()
	watchers, err := api.FindWatchers.Call(ctx, p.node.caller, rpc.Empty{})
	// The bus of `bunraku dev` has no ca to answer, so any client may be watching. After any
	// other failure the server is probably overloaded, and batches spare it.
	if errors.Is(err, nats.ErrNoResponders) {
		watchers.Unbatched = true
	}
	p.watchers = watchers
	p.asked = time.Now()
	p.isSettled = err != nil || watchers.Unbatched
}
