package reporter

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/retry"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/services/reporter/internal/history"
)

type archive struct {
	*bustest.Bus
	t        testing.TB
	service  *Service
	operator rpc.Caller
}

func openArchive(t testing.TB) *archive {
	a := &archive{Bus: bustest.Start(t), t: t}
	a.operator = rpc.OperatorCaller(a.Connect("operator"), "operator")
	a.restart(filepath.Join(t.TempDir(), "a b?#.db"))
	return a
}

func (a *archive) restart(file string) { a.restartWith(Config{HistoryFile: file}) }

// ran stores a run that ended some hours ago, with resources written as "outcome Type title".
func (a *archive) ran(node string, hoursAgo int, noop bool, status events.Status, resources ...string) string {
	report := events.Report{RunID: uuid.NewString(), Started: time.Now().Add(-time.Duration(hoursAgo) * time.Hour), RunFinished: events.RunFinished{Status: status, Noop: noop}}
	for _, r := range resources {
		words := strings.SplitN(r, " ", 3)
		report.Resources = append(report.Resources, events.Resource{Outcome: events.Outcome(words[0]), Type: words[1], Title: words[2]})
	}
	_, err := a.service.ingestReport(a.Ctx, node, report)
	bustest.Check(a.t, err)
	return report.RunID
}

func ask[Row any](a *archive, method rpc.Method[api.HistoryQuery, []Row], q api.HistoryQuery, describe func(Row) string) string {
	rows, err := method.Call(a.Ctx, a.operator, q)
	bustest.Check(a.t, err)
	var lines []string
	for _, row := range rows {
		lines = append(lines, describe(row))
	}
	return strings.Join(lines, ", ")
}

func (a *archive) changes(q api.HistoryQuery) string {
	return ask(a, api.ListChanges, q, func(c api.PastChange) string { return c.Node + " " + c.Resource.Ref() })
}

func TestTheHistoryAnswersAndIsRebuiltFromTheRecord(t *testing.T) {
	a := openArchive(t)
	const hostile = `'); DROP TABLE runs; --`
	a.ran("web1", 200, false, events.StatusFailed, "failed Service nginx")
	a.ran("web2", 3, false, events.StatusFailed, "changed File /a[0]", "failed Service nginx", "unchanged File /b")
	a.ran("web1", 1, true, events.StatusChanged, "changed File /noop")
	a.ran("db", 2, false, events.StatusChanged, "changed File "+hostile, "refreshed Service pg")
	between := time.Now().Add(time.Millisecond)
	for time.Now().Before(between.Add(time.Millisecond)) {
		a.changes(api.HistoryQuery{}) // times are kept to the millisecond
	}
	a.ran("web1", -5, false, events.StatusUnchanged, "unchanged File /b")

	for range 2 {
		for want, q := range map[string]api.HistoryQuery{
			"web2 Service[nginx], web1 Service[nginx]": {Type: "service", Title: "nginx", Outcomes: []string{"failed"}},
			"web2 Service[nginx]":                      {Type: "Service", Title: "ng*", Since: time.Now().Add(-7 * 24 * time.Hour)},
			"db File[" + hostile + "], db Service[pg]": {Nodes: []string{"db"}},
			"db File[" + hostile + "]":                 {Title: hostile},
			"web2 File[/a[0]]":                         {Nodes: []string{"web*"}, Type: "File", Title: "/a[0]"},
			"web1 File[/noop]":                         {Noop: true},
			"":                                         {Nodes: []string{"none"}},
		} {
			if got := a.changes(q); got != want {
				t.Errorf("%+v gave %q, want %q", q, got, want)
			}
		}
		// A clock that is ahead puts no run in the future.
		runs := ask(a, api.ListRuns, api.HistoryQuery{Limit: 3, Before: time.Now().Add(time.Second)}, func(r api.PastRun) string { return r.Node + " " + string(r.Status) })
		quiet := ask(a, api.ListQuiet, api.HistoryQuery{Since: between}, func(n api.QuietNode) string { return n.Node })
		counts := ask(a, api.CountRuns, api.HistoryQuery{Since: time.Now().Add(-24 * time.Hour)}, func(n api.RunCount) string { return fmt.Sprint(n.Unchanged, n.Changed, n.Failed) })
		if got := runs + "; " + quiet + "; " + counts; got != "web1 unchanged, db changed, web2 failed; db, web2; 0 0 1, 0 1 0, 1 0 0" {
			t.Errorf("got %s", got)
		}
		a.restart(filepath.Join(t.TempDir(), "new.db"))
	}
}

