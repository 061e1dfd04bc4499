package dispatcher

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/bustest"
)

func start(t *testing.T, b *bustest.Bus, expiry time.Duration) *Service {
	s, err := Start(b.Ctx, Config{Conn: b.Connect("dispatcher"), Log: b.Log, Expiry: expiry})
	bustest.Check(t, err)
	t.Cleanup(s.Stop)
	return s
}

func request(t *testing.T, b *bustest.Bus, r events.RunRequest) string {
	job, err := events.NewClient(b.Connect("operator")).RequestRun(b.Ctx, r)
	bustest.Check(t, err)
	return job.JobID
}

func next(t *testing.T, b *bustest.Bus, node, finished string) bus.PendingRun {
	reply, err := bus.NextRun.Call(b.Ctx, b.Node(node), bus.NextRunRequest{Finished: &bus.FinishedRun{JobID: finished}})
	bustest.Check(t, err)
	if reply.Pending == nil {
		return bus.PendingRun{}
	}
	return *reply.Pending
}

func TestRunsWaitInOrderAcrossARestart(t *testing.T) {
	b := bustest.Start(t)
	s := start(t, b, 0)
	wake, err := s.conn.SubscribeSync(bus.WakeSubject("web"))
	bustest.Check(t, err)
	first := request(t, b, events.RunRequest{Nodes: []string{"web", "db", "web"}, Noop: true})
	second := request(t, b, events.RunRequest{Nodes: []string{"web"}})
	if msg, err := wake.NextMsgWithContext(b.Ctx); err != nil || len(msg.Data) > 0 {
		t.Fatalf("the wake: %v, %v", msg, err)
	}
	s.Stop()
	s.conn.Close()
	b.Stop()
	b.Resume()
	start(t, b, 0)

	for i, step := range []struct{ node, finished, want string }{
		{"web", "", first}, {"web", "", first}, {"web", first, second}, {"web", second, ""}, {"db", "", first}, {"mail", "", ""},
	} {
		if got := next(t, b, step.node, step.finished); got.JobID != step.want || got.Noop != (step.want == first) {
			t.Errorf("step %d: got %+v, want job %q", i, got, step.want)
		}
	}
}

func TestAReportClearsItsRun(t *testing.T) {
	b := bustest.Start(t)
	start(t, b, 0)
	first, second := request(t, b, events.RunRequest{Nodes: []string{"web"}}), request(t, b, events.RunRequest{Nodes: []string{"web"}})
	run := bus.Run{RunID: uuid.NewString(), JobID: first}
	bustest.Check(t, b.Service("reporter").Announce(b.Ctx, events.TypeReportStored, "web", run, "", events.Report{}))
	if got := next(t, b, "web", ""); got.JobID != second {
		t.Errorf("got %+v, want job %s", got, second)
	}
}

func TestAnExpiredRunIsNotHandedOut(t *testing.T) {
	b := bustest.Start(t)
	start(t, b, -time.Second)
	request(t, b, events.RunRequest{Nodes: []string{"web"}})
	if got := next(t, b, "web", ""); got.JobID != "" {
		t.Errorf("got %+v", got)
	}
}

func TestARepeatedEventIsOneJob(t *testing.T) {
	b := bustest.Start(t)
	s := start(t, b, 0)
	send := func() string {
		msg, err := s.conn.RequestWithContext(b.Ctx, events.SubjectRequestRun,
			[]byte(`{"specversion":"1.0","id":"7","source":"/ci","type":"bunraku.run.requested.v1","data":{"nodes":["web"]}}`))
		bustest.Check(t, err)
		reply, err := events.Decode(msg.Data)
		bustest.Check(t, err)
		return reply.JobID
	}
	job := send()
	next(t, b, "web", job)
	if again := send(); job == "" || again != job || next(t, b, "web", "").JobID != "" {
		t.Errorf("job %q was queued again as %q", job, again)
	}
}

func TestAFullQueueRefusesTheWholeRequest(t *testing.T) {
	b := bustest.Start(t)
	client := events.NewClient(start(t, b, 0).conn)
	for range maxPending {
		_, err := client.RequestRun(b.Ctx, events.RunRequest{Nodes: []string{"web"}})
		bustest.Check(t, err)
	}
	_, err := client.RequestRun(b.Ctx, events.RunRequest{Nodes: []string{"db", "web"}})
	if !errors.Is(err, events.ErrRefused) || next(t, b, "db", "").JobID != "" {
		t.Errorf("got %v", err)
	}
}

func TestRefusals(t *testing.T) {
	b := bustest.Start(t)
	s := start(t, b, 0)
	const head = `{"specversion":"1.0","id":"1","source":"/ci","type":`
	for body, want := range map[string]string{
		``:                                 "not a JSON object",
		`["web"]`:                          "not a JSON object",
		`{"nodes":["web"]} {}`:             "not a JSON object",
		`{}`:                               "no target",
		`null`:                             "no target",
		`{"nodes":[]}`:                     "no target",
		`{"nodes":["web"],"dry_run":true}`: `unknown field "dry_run"`,
		`{"nodes":["web"],"noop":"yes"}`:   `wrong kind of value (string) in "noop"`,
		`{"nodes":["web","*"]}`:            "not a node name",
		`{"specversion":"1.0"}`:            "not a CloudEvent",
		head + `"other","data":{"nodes":["web"]}}`:                          "must be of type",
		head + `"bunraku.run.requested.v1","data":{"nodes":["web"],"x":1}}`: `unknown field "x"`,
	} {
		msg, err := s.conn.RequestWithContext(b.Ctx, events.SubjectRequestRun, []byte(body))
		bustest.Check(t, err)
		reply, err := events.Decode(msg.Data)
		bustest.Check(t, err)
		var refusal events.JobRefused
		bustest.Check(t, reply.DataAs(&refusal))
		if reply.Type != events.TypeJobRefused || !strings.Contains(refusal.Reason, want) {
			t.Errorf("%s: got %s %q, want %q", body, reply.Type, refusal.Reason, want)
		}
	}
	if got := next(t, b, "web", ""); got.JobID != "" {
		t.Errorf("a refused request left %+v", got)
	}
}
