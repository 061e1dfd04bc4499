package dispatcher

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

func manyNames(count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf("node-%06d.rack.dc1.example.com", i)
	}
	return names
}

// acceptLarge takes the place of a target that fits many known nodes, since a request cannot list so many.
func (f *fixture) acceptLarge(ctx context.Context, r events.RunRequest) string {
	const id = "0b6c1f0e-5d0c-4f43-9a57-2f1f3c1d7e11"
	_, err := f.service.accept(ctx, id, r, "operator", time.Now())
	bustest.Check(f.t, err)
	return id
}

// runWhenWoken has every node that is woken ask for its run, as its compiler would for its hold, and finish at once.
func (f *fixture) runWhenWoken(ctx context.Context) (stop func() error) {
	var nodes errgroup.Group
	sub, err := f.service.conn.Subscribe(api.WakeSubject(">"), func(msg *nats.Msg) {
		node := strings.TrimPrefix(msg.Subject, api.WakeSubject(""))
		nodes.Go(func() error {
			reply, err := f.service.nextRun(ctx, node, api.NextRunRequest{})
			if err != nil || reply.Pending == nil {
				return err
			}
			_, err = f.service.checkHold(ctx, "", api.HoldQuestion{Node: node, JobID: reply.Pending.JobID, Environment: "production", Code: "a"})
			if err != nil {
				return err
			}
			return f.service.noteFinished(ctx, node, api.FinishedRun{JobID: reply.Pending.JobID, State: events.NodeUnchanged}, false)
		})
	})
	bustest.Check(f.t, err)
	return func() error {
		closed := sub.StatusChanged(nats.SubscriptionClosed)
		bustest.Check(f.t, sub.Drain())
		<-closed
		return nodes.Wait()
	}
}

// runLargeJob runs a guarded job to its end, and checks that every node ran, after one request on the record.
func (f *fixture) runLargeJob(ctx context.Context, count int) {
	names := manyNames(count)
	ends, err := f.client.Subscribe(ctx, events.Filter{Types: []events.Type{events.TypeJobFinished}})
	bustest.Check(f.t, err)
	stop := f.runWhenWoken(ctx)
	f.acceptLarge(ctx, events.RunRequest{Nodes: names, MaxFailures: 1})
	end, err := ends.Next(ctx)
	bustest.Check(f.t, err)
	bustest.Check(f.t, stop())
	var ended events.Job
	bustest.Check(f.t, end.DataAs(&ended))
	if !slices.Equal(ended.Nodes[events.NodeUnchanged], names) {
		f.t.Errorf("the job is %s, with %d nodes unchanged", ended.State, len(ended.Nodes[events.NodeUnchanged]))
	}
	var requested []string
	bustest.Check(f.t, f.client.Read(ctx, events.Filter{Types: []events.Type{events.TypeRunRequested}}, time.Time{}, func(e events.Event) error {
		requested = append(requested, e.Node)
		return nil
	}))
	slices.Sort(requested)
	if !slices.Equal(requested, names) {
		f.t.Errorf("the record has %d requests", len(requested))
	}
}

func TestAJobOfSeveralBatchesRunsEveryNodeOnce(t *testing.T) {
	f := setUp(t, 0)
	f.runLargeJob(f.Ctx, announceBatch+announceBatch/5)
}

func TestAJobHas100000Nodes(t *testing.T) {
	f := setUp(t, 0)
	names := manyNames(100_000)
	id := f.acceptLarge(f.Ctx, events.RunRequest{Nodes: names, Canary: 1})
	if got := f.next(names[1], "", ""); got.JobID != "" {
		t.Error("a node began before the canary")
	}
	if got := f.next(names[0], "", ""); got.JobID != id {
		t.Fatalf("the canary got %+v", got)
	}
	f.next(names[0], id, events.NodeChanged)
	if got := f.next(names[1], "", ""); got.JobID != id {
		t.Fatalf("the next node got %+v", got)
	}
	f.next(names[1], id, events.NodeFailed)
	ends, err := f.client.Subscribe(f.Ctx, events.Filter{Types: []events.Type{events.TypeJobFinished}})
	bustest.Check(t, err)
	shown, err := f.client.CancelJob(f.Ctx, id)
	bustest.Check(t, err)
	end, err := ends.Next(f.Ctx)
	bustest.Check(t, err)
	var ended events.Job
	bustest.Check(t, end.DataAs(&ended))
	for _, j := range []events.Job{shown, ended} {
		if !slices.Equal(j.Nodes[events.NodeSkipped], names[2:]) || !slices.Equal(j.Nodes[events.NodeFailed], names[1:2]) {
			t.Errorf("the job is %s, with %d nodes skipped", j.State, len(j.Nodes[events.NodeSkipped]))
		}
	}
}

