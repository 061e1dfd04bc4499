package dispatcher

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/pkg/catalog"
)

type fixture struct {
	*bustest.Bus
	t       testing.TB
	service *Service
	client  *events.Client
	sub     *events.Subscription
}

func setUp(t testing.TB, expiry time.Duration) *fixture {
	f := &fixture{Bus: bustest.Start(t), t: t}
	f.start(expiry)
	f.client, f.sub = events.NewClient(f.Connect("operator")), f.Subscribe()
	return f
}

func (f *fixture) start(expiry time.Duration) {
	s, err := Start(f.Ctx, Config{Conn: f.Connect("dispatcher"), Log: f.Log, Expiry: expiry})
	bustest.Check(f.t, err)
	f.t.Cleanup(s.Stop)
	f.service = s
}

func (f *fixture) request(r events.RunRequest) events.JobAccepted {
	f.t.Helper()
	job, err := f.client.RequestRun(f.Ctx, r)
	bustest.Check(f.t, err)
	return job
}

// next asks for a node's work, having finished a job unless that is "".
func (f *fixture) next(node, finished string, state events.NodeState) api.PendingRun {
	f.t.Helper()
	var request api.NextRunRequest
	if finished != "" {
		request.Finished = &api.FinishedRun{JobID: finished, State: state}
	}
	reply, err := api.NextRun.Call(f.Ctx, f.Node(node), request)
	bustest.Check(f.t, err)
	if reply.Pending == nil {
		return api.PendingRun{}
	}
	return *reply.Pending
}

func last[Payload any](f *fixture, t events.Type) (payload Payload) {
	f.t.Helper()
	seen := f.Until(f.sub, t)
	bustest.Check(f.t, seen[len(seen)-1].DataAs(&payload))
	return payload
}

func (f *fixture) wantEnd(want string) {
	f.t.Helper()
	job := last[events.Job](f, events.TypeJobFinished)
	if got := fmt.Sprintf("%s %v %s", job.State, job.Nodes, job.Reason); strings.TrimSpace(got) != want {
		f.t.Errorf("the job ended as %q, want %q", got, want)
	}
}

func (f *fixture) send(body string) events.Event {
	f.t.Helper()
	msg, err := f.service.conn.RequestWithContext(f.Ctx, events.SubjectRequestRun, []byte(body))
	bustest.Check(f.t, err)
	reply, err := events.Decode(msg.Data)
	bustest.Check(f.t, err)
	return reply
}

func TestRunsWaitInOrderAcrossARestart(t *testing.T) {
	f := setUp(t, 0)
	wake, err := f.service.conn.SubscribeSync(api.WakeSubject("web"))
	bustest.Check(t, err)
	first := f.request(events.RunRequest{Nodes: []string{"web", "db", "web"}, Noop: true, Tags: []string{"ntp"}}).JobID
	second := f.request(events.RunRequest{Nodes: []string{"web"}}).JobID
	if msg, err := wake.NextMsgWithContext(f.Ctx); err != nil || len(msg.Data) > 0 {
		t.Fatalf("the wake: %v, %v", msg, err)
	}
	f.service.Stop()
	f.service.conn.Close()
	f.Stop()
	f.Resume()
	f.start(0)

	for i, step := range []struct{ node, finished, want string }{
		{"web", "", first}, {"web", "", first}, {"mail", first, ""}, {"web", first, second}, {"web", second, ""}, {"db", "", first}, {"mail", "junk", ""},
	} {
		got := f.next(step.node, step.finished, events.NodeChanged)
		if isFirst := step.want == first; got.JobID != step.want || got.Noop != isFirst || (len(got.Tags) == 1) != isFirst {
			t.Errorf("step %d: got %+v, want job %q", i, got, step.want)
		}
	}
}

func TestABareRequestOutlastsTheDispatchersAbsence(t *testing.T) {
	f := setUp(t, 0)
	f.service.Stop()
	requests, err := f.service.bus.JetStream.Stream(f.Ctx, requestStream)
	bustest.Check(t, err)
	for _, body := range []string{`{"nodes":["web"],"dry_run":true}`, `{"nodes":["web"]}`} {
		bustest.Check(t, f.service.conn.Publish(events.SubjectRequestRun, []byte(body)))
	}
	for stored := uint64(0); stored < 2; {
		info, err := requests.Info(f.Ctx)
		bustest.Check(t, err)
		stored = info.State.LastSeq
	}
	// The first may have gone to the stopped instance's last pull, and then comes again after the second.
	again := f.Subscribe()
	f.start(0)
	if refusal := last[events.JobRefused](f, events.TypeJobRefused); !strings.Contains(refusal.Reason, "dry_run") {
		t.Errorf("the refusal on the record is %q", refusal.Reason)
	}
	f.sub = again
	if job := last[events.JobAccepted](f, events.TypeJobAccepted); job.RequestedBy != events.Unattributed {
		t.Errorf("got %+v", job)
	}
}

