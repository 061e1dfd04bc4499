package rpc_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

// echo answers a catalog request with its facts, and the caller's name as the environment.
func echo(t *testing.T, b *bustest.Bus, before func(api.CatalogRequest) error) *bus.Service {
	s := b.Service("echo")
	api.CompileCatalog.Handle(s.Server, 4, func(_ context.Context, node string, request api.CatalogRequest) (api.CatalogReply, error) {
		return api.CatalogReply{Environment: node, Catalog: api.Compressed(request.Facts)}, before(request)
	})
	bustest.Check(t, s.Ready())
	return s
}

func accept(api.CatalogRequest) error { return nil }

func TestBodiesOfAnySizeCrossBetweenInstances(t *testing.T) {
	b := bustest.Start(t)
	echo(t, b, accept)
	echo(t, b, accept)
	node := b.Node("a.example.com")
	for _, size := range []int{0, blob.ChunkSize - 100, blob.ChunkSize, 3 << 20} {
		facts := fmt.Sprintf(`"%0*d"`, size, 7)
		reply, err := api.CompileCatalog.Call(b.Ctx, node, api.CatalogRequest{Facts: []byte(facts)})
		if err != nil || string(reply.Catalog) != facts || reply.Environment != "a.example.com" {
			t.Errorf("%d bytes came back as %d for %q: %v", len(facts), len(reply.Catalog), reply.Environment, err)
		}
	}
}

func TestAnUploadIsCheckedAndBelongsToItsCaller(t *testing.T) {
	b := bustest.Start(t)
	s := echo(t, b, accept)
	staged, err := api.CompileCatalog.Upload(b.Ctx, b.Node("a"), strings.NewReader("secret"))
	bustest.Check(t, err)
	if content, err := io.ReadAll(s.OpenUpload(b.Ctx, "a", staged)); err != nil || string(content) != "secret" {
		t.Errorf("read %q, %v", content, err)
	}
	if content, err := io.ReadAll(s.OpenUpload(b.Ctx, "b", staged)); !rpc.IsRefusal(err) || len(content) > 0 {
		t.Errorf("another caller read %q, %v", content, err)
	}
	staged.SHA256 = blob.Digest([]byte("public"))
	if content, err := io.ReadAll(s.OpenUpload(b.Ctx, "a", staged)); !rpc.IsRefusal(err) || len(content) > 0 {
		t.Errorf("under the wrong digest, read %q, %v", content, err)
	}
}

func TestAServiceOutlivesBadCalls(t *testing.T) {
	b := bustest.Start(t)
	echo(t, b, func(request api.CatalogRequest) error {
		switch request.RunID {
		case "panic":
			panic("oh dear")
		case "busy":
			return errors.New("not now")
		}
		return nil
	})
	conn := b.Connect("web")
	const head = `{"specversion":"1.0","id":"1","source":"/s","type":`
	for _, c := range []struct{ subject, body, want string }{
		{"compile.web", "junk", "not a CloudEvent"},
		{"compile.web", head + `"other"}`, "of type"},
		{"compile.web", head + `"bunraku.catalog.compile.v1","data":[]}`, "malformed data"},
		{"compile.web", head + `"bunraku.call.staged.v1","data":{"size":9}}`, "has no chunk"},
		{"compile.Web", "", "not a node name"},
		{"put.web", "chunk", "must be a UUID"},
	} {
		reply, err := conn.RequestWithContext(b.Ctx, "bunraku.rpc.catalog."+c.subject, []byte(c.body))
		bustest.Check(t, err)
		if !strings.Contains(string(reply.Data), c.want) || !strings.Contains(b.Logged(), c.want) {
			t.Errorf("%s: %q is missing from the log or the reply %s", c.body, c.want, reply.Data)
		}
	}
	call := func(run string) error {
		_, err := api.CompileCatalog.Call(b.Ctx, rpc.NodeCaller(conn, "web"), api.CatalogRequest{Run: api.Run{RunID: run}})
		return err
	}
	if err := call("panic"); !rpc.IsRefusal(err) || !strings.Contains(b.Logged(), "oh dear") {
		t.Errorf("after a panic: %v", err)
	}
	if err := call("busy"); err == nil || rpc.IsRefusal(err) {
		t.Errorf("a passing error came back as %#v", err)
	}
	bustest.Check(t, call("fine"))
}

func TestHandlersWorkSideBySide(t *testing.T) {
	b := bustest.Start(t)
	var arrived, calls sync.WaitGroup
	arrived.Add(4)
	echo(t, b, func(api.CatalogRequest) error {
		arrived.Done()
		arrived.Wait()
		return nil
	})
	node := b.Node("web")
	for range 4 {
		calls.Go(func() {
			if _, err := api.CompileCatalog.Call(b.Ctx, node, api.CatalogRequest{}); err != nil {
				t.Error(err)
			}
		})
	}
	calls.Wait()
}

func TestACallEndsWhenTheBusIsLost(t *testing.T) {
	b := bustest.Start(t)
	echo(t, b, func(api.CatalogRequest) error {
		b.Stop()
		return nil
	})
	if _, err := api.CompileCatalog.Call(b.Ctx, b.Node("web"), api.CatalogRequest{}); !errors.Is(err, nats.ErrDisconnected) {
		t.Errorf("got %v", err)
	}
}

func TestAReplyGoesOnlyToAnInbox(t *testing.T) {
	b := bustest.Start(t)
	s := b.Service("one-at-a-time")
	s.Subscribe("question", 1, func(context.Context, *nats.Msg) *nats.Msg { return &nats.Msg{Data: []byte("answer")} })
	bustest.Check(t, s.Ready())
	conn := b.Connect("web")
	record, err := conn.SubscribeSync(events.SubjectAllRecords)
	bustest.Check(t, err)
	bustest.Check(t, conn.PublishRequest("question", "bunraku.event.alert.raised.db", nil))
	_, err = conn.RequestWithContext(b.Ctx, "question", nil)
	bustest.Check(t, err)
	if written, _, _ := record.Pending(); written > 0 {
		t.Error("the reply went on the record")
	}
}
