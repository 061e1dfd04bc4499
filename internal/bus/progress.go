package bus

import (
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/bus/store"
)

const (
	// An agent may send progressBurst bytes at once, and progressPerSecond from then on.
	progressBurst     = 32 << 20
	progressPerSecond = 1 << 20
	// smallestCharge is the fewest bytes that a message is charged against the allowance, since even a tiny one costs the
	// watchers some work.
	smallestCharge = 512

	// The stream keeps a fixed number of each node's messages, so only large messages can crowd other nodes out. The
	// bytes of a message beyond usualProgress therefore count against a second allowance: largeProgress bytes for as
	// long as the stream keeps a message.
	usualProgress = 2 << 10
	largeProgress = 16 << 20
)

// The share of those limits that a sender keeps to, and the share that the server enforces.
const (
	senderPercent   = 100
	enforcedPercent = 150
)

// ProgressAllowance is how much progress each node may send. It is safe for concurrent use.
type ProgressAllowance struct{ all, large *rpc.Limiter }

// NewProgressAllowance returns the allowance with which a sender of progress limits itself.
func NewProgressAllowance() ProgressAllowance { return newProgressAllowance(senderPercent) }

// NewEnforcedProgressAllowance returns the allowance that the server enforces on nodes. It is larger than the sender's
// own, since messages that were sent evenly can arrive in a burst.
func NewEnforcedProgressAllowance() ProgressAllowance { return newProgressAllowance(enforcedPercent) }

func newProgressAllowance(percent int64) ProgressAllowance {
	scaled := func(bytes int64) int { return int(bytes * percent / 100) }
	return ProgressAllowance{
		all:   rpc.NewLimiter(scaled(progressBurst), scaled(progressPerSecond), time.Second),
		large: rpc.NewLimiter(scaled(largeProgress), scaled(largeProgress), store.ProgressAge),
	}
}

// Allow takes a message of this size from a node's allowance, and reports whether enough was left.
func (a ProgressAllowance) Allow(node string, size int) bool {
	if size > usualProgress && !a.large.Allow(node, size-usualProgress) {
		return false
	}
	return a.all.Allow(node, max(size, smallestCharge))
}

// Publish sends an event to the watchers of a node, unless the node is over its allowance. Progress is best effort, so an
// event that is dropped is not reported.
func (a ProgressAllowance) Publish(conn *nats.Conn, node string, e events.Event) {
	msg, err := e.Message(events.ProgressSubject(node))
	if err == nil && a.Allow(node, msg.Size()) {
		_ = conn.PublishMsg(msg)
	}
}
