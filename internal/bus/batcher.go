package bus

import (
	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus/store"
)

const (
	// maxHeld is how many bytes of data a [Batcher] holds before it sends them. Most batches of that much fit in one event.
	maxHeld = 256 << 10
	// maxBatchData leaves room in an event for its envelope.
	maxBatchData = store.MaxEventSize * 3 / 4
)

// Batcher sends the progress of one run, in order, with its unchanged resources in batches. The bus spends about as much on a
// message whatever its size, and most of a run's events are of that type. It is not safe for concurrent use.
type Batcher struct {
	conn      *nats.Conn
	node      string
	allowance ProgressAllowance

	held      []events.Event
	heldBytes int
}

// NewBatcher returns a batcher that keeps a node within its allowance.
func (a ProgressAllowance) NewBatcher(conn *nats.Conn, node string) *Batcher {
	return &Batcher{conn: conn, node: node, allowance: a}
}

// Add holds back the event of an unchanged resource. It sends any other event, after first sending the held events.
func (b *Batcher) Add(e events.Event) {
	if e.Type != events.TypeResourceUnchanged {
		b.Send(e)
		return
	}
	b.held = append(b.held, e)
	b.heldBytes += len(e.Data)
	if b.heldBytes >= maxHeld {
		b.Flush()
	}
}

// Send sends an event by itself, after first sending the held events.
func (b *Batcher) Send(e events.Event) {
	b.Flush()
	b.allowance.Publish(b.conn, b.node, e)
}

// IsHolding reports whether there is anything to flush.
func (b *Batcher) IsHolding() bool { return len(b.held) > 0 }

// Flush sends the events that are held.
func (b *Batcher) Flush() {
	if b.IsHolding() {
		b.sendBatch(b.held)
	}
	b.held = nil
	b.heldBytes = 0
}

// sendBatch sends some events as one batch. If the batch would be too large, it splits them in half and sends each half in the same way.
func (b *Batcher) sendBatch(unchanged []events.Event) {
	if len(unchanged) == 1 {
		b.allowance.Publish(b.conn, b.node, unchanged[0])
		return
	}
	batch, err := events.NewBatch(unchanged)
	if err == nil && len(batch.Data) <= maxBatchData {
		b.allowance.Publish(b.conn, b.node, batch)
		return
	}
	half := len(unchanged) / 2
	b.sendBatch(unchanged[:half])
	b.sendBatch(unchanged[half:])
}
