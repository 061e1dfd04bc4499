package agent

import (
	"testing"

	"github.com/bunraku-project/bunraku/events"
)

func TestAFullQueueDropsAllButTheEndOfTheRun(t *testing.T) {
	stalled := &outbox{progress: newQueue[events.Event]()}
	for range queueLength + 3 {
		stalled.send(events.Event{Type: events.TypeResourceChanged})
	}
	stalled.send(events.Event{Type: events.TypeRunFinished})
	if dropped := stalled.dropped.Load(); dropped != 3 {
		t.Errorf("dropped %d events, want 3", dropped)
	}
	stalled.progress.close()
	var sent []events.Event
	for open := true; open; {
		<-stalled.progress.ready
		var batch []events.Event
		batch, open = stalled.progress.take(maxBatch)
		sent = append(sent, batch...)
	}
	if len(sent) != queueLength+1 || sent[queueLength].Type != events.TypeRunFinished {
		t.Errorf("%d events came out, of which the last is %s", len(sent), sent[len(sent)-1].Type)
	}
}
