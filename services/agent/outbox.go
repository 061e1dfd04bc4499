package agent

import (
	"math"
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
	progress, record *queue[events.Event]
	backups          *queue[keptBackup]
	senders          sync.WaitGroup
	dropped          atomic.Int64
}

func (n *node) openOutbox() *outbox {
	o := &outbox{progress: newQueue[events.Event](), record: newQueue[events.Event](), backups: newQueue[keptBackup]()}
	o.senders.Go(func() { o.publish(n) })
	o.senders.Go(func() { o.spool(n.spoolSender) })
	return o
}

// send queues an event. It never blocks.
func (o *outbox) send(e events.Event) { o.offerEvent(o.progress, e) }

func (o *outbox) offerEvent(to *queue[events.Event], e events.Event) {
	limit := queueLength
	// Nobody must miss the end of a run.
	if e.Type == events.TypeRunFinished {
		limit = math.MaxInt
	}
	if !to.add(e, limit) {
		o.dropped.Add(1)
	}
}

func (o *outbox) offerBackup(kept keptBackup) {
	if !o.backups.add(kept, queueLength) {
		o.dropped.Add(1)
	}
}

// drain waits until everything queued is in the spool, and returns how much never was.
func (o *outbox) drain() (dropped int64) {
	o.progress.close()
	o.backups.close()
	o.senders.Wait()
	return o.dropped.Load()
}

// publish sends each event to the watchers, and only then passes it on to the record,
// so that they see the numbers in order.
func (o *outbox) publish(n *node) {
	defer o.record.close()
	conn := n.cfg.Conn
	// The client holds messages over a failover. Those of a run that never had the bus would be stale.
	live := false
	for open := true; open; {
		<-o.progress.ready
		var batch []events.Event
		batch, open = o.progress.take(maxBatch)
		for _, e := range batch {
			if live = live || conn.IsConnected(); live {
				n.progress.Publish(conn, n.cfg.Node, e)
			}
			if e.Type.Recorded() {
				o.offerEvent(o.record, e)
			}
		}
	}
}

func (o *outbox) spool(c *spoolSender) {
	for record, backups := o.record.ready, o.backups.ready; record != nil || backups != nil; {
		select {
		case <-record:
			record = spoolBatch(c, spool.Events, o.record)
		case <-backups:
			backups = spoolBatch(c, spool.Backups, o.backups)
		}
	}
}

// spoolBatch makes one item of what is queued. It returns what to wait on for more, or nil after the last.
func spoolBatch[T any](c *spoolSender, kind spool.Kind, from *queue[T]) signal {
	batch, open := from.take(maxBatch)
	if len(batch) > 0 {
		c.post(kind, batch)
	}
	if !open {
		return nil
	}
	return from.ready
}
