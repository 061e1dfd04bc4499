package bus_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/embedded"
	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

// echo answers a catalog request with its facts, and the caller's name as the environment.
func echo(t *testing.T, b *bustest.Bus, before func(bus.CatalogRequest) error) *bus.Service {
	s := b.Service("echo")
	bus.CompileCatalog.Handle(s, 4, func(_ context.Context, node string, request bus.CatalogRequest) (bus.CatalogReply, error) {
		return bus.CatalogReply{Environment: node, Catalog: bus.Compressed(request.Facts)}, before(request)
	})
	bustest.Check(t, s.Ready())
	return s
}

func accept(bus.CatalogRequest) error { return nil }

func TestBodiesOfAnySizeCrossBetweenInstances(t *testing.T) {
	b := bustest.Start(t)
	echo(t, b, accept)
	echo(t, b, accept)
	node := b.Node("a.example.com")
	for _, size := range []int{0, blob.ChunkSize - 100, blob.ChunkSize, 3 << 20} {
		facts := fmt.Sprintf(`"%0*d"`, size, 7)
		reply, err := bus.CompileCatalog.Call(b.Ctx, node, bus.CatalogRequest{Facts: []byte(facts)})
		if err != nil || string(reply.Catalog) != facts || reply.Environment != "a.example.com" {
			t.Errorf("%d bytes came back as %d for %q: %v", len(facts), len(reply.Catalog), reply.Environment, err)
		}
	}
}

func TestAnUploadIsCheckedAndBelongsToItsCaller(t *testing.T) {
	b := bustest.Start(t)
	s := echo(t, b, accept)
	staged, err := bus.CompileCatalog.Upload(b.Ctx, b.Node("a"), strings.NewReader("secret"))
	bustest.Check(t, err)
	if content, err := io.ReadAll(s.OpenUpload(b.Ctx, "a", staged)); err != nil || string(content) != "secret" {
		t.Errorf("read %q, %v", content, err)
	}
	if content, err := io.ReadAll(s.OpenUpload(b.Ctx, "b", staged)); !bus.IsRefusal(err) || len(content) > 0 {
		t.Errorf("another caller read %q, %v", content, err)
	}
	staged.SHA256 = blob.Digest([]byte("public"))
	if content, err := io.ReadAll(s.OpenUpload(b.Ctx, "a", staged)); !bus.IsRefusal(err) || len(content) > 0 {
		t.Errorf("under the wrong digest, read %q, %v", content, err)
	}
}

func TestAServiceOutlivesBadCalls(t *testing.T) {
	b := bustest.Start(t)
	echo(t, b, func(request bus.CatalogRequest) error {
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
		_, err := bus.CompileCatalog.Call(b.Ctx, bus.NodeCaller(conn, "web"), bus.CatalogRequest{Run: bus.Run{RunID: run}})
		return err
	}
	if err := call("panic"); !bus.IsRefusal(err) || !strings.Contains(b.Logged(), "oh dear") {
		t.Errorf("after a panic: %v", err)
	}
	if err := call("busy"); err == nil || bus.IsRefusal(err) {
		t.Errorf("a passing error came back as %#v", err)
	}
	bustest.Check(t, call("fine"))
}

func TestHandlersWorkSideBySide(t *testing.T) {
	b := bustest.Start(t)
	var arrived, calls sync.WaitGroup
	arrived.Add(4)
	echo(t, b, func(bus.CatalogRequest) error {
		arrived.Done()
		arrived.Wait()
		return nil
	})
	node := b.Node("web")
	for range 4 {
		calls.Go(func() {
			if _, err := bus.CompileCatalog.Call(b.Ctx, node, bus.CatalogRequest{}); err != nil {
				t.Error(err)
			}
		})
	}
	calls.Wait()
}

func TestACallEndsWhenTheBusIsLost(t *testing.T) {
	b := bustest.Start(t)
	echo(t, b, func(bus.CatalogRequest) error {
		b.Stop()
		return nil
	})
	if _, err := bus.CompileCatalog.Call(b.Ctx, b.Node("web"), bus.CatalogRequest{}); !errors.Is(err, nats.ErrDisconnected) {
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

func TestNewerFormatsAreRefused(t *testing.T) {
	b := bustest.Start(t)
	js := b.Service("test").JetStream
	_, err := js.CreateKeyValue(b.Ctx, jetstream.KeyValueConfig{Bucket: blob.ReportsBucket, Metadata: map[string]string{"bunraku.format": "2"}})
	bustest.Check(t, err)
	if _, err := bus.Reports.Open(b.Ctx, js); err == nil || !strings.Contains(err.Error(), "is in format 2") {
		t.Errorf("a newer bucket: %v", err)
	}

	kv, err := bus.RecentRuns.Open(b.Ctx, js)
	bustest.Check(t, err)
	_, err = kv.PutString(b.Ctx, "key", `{"version":2,"value":[]}`)
	bustest.Check(t, err)
	table, err := bus.OpenTable[string](b.Ctx, js, bus.RecentRuns)
	bustest.Check(t, err)
	if _, _, err := table.Get(b.Ctx, "key"); err == nil || !strings.Contains(err.Error(), "is in format 2") {
		t.Errorf("a newer value: %v", err)
	}
}

func TestTheEmbeddedServerWantsItsToken(t *testing.T) {
	server, err := embedded.Start(embedded.Config{StoreDir: t.TempDir(), Log: zerolog.Nop()})
	bustest.Check(t, err)
	defer server.Stop()
	if _, err := nats.Connect(fmt.Sprintf("nats://127.0.0.1:%d", server.Port())); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("without the token: %v", err)
	}
	if _, err := embedded.Start(embedded.Config{StoreDir: t.TempDir(), Port: server.Port(), Log: zerolog.Nop()}); err == nil {
		t.Error("a second server started on the same port")
	}
}
