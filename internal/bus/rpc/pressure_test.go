package rpc_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

func TestCallersWaitOutABusyService(t *testing.T) {
	t.Parallel()
	b := bustest.Start(t)
	open := make(chan struct{})
	var answered atomic.Int64
	s := b.Service("slow")
	api.NextRun.Handle(s.Server, 1, func(context.Context, string, api.NextRunRequest) (api.NextRunReply, error) {
		<-open
		answered.Add(1)
		return api.NextRunReply{}, nil
	})
	bustest.Check(t, s.Ready())
	conn := b.Connect("nodes")
	replies, err := conn.SubscribeSync("_INBOX.>")
	bustest.Check(t, err)

	const nodes = 80 // with more bytes than may wait
	request := api.NextRunRequest{Finished: &api.FinishedRun{JobID: strings.Repeat("x", 450_000)}}
	var calls sync.WaitGroup
	for i := range nodes {
		calls.Go(func() {
			if _, err := api.NextRun.Call(b.Ctx, rpc.NodeCaller(conn, fmt.Sprint("n", i)), request); err != nil {
				t.Error(err)
			}
		})
	}
	for {
		reply, err := replies.NextMsgWithContext(b.Ctx)
		bustest.Check(t, err)
		if strings.Contains(string(reply.Data), `"busy":true`) {
			break
		}
	}
	close(open)
	calls.Wait()
	if answered.Load() != nodes {
		t.Errorf("%d calls were answered, of %d", answered.Load(), nodes)
	}
}

func TestOneNodeCannotFillAQueue(t *testing.T) {
	t.Parallel()
	b := bustest.Start(t)
	open := make(chan struct{})
	defer close(open)
	echo(t, b, func(api.CatalogRequest) error { <-open; return nil })
	conn := b.Connect("web")
	call, err := events.New("bunraku.catalog.compile.v1", "/web", api.CatalogRequest{})
	bustest.Check(t, err)
	msg, err := call.Message("bunraku.rpc.catalog.compile.web")
	bustest.Check(t, err)
	for range 16 {
		bustest.Check(t, conn.PublishMsg(msg))
	}
	reply, err := conn.RequestMsgWithContext(b.Ctx, msg)
	bustest.Check(t, err)
	if !strings.Contains(string(reply.Data), "limit of 16 such calls at once") {
		t.Errorf("got %s", reply.Data)
	}
}

func TestACallLastsAsLongAsItsInstance(t *testing.T) {
	t.Parallel()
	b := bustest.Start(t)
	conn := b.Connect("doomed")
	s, err := bus.NewService(b.Ctx, conn, "doomed", b.Log)
	bustest.Check(t, err)
	t.Cleanup(s.Stop)
	open := make(chan struct{})
	defer close(open)
	api.CompileCatalog.Handle(s.Server, 1, func(context.Context, string, api.CatalogRequest) (api.CatalogReply, error) {
		<-open
		return api.CatalogReply{}, nil
	})
	bustest.Check(t, s.Ready())
	probes, err := b.Connect("watcher").SubscribeSync("bunraku.rpc.catalog.probe.web")
	bustest.Check(t, err)

	node, ended := b.Node("web"), make(chan error, 1)
	go func() {
		_, err := api.CompileCatalog.Call(b.Ctx, node, api.CatalogRequest{})
		ended <- err
	}()
	// A caller gives up after two probes that nobody answers, and so never sends a third.
	for range 3 {
		_, err := probes.NextMsgWithContext(b.Ctx)
		bustest.Check(t, err)
	}
	bustest.Check(t, probes.Unsubscribe())
	conn.Close()
	if err := <-ended; err == nil || rpc.IsRefusal(err) || !strings.Contains(err.Error(), "no service answered") {
		t.Errorf("got %v", err)
	}
}

