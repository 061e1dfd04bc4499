package reporter

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/client/retry"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

const day = 24 * time.Hour

func (a *archive) restartWith(cfg Config) {
	if a.service != nil {
		a.service.Stop()
	}
	cfg.Conn, cfg.Log = a.Connect("reporter"), a.Log
	s, err := Start(a.Ctx, cfg)
	bustest.Check(a.t, err)
	a.t.Cleanup(s.Stop)
	a.service = s
}

func (a *archive) measure() store.RecordUsage {
	usage, err := a.service.bus.MeasureRecord(a.Ctx)
	bustest.Check(a.t, err)
	return usage
}

// until waits for what the reporter does at intervals.
func (a *archive) until(what string, isDone func() bool) {
	for !isDone() {
		if !retry.Pause(a.Ctx, 0) {
			a.t.Fatalf("waiting until %s: %v", what, a.Ctx.Err())
		}
	}
}

// storeReport stores a report of about so many KiB, and returns its event.
func (a *archive) storeReport(kibibytes int, outcome events.Outcome) events.Event {
	report := events.Report{RunID: uuid.NewString(), RunFinished: events.RunFinished{Status: events.StatusUnchanged}}
	for range kibibytes {
		// The titles differ, since reports share the parts that are the same.
		report.Resources = append(report.Resources, events.Resource{Outcome: outcome, Type: "File", Title: strings.Repeat(uuid.NewString(), 27)})
	}
	_, err := a.service.ingestReport(a.Ctx, "web", report)
	bustest.Check(a.t, err)
	return a.lastReport()
}

func (a *archive) lastReport() events.Event {
	msg, err := a.recordStream().GetLastMsgForSubject(a.Ctx, events.RecordSubject(events.TypeReportStored, "web"))
	bustest.Check(a.t, err)
	event, err := events.Decode(msg.Data)
	bustest.Check(a.t, err)
	return event
}

func (a *archive) recordStream() jetstream.Stream {
	record, err := a.service.bus.JetStream.Stream(a.Ctx, events.StreamRecord)
	bustest.Check(a.t, err)
	return record
}

func (a *archive) firstPlace() uint64 { return a.recordStream().CachedInfo().State.FirstSeq }

func (a *archive) awaitRecordFull(sub *events.Subscription, kind events.Type) events.Alert {
	for {
		seen := a.Until(sub, kind)
		var alert events.Alert
		bustest.Check(a.t, seen[len(seen)-1].DataAs(&alert))
		if alert.Rule == events.RuleRecordFull {
			return alert
		}
	}
}

func TestTheRecordWarnsAndThenKeepsToItsSize(t *testing.T) {
	t.Parallel()
	const limit = 8 << 20
	a := &archive{Bus: bustest.Start(t), t: t}
	a.restartWith(Config{RecordLimits: store.RecordLimits{MaxSize: limit}})
	sub := a.Subscribe()
	// Small reports are on the record itself, and large ones beside it.
	var large []events.Event
	storeUpTo := func(size int64) {
		for stored := a.measure().Size; stored < size; stored += 600 << 10 {
			a.storeReport(100, events.OutcomeSkipped)
			large = append(large, a.storeReport(500, events.OutcomeSkipped))
		}
	}

	storeUpTo(limit * 85 / 100)
	alert := a.awaitRecordFull(sub, events.TypeAlertRaised)
	if !strings.Contains(alert.Message, "the record is at or near its limit of 8 MiB") || a.firstPlace() != 1 {
		t.Fatalf("the alert says %q, and the record starts at %d", alert.Message, a.firstPlace())
	}

	storeUpTo(2 * limit)
	a.until("the record fits", func() bool { return a.measure().Size <= limit })
	if size := a.measure().Size; size < limit*85/100 {
		t.Errorf("only %d bytes are left", size)
	}
	client := events.NewClient(a.service.bus.JetStream.Conn())
	if _, err := client.Report(a.Ctx, large[0]); !errors.Is(err, events.ErrPermanent) {
		t.Errorf("reading the oldest report: %v", err)
	}
	for _, event := range large[len(large)-10:] {
		if report, err := client.Report(a.Ctx, event); err != nil || len(report.Resources) != 500 {
			t.Errorf("a recent report has %d resources: %v", len(report.Resources), err)
		}
	}

	a.restartWith(Config{RecordLimits: store.RecordLimits{MaxSize: 4 * limit}})
	a.awaitRecordFull(sub, events.TypeAlertCleared)
	bustest.Check(t, a.service.Healthy(a.Ctx))
}

