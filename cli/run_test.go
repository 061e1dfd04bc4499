package cli

import (
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/cli/internal/jobwatch"
	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/services/dispatcher"
)

func TestRunDoesNotWaitForANodeThatWentOfflineInItsRun(t *testing.T) {
	b := bustest.Start(t)
	service, err := dispatcher.Start(b.Ctx, dispatcher.Config{Conn: b.Connect("dispatcher"), Log: b.Log})
	bustest.Check(t, err)
	t.Cleanup(service.Stop)
	conn := b.Connect("admin")
	client, busy := events.NewClient(conn), jobIsActive(conn, "admin")
	accepted, err := client.RequestRun(b.Ctx, events.RunRequest{Nodes: []string{"web"}})
	bustest.Check(t, err)
	_, err = api.NextRun.Call(b.Ctx, b.Node("web"), api.NextRunRequest{})
	bustest.Check(t, err)
	job, err := client.Job(b.Ctx, accepted.JobID)
	bustest.Check(t, err)
	for _, online := range []bool{true, false} {
		if !busy(b.Ctx, job) {
			t.Fatal("the node is not at work before it has gone offline")
		}
		_, err = api.Heartbeat.Call(b.Ctx, b.Node("web"), api.Presence{Daemon: online})
		bustest.Check(t, err)
	}
	watch := jobwatch.Watch{Client: client, Events: b.Subscribe(), Show: func(events.Event) error { return nil }, IdleTimeout: time.Nanosecond, Busy: busy}
	if job, err = watch.Follow(b.Ctx, job.JobID); err != nil || b.Ctx.Err() != nil || len(job.Nodes[events.NodeRunning]) != 1 {
		t.Errorf("got %+v, %v, %v", job, err, b.Ctx.Err())
	}
}