func TestNoNodeStartsBeforeItsRequestIsOnTheRecord(t *testing.T) {
	j := &job{Request: events.RunRequest{Nodes: manyNames(3)}}
	r := rollout{States: "www", Unannounced: 1}
	if !r.mayStart(j, 1) || r.mayStart(j, 2) {
		t.Errorf("the last two nodes may start: %t and %t", r.mayStart(j, 1), r.mayStart(j, 2))
	}
}

func TestALargeJobWaitsForTheCompilersAndASmallOneDoesNot(t *testing.T) {
	f := setUp(t, 0)
	var queue atomic.Int64
	queue.Store(fullQueue)
	asked := make(chan struct{}, 1)
	compiler := f.Service("compiler")
	api.CountWaiting.Handle(compiler.Server, 1, func(context.Context, string, rpc.Empty) (int, error) {
		select {
		case asked <- struct{}{}:
		default:
		}
		return int(queue.Load()), nil
	})
	bustest.Check(t, compiler.Flush())
	wakes, err := f.service.conn.SubscribeSync(api.WakeSubject(">"))
	bustest.Check(t, err)
	wantWake := func(node string) {
		t.Helper()
		msg, err := wakes.NextMsgWithContext(f.Ctx)
		bustest.Check(t, err)
		if msg.Subject != api.WakeSubject(node) {
			t.Fatalf("got %s, want the wake of %s", msg.Subject, node)
		}
	}
	names := manyNames(maxWoken + 1)
	f.request(events.RunRequest{Nodes: names})
	<-asked
	small := f.request(events.RunRequest{Nodes: []string{"small"}})
	wantWake("small")
	if got := f.next(names[1], "", ""); got.JobID != "" {
		t.Error("a node of the large job began by asking")
	}
	f.next("small", "", "")
	f.next("small", small.JobID, events.NodeChanged)
	queue.Store(0)
	for {
		msg, err := wakes.NextMsgWithContext(f.Ctx)
		bustest.Check(t, err)
		if msg.Subject == api.WakeSubject(names[0]) {
			return
		}
	}
}

func TestTheEndOfAPauseDoesNotWakeAllOfALargeJob(t *testing.T) {
	f := setUp(t, 0)
	// With the compilers full, the only wakes are those that end the pause.
	compiler := f.Service("compiler")
	api.CountWaiting.Handle(compiler.Server, 1, func(context.Context, string, rpc.Empty) (int, error) { return fullQueue, nil })
	bustest.Check(t, compiler.Flush())
	_, err := f.service.pauseFleet(f.Ctx, "admin", api.PauseRequest{})
	bustest.Check(t, err)
	f.request(events.RunRequest{Nodes: manyNames(2 * maxWoken)})
	bustest.Check(t, f.service.jobs.follower.CatchUp(f.Ctx))
	wakes, err := f.service.conn.SubscribeSync(api.WakeSubject(">"))
	bustest.Check(t, err)
	_, err = f.service.resumeFleet(f.Ctx, "admin", rpc.Empty{})
	bustest.Check(t, err)
	bustest.Check(t, f.service.conn.Flush())
	if count, _, _ := wakes.Pending(); count != maxWoken {
		t.Errorf("%d nodes were woken", count)
	}
}

// BenchmarkJobOf100000Nodes runs the whole job, with nodes that finish at once.
func BenchmarkJobOf100000Nodes(b *testing.B) {
	for b.Loop() {
		f := setUp(b, 0)
		f.runLargeJob(b.Context(), 100_000)
	}
}
