package reporter

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/internal/fleet/runevents"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

// quietReport returns a new report of 500 unchanged resources, of which one was slow.
func quietReport() events.Report {
	report := events.Report{Node: "web", RunID: uuid.NewString(), TagSets: [][]string{{"file", "odd"}, {"file", "even"}}}
	report.Status = events.StatusUnchanged
	for i := range 500 {
		report.Resources = append(report.Resources, events.Resource{
			Type:       "File",
			Title:      fmt.Sprint("/etc/<", i),
			File:       "site.pp",
			Line:       i + 1,
			Containers: []string{"Stage[main]"},
			Outcome:    events.OutcomeUnchanged,
			TagSet:     i%2 + 1,
		})
	}
	report.Resources[7].Seconds = 1.5
	report.Resources[7].StartOffset = 20_000
	return report
}

func startArchive(t *testing.T, cfg Config) *archive {
	t.Parallel()
	a := &archive{Bus: bustest.Start(t), t: t}
	a.restartWith(cfg)
	return a
}

func (a *archive) sendWhole(report events.Report) events.Event {
	_, err := api.IngestReport.Call(a.Ctx, a.Node("web"), report)
	bustest.Check(a.t, err)
	return a.lastReport()
}

func (a *archive) sendShort(report events.Report) (needsWhole bool) {
	short, _ := runevents.Shorten(report)
	reply, err := api.IngestShortReport.Call(a.Ctx, a.Node("web"), short)
	bustest.Check(a.t, err)
	return reply.NeedsWhole
}

// read uses a new client, which has no list in its memory.
func (a *archive) read(e events.Event) (events.Report, error) {
	return events.NewClient(a.service.bus.JetStream.Conn()).Report(a.Ctx, e)
}

func listKey(report events.Report) string {
	short, _ := runevents.Shorten(report)
	return blob.ListPrefix + short.ResourceList.SHA256
}

func TestRunsShareOneListWhateverTheirOutcomes(t *testing.T) {
	a := startArchive(t, Config{})
	first := quietReport()
	if !a.sendShort(first) {
		t.Fatal("a report was taken without its list")
	}
	a.sendWhole(first)

	second := quietReport()
	second.Resources[0].Outcome = events.OutcomeFailed
	second.Resources[0].Tags = second.TagSets[0]
	second.Resources[0].TagSet = 0
	second.Resources[3].Outcome = events.OutcomeSkipped
	second.Resources[499].Changes = []events.Change{{Property: "mode", Status: events.ChangeAudit}}
	before := a.measure().Size
	if a.sendShort(second) {
		t.Fatal("the list was asked for again")
	}
	if grown := a.measure().Size - before; grown > 2<<10 {
		t.Errorf("the second report took %d bytes", grown)
	}
	got, err := a.read(a.lastReport())
	if err != nil || !reflect.DeepEqual(got, second) {
		t.Errorf("got %+v, %v", got, err)
	}

	var own events.Report
	bustest.Check(t, a.lastReport().DataAs(&own))
	if len(own.Resources) != 3 || !reflect.DeepEqual(own.TagsOf(own.Resources[1]), second.TagSets[1]) {
		t.Errorf("the event itself holds %+v", own)
	}
}

func TestAReportIsStoredOnceInEitherForm(t *testing.T) {
	a := startArchive(t, Config{})
	first := quietReport()
	a.sendWhole(first)
	a.sendWhole(quietReport())
	// This one was stored by an earlier release.
	old := quietReport()
	old.Node = "db"
	bustest.Check(t, a.service.reported.table.Create(a.Ctx, rpc.Token("db "+old.RunID), latestRuns{}))
	published, err := a.service.bus.JetStream.Conn().SubscribeSync(events.RecordSubject(events.TypeReportStored, ">"))
	bustest.Check(t, err)

	a.sendWhole(first)
	a.sendShort(first)
	_, err = api.IngestReport.Call(a.Ctx, a.Node("db"), old)
	bustest.Check(t, errors.Join(err, a.service.bus.JetStream.Conn().Flush()))
	if count, _, _ := published.Pending(); count != 0 {
		t.Errorf("%d reports were published again", count)
	}
}

