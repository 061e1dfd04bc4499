package agent

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/services/agent/internal/spool"
)

const (
	// queueLength bounds each queue of an outbox.
	queueLength = 1 << 16
	// maxBatch is how many events, or backups, make one item of the spool.
	maxBatch = 64
)

// outbox carries what one run sends, so that the run waits for neither the bus nor
// the spool. What does not fit in its queues is dropped: the report still tells of
// every resource, and the local bucket still holds every backup.
type outbox struct {
	progress chan *events.Event
	record   chan *events.Event
	backups  chan *keptBackup
	senders  sync.WaitGroup
	dropped  atomic.Int64
}

func (n *node) openOutbox(ctx context.Context) *outbox {
	o := &outbox{
		progress: make(chan *events.Event, queueLength),
		record:   make(chan *events.Event, queueLength),
		backups:  make(chan *keptBackup, queueLength),
	}
	o.senders.Go(func() { o.publish(n) })
	o.senders.Go(func() { o.spool(ctx, n.courier) })
	return o
}

// send queues an event. It never blocks.
func (o *outbox) send(e events.Event) {
	if e.Type == events.TypeRunFinished {
		// Nothing is left to stall, and a watcher must not miss the end.
		o.progress <- &e
		return
	}
	offer(o, o.progress, &e)
}

func offer[T any](o *outbox, queue chan<- T, item T) {
	select {
	case queue <- item:
	default:
		o.dropped.Add(1)
	}
}

// drain waits until everything queued is in the spool, and returns how much never was.
func (o *outbox) drain() (dropped int64) {
	close(o.progress)
	close(o.backups)
	o.senders.Wait()
	return o.dropped.Load()
}

// publish sends each event to the watchers, and only then passes it on to the record,
// so that they see the numbers in order.
func (o *outbox) publish(n *node) {
	defer close(o.record)
	conn, subject := n.cfg.Conn, events.ProgressSubject(n.cfg.Node)
	// The client holds messages over a failover. Those of a run that never had the bus would be stale.
	live := false
	for e := range o.progress {
		if live = live || conn.IsConnected(); live {
			if msg, err := e.Message(subject); err == nil {
				_ = conn.PublishMsg(msg) // progress is best effort
			}
		}
		if e.Type == events.TypeRunFinished {
			o.record <- e
		} else if e.Type.Recorded() {
			offer(o, o.record, e)
		}
	}
}

func (o *outbox) spool(ctx context.Context, c *courier) {
	for record, backups := o.record, o.backups; record != nil || backups != nil; {
		select {
		case first, open := <-record:
			if !open {
				record = nil
				continue
			}
			c.post(ctx, spool.Events, batch(first, record))
		case first, open := <-backups:
			if !open {
				backups = nil
				continue
			}
			c.post(ctx, spool.Backups, batch(first, backups))
		}
	}
}

// batch returns an item with those that are already queued behind it.
func batch[T any](first *T, queue chan *T) []T {
	items := []T{*first}
	for len(items) < maxBatch && len(queue) > 0 {
		items = append(items, *<-queue)
	}
	return items
}