func TestEachRequestIsOneJob(t *testing.T) {
	f := setUp(t, 0)
	const wrapped = `{"specversion":"1.0","id":"7","source":"/ci","type":"bunraku.run.requested.v1","data":{"nodes":["web"]}}`
	replied := map[string]bool{}
	for _, body := range []string{wrapped, `{"nodes":["web"]}`, wrapped, `{"nodes":["web"]}`, `{"nodes":["web"]}`, "the end"} {
		replied[f.send(body).JobID] = true
	}
	recorded := 0
	for _, e := range f.Until(f.sub, events.TypeJobRefused) {
		if e.Type == events.TypeJobAccepted {
			recorded++
			if !replied[e.JobID] {
				t.Errorf("nobody was told of job %s", e.JobID)
			}
		}
	}
	if recorded != 4 {
		t.Errorf("4 requests made %d jobs", recorded)
	}
}

func TestAFailingCanaryStopsTheRest(t *testing.T) {
	f := setUp(t, 0)
	for node, reported := range map[string]api.Presence{"a": {}, "b": {Daemon: true, Disabled: "repairs"}, "c": {Daemon: true}, "d": {Daemon: true}} {
		_, err := api.Heartbeat.Call(f.Ctx, f.Node(node), reported)
		bustest.Check(t, err)
	}
	job := f.request(events.RunRequest{Nodes: []string{"*"}, Canary: 1})
	if fmt.Sprint(job.Nodes, job.Canaries) != "[a b c d] [c]" || f.next("d", "", "").JobID != "" || f.next("c", "", "").JobID != job.JobID {
		t.Fatalf("the first node that is ready did not go first and alone: %+v", job)
	}
	f.next("c", job.JobID, events.NodeFailed)
	f.wantEnd("stopped map[failed:[c] skipped:[a b d]] the canary c failed")
	if got := f.next("d", "", ""); got.JobID != "" {
		t.Errorf("got %+v", got)
	}
}

func TestCancellingLetsRunsInHandEnd(t *testing.T) {
	f := setUp(t, 0)
	id := f.request(events.RunRequest{Nodes: []string{"a", "b", "c"}}).JobID
	f.next("a", "", "")
	f.next("b", "", "")
	if job, err := f.client.CancelJob(f.Ctx, id); err != nil || job.State != events.JobRunning {
		t.Fatalf("got %+v, %v", job, err)
	}
	// b's agent has been restarted, and must not begin again.
	if f.next("c", "", "").JobID != "" || f.next("b", "", "").JobID != "" {
		t.Error("a node began after the cancellation")
	}
	f.next("a", id, events.NodeChanged)
	f.wantEnd("cancelled map[changed:[a] lost:[b] skipped:[c]] cancelled by client")
	if job, err := f.client.Job(f.Ctx, id); err != nil || job.State != events.JobCancelled {
		t.Errorf("afterwards: %+v, %v", job, err)
	}
	for _, unknown := range []string{"", ">", strings.ToUpper(id), "00000000-0000-0000-0000-000000000000"} {
		if _, err := f.client.CancelJob(f.Ctx, unknown); !errors.Is(err, events.ErrRefused) {
			t.Errorf("cancelling %q: %v", unknown, err)
		}
	}
}

func TestAPurgedNodeLeavesItsJobs(t *testing.T) {
	f := setUp(t, 0)
	purge := func(node string) {
		_, err := api.ForgetPresence.Call(f.Ctx, rpc.OperatorCaller(f.service.conn, "admin"), api.NodeName{Node: node})
		bustest.Check(t, err)
	}
	id := f.request(events.RunRequest{Nodes: []string{"a", "b", "c", "d"}, Batch: 2}).JobID
	f.next("a", "", "")
	f.next("b", "", "")
	purge("c")
	f.next("a", id, events.NodeChanged)
	if f.next("d", "", "").JobID != "" {
		t.Fatal("a batch began before the last had ended")
	}
	purge("b")
	if f.next("b", "", "").JobID != "" || f.next("d", "", "").JobID != id {
		t.Fatal("the purged node kept its place")
	}
	f.next("d", id, events.NodeChanged)
	f.wantEnd("incomplete map[changed:[a d] lost:[b] skipped:[c]]")

	f.request(events.RunRequest{Nodes: []string{"a", "d"}, Canary: 1})
	purge("a")
	f.wantEnd("stopped map[skipped:[a d]] the canary a was purged")
}

