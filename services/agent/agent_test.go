//go:build unix

package agent_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/providers"
	"github.com/bunraku-project/bunraku/pkg/value"
	"github.com/bunraku-project/bunraku/services/agent"
	"github.com/bunraku-project/bunraku/services/bucket"
	"github.com/bunraku-project/bunraku/services/dispatcher"
	"github.com/bunraku-project/bunraku/services/reporter"
)

// fleet starts every service but the compiler, and the agent of a node called web.
func fleet(t *testing.T, b *bustest.Bus) {
	keep := func(s interface{ Stop() }, err error) {
		bustest.Check(t, err)
		t.Cleanup(s.Stop)
	}
	keep(reporter.Start(b.Ctx, reporter.Config{Conn: b.Connect("reporter"), Log: b.Log}))
	keep(bucket.Start(b.Ctx, bucket.Config{Conn: b.Connect("bucket"), Log: b.Log}))
	keep(dispatcher.Start(b.Ctx, dispatcher.Config{Conn: b.Connect("dispatcher"), Log: b.Log}))
	keep(agent.Start(b.Ctx, agent.Config{
		Conn: b.Connect("web"), Log: b.Log, Node: "web", VarDir: t.TempDir(), Types: providers.Types(), RetryTimeout: time.Second,
		Facts: func(context.Context, *lang.Environment) (*value.Hash, error) { return value.NewHash(0), nil },
	}))
}

func declare(typeName, title string, parameters ...string) *catalog.Resource {
	r := &catalog.Resource{Ref: catalog.NewRef(typeName, title), Kind: catalog.KindNative, Parameters: value.NewHash(0)}
	for i := 0; i < len(parameters); i += 2 {
		r.Parameters.Put(parameters[i], value.String(parameters[i+1]))
	}
	return r
}

func serveCatalog(t *testing.T, b *bustest.Bus, resources ...*catalog.Resource) {
	encoded, err := (&catalog.Catalog{Name: "web", Resources: resources}).MarshalJSON()
	bustest.Check(t, err)
	compiler := b.Service("compiler")
	api.ListPlugins.Handle(compiler.Server, 1, func(context.Context, string, api.PluginsRequest) (api.PluginsReply, error) {
		return api.PluginsReply{Environment: "test"}, nil
	})
	api.CompileCatalog.Handle(compiler.Server, 1, func(context.Context, string, api.CatalogRequest) (api.CatalogReply, error) {
		return api.CatalogReply{Environment: "test", Catalog: encoded}, nil
	})
	bustest.Check(t, compiler.Ready())
}

func request(t *testing.T, b *bustest.Bus, noop bool) {
	_, err := events.NewClient(b.Connect("operator")).RequestRun(b.Ctx, events.RunRequest{Nodes: []string{"web"}, Noop: noop})
	bustest.Check(t, err)
}

func firstReport(t *testing.T, b *bustest.Bus) (first events.Report) {
	ctx, stop := context.WithCancel(b.Ctx)
	defer stop()
	bustest.Check(t, events.NewClient(b.Connect("consumer")).ConsumeReports(ctx, events.Consumer{Name: "test"}, func(_ context.Context, report events.Report) error {
		first = report
		stop()
		return nil
	}))
	return first
}

func TestARunGoesOnWithoutTheBusAndIsReportedLater(t *testing.T) {
	b, dir := bustest.Start(t), t.TempDir()
	first, second, motd := filepath.Join(dir, "first"), filepath.Join(dir, "second"), filepath.Join(dir, "motd")
	bustest.Check(t, syscall.Mkfifo(first, 0o600))
	bustest.Check(t, syscall.Mkfifo(second, 0o600))
	bustest.Check(t, os.WriteFile(motd, []byte("old"), 0o644))
	resources := []*catalog.Resource{
		declare("exec", "/bin/cat "+first), declare("filebucket", "main", "server", "bus"), declare("file", motd, "content", "new", "backup", "main"),
	}
	resources[1].Parameters.Put("path", value.Boolean(false))
	const many = 20_000 // more events than the NATS client buffers
	for i := range many {
		resources = append(resources, declare("file", filepath.Join(dir, fmt.Sprint(i)), "ensure", "absent"))
	}
	serveCatalog(t, b, append(resources, declare("exec", "/bin/cat "+second))...)
	fleet(t, b)
	sub := b.Subscribe()
	request(t, b, false)
	b.Until(sub, events.TypeResourceStarted)

	b.Stop()
	// Writing to a FIFO waits for its reader, so the second returns only when the run has reached its end.
	bustest.Check(t, os.WriteFile(first, nil, 0))
	bustest.Check(t, os.WriteFile(second, nil, 0))
	b.Resume()

	if report := firstReport(t, b); report.Status != events.StatusChanged || len(report.Resources) != many+4 {
		t.Errorf("the report is %+v, with %d resources", report.RunFinished, len(report.Resources))
	}
	// The bucket may be back on the bus later than the reporter.
	stored := events.Consumer{Name: "backups", Filter: events.Filter{Types: []events.Type{events.TypeFileStored}}}
	ctx, stop := context.WithCancel(b.Ctx)
	defer stop()
	bustest.Check(t, events.NewClient(b.Connect("consumer")).Consume(ctx, stored, func(context.Context, events.Event) error { stop(); return nil }))
	content, err := store.Content.Open(b.Ctx, b.Service("test").JetStream)
	bustest.Check(t, err)
	if old, err := blob.NewStore(content).Get(b.Ctx, blob.Digest([]byte("old"))); err != nil || string(old) != "old" {
		t.Errorf("the bucket holds %q, %v", old, err)
	}
}

func TestANoopRequestBeatsTheCatalog(t *testing.T) {
	b, path := bustest.Start(t), filepath.Join(t.TempDir(), "file")
	file := declare("file", path, "ensure", "file")
	file.Parameters.Put("noop", value.Boolean(false))
	serveCatalog(t, b, file)
	fleet(t, b)
	request(t, b, true)
	report := firstReport(t, b)
	if _, err := os.Stat(path); err == nil || !report.Noop || report.Counts.Changed != 1 {
		t.Errorf("stat: %v, report: %+v", err, report)
	}
}

func TestARunWithNoCompilerFails(t *testing.T) {
	b := bustest.Start(t)
	fleet(t, b)
	request(t, b, false)
	if report := firstReport(t, b); report.Status != events.StatusFailed || !strings.Contains(report.Error.Message, "cannot get a catalog") {
		t.Errorf("the report is %+v", report)
	}
}