func TestACallThatIsGivenUpIsNotWorkedOn(t *testing.T) {
	t.Parallel()
	b := bustest.Start(t)
	open, worked := make(chan struct{}), make(chan string, 3)
	s := b.Service("slow")
	api.NextRun.Handle(s.Server, 1, func(_ context.Context, node string, _ api.NextRunRequest) (api.NextRunReply, error) {
		worked <- node
		<-open
		return api.NextRunReply{}, nil
	})
	bustest.Check(t, s.Ready())
	conn := b.Connect("nodes")
	sent, err := conn.SubscribeSync("bunraku.rpc.run.next.*")
	bustest.Check(t, err)
	call := func(ctx context.Context, node string) (ended chan error) {
		ended = make(chan error, 1)
		go func() {
			_, err := api.NextRun.Call(ctx, rpc.NodeCaller(conn, node), api.NextRunRequest{})
			ended <- err
		}()
		return ended
	}
	first := call(b.Ctx, "first")
	ctx, giveUp := context.WithCancel(b.Ctx)
	<-worked
	impatient := call(ctx, "impatient")
	msg := &nats.Msg{}
	for !strings.HasSuffix(msg.Subject, "impatient") {
		msg, err = sent.NextMsgWithContext(b.Ctx)
		bustest.Check(t, err)
	}
	// Probes are answered in order, so an answer shows that all before it has been heard.
	probe := func(node, id string) {
		for err := context.DeadlineExceeded; err != nil && b.Ctx.Err() == nil; {
			_, err = conn.RequestMsg(&nats.Msg{Subject: "bunraku.rpc.run.probe." + node, Header: nats.Header{"Bunraku-Call": {id}}}, time.Second)
		}
	}
	probe("impatient", msg.Header.Get("Bunraku-Call"))
	giveUp()
	if err := <-impatient; !errors.Is(err, context.Canceled) {
		t.Errorf("the call that was given up ended with %v", err)
	}
	last := call(b.Ctx, "last")
	msg, err = sent.NextMsgWithContext(b.Ctx)
	bustest.Check(t, err)
	probe("last", msg.Header.Get("Bunraku-Call"))
	close(open)
	bustest.Check(t, errors.Join(<-first, <-last))
	if node := <-worked; node != "last" {
		t.Errorf("the second call to be worked on was from %s", node)
	}
}

func TestANodeHasAQuotaOfUnfinishedTransfers(t *testing.T) {
	t.Parallel()
	b := bustest.Start(t)
	echo(t, b, accept)
	greedy := b.Node("greedy")
	var last rpc.Staged
	for range 2 * rpc.MaxTransfer / blob.ChunkSize {
		var err error
		last, err = api.CompileCatalog.Upload(b.Ctx, greedy, strings.NewReader("x"))
		bustest.Check(t, err)
	}
	if _, err := api.CompileCatalog.Upload(b.Ctx, greedy, strings.NewReader("x")); err == nil || !strings.Contains(err.Error(), "512 MiB") {
		t.Errorf("past the quota: %v", err)
	}
	_, err := api.CompileCatalog.Upload(b.Ctx, b.Node("modest"), strings.NewReader("x"))
	bustest.Check(t, err)
	api.CompileCatalog.Drop(greedy, last)
	for err = context.Canceled; err != nil && b.Ctx.Err() == nil; {
		_, err = api.CompileCatalog.Upload(b.Ctx, greedy, strings.NewReader("x"))
	}
	bustest.Check(t, err)
}

func TestAnAllowanceIsEachCallersOwn(t *testing.T) {
	limiter := rpc.NewLimiter(10, 1, time.Hour)
	if !limiter.Allow("a", 7) || limiter.Allow("a", 4) || !limiter.Allow("a", 3) {
		t.Error("a was not allowed exactly 10")
	}
	for i := range 1000 {
		if !limiter.Allow(fmt.Sprint(i), 10) {
			t.Fatalf("caller %d was refused", i)
		}
	}
	if limiter.Allow("a", 1) {
		t.Error("the crowd made it forget a")
	}
}

func TestARequestsListsHaveALimit(t *testing.T) {
	t.Parallel()
	b := bustest.Start(t)
	echo(t, b, accept)
	node := b.Node("web")
	call := func(items int) error {
		facts := "[" + strings.Repeat("0,", items-1) + "0]"
		_, err := api.CompileCatalog.Call(b.Ctx, node, api.CatalogRequest{Facts: []byte(facts)})
		return err
	}
	if err := call(2_000_001); !rpc.IsRefusal(err) || !strings.Contains(err.Error(), "limit of 2000000") {
		t.Errorf("past the limit: %v", err)
	}
	// The second needs the room that the first had.
	bustest.Check(t, call(2_000_000))
	bustest.Check(t, call(20_000))
}

func TestHeadersCountTowardsAFullQueue(t *testing.T) {
	t.Parallel()
	b := bustest.Start(t)
	open := make(chan struct{})
	defer close(open)
	s := b.Service("slow")
	s.Subscribe("slow", 1, func(context.Context, *nats.Msg) *nats.Msg { <-open; return nil })
	bustest.Check(t, s.Ready())
	conn := b.Connect("watcher")
	replies, err := conn.SubscribeSync(conn.NewInbox())
	bustest.Check(t, err)
	msg := &nats.Msg{Subject: "slow", Reply: replies.Subject, Header: nats.Header{"Padding": {strings.Repeat("x", 1_000_000)}}}
	for range 36 {
		bustest.Check(t, conn.PublishMsg(msg))
	}
	reply, err := replies.NextMsgWithContext(b.Ctx)
	bustest.Check(t, err)
	if !strings.Contains(string(reply.Data), `"busy":true`) {
		t.Errorf("got %s", reply.Data)
	}
}