func TestAnExpiredRunIsNotHandedOut(t *testing.T) {
	f := setUp(t, -time.Second)
	f.request(events.RunRequest{Nodes: []string{"web"}})
	if got := f.next("web", "", ""); got.JobID != "" {
		t.Errorf("got %+v", got)
	}
	f.wantEnd("incomplete map[unanswered:[web]]")
}

func TestInstancesShareOneCap(t *testing.T) {
	f := setUp(t, 0)
	f.start(0)
	f.start(0)
	const nodes, limit = 60, 4
	var names []string
	var active, runs atomic.Int64
	var agents sync.WaitGroup
	conn := f.Connect("agents")
	for i := range nodes {
		name := fmt.Sprint("n", i)
		names = append(names, name)
		wakes, err := conn.SubscribeSync(api.WakeSubject(name))
		bustest.Check(t, err)
		agents.Go(func() {
			var reply api.NextRunReply
			for err == nil && reply.Pending == nil {
				if _, err = wakes.NextMsgWithContext(f.Ctx); err == nil {
					reply, err = api.NextRun.Call(f.Ctx, rpc.NodeCaller(conn, name), api.NextRunRequest{})
				}
			}
			if err != nil {
				t.Error(err)
				return
			}
			runs.Add(1)
			if now := active.Add(1); now > limit {
				t.Errorf("%d nodes are running", now)
			}
			_, err = api.Heartbeat.Call(f.Ctx, rpc.NodeCaller(conn, name), api.Presence{Running: true}) // stands in for a run
			active.Add(-1)
			finished := &api.FinishedRun{JobID: reply.Pending.JobID, State: events.NodeUnchanged}
			if reply, err = api.NextRun.Call(f.Ctx, rpc.NodeCaller(conn, name), api.NextRunRequest{Finished: finished}); err != nil || reply.Pending != nil {
				t.Errorf("after its run, %s got %+v, %v", name, reply.Pending, err)
			}
		})
	}
	bustest.Check(t, conn.Flush())
	f.request(events.RunRequest{Nodes: names, Concurrency: limit})
	agents.Wait()
	if job := last[events.Job](f, events.TypeJobFinished); job.State != events.JobSucceeded || runs.Load() != nodes {
		t.Errorf("after %d runs: %+v", runs.Load(), job)
	}
}

func TestTargets(t *testing.T) {
	f := setUp(t, 0)
	for _, n := range []struct{ name, environment, class, facts string }{
		{"web1.example.com", "production", "nginx", `{"os":{"family":"Debian"},"cpus":4,"virtual":true,"roles":["web","cache"],"a.b":{"c":"/srv/x"}}`},
		{"web2.example.com", "staging", "nginx", `{"os":{"family":"RedHat"},"cpus":8}`},
		{"db1", "production", "profile::db", `{"os":{"family":"Debian"},"cpus":8}`},
	} {
		bustest.Check(t, f.service.inventory.PutFacts(f.Ctx, n.name, []byte(n.facts)))
		c := &catalog.Catalog{Name: n.name, Environment: n.environment, Classes: []string{"settings", n.class}}
		bustest.Check(t, f.service.inventory.PutCatalog(f.Ctx, c, "", func(string, string) bool { return false }))
	}
	_, err := api.Heartbeat.Call(f.Ctx, f.Node("new"), api.Presence{Daemon: true})
	bustest.Check(t, err)
	for body, want := range map[string]string{
		`{"nodes":["*"]}`:                                        "db1 new web1 web2",
		`{"nodes":["web[2-9].*","unknown"]}`:                     "unknown web2",
		`{"environment":"production"}`:                           "db1 web1",
		`{"classes":["::Profile::DB"]}`:                          "db1",
		`{"classes":["nginx"],"environment":"staging"}`:          "web2",
		`{"facts":{"os.family":"debian"}}`:                       "db1 web1",
		`{"facts":{"os.family":"Debian","cpus":"8"}}`:            "db1",
		`{"facts":{"virtual":"true","roles":"cache"}}`:           "web1",
		`{"facts":{"roles.0":"web","a.b.c":"*x"}}`:               "web1",
		`{"nodes":["db1","web2*","new"],"facts":{"cpus":"?"}}`:   "db1 web2",
		`{"nodes":["mail*"]}`:                                    "",
		`{"classes":["nginx","profile::db"]}`:                    "",
		`{"facts":{"os":"*"}}`:                                   "",
		`{"nodes":["unknown"],"environment":"production"}`:       "",
		`{"nodes":["web1.example.com"],"facts":{"missing":"*"}}`: "",
	} {
		var job events.JobAccepted
		reply := f.send(body)
		bustest.Check(t, reply.DataAs(&job))
		if got := strings.ReplaceAll(strings.Join(job.Nodes, " "), ".example.com", ""); got != want || want == "" && !strings.Contains(string(reply.Data), "no known node fits") {
			t.Errorf("%s selected %q, want %q: %s", body, got, want, reply.Data)
		}
	}
}

