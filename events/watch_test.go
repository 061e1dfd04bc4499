package events_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

// stage stands in for agents and the reporter.
type stage struct {
	*bustest.Bus
	t       *testing.T
	conn    *nats.Conn
	service *bus.Service
	client  *events.Client
}

func newStage(t *testing.T) *stage {
	b := bustest.Start(t)
	s := &stage{b, t, b.Connect("agents"), b.Service("reporter"), events.NewClient(b.Connect("watcher"))}
	bustest.Check(t, store.OpenProgress(b.Ctx, s.service.JetStream))
	return s
}

// send returns once an event is in each stream that takes it.
func (s *stage) send(node, run string, sequence uint64, t events.Type) {
	e := events.Event{ID: fmt.Sprint(run, sequence), Source: events.NodeSource(node), Type: t, Node: node, RunID: run, Sequence: sequence}
	msg, err := e.Message(events.ProgressSubject(node))
	bustest.Check(s.t, err)
	bustest.Check(s.t, s.conn.PublishMsg(msg))
	progress, err := s.service.JetStream.Stream(s.Ctx, events.StreamProgress)
	bustest.Check(s.t, err)
	for stored := false; !stored && s.Ctx.Err() == nil; {
		last, err := progress.GetLastMsgForSubject(s.Ctx, msg.Subject)
		stored = err == nil && string(last.Data) == string(msg.Data)
	}
	if t.Recorded() {
		bustest.Check(s.t, s.service.Record(s.Ctx, e))
	}
}

func (s *stage) report(node, run string, status events.Status) {
	report := events.Report{Node: node, RunID: run, RunFinished: events.RunFinished{Status: status}}
	bustest.Check(s.t, s.service.Announce(s.Ctx, events.TypeReportStored, node, api.Run{RunID: run}, "", report))
}

func TestJoiningCatchesUpAndTellsOfGaps(t *testing.T) {
	s := newStage(t)
	s.send("done", "a", 1, events.TypeRunStarted)
	s.send("done", "a", 2, events.TypeRunFinished)
	s.send("web", "b", 1, events.TypeRunStarted)
	s.send("web", "c", 1, events.TypeRunStarted)
	s.send("web", "c", 3, events.TypeResourceUnchanged)
	sub, err := s.client.Join(s.Ctx, events.Filter{})
	bustest.Check(t, err)
	s.send("web", "c", 4, events.TypeResourceChanged)
	s.send("web", "c", 8, events.TypeRunFinished)
	bustest.Check(t, sub.Close())

	var seen []string
	sub.OnGap = func(gap events.Gap) { seen = append(seen, fmt.Sprint(gap)) }
	for e, err := sub.Next(s.Ctx); err == nil; e, err = sub.Next(s.Ctx) {
		seen = append(seen, e.ID)
	}
	if got := strings.Join(seen, " "); got != "c1 {web c 2 2} c3 c4 {web c 5 7} c8" {
		t.Errorf("saw %s", got)
	}
}

func TestARunIsReplayedFromProgressAndThenFromTheRecord(t *testing.T) {
	s := newStage(t)
	for _, run := range []string{"a", "b"} {
		for i, typ := range []events.Type{events.TypeRunStarted, events.TypeResourceUnchanged, events.TypeResourceFailed, events.TypeRunFinished} {
			s.send("web", run, uint64(i+1), typ)
		}
	}
	for _, want := range []string{"a1a2a3a4", "a1a3a4"} {
		kept, err := s.client.RunEvents(s.Ctx, "web", "a")
		got := ""
		for _, e := range kept {
			got += e.ID
		}
		if err != nil || got != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
		progress, err := s.service.JetStream.Stream(s.Ctx, events.StreamProgress)
		bustest.Check(t, err)
		bustest.Check(t, progress.Purge(s.Ctx))
	}
}

