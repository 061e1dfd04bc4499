package events_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

func TestSubscriptionGivesEachEventOnceAndInOrder(t *testing.T) {
	b := bustest.Start(t)
	conn := b.Connect("test")
	client := events.NewClient(conn)
	var dropped []error
	client.OnError = func(err error) { dropped = append(dropped, err) }
	sub, err := client.Subscribe(b.Ctx, events.Filter{Nodes: []string{"example.com"}})
	bustest.Check(t, err)

	send := func(id string, typ events.Type, subject string) {
		msg, err := events.Event{ID: id, Source: events.NodeSource("example.com"), Type: typ}.Message(subject)
		bustest.Check(t, err)
		bustest.Check(t, conn.PublishMsg(msg))
	}
	live := events.ProgressSubject("example.com")
	send("both", events.TypeResourceChanged, live)
	send("both", events.TypeResourceChanged, events.RecordSubject(events.TypeResourceChanged, "example.com"))
	bustest.Check(t, conn.Publish(live, []byte("{")))
	send("another node", events.TypeRunStarted, events.RecordSubject(events.TypeRunStarted, "a.example.com"))
	send("record", events.TypeAlertRaised, events.RecordSubject(events.TypeAlertRaised, "example.com"))
	send("live", events.TypeResourceUnchanged, live)
	bustest.Check(t, sub.Close())

	var ids []string
	for {
		e, err := sub.Next(b.Ctx)
		if errors.Is(err, io.EOF) {
			break
		}
		bustest.Check(t, err)
		ids = append(ids, e.ID)
	}
	if !slices.Equal(ids, []string{"both", "record", "live"}) || len(dropped) != 1 {
		t.Errorf("saw %q and dropped %v", ids, dropped)
	}
}

func TestConsumerRetriesDropsPoisonAndResumes(t *testing.T) {
	b := bustest.Start(t)
	reporter := b.Service("reporter")
	store := func(runs ...string) {
		for _, run := range runs {
			bustest.Check(t, reporter.Announce(b.Ctx, events.TypeReportStored, "web", api.Run{RunID: run}, "", events.Report{RunID: run}))
		}
	}
	client := events.NewClient(b.Connect("consumer"))
	var troubles []string
	client.OnError = func(err error) { troubles = append(troubles, err.Error()) }
	consume := func(calls int) (seen []string) {
		ctx, stop := context.WithCancel(b.Ctx)
		defer stop()
		handle := func(_ context.Context, report events.Report) error {
			first := !slices.Contains(seen, report.RunID)
			if seen = append(seen, report.RunID); len(seen) == calls {
				stop()
			}
			switch {
			case report.RunID == "panics":
				panic("oh dear")
			case report.RunID == "hopeless":
				return fmt.Errorf("no: %w", events.ErrPermanent)
			case report.RunID == "flaky" && first:
				return errors.New("not now")
			}
			return nil
		}
		bustest.Check(t, client.ConsumeReports(ctx, events.Consumer{Name: "test"}, handle))
		return seen
	}

	_, err := reporter.JetStream.Publish(b.Ctx, events.RecordSubject(events.TypeReportStored, "web"), []byte("junk"))
	bustest.Check(t, err)
	store("panics", "hopeless", "good", "flaky")
	if seen := consume(5); !slices.Equal(seen, []string{"panics", "hopeless", "good", "flaky", "flaky"}) {
		t.Errorf("handled %q", seen)
	}
	if log := strings.Join(troubles, "\n"); strings.Count(log, "dropped a message") != 3 || strings.Count(log, "will retry") != 1 {
		t.Errorf("troubles:\n%s", log)
	}
	store("while stopped")
	if seen := consume(1); !slices.Equal(seen, []string{"while stopped"}) {
		t.Errorf("resumed with %q", seen)
	}
}
