//go:build unix

package agent_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/providers"
	"github.com/bunraku-project/bunraku/pkg/value"
	"github.com/bunraku-project/bunraku/services/agent"
)

const pluginPath = "modules/site/facts.d/marker.txt"

// server plays the other end of each of the agent's calls, on a real bus.
type server struct {
	*bustest.Bus
	t    *testing.T
	conn *nats.Conn
	// cfg describes an agent called web, whose fact "plugin" is the content of its one plugin.
	cfg      agent.Config
	dir      string
	reports  chan events.Report
	finished chan api.FinishedRun
	beats    chan api.Presence

	// mu guards the rest.
	mu                  sync.Mutex
	reply               api.CatalogReply
	environment, plugin string
	content             map[string]string
	pending             *api.PendingRun
	// before, if set, is called first by each handler, and may fail the call.
	before func(request any) error
}

func startServer(t *testing.T) *server {
	s := &server{
		Bus: bustest.Start(t), t: t, dir: t.TempDir(), content: map[string]string{}, environment: "test", plugin: "one",
		reports: make(chan events.Report, 1000), finished: make(chan api.FinishedRun, 1000), beats: make(chan api.Presence, 1000),
	}
	s.conn = s.Connect("test")
	s.cfg = agent.Config{
		Conn: s.Connect("web"), Log: s.Log, Node: "web", VarDir: t.TempDir(), Types: providers.Types(), UseCache: true, RetryTimeout: time.Millisecond,
		Facts: func(_ context.Context, plugins *lang.Environment) (*value.Hash, error) {
			marker, err := os.ReadFile(filepath.Join(plugins.ModuleDirs()["site"], "facts.d", "marker.txt"))
			return value.NewHash(1).Put("plugin", value.String(marker)), err
		},
	}
	service, err := bus.NewService(s.Ctx, s.conn, "test", s.Log)
	bustest.Check(t, err)
	t.Cleanup(service.Stop)
	answer(s, service, api.ListPlugins, func(r api.PluginsRequest) api.PluginsReply {
		if r.Cached == s.plugin {
			return api.PluginsReply{Environment: s.environment, Digest: s.plugin}
		}
		return api.PluginsReply{Environment: s.environment, Digest: s.plugin, Files: map[string]api.Source{pluginPath: s.source(s.plugin)}}
	})
	answer(s, service, api.CompileCatalog, func(api.CatalogRequest) api.CatalogReply {
		s.reply.Environment, s.reply.Plugins = s.environment, s.plugin
		return s.reply
	})
	answer(s, service, api.ReadContent, func(r api.ReadRequest) rpc.Chunk { return rpc.Chunk(s.content[r.SHA256]) })
	answer(s, service, api.IngestEvents, func([]events.Event) rpc.Empty { return rpc.Empty{} })
	answer(s, service, api.IngestReport, into(s.reports))
	answer(s, service, api.Heartbeat, func(p api.Presence) api.HeartbeatReply {
		s.beats <- p
		return api.HeartbeatReply{}
	})
	answer(s, service, api.NextRun, func(r api.NextRunRequest) api.NextRunReply {
		if r.Finished != nil && s.pending != nil && r.Finished.JobID == s.pending.JobID {
			s.pending = nil
			s.finished <- *r.Finished
		}
		return api.NextRunReply{Pending: s.pending}
	})
	bustest.Check(t, service.Ready())
	return s
}

func answer[Request, Reply any](s *server, service *bus.Service, method rpc.Method[Request, Reply], handle func(Request) Reply) {
	method.Handle(service.Server, 1, func(_ context.Context, _ string, request Request) (reply Reply, err error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.before != nil {
			if err := s.before(request); err != nil {
				return reply, err
			}
		}
		return handle(request), nil
	})
}

func into[T any](queue chan T) func(T) rpc.Empty {
	return func(request T) rpc.Empty {
		queue <- request
		return rpc.Empty{}
	}
}

// intercept has each request of one type go through a function first.
func intercept[T any](s *server, look func(T) error) {
	s.change(func() {
		s.before = func(request any) error {
			if request, ok := request.(T); ok {
				return look(request)
			}
			return nil
		}
	})
}

func next[T any](s *server, queue chan T) (item T) {
	s.t.Helper()
	select {
	case item = <-queue:
	case <-s.Ctx.Done():
		s.t.Fatalf("no %T came", item)
	}
	return item
}

func (s *server) change(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *server) source(content string) api.Source {
	ref := blob.Ref{SHA256: blob.Digest([]byte(content)), Size: int64(len(content))}
	s.content[ref.SHA256] = content
	return api.Source{Mode: 0o644, Content: ref}
}

// serve sets the catalog. The source puppet:///modules/site/motd holds "hello".
func (s *server) serve(resources ...*catalog.Resource) {
	encoded, err := (&catalog.Catalog{Name: "web", Resources: resources}).MarshalJSON()
	bustest.Check(s.t, err)
	s.change(func() {
		s.reply = api.CatalogReply{Catalog: encoded, Sources: map[string]api.Source{"modules/site/motd": s.source("hello")}}
	})
}

func (s *server) request(run api.PendingRun) (jobID string) {
	run.JobID = uuid.NewString()
	s.change(func() { s.pending = &run })
	bustest.Check(s.t, s.conn.Publish(api.WakeSubject("web"), nil))
	return run.JobID
}

// daemon starts the agent, and returns what stops it.
func (s *server) daemon() (stop func()) {
	a, err := agent.Start(s.Ctx, s.cfg)
	bustest.Check(s.t, err)
	s.t.Cleanup(a.Stop)
	return a.Stop
}

func (s *server) once() agent.Result {
	s.t.Helper()
	result, err := agent.RunOnce(s.Ctx, s.cfg)
	bustest.Check(s.t, err)
	return result
}

// away gives the agent a connection that is down, until the function that it returns is called.
func (s *server) away() (back func()) {
	up, down := s.cfg.Conn, s.Connect("web")
	down.Close()
	s.cfg.Conn = down
	return func() { s.cfg.Conn = up }
}

func (s *server) path(name string) string { return filepath.Join(s.dir, name) }

// file declares a file in the test's folder.
func (s *server) file(name string, parameters ...string) *catalog.Resource {
	r := declare("file", s.path(name), parameters...)
	r.Parameters.Put("backup", value.Boolean(false))
	return r
}

// holds returns a file's content, or "" if it has none.
func (s *server) holds(name string) string {
	data, _ := os.ReadFile(s.path(name))
	return string(data)
}

// gate declares a command that waits. reached returns once it does, with what lets it go on.
func (s *server) gate() (command *catalog.Resource, reached func() (release func())) {
	fifo := s.path("gate")
	bustest.Check(s.t, syscall.Mkfifo(fifo, 0o600))
	return declare("exec", "/bin/cat "+fifo), func() func() {
		file, err := os.OpenFile(fifo, os.O_WRONLY, 0)
		bustest.Check(s.t, err)
		return func() { bustest.Check(s.t, file.Close()) }
	}
}

func logged(report events.Report, text string) bool {
	for _, entry := range report.Logs {
		if strings.Contains(entry.Text, text) {
			return true
		}
	}
	return false
}
