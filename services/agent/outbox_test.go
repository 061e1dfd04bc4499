package agent

import (
	"testing"

	"github.com/bunraku-project/bunraku/events"
)

func TestAFullQueueDropsRatherThanWaits(t *testing.T) {
	stalled := &outbox{progress: make(chan *events.Event, 2)}
	for range 5 {
		stalled.send(events.Event{Type: events.TypeResourceChanged})
	}
	if dropped := stalled.dropped.Load(); dropped != 3 {
		t.Errorf("dropped %d events, want 3", dropped)
	}
}