func TestTheHistoryKeepsToHalfOfTheRecordsSize(t *testing.T) {
	t.Parallel()
	const limit = 8 << 20
	a := &archive{Bus: bustest.Start(t), t: t}
	a.operator = rpc.OperatorCaller(a.Connect("operator"), "operator")
	a.restartWith(Config{HistoryFile: filepath.Join(t.TempDir(), "history.db"), RecordLimits: store.RecordLimits{MaxSize: limit}})
	sub := a.Subscribe()
	var runs []string
	for range 100 {
		runs = append(runs, a.storeReport(20, events.OutcomeChanged).RunID)
	}
	if alert := a.awaitRecordFull(sub, events.TypeAlertRaised); !strings.Contains(alert.Message, "the history of runs is at or near its limit of 4 MiB") {
		t.Errorf("the alert says %q", alert.Message)
	}
	var listed []api.PastRun
	a.until("the history fits", func() bool {
		var err error
		listed, err = api.ListRuns.Call(a.Ctx, a.operator, api.HistoryQuery{Limit: len(runs)})
		bustest.Check(t, err)
		size, _, err := a.service.history.Measure(a.Ctx)
		bustest.Check(t, err)
		return size <= limit/2 && len(listed) < len(runs)
	})
	has := func(id string) bool {
		return slices.ContainsFunc(listed, func(run api.PastRun) bool { return run.RunID == id })
	}
	if has(runs[0]) || !has(runs[len(runs)-1]) || len(listed) < 10 {
		t.Errorf("of %d runs that are left, the oldest is there: %t, and the newest: %t", len(listed), has(runs[0]), has(runs[len(runs)-1]))
	}
}

func TestAnUpgradeKeepsARecordThatIsOverTheDefault(t *testing.T) {
	t.Parallel()
	a := &archive{Bus: bustest.Start(t), t: t}
	// Without a reporter the record has no limit, as under a release that had none.
	earlier := a.Service("earlier")
	for range 50 {
		_, err := earlier.JetStream.Publish(a.Ctx, events.RecordSubject(events.TypeRunStarted, "web"), make([]byte, 256<<10))
		bustest.Check(t, err)
	}
	a.restartWith(Config{Room: 1 << 20})
	first := a.measure()
	if first.Limits.MaxSize < first.Size*5/4 || first.Size < 12<<20 || first.Limits.MaxAge != 30*day {
		t.Errorf("after the upgrade: %+v", first)
	}
}

func TestTheRecordsAgeCanBeChangedAndThenStays(t *testing.T) {
	t.Parallel()
	a := &archive{Bus: bustest.Start(t), t: t}
	history := filepath.Join(t.TempDir(), "history.db")
	a.restartWith(Config{HistoryFile: history})
	event := a.storeReport(500, events.OutcomeUnchanged)
	for _, step := range []struct{ given, record, history time.Duration }{
		{90 * day, 90 * day, 90 * day},
		{0, 90 * day, 90 * day},
		{7 * day, 7 * day, 30 * day},
	} {
		a.restartWith(Config{HistoryFile: history, RecordLimits: store.RecordLimits{MaxAge: step.given}})
		reports, err := a.service.bus.JetStream.Stream(a.Ctx, "KV_BUNRAKU_REPORTS")
		bustest.Check(t, err)
		got := []time.Duration{a.recordStream().CachedInfo().Config.MaxAge, reports.CachedInfo().Config.MaxAge, a.service.history.retention}
		if want := []time.Duration{step.record, step.record + day, step.history}; !slices.Equal(got, want) {
			t.Errorf("given %s, the record, the reports and the history keep %s, want %s", step.given, got, want)
		}
		_, err = events.NewClient(a.service.bus.JetStream.Conn()).Report(a.Ctx, event)
		bustest.Check(t, err)
	}
}

func TestTheDefaultSizeOfTheRecord(t *testing.T) {
	for name, c := range map[string]struct{ room, size, former, want int64 }{
		"a new server":                      {400, 0, 0, 100},
		"a restart":                         {320, 80, 100, 100},
		"a restart with a full record":      {300, 100, 100, 100},
		"an upgrade with a large record":    {100, 300, 0, 450},
		"a restart after that":              {0, 450, 450, 450},
		"a move to a smaller disk":          {20, 60, 1000, 90},
		"a move to a larger disk":           {3900, 100, 100, 1000},
		"a bus of unknown size":             {0, 0, 0, 4096},
		"a limit that another has measured": {0, 1, 20, 20},
		"next to no room":                   {1, 0, 0, 4},
	} {
		if got := defaultRecordSize(c.room<<20, c.size<<20, c.former<<20) >> 20; got != c.want {
			t.Errorf("%s: %d MiB, want %d", name, got, c.want)
		}
	}
}

func TestARecordThatWillLastItsTimeRaisesNoAlert(t *testing.T) {
	for _, c := range []struct {
		percent int64
		age     time.Duration
		want    bool
	}{{79, day, false}, {80, day, true}, {90, 30 * day, false}, {90, 28 * day, false}, {90, 26 * day, true}, {100, 29 * day, true}} {
		if got := fillsEarly(c.percent, 100, c.age, 30*day); got != c.want {
			t.Errorf("%d%% full after %s: %t", c.percent, c.age, got)
		}
	}
}

func TestProgressIsKeptAgainAfterTheBusHasRestarted(t *testing.T) {
	t.Parallel()
	a := &archive{Bus: bustest.Start(t), t: t}
	a.restartWith(Config{})
	a.Stop()
	a.Resume()
	a.until("the stream is back", func() bool {
		_, err := a.service.bus.JetStream.Stream(a.Ctx, events.StreamProgress)
		return err == nil
	})
}
