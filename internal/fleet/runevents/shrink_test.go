package runevents_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/fleet/runevents"
)

func TestALargeReportKeepsOnlyTheTagSetsThatItUses(t *testing.T) {
	report := events.Report{
		TagSets:   [][]string{{strings.Repeat("x", 5000)}, {"service", "web"}},
		Resources: []events.Resource{{Outcome: events.OutcomeUnchanged, TagSet: 1}, {Outcome: events.OutcomeSkipped, TagSet: 2}},
	}
	got := runevents.Shrink(report, 1000)
	if len(got.Resources) != 1 || len(got.TagSets) != 1 || fmt.Sprint(got.TagsOf(got.Resources[0])) != "[service web]" {
		t.Errorf("got %+v", got)
	}
}
func TestALargeReportKeepsItsCountsAndFailures(t *testing.T) {
	var report events.Report
	long := strings.Repeat("x", 5000)
	for i := range 900 {
		r := events.Resource{Title: fmt.Sprint(i), Outcome: []events.Outcome{events.OutcomeUnchanged, events.OutcomeChanged}[i%2], Message: long}
		if i == 899 {
			r.Outcome = events.OutcomeFailed
		}
		report.Resources = append(report.Resources, r)
		report.Counts.Add(r)
	}
	for limit, want := range map[int]int{10 << 20: 900, 3 << 20: 450, 1 << 20: 450, 10 << 10: 7} {
		got := runevents.Shrink(report, limit)
		data, err := json.Marshal(got)
		if err != nil || len(data) > limit || len(got.Resources) != want || got.Resources[want-1].Title != "899" || got.Counts != report.Counts {
			t.Errorf("limit %d: %d bytes, %d resources, %v", limit, len(data), len(got.Resources), err)
		}
		if said := len(got.Logs) == 1 && strings.Contains(got.Logs[0].Text, "cut down"); said != (want < 900) {
			t.Errorf("limit %d: the log is %v", limit, got.Logs)
		}
	}
	if len(report.Resources) != 900 || report.Resources[1].Message != long {
		t.Error("the original was changed")
	}
}
