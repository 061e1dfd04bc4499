package reporter_test

import (
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/services/reporter"
)

func start(t testing.TB, maxChanges int) *bustest.Bus {
	b := bustest.Start(t)
	s, err := reporter.Start(b.Ctx, reporter.Config{Conn: b.Connect("reporter"), Log: b.Log, MaxChanges: maxChanges})
	bustest.Check(t, err)
	t.Cleanup(s.Stop)
	return b
}

func report(status events.Status, n int, each events.Resource) events.Report {
	r := events.Report{Node: "someone-else", RunID: uuid.NewString(), RunFinished: events.RunFinished{Status: status}}
	for i := range n {
		each.Type, each.Title = "File", strconv.Itoa(i)
		r.Resources = append(r.Resources, each)
		r.Counts.Add(each)
	}
	return r
}

// rest closes a subscription and returns what it had received.
func rest(t *testing.T, b *bustest.Bus, sub *events.Subscription) (seen []events.Event) {
	bustest.Check(t, sub.Close())
	for {
		e, err := sub.Next(b.Ctx)
		if errors.Is(err, io.EOF) {
			return seen
		}
		bustest.Check(t, err)
		seen = append(seen, e)
	}
}

func TestAReportWhoseTagsWouldFillTheMemoryIsRefused(t *testing.T) {
	b := start(t, 0)
	sent := report(events.StatusUnchanged, 2000, events.Resource{Outcome: events.OutcomeUnchanged, TagSet: 1})
	sent.TagSets = [][]string{{strings.Repeat("x", 100<<10)}}
	if _, err := api.IngestReport.Call(b.Ctx, b.Node("web"), sent); !rpc.IsRefusal(err) {
		t.Errorf("got %v, want a refusal", err)
	}
	sent.TagSets = [][]string{{"file"}}
	_, err := api.IngestReport.Call(b.Ctx, b.Node("web"), sent)
	bustest.Check(t, err)
}
func TestAlerts(t *testing.T) {
	changed := events.Resource{Outcome: events.OutcomeChanged}
	uncompiled := report(events.StatusFailed, 0, changed)
	uncompiled.Error = &events.Problem{Message: "site.pp:1:2: no\nthe line"}
	for name, c := range map[string]struct {
		limit  int
		report events.Report
		want   []string
	}{
		"at the limit":   {0, report(events.StatusChanged, 100, changed), nil},
		"over the limit": {0, report(events.StatusChanged, 101, changed), []string{"too-many-changes: 101 resources changed, and the limit is 100"}},
		"a lower limit":  {2, report(events.StatusChanged, 3, changed), []string{"too-many-changes: 3 resources changed, and the limit is 2"}},
		"no limit":       {-1, report(events.StatusChanged, 101, changed), nil},
		"noop":           {0, report(events.StatusChanged, 101, events.Resource{Outcome: events.OutcomeChanged, Noop: true}), nil},
		"failures":       {0, report(events.StatusFailed, 3, events.Resource{Outcome: events.OutcomeFailed}), []string{"run-failed: File[0] and 2 more failed"}},
		"no catalog":     {0, uncompiled, []string{"run-failed: site.pp:1:2: no"}},
	} {
		t.Run(name, func(t *testing.T) {
			b := start(t, c.limit)
			sub := b.Subscribe()
			_, err := api.IngestReport.Call(b.Ctx, b.Node("web"), c.report)
			bustest.Check(t, err)
			_, err = api.ListAlerts.Call(b.Ctx, rpc.OperatorCaller(b.Connect("ann"), "ann"), api.AlertsQuery{})
			bustest.Check(t, err)
			var got []string
			for _, e := range rest(t, b, sub)[1:] {
				var alert events.Alert
				bustest.Check(t, e.DataAs(&alert))
				got = append(got, alert.Rule+": "+alert.Message)
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestALargeReportIsStoredOnceAndWhole(t *testing.T) {
	b := start(t, 0)
	conn, sub := b.Connect("web"), b.Subscribe()
	published, err := conn.SubscribeSync(events.SubjectAllRecords)
	bustest.Check(t, err)
	sent := report(events.StatusUnchanged, 20_000, events.Resource{Outcome: events.OutcomeUnchanged})
	for range 2 {
		_, err := api.IngestReport.Call(b.Ctx, rpc.NodeCaller(conn, "web"), sent)
		bustest.Check(t, err)
	}
	if n, size, _ := published.Pending(); n != 1 || size > 4096 {
		t.Errorf("published %d messages of %d bytes", n, size)
	}
	got, err := events.NewClient(conn).Report(b.Ctx, b.Until(sub, events.TypeReportStored)[0])
	if err != nil || got.Node != "web" || len(got.Resources) != len(sent.Resources) || got.Overflow != nil {
		t.Errorf("got %d resources from %q, %v", len(got.Resources), got.Node, err)
	}
}

func TestANodeRecordsOnlyItsOwnRunEvents(t *testing.T) {
	b := start(t, 0)
	sub := b.Subscribe()
	event := func(typ events.Type, data string) events.Event {
		return events.Event{ID: uuid.NewString(), Source: events.NodeSource("db"), Node: "db", RunID: uuid.NewString(), Type: typ, Data: []byte(data)}
	}
	batch := []events.Event{event(events.TypeAlertRaised, "{}"), event(events.TypeRunFinished, "[]"), event(events.TypeRunStarted, "{}")}
	if _, err := api.IngestEvents.Call(b.Ctx, b.Node("web"), batch); !rpc.IsRefusal(err) {
		t.Errorf("the batch was not refused: %v", err)
	}
	seen := rest(t, b, sub)
	if len(seen) != 1 || seen[0].ID != batch[2].ID || seen[0].Node != "web" || seen[0].Source != events.NodeSource("web") {
		t.Errorf("recorded %+v", seen)
	}
}

// BenchmarkIngestEvents times one event's way to the record, without fsync, in batches as an agent sends them.
func BenchmarkIngestEvents(b *testing.B) {
	system := start(b, 0)
	node, run := system.Node("web"), uuid.NewString()
	var batch []events.Event
	for b.Loop() {
		e, err := events.New(events.TypeResourceChanged, "/test", events.Resource{Type: "File", Title: "/etc/motd"})
		bustest.Check(b, err)
		e.RunID = run
		if batch = append(batch, e); len(batch) == 64 {
			_, err := api.IngestEvents.Call(system.Ctx, node, batch)
			bustest.Check(b, err)
			batch = batch[:0]
		}
	}
}