func TestAListOutlivesTheReportThatBroughtIt(t *testing.T) {
	a := startArchive(t, Config{})
	a.sendWhole(quietReport())
	a.sendShort(quietReport())
	for hasDropped := true; hasDropped; {
		var err error
		hasDropped, err = a.service.bus.DropOldest(a.Ctx)
		bustest.Check(t, err)
	}
	if got, err := a.read(a.lastReport()); err != nil || len(got.Resources) != 500 {
		t.Errorf("got %d resources, %v", len(got.Resources), err)
	}
}

func TestNewListsThatFillTheRecordDoNotEmptyIt(t *testing.T) {
	a := startArchive(t, Config{RecordLimits: store.RecordLimits{MaxSize: LeastRecordSize}})
	// Each of these has a list of its own, which compresses badly.
	for a.measure().Size <= LeastRecordSize {
		report := quietReport()
		for i := range report.Resources {
			title := make([]byte, 600)
			_, _ = rand.Read(title) // It never fails.
			report.Resources[i].Title = hex.EncodeToString(title)
		}
		a.sendWhole(report)
	}
	keeper := recordKeeper{bus: a.service.bus}
	bustest.Check(t, keeper.shrinkRecord(a.Ctx, a.measure()))
	if first := a.firstPlace(); first != 1 {
		t.Errorf("the record starts at event %d", first)
	}
}

func TestAnOldListIsWrittenAgainBeforeItIsUsed(t *testing.T) {
	a := startArchive(t, Config{})
	a.sendWhole(quietReport())
	short, _ := runevents.Shorten(quietReport())
	lists := a.service.lists
	for _, step := range []struct {
		age      time.Duration
		revision uint64
	}{{0, 1}, {store.ListRenewal, 2}} {
		lists.now = func() time.Time { return time.Now().Add(step.age) }
		isStored, err := lists.renew(a.Ctx, short.ResourceList.Content)
		bustest.Check(t, err)
		entry, err := lists.kv.Get(a.Ctx, listKey(quietReport()))
		bustest.Check(t, err)
		if !isStored || entry.Revision() != step.revision {
			t.Errorf("after %s the list is stored: %t, at revision %d", step.age, isStored, entry.Revision())
		}
	}
}

func TestALostListFailsByNameUntilARunBringsItBack(t *testing.T) {
	a := startArchive(t, Config{})
	event := a.sendWhole(quietReport())
	key := listKey(quietReport())
	bustest.Check(t, a.service.lists.kv.Delete(a.Ctx, key))
	_, err := a.read(event)
	if !errors.Is(err, events.ErrPermanent) || !strings.Contains(err.Error(), strings.TrimPrefix(key, blob.ListPrefix)) {
		t.Errorf("got %v", err)
	}
	next := quietReport()
	if !a.sendShort(next) {
		t.Error("a report was taken without its list")
	}
	a.sendWhole(next)
	_, err = a.read(event)
	bustest.Check(t, err)
}

func TestAReportThatDoesNotFitItsListIsNeverReadAsWhole(t *testing.T) {
	a := startArchive(t, Config{})
	a.sendWhole(quietReport())
	for name, spoil := range map[string]func(*events.Report){
		"a time past the end": func(r *events.Report) { r.ResourceList.Times[0][0] = 500 },
		"a position before the start": func(r *events.Report) {
			r.Resources = []events.Resource{{Outcome: events.OutcomeFailed}}
			r.ResourceList.Positions = []int{-1}
		},
	} {
		short, _ := runevents.Shorten(quietReport())
		spoil(&short)
		_, err := api.IngestShortReport.Call(a.Ctx, a.Node("web"), short)
		bustest.Check(t, err)
		if _, err := a.read(a.lastReport()); !errors.Is(err, events.ErrPermanent) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if _, err := api.IngestShortReport.Call(a.Ctx, a.Node("web"), quietReport()); !rpc.IsRefusal(err) {
		t.Errorf("with no list: got %v", err)
	}
}
