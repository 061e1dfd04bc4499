package console_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/cookiejar"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/retry"
	"github.com/bunraku-project/bunraku/internal/fleet/inventory"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/internal/testkit/fleettest"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/value"
	"github.com/bunraku-project/bunraku/services/bucket"
	"github.com/bunraku-project/bunraku/services/console"
	"github.com/bunraku-project/bunraku/services/dispatcher"
	"github.com/bunraku-project/bunraku/services/reporter"
)

// hostile would run a script, or at least make an element, wherever it was taken for HTML.
const hostile = `"'></pre></td><img id=pwned src=x onerror=alert(1)><script>alert(2)</script>`

// fleet is a real bus with its ca, the services that the console asks, and a console.
type fleet struct {
	*fleettest.Fleet
	t testing.TB
	// conn is a service's, and so can speak for any node.
	conn      *nats.Conn
	inventory *inventory.Inventory
	url       string
}

func start(t testing.TB) *fleet {
	f := &fleet{Fleet: fleettest.Start(t), t: t}
	f.conn = f.Connect(api.RoleService, "test")
	f.keep(reporter.Start(f.Ctx, reporter.Config{Conn: f.Connect(api.RoleService, "reporter"), Log: f.Log, HistoryFile: filepath.Join(t.TempDir(), "history.db")}))
	f.keep(bucket.Start(f.Ctx, bucket.Config{Conn: f.Connect(api.RoleService, "bucket"), Log: f.Log}))
	f.keep(dispatcher.Start(f.Ctx, dispatcher.Config{Conn: f.Connect(api.RoleService, "dispatcher"), Log: f.Log}))
	js, err := jetstream.New(f.conn)
	f.check(err)
	f.inventory, err = inventory.Open(f.Ctx, js)
	f.check(err)
	f.url = f.startConsole(console.Config{Listen: "127.0.0.1:0"}).URL()
	return f
}

func (f *fleet) check(err error) {
	f.t.Helper()
	bustest.Check(f.t, err)
}

func (f *fleet) keep(service interface{ Stop() }, err error) {
	f.t.Helper()
	f.check(err)
	f.t.Cleanup(service.Stop)
}

func (f *fleet) startConsole(cfg console.Config) *console.Service {
	cfg.Conn, cfg.Log = f.Connect(api.RoleService, "console"), f.Log
	s, err := console.Start(f.Ctx, cfg)
	f.keep(s, err)
	return s
}

func call[Request, Reply any](f *fleet, m rpc.Method[Request, Reply], as string, request Request) Reply {
	f.t.Helper()
	reply, err := m.Call(f.Ctx, rpc.NodeCaller(f.conn, as), request)
	f.check(err)
	return reply
}

func (f *fleet) login(role api.Role, name string) api.Login {
	f.t.Helper()
	login, err := api.NewLogin(f.Ctx, rpc.OperatorCaller(f.Connect(role, name), name), role)
	f.check(err)
	return login
}

// report has a node finish a run with these resources.
func (f *fleet) report(node string, finished time.Time, resources ...events.Resource) events.Report {
	r := events.Report{Node: node, RunID: uuid.NewString(), Environment: "production", Started: finished.Add(-2 * time.Second), Resources: resources}
	r.Status, r.Seconds = events.StatusUnchanged, 2
	for _, resource := range resources {
		r.Counts.Add(resource)
		if resource.Message != "" {
			r.Logs = append(r.Logs, events.ResourceOutput{Type: resource.Type, Title: resource.Title, Level: "err", Text: resource.Message})
		}
	}
	if r.Counts.Failed > 0 {
		r.Status = events.StatusFailed
	} else if r.Counts.Changed > 0 {
		r.Status = events.StatusChanged
	}
	call(f, api.IngestReport, node, r)
	call(f, api.Heartbeat, node, api.Presence{Daemon: true, Version: "1.0.0", LastRun: api.LastRun{RunID: r.RunID, Finished: finished, Status: r.Status}})
	return r
}

// backUp returns the content's digest.
func (f *fleet) backUp(node, runID, path, content string) string {
	upload, err := api.StoreBackup.Upload(f.Ctx, rpc.NodeCaller(f.conn, node), strings.NewReader(content))
	f.check(err)
	call(f, api.StoreBackup, node, api.BackupRequest{Run: api.Run{RunID: runID}, Path: path, Upload: upload})
	return upload.SHA256
}

// progress returns a function that sends the next event of one run.
func (f *fleet) progress(node, jobID string) func(events.Type, any) {
	runID, sequence := uuid.NewString(), uint64(0)
	return func(t events.Type, payload any) {
		e, err := events.New(t, events.NodeSource(node), payload)
		f.check(err)
		sequence++
		e.Node, e.RunID, e.JobID, e.Sequence = node, runID, jobID, sequence
		msg, err := e.Message(events.ProgressSubject(node))
		f.check(err)
		f.check(f.conn.PublishMsg(msg))
		f.check(f.conn.Flush())
	}
}

