package agent

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus"
)

const (
	// queueLength bounds each queue of an outbox.
	queueLength = 1 << 16
	// maxBatch is how many events go on the record in one call.
	maxBatch = 64
)

// outbox carries what one run sends, so that the run never waits for the bus.
// What does not fit in its queues is dropped: the report still tells of every
// resource, and the local bucket still holds every backup.
type outbox struct {
	agent    *Agent
	progress chan *events.Event
	record   chan *events.Event
	uploads  chan func(context.Context)
	senders  sync.WaitGroup
	dropped  atomic.Int64
}

// openOutbox starts the senders, which give up when ctx ends.
func (a *Agent) openOutbox(ctx context.Context) *outbox {
	o := &outbox{
		agent:    a,
		progress: make(chan *events.Event, queueLength),
		record:   make(chan *events.Event, queueLength),
		uploads:  make(chan func(context.Context), queueLength),
	}
	o.senders.Go(o.sendProgress)
	o.senders.Go(func() { o.sendRecord(ctx) })
	o.senders.Go(func() {
		for upload := range o.uploads {
			upload(ctx)
		}
	})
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

// drain waits until everything queued has been delivered or given up.
func (o *outbox) drain() {
	close(o.progress)
	close(o.uploads)
	o.senders.Wait()
	if dropped := o.dropped.Load(); dropped > 0 {
		o.agent.cfg.Log.Warn().Int64("dropped", dropped).Msg("the bus was too slow for some of the run's events or backups")
	}
}

// sendProgress publishes each event, and only then passes it on to the record,
// so that watchers see the numbers in order.
func (o *outbox) sendProgress() {
	defer close(o.record)
	subject := events.ProgressSubject(o.agent.cfg.Node)
	for e := range o.progress {
		msg, err := e.Message(subject)
		if err != nil || o.agent.cfg.Conn.PublishMsg(msg) != nil {
			o.dropped.Add(1)
		}
		if e.Type == events.TypeRunFinished {
			o.record <- e
		} else if e.Type.Recorded() {
			offer(o, o.record, e)
		}
	}
}

func (o *outbox) sendRecord(ctx context.Context) {
	for first := range o.record {
		batch := []events.Event{*first}
		for len(batch) < maxBatch && len(o.record) > 0 {
			batch = append(batch, *<-o.record)
		}
		if ctx.Err() != nil {
			o.dropped.Add(int64(len(batch)))
			continue
		}
		o.agent.deliver(ctx, "events", func() error {
			_, err := bus.IngestEvents.Call(ctx, o.agent.caller, batch)
			return err
		})
	}
}
