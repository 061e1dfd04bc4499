package dispatcher

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/bunraku-project/bunraku/events"
)

func jobOf(nodes int, request events.RunRequest) *job {
	for i := range nodes {
		request.Nodes = append(request.Nodes, fmt.Sprint("n", i))
	}
	return &job{Request: request, Expires: time.Unix(1000, 0)}
}

// In whatever order nodes ask and finish, a rollout keeps to its limits and comes to an end.
func TestARolloutKeepsToItsLimits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.IntRange(1, 12).Draw(t, "nodes")
		limit := rapid.IntRange(0, min(size, 4))
		j := jobOf(size, events.RunRequest{
			Canary: limit.Draw(t, "canary"), Batch: limit.Draw(t, "batch"),
			Concurrency: limit.Draw(t, "concurrency"), MaxFailures: limit.Draw(t, "max_failures"),
		})
		r, request := newRollout(j), j.Request
		var active, begun, goodCanaries, failures int
		for !r.ended() {
			var movable []int
			for node := range size {
				if r.States[node] == running || r.mayStart(j, node) {
					movable = append(movable, node)
				}
			}
			if len(movable) == 0 {
				t.Fatalf("stuck at %s", r.States)
			}
			node := rapid.SampledFrom(movable).Draw(t, "node")
			if r.States[node] == running {
				result := rapid.SampledFrom([]byte{changed, unchanged, unchanged, failed, disabled, noopOnly}).Draw(t, "result")
				r.finish(j, node, result)
				r.finish(j, node, changed) // reported twice
				active--
				if result == failed {
					failures++
				} else if result != disabled && result != noopOnly && node < request.Canary {
					goodCanaries++
				}
				continue
			}
			r.claim(j, node, time.Unix(0, 0))
			if node >= request.Canary {
				if goodCanaries < request.Canary {
					t.Fatalf("began before the canaries passed: %s", r.States)
				}
				if request.Batch > 0 && begun%request.Batch == 0 && active > 0 {
					t.Fatalf("a batch began before the last had ended: %s", r.States)
				}
				begun++
			}
			active++
			if request.Concurrency > 0 && active > request.Concurrency || request.MaxFailures > 0 && failures >= request.MaxFailures {
				t.Fatalf("began with %d running and %d failed: %s", active-1, failures, r.States)
			}
		}
		if count(r.States, failed) != failures || (count(r.States, skipped) > 0) != (r.state() == events.JobStopped) {
			t.Fatalf("ended as %s, %s, after %d failures", r.States, r.state(), failures)
		}
	})
}

func TestExpiryTellsWhoWasFreeToBegin(t *testing.T) {
	for _, c := range []struct {
		request       events.RunRequest
		before, after string
	}{
		{events.RunRequest{}, "cwrw", "cnrn"},
		{events.RunRequest{Canary: 2}, "cwww", "cnss"},
		{events.RunRequest{Concurrency: 1}, "crww", "crss"},
		{events.RunRequest{Batch: 2}, "ccww", "ccnn"},
	} {
		j, r := jobOf(4, c.request), rollout{States: c.before}
		r.expire(j, j.Expires.Add(-1))
		if r.States != c.before {
			t.Errorf("%s expired early, as %s", c.before, r.States)
		}
		r.expire(j, j.Expires)
		if r.States != c.after {
			t.Errorf("%s expired as %s, want %s", c.before, r.States, c.after)
		}
	}
}

func TestTheWakerPassesOverANodeThatDoesNotAnswer(t *testing.T) {
	j := snapshot{job: jobOf(3, events.RunRequest{Concurrency: 1})}
	var w waker
	for i, step := range []struct {
		second       int64
		states, want string
	}{
		{0, "www", "[0]"}, {1, "www", "[]"}, {2, "www", "[1]"}, {3, "wrw", "[]"}, {9, "wrw", "[]"},
		{10, "wcw", "[2]"}, {11, "wcc", "[]"}, {12, "wcc", "[0]"}, {50, "wcc", "[0]"}, {60, "wcc", "[]"}, {80, "wcc", "[0]"},
	} {
		j.States = step.states
		w.observe(j.States, time.Unix(step.second, 0))
		if got := fmt.Sprint(w.due(j, time.Unix(step.second, 0), maxWoken)); got != step.want {
			t.Errorf("step %d woke %s, want %s", i, got, step.want)
		}
	}
}

func TestALargeJobIsWokenAsFastAsItAnswers(t *testing.T) {
	const nodes = 2*maxWoken + 10
	j := snapshot{job: jobOf(nodes, events.RunRequest{})}
	var w waker
	for i, step := range []struct {
		second                 int64
		answered, first, woken int
	}{
		{0, 0, 0, maxWoken}, {1, 0, 0, 0}, {1, 5, maxWoken, 5}, {2, 5, maxWoken + 5, maxWoken - 5}, {4, 5, 2 * maxWoken, 10},
		{5, 5, 0, 0}, {6, 5, 5, maxWoken}, {7, 5, 0, 0}, {8, 5, maxWoken + 5, maxWoken}, {10, 5, 2*maxWoken + 5, 5},
	} {
		j.States = strings.Repeat("r", step.answered) + strings.Repeat("w", nodes-step.answered)
		w.observe(j.States, time.Unix(step.second, 0))
		if got := w.due(j, time.Unix(step.second, 0), maxWoken); len(got) != step.woken || len(got) > 0 && got[0] != step.first {
			t.Errorf("step %d woke %v, want %d from %d", i, got, step.woken, step.first)
		}
	}
}

func TestTwoSightingsOfABareRequestAreOneJob(t *testing.T) {
	live := func(second int64) sighting { return sighting{Time: time.Unix(second, 0), Live: true} }
	stored := func(second int64, sequence uint64) sighting {
		return sighting{Time: time.Unix(second, 0), Sequence: sequence}
	}
	missed := stored(0, 1)
	missed.Live = true
	for want, sightings := range map[string][]sighting{
		"aa":   {live(0), stored(0, 1)},
		"aaa":  {stored(0, 1), live(1), stored(0, 1)},
		"abab": {live(0), live(0), stored(0, 1), stored(0, 2)},
		"abb":  {missed, live(1), stored(1, 2)},
		"ab":   {live(0), stored(600, 1)},
	} {
		var earlier []sighting
		got := ""
		for i, seen := range sightings {
			var id string
			seen.JobID = string(rune('a' + min(i, 1)))
			earlier, id = pair(earlier, seen)
			got += id
		}
		if got != want {
			t.Errorf("the jobs were %s, want %s", got, want)
		}
	}
}
