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

// outbox queues the events and backups that one run sends, so that the run waits for neither the bus nor the disk. An item that does not
// fit in its queues is dropped: the report still lists every resource, and the local bucket still holds every backup.
type outbox struct {
	// progress holds the events for the watchers, and record holds the events that the server stores.
	progress, record *queue[events.Event]
	backups          *queue[pendingBackup]
	senders          sync.WaitGroup
	dropped          atomic.Int64
}

func (n *node) openOutbox() *outbox {
	o := &outbox{progress: newQueue[events.Event](), record: newQueue[events.Event](), backups: newQueue[pendingBackup]()}
	o.senders.Go(func() { o.publish(n) })
	o.senders.Go(func() { o.spool(n.spoolSender) })
	return o
}

// send queues an event. It never blocks.
func (o *outbox) send(e events.Event) { o.offerEvent(o.progress, e) }

func (o *outbox) offerEvent(to *queue[events.Event], e events.Event) {
	limit := queueLength
	// The last event is never dropped, since watchers wait for it.
	if e.Type == events.TypeRunFinished {
		limit = math.MaxInt
	}
	if !to.add(e, limit) {
		o.dropped.Add(1)
	}
}

func (o *outbox) offerBackup(kept pendingBackup) {
	if !o.backups.add(kept, queueLength) {
		o.dropped.Add(1)
	}
}

// drain waits until everything queued is in the spool, and returns how many items were dropped.
func (o *outbox) drain() (dropped int64) {
	o.progress.close()
	o.backups.close()
	o.senders.Wait()
	return o.dropped.Load()
}

// publish sends each event live to the watchers, and only then queues it for the spool, so that watchers see the sequence
// numbers in order.
func (o *outbox) publish(n *node) {
	defer o.record.close()
	live := n.newLiveProgress()
	defer live.flush()
	for open := true; open; {
		var batch []events.Event
		select {
		case <-live.due:
			live.flush()
		case <-o.progress.ready:
			batch, open = o.progress.take(maxBatch)
		}
		for _, e := range batch {
			live.send(e)
			if e.Type.Recorded() {
				o.offerEvent(o.record, e)
			}
		}
	}
}

// spool moves queued events and backups to the spool, until both queues are closed and empty.
func (o *outbox) spool(sender *spoolSender) {
	// Each of these becomes nil when its queue is done, and select never chooses a nil channel.
	record := o.record.ready
	backups := o.backups.ready
	for record != nil || backups != nil {
		select {
		case <-record:
			record = spoolBatch(sender, spool.Events, o.record)
		case <-backups:
			backups = spoolBatch(sender, spool.Backups, o.backups)
		}
	}
}

// spoolBatch spools one batch from a queue. It returns the signal to wait on for more, or nil once the queue is closed and
// empty.
func spoolBatch[T any](sender *spoolSender, kind spool.Kind, from *queue[T]) signal {
	batch, open := from.take(maxBatch)
	if len(batch) > 0 {
		sender.post(kind, batch)
	}
	if !open {
		return nil
	}
	return from.ready
}