// manifest builds a catalog.
type manifest struct{ catalog.Catalog }

// add declares a resource in a container, with parameters as names and values in turn.
func (m *manifest) add(container, ref string, parameters ...string) {
	r := &catalog.Resource{Parameters: value.NewHash(0), File: "manifests/site.pp", Line: len(m.Resources) + 1}
	r.Ref, _ = catalog.ParseRef(ref)
	for i := 0; i < len(parameters); i += 2 {
		r.Parameters.Put(parameters[i], value.String(parameters[i+1]))
	}
	m.Resources = append(m.Resources, r)
	if source, ok := catalog.ParseRef(container); ok {
		m.Edges = append(m.Edges, catalog.Edge{Source: source, Target: r.Ref})
	}
}

func (f *fleet) compile(node string, m *manifest) {
	m.Name, m.Environment = node, "production"
	f.check(f.inventory.PutCatalog(f.Ctx, &m.Catalog, "", func(_, parameter string) bool { return parameter == "password" }))
}

// seed makes web1, which has hostile text wherever a node can put any, and the quiet web2 and db1.
func (f *fleet) seed() (runID, digest string) {
	f.report("web2", time.Now())
	f.report("db1", time.Now())
	r := f.report("web1", time.Now(),
		events.Resource{Type: "Package", Title: "nginx", Outcome: events.OutcomeUnchanged},
		events.Resource{Type: "File", Title: "/title" + hostile, Outcome: events.OutcomeChanged, Changes: []events.Change{
			{Property: "content", Status: events.ChangeSuccess, Message: "change" + hostile, Diff: "--- a\n+++ b\n@@ -1 +1 @@\n-old\n+diff" + hostile + "\n"},
		}},
		events.Resource{Type: "Service", Title: "nginx", Outcome: events.OutcomeFailed, Message: "output" + hostile + "\x1b[2J\u202e"},
	)
	facts, err := json.Marshal(map[string]any{"os": map[string]string{"family": "Debian"}, "motd": "fact" + hostile, "serial": 1<<62 + 1})
	f.check(err)
	f.check(f.inventory.PutFacts(f.Ctx, "web1", facts))
	var m manifest
	m.add("", "Stage[main]")
	m.add("Stage[main]", "Class[Base]")
	m.add("Class[Base]", "User[deploy]", "password", "hunter2")
	m.add("Stage[main]", "Class[Nginx]", "require", "Class[Base]")
	m.add("Class[Nginx]", "Package[nginx]")
	m.add("Class[Nginx]", "File[/title"+hostile+"]", "require", "Package[nginx]", "notify", "Service[nginx]", "content", "parameter"+hostile)
	m.add("Class[Nginx]", "Service[nginx]")
	f.compile("web1", &m)
	digest = f.backUp("web1", r.RunID, "/path"+hostile, "content"+hostile)
	// The history and the alerts follow the record, a moment behind.
	v := f.visit(api.RoleWatch, "seed")
	v.await("/api/runs?node=web1", r.RunID)
	v.await("/api/alerts", "run-failed")
	return r.RunID, digest
}

// visitor is a browser without the pages.
type visitor struct {
	*fleet
	client *http.Client
	url    string
}

func (f *fleet) stranger() *visitor {
	jar, err := cookiejar.New(nil)
	f.check(err)
	return &visitor{f, &http.Client{Jar: jar, Transport: &http.Transport{}}, f.url}
}

func (f *fleet) visit(role api.Role, name string) *visitor {
	v := f.stranger()
	v.want(http.StatusOK, "POST /api/session", `{"token":"`+f.login(role, name).Token+`"}`)
	return v
}

// open sends a request such as "GET /". Headers are names and values in turn.
func (v *visitor) open(ctx context.Context, route, body string, headers ...string) *http.Response {
	v.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(ctx, method, v.url+path, strings.NewReader(body))
	v.check(err)
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := v.client.Do(request)
	v.check(err)
	return response
}

type answer struct {
	status int
	header http.Header
	body   string
}

func (v *visitor) send(route, body string, headers ...string) answer {
	v.t.Helper()
	response := v.open(v.Ctx, route, body, headers...)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	v.check(err)
	return answer{response.StatusCode, response.Header, string(text)}
}

func (v *visitor) want(status int, route, body string, headers ...string) answer {
	v.t.Helper()
	a := v.send(route, body, headers...)
	if a.status != status {
		v.t.Fatalf("%s %v: got %d %.300s, want %d", route, headers, a.status, a.body, status)
	}
	return a
}

// await asks until the answer holds a text, or the test's deadline passes.
func (v *visitor) await(path, text string) {
	v.t.Helper()
	for tries := 1; !strings.Contains(v.send("GET "+path, "").body, text); tries++ {
		retry.Pause(v.Ctx, min(tries, 2))
	}
}

func parse[T any](f *fleet, a answer) (result T) {
	f.t.Helper()
	f.check(json.Unmarshal([]byte(a.body), &result))
	return result
}
