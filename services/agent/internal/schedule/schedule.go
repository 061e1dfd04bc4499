// Package schedule says when a node runs by itself.
//
// Time is cut into intervals from the Unix epoch, and a node runs at the same
// point of each, which a hash of its name picks. So a fleet is spread evenly, and
// stays so however its agents are restarted.
package schedule

import (
	"crypto/sha256"
	"encoding/binary"
	"math/bits"
	"time"
)

// overdueSpread is the span over which nodes that are all overdue, as after a power cut, are spread.
const overdueSpread = time.Minute

// Schedule says when one node runs. The node's point in each interval is called its slot.
type Schedule struct {
	Node     string
	Interval time.Duration
	// Splay is the first part of each interval, in which the fleet's runs fall.
	Splay time.Duration
}

// Next returns when the next run is due, given when the last run began, if there was one.
func (s Schedule) Next(last, now time.Time) time.Time {
	if last.IsZero() {
		return now
	}
	// A slot that comes within a tenth of the interval after the last run is skipped.
	slot := s.slotAfter(last.Add(s.Interval / 10))
	if slot.Before(now) || last.After(now) {
		// The slot was missed, or the clock has been set back.
		spread := min(s.Splay, s.Interval, overdueSpread)
		return now.Add(s.offsetIn(spread))
	}
	return slot
}

// slotAfter returns the node's first slot after a time.
func (s Schedule) slotAfter(t time.Time) time.Time {
	offset := s.offsetIn(min(s.Splay, s.Interval))
	sinceSlot := (time.Duration(t.UnixNano()) - offset) % s.Interval
	// Go's remainder is negative for a time before the first slot after the epoch.
	sinceSlot = (sinceSlot + s.Interval) % s.Interval
	return t.Round(0).Add(s.Interval - sinceSlot)
}

// offsetIn returns the node's offset within a span, by scaling a hash of its name.
func (s Schedule) offsetIn(span time.Duration) time.Duration {
	sum := sha256.Sum256([]byte(s.Node))
	hash := binary.BigEndian.Uint64(sum[:])
	// The upper half of the product is span * hash / 2^64.
	point, _ := bits.Mul64(hash, uint64(span))
	return time.Duration(point)
}
