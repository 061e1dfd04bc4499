package runevents

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/pkg/apply"
)

func TestOutcomes(t *testing.T) {
	change := func(status apply.EventStatus) apply.Event { return apply.Event{Property: "mode", Status: status} }
	refresh := func(status apply.EventStatus) apply.Event { return apply.Event{Refresh: true, Status: status} }
	for _, c := range []struct {
		status apply.Status
		want   string
	}{
		{apply.Status{}, "unchanged noop=false refreshed=false run=unchanged"},
		{apply.Status{Skipped: "why"}, "skipped noop=false refreshed=false run=unchanged"},
		{apply.Status{RefreshPending: true}, "refreshed noop=true refreshed=true run=unchanged"},
		{apply.Status{Events: []apply.Event{change(apply.EventNoop)}}, "changed noop=true refreshed=false run=unchanged"},
		{apply.Status{Events: []apply.Event{refresh(apply.EventSuccess)}}, "refreshed noop=false refreshed=true run=changed"},
		{apply.Status{Events: []apply.Event{change(apply.EventSuccess), refresh(apply.EventSuccess)}}, "changed noop=false refreshed=true run=changed"},
		{apply.Status{Events: []apply.Event{change(apply.EventSuccess), refresh(apply.EventFailure)}}, "failed noop=false refreshed=false run=failed"},
	} {
		var sent []events.Event
		run := Begin("web", "", false, func(e events.Event) { sent = append(sent, e) })
		run.Observer(apply.Observer{}).Finished(&c.status)
		report := run.Finish(nil)
		r := report.Resources[0]
		if got := fmt.Sprintf("%s noop=%t refreshed=%t run=%s", r.Outcome, r.Noop, r.Refreshed, report.Status); got != c.want {
			t.Errorf("%+v: got %s, want %s", c.status, got, c.want)
		}
		if len(sent) != 2 || sent[0].Type != r.Outcome.EventType() || sent[1].Sequence != 2 || sent[1].RunID != report.RunID {
			t.Errorf("%s: sent %+v", c.want, sent)
		}
	}
}

func TestEventsFitAndTheReportKeepsEverything(t *testing.T) {
	huge := strings.Repeat("\x01", 1<<20) // six bytes each in JSON
	status := apply.Status{Type: "File", Title: huge, File: huge, Containers: []string{huge}}
	for range 3 {
		status.Events = append(status.Events, apply.Event{Property: "content", Status: apply.EventSuccess, Message: huge, Diff: huge})
	}
	var last events.Event
	run := Begin("web", "", false, func(e events.Event) {
		if body, err := e.MarshalJSON(); err != nil || len(body) > store.MaxEventSize {
			t.Errorf("%s takes %d bytes, %v", e.Type, len(body), err)
		}
		last = e
	})
	observer := run.Observer(apply.Observer{})
	observer.Started(status.Ref())
	observer.SharedOutput(status.Ref(), huge)
	observer.Finished(&status)
	var sent events.Resource
	if err := last.DataAs(&sent); err != nil || !sent.Truncated || len(sent.Changes) != 3 {
		t.Errorf("truncated: %t, changes: %d, %v", sent.Truncated, len(sent.Changes), err)
	}
	if kept := run.Finish(nil).Resources[0]; kept.Changes[2].Diff != huge || kept.Containers[0] != huge || kept.Truncated {
		t.Error("the report was cut too")
	}
}

func TestAReportKeepsWhatPuppetsProcessorsRead(t *testing.T) {
	began := time.Date(2026, 3, 2, 9, 15, 0, 0, time.UTC)
	run := Begin("web", "", false, func(events.Event) {})
	observer := run.Observer(apply.Observer{})
	observer.Planned(apply.Plan{CatalogVersion: "3fa9c1d", CatalogUUID: "uuid"})
	observer.Logged(apply.LogEntry{Time: began.Add(time.Minute), Level: "notice", Message: "hello"})
	observer.Finished(&apply.Status{
		Type: "File", Title: "/etc/motd", Tags: []string{"file", "motd"}, Started: began, Duration: time.Second,
		Events: []apply.Event{{Property: "mode", Status: apply.EventSuccess}},
	})
	shared := []string{"file", "base"}
	observer.Finished(&apply.Status{Type: "File", Title: "/etc/issue", Tags: shared, Started: began.Add(5 * time.Second), Duration: time.Second})
	observer.Finished(&apply.Status{Type: "File", Title: "/etc/hosts", Tags: shared, Skipped: "why"})

	var stored events.Report
	text, err := json.Marshal(run.Finish(nil))
	if err = errors.Join(err, json.Unmarshal(text, &stored)); err != nil {
		t.Fatal(err)
	}
	if len(stored.TagSets) != 1 {
		t.Errorf("the tag sets are %q, want one", stored.TagSets)
	}
	report := Applied(stored)
	got := fmt.Sprintln(report.CatalogVersion, report.CatalogUUID, report.Logs[0].Time.Sub(began))
	for _, status := range report.Resources {
		got += fmt.Sprintln(status.Tags, status.Started.Sub(began).Round(time.Millisecond))
	}
	if want := "3fa9c1d uuid 1m0s\n[file motd] 0s\n[file base] 5s\n[file base] 6s\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