func TestAReportOutlastsTheRecordAndNotItsRetention(t *testing.T) {
	a := openArchive(t)
	large := "changed File /" + strings.Repeat("x", maxInlineReport)
	id := a.ran("web", 0, false, events.StatusChanged, "unchanged File /a", large)
	get := func() (events.Report, error) {
		return api.GetReport.Call(a.Ctx, a.operator, api.HistoryQuery{RunID: id[:8]})
	}
	if report, err := get(); err != nil || len(report.Resources) != 2 || len(report.Resources[1].Title) <= maxInlineReport {
		t.Fatalf("got %d resources, %v", len(report.Resources), err)
	}
	bustest.Check(t, a.service.history.record.Purge(a.Ctx))
	if report, err := get(); err != nil || report.RunID != id || len(report.Resources) != 1 || !report.Resources[0].Truncated {
		t.Errorf("past the record: %d resources, %v", len(report.Resources), err)
	}
	bustest.Check(t, a.service.history.Prune(a.Ctx, time.Now().Add(-time.Minute)))
	_, err := get()
	bustest.Check(t, err)
	bustest.Check(t, a.service.history.Prune(a.Ctx, time.Now().Add(time.Minute)))
	if _, err := get(); !rpc.IsRefusal(err) || a.changes(api.HistoryQuery{}) != "" {
		t.Errorf("past the retention: %v", err)
	}
}

func TestTheHistoryFollowsARecordThatWasRestoredFromABackup(t *testing.T) {
	a, file := openArchive(t), filepath.Join(t.TempDir(), "history.db")
	a.restart(file)
	// The file has read further than the record now goes.
	bustest.Check(t, a.service.history.Add(a.Ctx, a.service.history.recordID, []history.Entry{{Recorded: bus.Recorded{Place: 1000}}}))
	a.restart(file)
	a.ran("web", 0, false, events.StatusChanged, "changed File /a")
	if got := a.changes(api.HistoryQuery{}); got != "web File[/a]" {
		t.Errorf("got %q", got)
	}
}

func TestOddReportsStopNobodysHistory(t *testing.T) {
	a := openArchive(t)
	odd := []events.Resource{{Type: "\x00", Title: "\xff\x00[", Outcome: "\x1b[2J", Line: -1, Seconds: -1e308}}
	for _, report := range []events.Report{
		{RunID: "{" + uuid.NewString() + "}", Started: time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC), RunFinished: events.RunFinished{Seconds: 1e308}},
		{RunID: "urn:uuid:" + uuid.NewString(), RunFinished: events.RunFinished{Seconds: -1e308, Counts: events.Counts{Total: -1}}},
		{RunID: uuid.NewString(), Environment: strings.Repeat("\xff<", maxInlineReport)},
	} {
		report.Status, report.Resources = events.StatusFailed, odd
		_, err := a.service.ingestReport(a.Ctx, "odd", report)
		bustest.Check(t, err)
		_, err = api.GetReport.Call(a.Ctx, a.operator, api.HistoryQuery{RunID: report.RunID})
		bustest.Check(t, err)
	}
	// It also outlasts an outage of the bus.
	a.Stop()
	a.Resume()
	for !a.service.bus.JetStream.Conn().IsConnected() || a.service.bus.Healthy(a.Ctx) != nil {
		bustest.Check(t, a.Ctx.Err())
		retry.Pause(a.Ctx, 0)
	}
	a.operator = rpc.OperatorCaller(a.Connect("operator"), "operator")
	a.ran("web", 0, false, events.StatusChanged, "changed File /a")
	if got := a.changes(api.HistoryQuery{Nodes: []string{"web"}}); got != "web File[/a]" {
		t.Errorf("got %q", got)
	}
}

func TestAHugeRunKeepsItsFailuresAndBoundedRows(t *testing.T) {
	a := openArchive(t)
	resources := append(slices.Repeat([]string{"changed File /a"}, api.MaxHistoryRows-1), "changed File /over", "failed Exec last")
	a.ran("web", 0, false, events.StatusFailed, resources...)
	for want, q := range map[string]api.HistoryQuery{
		"":               {Type: "File", Title: "/over"},
		"web Exec[last]": {Outcomes: []string{"failed"}},
		"web File[/a]":   {Type: "File", Title: "/a", Limit: 1},
	} {
		if got := a.changes(q); got != want {
			t.Errorf("%+v gave %q, want %q", q, got, want)
		}
	}
}

func TestANewerHistoryIsRefused(t *testing.T) {
	b, file := bustest.Start(t), filepath.Join(t.TempDir(), "history.db")
	db, err := sql.Open("sqlite", file)
	bustest.Check(t, err)
	_, err = db.Exec("PRAGMA user_version = 2")
	bustest.Check(t, err)
	bustest.Check(t, db.Close())
	if _, err := Start(b.Ctx, Config{Conn: b.Connect("reporter"), Log: b.Log, HistoryFile: file}); err == nil || !strings.Contains(err.Error(), "is in format 2") {
		t.Errorf("got %v", err)
	}
}

func TestADamagedHistoryIsNamedWithItsCure(t *testing.T) {
	b := bustest.Start(t)
	for _, kept := range []int{0, 4096} {
		cfg := Config{Conn: b.Connect("reporter"), Log: b.Log, HistoryFile: filepath.Join(t.TempDir(), "history.db")}
		s, err := Start(b.Ctx, cfg)
		bustest.Check(t, err)
		s.Stop()
		content, err := os.ReadFile(cfg.HistoryFile)
		bustest.Check(t, err)
		clear(content[kept:])
		bustest.Check(t, os.WriteFile(cfg.HistoryFile, content, 0o600))
		if _, err := Start(b.Ctx, cfg); err == nil || !strings.Contains(err.Error(), "remove "+cfg.HistoryFile+"*") {
			t.Errorf("with %d bytes left, got %v", kept, err)
		}
	}
}