func TestASingleRunSaysNothingOfTheDaemon(t *testing.T) {
	f := setUp(t, 0)
	for i, step := range []struct {
		reported api.Presence
		online   bool
	}{{api.Presence{Once: true}, false}, {api.Presence{Daemon: true}, true}, {api.Presence{Once: true}, true}, {api.Presence{}, false}} {
		_, err := api.Heartbeat.Call(f.Ctx, f.Node("web"), step.reported)
		bustest.Check(t, err)
		nodes, err := api.ListNodes.Call(f.Ctx, rpc.OperatorCaller(f.service.conn, "admin"), events.RunRequest{})
		if err != nil || len(nodes) != 1 || nodes[0].Online != step.online {
			t.Errorf("step %d: got %+v, %v", i, nodes, err)
		}
	}
}

func TestOpenJobsAreLimited(t *testing.T) {
	f := setUp(t, 0)
	for range maxOpenJobs {
		f.request(events.RunRequest{Nodes: []string{"web"}})
	}
	_, err := f.client.RequestRun(f.Ctx, events.RunRequest{Nodes: []string{"db"}})
	if !errors.Is(err, events.ErrRefused) || !strings.Contains(err.Error(), "1000 jobs are open") || f.next("db", "", "").JobID != "" {
		t.Errorf("got %v", err)
	}
}

func TestRefusals(t *testing.T) {
	f := setUp(t, 0)
	const head = `{"specversion":"1.0","id":"1","source":"/ci","type":`
	for body, want := range map[string]string{
		``:                                         "not a JSON object",
		`["web"]`:                                  "not a JSON object",
		`{"nodes":["web"]} {}`:                     "not a JSON object",
		`{}`:                                       "no target",
		`null`:                                     "no target",
		`{"nodes":[]}`:                             "no target",
		`{"nodes":[],"environment":"test"}`:        `"nodes" is empty`,
		`{"nodes":["web"],"facts":{}}`:             `"facts" is empty`,
		`{"nodes":null,"environment":"test"}`:      `"nodes" is null`,
		`{"nodes":["web"],"noop":null}`:            `"noop" is null`,
		`{"nodes":["*"],"environment":""}`:         `"environment" is empty`,
		`{"nodes":["web"],"tags":[]}`:              `"tags" is empty`,
		`{"nodes":["web"],"Nodes":["*"]}`:          `"Nodes" twice`,
		`{"facts":{"a":"x","a":"*"}}`:              `"a" twice`,
		`{"facts":{"role":"[!d]*"}}`:               "[^",
		`{"nodes":["web"],"dry_run":true}`:         `unknown field "dry_run"`,
		`{"nodes":["web"],"noop":"yes"}`:           `wrong kind of value (string) in "noop"`,
		`{"nodes":["web",">"]}`:                    "not a node name",
		`{"nodes":["web[1"]}`:                      "not a pattern",
		`{"nodes":["Web*"]}`:                       "not a pattern",
		`{"facts":{"a":"x["}}`:                     "malformed pattern",
		`{"classes":[""]}`:                         "not the name of a class",
		`{"environment":"../x"}`:                   "not the name of an environment",
		`{"nodes":["web"],"tags":["a b"]}`:         "not a tag",
		`{"nodes":["web"],"batch":-1}`:             `"batch" cannot be negative`,
		`{"nodes":["web"],"expires_in":604801}`:    "a week",
		`{"specversion":"1.0"}`:                    "not a CloudEvent",
		head + `"other","data":{"nodes":["web"]}}`: "must be of type",
		head + `"bunraku.run.requested.v1","data":{"nodes":["web"],"x":1}}`: `unknown field "x"`,
		`{"nodes":["` + strings.Repeat("a", maxRequest) + `"]}`:             "over the limit",
	} {
		reply := f.send(body)
		var refusal events.JobRefused
		bustest.Check(t, reply.DataAs(&refusal))
		if reply.Type != events.TypeJobRefused || !strings.Contains(refusal.Reason, want) {
			t.Errorf("%.100s: got %s %q, want %q", body, reply.Type, refusal.Reason, want)
		}
	}
	if got := f.next("web", "", ""); got.JobID != "" {
		t.Errorf("a refused request left %+v", got)
	}
}
