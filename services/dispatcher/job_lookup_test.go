package dispatcher

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

func TestAPlanIsWhatTheRequestThenDoes(t *testing.T) {
	f := setUp(t, 0)
	for node, said := range map[string]api.Presence{
		"web5": {Daemon: true}, "db1": {Daemon: true, Noop: true}, "web2": {Daemon: true, Disabled: "moving"}, "web1": {},
	} {
		_, err := api.Heartbeat.Call(f.Ctx, f.Node(node), said)
		bustest.Check(t, err)
	}
	// A single run says nothing of how the daemon beside it is set.
	_, err := api.Heartbeat.Call(f.Ctx, f.Node("web5"), api.Presence{Once: true, Noop: true})
	bustest.Check(t, err)
	request := events.RunRequest{Nodes: []string{"web1", "web5", "db1", "web*", "mail*", "wbe5"}, Canary: 1}
	body, err := json.Marshal(request)
	bustest.Check(t, err)
	plan, err := api.PlanJob.Call(f.Ctx, f.service.bus.Caller(), api.PlanRequest{Request: body})
	bustest.Check(t, err)
	got := fmt.Sprint(plan.Request.Nodes, plan.Unknown[0].Name, plan.Unmatched, plan.Offline, plan.Disabled, plan.SetToNoop)
	if want := "[web5 db1 web1 wbe5 web2]wbe5[mail*] [web1] [web2] [db1]"; got != want {
		t.Errorf("the plan is %s, want %s", got, want)
	}
	if canaries := f.request(request).Canaries; !slices.Equal(canaries, plan.Request.Nodes[:1]) {
		t.Errorf("the job's canaries are %q", canaries)
	}
	_, err = api.PlanJob.Call(f.Ctx, f.service.bus.Caller(), api.PlanRequest{Request: []byte(`{"nodes":["*"],"batch":0}`)})
	if err == nil || !strings.Contains(err.Error(), `"batch" is 0`) {
		t.Errorf("a batch of 0 gave %v", err)
	}
}

func TestTheStartOfAnIDNamesAJobIfOnlyOneFits(t *testing.T) {
	f := setUp(t, 0)
	const first, second = "0b6c1f0e-0000-4000-8000-000000000000", "0b6c1f0e-1111-4000-8000-000000000000"
	for _, id := range []string{first, second} {
		_, err := f.service.accept(f.Ctx, id, events.RunRequest{Nodes: []string{"web"}}, "ops", f.service.started)
		bustest.Check(t, err)
	}
	if job, err := f.client.CancelJob(f.Ctx, second[:10]); err != nil || job.JobID != second || job.State != events.JobCancelled {
		t.Errorf("got %+v, %v", job, err)
	}
	for start, want := range map[string]string{"0b6c1f0e": "more than one", "0b6c": "at least 8", "ffffffff": "there is no job"} {
		if _, err := f.client.CancelJob(f.Ctx, start); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", start, err, want)
		}
	}
}

func TestJobsAreListedWithTheOpenOnesFirst(t *testing.T) {
	f := setUp(t, 0)
	want := []string{f.request(events.RunRequest{Nodes: []string{"a", "b", "c", "d"}}).JobID}
	// The first listing reads its jobs one by one, and the second reads the whole table.
	for _, more := range []int{2, maxSingleReads + 1} {
		for range more {
			id := f.request(events.RunRequest{Nodes: []string{"web"}}).JobID
			_, err := f.client.CancelJob(f.Ctx, id)
			bustest.Check(t, err)
			closed, err := f.service.jobs.update(f.Ctx, id, func(snapshot, *rollout) {})
			bustest.Check(t, err)
			bustest.Check(t, f.service.close(f.Ctx, closed))
			want = slices.Insert(want, 1, id)
		}
		list, err := api.ListJobs.Call(f.Ctx, f.service.bus.Caller(), api.JobsQuery{Limit: 3})
		bustest.Check(t, err)
		var got []string
		for _, job := range list.Jobs {
			got = append(got, job.JobID)
		}
		if list.Total != len(want) || !slices.Equal(got, want[:3]) || list.Jobs[0].Counts[events.NodeWaiting] != 4 {
			t.Errorf("got %+v, want %q", list, want[:3])
		}
	}
}
