package outcomes

import (
	"testing"

	"github.com/bunraku-project/bunraku/events"
)

func TestAChangeThatWasNotMadeIsNeverCountedAsMade(t *testing.T) {
	for want, run := range map[string]events.RunFinished{
		"no changes":                             {Counts: events.Counts{Unchanged: 3}},
		"2 changed, 1 refreshed, 1 failed":       {Counts: events.Counts{Changed: 2, Refreshed: 1, Failed: 1}},
		"2 would change, 1 would refresh":        {Noop: true, Counts: events.Counts{Changed: 2, Refreshed: 1, Noop: 3}},
		"1 would change":                         {Counts: events.Counts{Changed: 1, Noop: 1}},
		"3 changed, 1 of them held back by noop": {Counts: events.Counts{Changed: 3, Noop: 1}},
		"site.pp:1: no such class":               {Error: &events.Problem{Message: "site.pp:1: no such class\n  include nothing"}},
	} {
		if got := OfRun(run); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
