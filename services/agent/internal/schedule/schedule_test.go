package schedule_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/services/agent/internal/schedule"
)

const interval = 30 * time.Minute

func noon() time.Time { return time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC) }

func TestAFleetIsSpreadEvenlyOverTheSplay(t *testing.T) {
	for _, splay := range []time.Duration{interval, 10 * time.Minute} {
		perMinute := make([]int, splay/time.Minute)
		for i := range 200 * len(perMinute) {
			next := schedule.Schedule{Node: fmt.Sprintf("web%02d.example.com", i), Interval: interval, Splay: splay}.Next(noon(), noon())
			perMinute[next.Minute()%30]++
		}
		if slices.Min(perMinute) < 150 || slices.Max(perMinute) > 250 {
			t.Errorf("runs in each minute: %v", perMinute)
		}
	}
}

func TestRestartsDoNotMoveOrAddRuns(t *testing.T) {
	s := schedule.Schedule{Node: "web", Interval: interval, Splay: interval}
	last := s.Next(noon(), noon())
	for now := last; now.Before(last.Add(interval)); now = now.Add(7 * time.Second) {
		if next := s.Next(last, now); next.Sub(last) != interval {
			t.Fatalf("after a run at %v and a restart at %v, the next is at %v", last, now, next)
		}
	}
	if early := last.Add(-time.Minute); s.Next(early, early).Sub(last) != interval {
		t.Error("a turn one minute after a run was not passed over")
	}
}

func TestNewAndOverdueNodesRunSoon(t *testing.T) {
	s := schedule.Schedule{Node: "web", Interval: interval, Splay: interval}
	for name, last := range map[string]time.Time{"new": {}, "overdue": noon().Add(-time.Hour), "clock set back": noon().AddDate(1, 0, 0)} {
		if wait := s.Next(last, noon()).Sub(noon()); wait < 0 || wait > time.Minute || last.IsZero() && wait != 0 {
			t.Errorf("%s: waits %v", name, wait)
		}
	}
}
