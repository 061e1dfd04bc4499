package actions

import (
	"testing"

	"github.com/bunraku-project/bunraku/events"
)

func TestAMessageCountsARunAsTheCommandsDo(t *testing.T) {
	for want, run := range map[string]events.RunFinished{
		"Run failed on web1: 2 changed, 1 refreshed, 1 failed, of 9": {
			Status: events.StatusFailed, Counts: events.Counts{Total: 9, Changed: 2, Refreshed: 1, Failed: 1},
		},
		"Run would change on web1: 2 would change, of 9": {
			Status: events.StatusChanged, Noop: true, Counts: events.Counts{Total: 9, Changed: 2, Noop: 2},
		},
		"Run unchanged on web1: no changes, of 9": {
			Status: events.StatusUnchanged, Counts: events.Counts{Total: 9},
		},
		"Noop run failed on web1: there is no class nothing": {
			Status: events.StatusFailed, Noop: true, Error: &events.Problem{Message: "there is no class nothing\nat site.pp:1"},
		},
	} {
		e, err := events.New(events.TypeReportStored, events.NodeSource("web1"), run)
		if err != nil {
			t.Fatal(err)
		}
		e.Node = "web1"
		d := delivery{Event: e}
		headline, detail := d.summary()
		if got := headline + ": " + detail; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
