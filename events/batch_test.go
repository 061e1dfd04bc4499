package events_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

// unchanged returns the events of some resources of the run "a", after its first event.
func unchanged(t *testing.T, count int, title func(int) string) (made []events.Event) {
	for i := range count {
		r := events.Resource{Type: "File", Title: title(i), Outcome: events.OutcomeUnchanged}
		e, err := events.New(events.TypeResourceUnchanged, events.NodeSource("web"), r)
		bustest.Check(t, err)
		e.Node = "web"
		e.RunID = "a"
		e.Subject = r.Ref()
		e.Sequence = uint64(i) + 2
		made = append(made, e)
	}
	return made
}

func TestEveryReaderSeesTheEventsOfABatch(t *testing.T) {
	for name, title := range map[string]func(int) string{
		"plain titles":                func(int) string { return uuid.NewString() },
		"titles that compress well":   func(i int) string { return fmt.Sprint(strings.Repeat("x", 1000), i) },
		"too much for just one batch": func(int) string { return uuid.NewString() + uuid.NewString() + uuid.NewString() + uuid.NewString() },
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			early, err := s.client.Subscribe(s.Ctx, events.Filter{ResourceTypes: []string{"file"}})
			bustest.Check(t, err)
			s.send("web", "a", 1, events.TypeRunStarted)
			sent := unchanged(t, 600, title)
			batcher := bus.NewProgressAllowance().NewBatcher(s.conn, "web")
			for _, e := range sent {
				batcher.Add(e)
			}
			batcher.Flush()
			s.send("web", "a", 602, events.TypeResourceStarted)
			late, err := s.client.Join(s.Ctx, events.Filter{Types: []events.Type{events.TypeResourceUnchanged}})
			bustest.Check(t, err)
			replayed, err := s.client.RunEvents(s.Ctx, "web", "a")
			bustest.Check(t, err)
			if len(replayed) != 602 {
				t.Fatalf("replayed %d events", len(replayed))
			}
			for i, want := range sent {
				want.ID = replayed[i+1].ID
				for _, sub := range []*events.Subscription{early, late} {
					sub.OnGap = func(gap events.Gap) { t.Errorf("a gap: %+v", gap) }
					if got, err := sub.Next(s.Ctx); err != nil || !reflect.DeepEqual(got, want) {
						t.Fatalf("got %+v, %v; want %+v", got, err, want)
					}
				}
			}
		})
	}
}

func TestABatchHidesNoGap(t *testing.T) {
	sent := unchanged(t, 3, func(i int) string { return fmt.Sprint(i) })
	if _, err := events.NewBatch([]events.Event{sent[0], sent[2]}); err == nil {
		t.Error("events that do not follow each other made a batch")
	}
}

func TestAMalformedBatchIsRefused(t *testing.T) {
	for name, batch := range map[string]events.ResourceBatch{
		"not gzip":        {Count: 1, Gzip: []byte("junk")},
		"not a list":      {Count: 1, Gzip: blob.Gzip([]byte("{}"))},
		"another count":   {Count: 2, Gzip: blob.Gzip([]byte("[{}]"))},
		"too large":       {Count: 1, Gzip: blob.Gzip([]byte("[{}" + strings.Repeat(" ", 1<<20) + "]"))},
		"too many events": {Count: 100, Gzip: blob.Gzip([]byte("[{}" + strings.Repeat(",{}", 99) + "]"))},
	} {
		e, err := events.New(events.TypeResourceBatched, events.NodeSource("web"), batch)
		bustest.Check(t, err)
		if held, err := e.Unbatch(); err == nil {
			t.Errorf("%s: got %d events", name, len(held))
		}
	}
}