func TestFilters(t *testing.T) {
	all := []events.Event{
		{ID: "a", Node: "web", RunID: "1", Type: events.TypeResourceFailed, Subject: "File[/a]"},
		{ID: "b", Node: "web", RunID: "1", Type: events.TypeResourceChanged, Subject: "Apache::Vhost[a[0]]"},
		{ID: "c", Node: "db", RunID: "2", JobID: "j", Type: events.TypeRunFinished, Data: []byte(`{"status":"failed"}`)},
		{ID: "d", Node: "db", RunID: "2", Type: events.TypeCatalogFailed},
	}
	for want, filter := range map[string]events.Filter{
		"abcd": {},
		"cd":   {Nodes: []string{"db", "mail"}},
		"ab":   {RunID: "1"},
		"c":    {JobID: "j"},
		"b":    {ResourceTypes: []string{"apache::vhost"}},
		"ac":   {Outcomes: []events.Outcome{events.OutcomeFailed}},
		"d":    {Types: []events.Type{events.TypeCatalogFailed, events.TypeResourceFailed}, Nodes: []string{"db"}},
	} {
		got := ""
		for _, e := range all {
			if filter.Match(e) {
				got += e.ID
			}
		}
		if got != want {
			t.Errorf("%+v selects %q, want %q", filter, got, want)
		}
	}
	s := newStage(t)
	for _, bad := range []events.Filter{{Nodes: []string{">"}}, {Types: []events.Type{"bunraku.*.*.v1"}}, {Types: []events.Type{"run.started"}}, {Outcomes: []events.Outcome{"ok"}}} {
		if _, err := s.client.Subscribe(s.Ctx, bad); err == nil {
			t.Errorf("%+v was taken", bad)
		}
	}
}

// consume returns the runs of the next reports.
func (s *stage) consume(consumer events.Consumer, count int) (runs []string) {
	ctx, enough := context.WithCancel(s.Ctx)
	defer enough()
	bustest.Check(s.t, s.client.ConsumeReports(ctx, consumer, func(_ context.Context, report events.Report) error {
		if runs = append(runs, report.RunID); len(runs) == count {
			enough()
		}
		return nil
	}))
	return runs
}

func TestAConsumerFiltersAndReplays(t *testing.T) {
	s := newStage(t)
	s.report("web", "a", events.StatusFailed)
	middle := time.Now()
	s.report("db", "b", events.StatusFailed)
	s.report("web", "c", events.StatusChanged)
	s.report("web", "d", events.StatusFailed)
	failures := events.Consumer{Name: "failures", Filter: events.Filter{Nodes: []string{"web"}, Outcomes: []events.Outcome{events.OutcomeFailed}}}
	if got := s.consume(failures, 2); fmt.Sprint(got) != "[a d]" {
		t.Errorf("filtered: %v", got)
	}
	// A name that is known keeps its place, whatever the start.
	s.report("db", "e", events.StatusChanged)
	again := events.Consumer{Name: "failures", Since: middle}
	if got := s.consume(again, 1); fmt.Sprint(got) != "[e]" {
		t.Errorf("resumed: %v", got)
	}
	bustest.Check(t, s.client.DeleteConsumer(s.Ctx, "failures"))
	if got := s.consume(again, 4); fmt.Sprint(got) != "[b c d e]" {
		t.Errorf("replayed: %v", got)
	}
}

func TestInstancesOfAConsumerShareTheWork(t *testing.T) {
	s := newStage(t)
	s.report("web", "a", events.StatusChanged)
	s.report("web", "b", events.StatusChanged)
	s.report("web", "c", events.StatusChanged)
	s.report("web", "d", events.StatusChanged)
	// Neither returns from its first report until the other has one.
	var both, instances sync.WaitGroup
	both.Add(2)
	ctx, enough := context.WithCancel(s.Ctx)
	runs := make(chan string, 10)
	for range 2 {
		meet := sync.OnceFunc(func() { both.Done(); both.Wait() })
		instances.Go(func() {
			err := s.client.ConsumeReports(ctx, events.Consumer{Name: "shared"}, func(_ context.Context, report events.Report) error {
				meet()
				runs <- report.RunID
				return nil
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	got := []string{<-runs, <-runs, <-runs, <-runs}
	enough()
	instances.Wait()
	slices.Sort(got)
	if fmt.Sprint(got) != "[a b c d]" || len(runs) > 0 {
		t.Errorf("handled %v, and %d more", got, len(runs))
	}
}

func TestASubscriberToServicesEventsIsSparedTheProgress(t *testing.T) {
	s := newStage(t)
	s.send("web", "earlier", 1, events.TypeRunStarted)
	for wanted, messages := range map[events.Type]uint64{events.TypeJobFinished: 0, events.TypeResourceUnchanged: 1, "bunraku.later.invented.v1": 1} {
		conn := s.Connect("counted")
		feed, err := events.NewClient(conn).Subscribe(s.Ctx, events.Filter{Types: []events.Type{wanted}})
		bustest.Check(t, err)
		s.send("web", wanted.Name(), 1, events.TypeResourceUnchanged)
		bustest.Check(t, conn.Flush())
		if got := conn.Stats().InMsgs; got != messages {
			t.Errorf("a subscriber to %s was sent %d messages, want %d", wanted, got, messages)
		}
		bustest.Check(t, feed.Close())
	}
}
