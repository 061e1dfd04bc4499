package console_test

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/client/retry"
	"github.com/bunraku-project/bunraku/services/console"
)

func TestATokenLogsInOnceAndAtAnyInstance(t *testing.T) {
	f := start(t)
	login, v := f.login(api.RoleRun, "deploy"), f.stranger()
	body := `{"token":"` + login.Token + `"}`
	v.url = f.startConsole(console.Config{Listen: "127.0.0.1:0"}).URL()
	v.want(http.StatusUnauthorized, "POST /api/session", `{"token":""}`)
	v.want(http.StatusUnauthorized, "POST /api/session", `{"token":"`+api.SecretDigest(login.Token)+`"}`)
	cookie, err := http.ParseSetCookie(v.want(http.StatusOK, "POST /api/session", body).header.Get("Set-Cookie"))
	f.check(err)
	if !cookie.HttpOnly || cookie.SameSite != http.SameSiteStrictMode {
		t.Errorf("the cookie is %s", cookie)
	}
	f.stranger().want(http.StatusUnauthorized, "POST /api/session", body)

	// As behind a load balancer: the same host name, and the other instance.
	elsewhere := []string{"Host", strings.TrimPrefix(v.url, "http://"), "Cookie", cookie.Name + "=" + cookie.Value}
	if a := f.stranger().send("GET /api/session", "", elsewhere...); a.body != `{"name":"deploy","role":"run"}` {
		t.Errorf("the other instance says %s", a.body)
	}
	v.want(http.StatusOK, "DELETE /api/session", "")
	f.stranger().want(http.StatusUnauthorized, "GET /api/nodes", "", elsewhere...)

	f.Stop()
	var stored []byte
	f.check(filepath.WalkDir(f.Dir, func(path string, _ fs.DirEntry, err error) error {
		content, _ := os.ReadFile(path) // a folder has none
		stored = append(stored, content...)
		return err
	}))
	for _, secret := range []string{login.Token, cookie.Value} {
		if strings.Contains(string(stored), secret) || !strings.Contains(string(stored), api.SecretDigest(secret)) {
			t.Errorf("the store should have the digest of %s, and only that", secret)
		}
	}
}

func TestANewLoginEndsTheBrowsersFormerSession(t *testing.T) {
	f := start(t)
	v := f.stranger()
	logIn := func(name string) answer {
		return v.want(http.StatusOK, "POST /api/session", `{"token":"`+f.login(api.RoleRun, name).Token+`"}`)
	}
	former, err := http.ParseSetCookie(logIn("first").header.Get("Set-Cookie"))
	f.check(err)
	logIn("second")
	f.stranger().want(http.StatusUnauthorized, "GET /api/nodes", "", "Cookie", former.Name+"="+former.Value)
	v.want(http.StatusPreconditionFailed, "POST /api/pause", "{}", "Bunraku-Shown-As", "first run")
	if a := v.want(http.StatusOK, "POST /api/pause", "{}", "Bunraku-Shown-As", "second run"); !strings.Contains(a.body, `"by":"second"`) {
		t.Errorf("the pause is %s", a.body)
	}
}

func TestRevocationEndsTokensSessionsAndStreams(t *testing.T) {
	f := start(t)
	v, unused, other := f.visit(api.RoleAdmin, "leaver"), f.login(api.RoleAdmin, "leaver"), f.visit(api.RoleWatch, "stayer")
	stream := v.open(f.Ctx, "GET /api/live", "")
	defer func() { _ = stream.Body.Close() }()
	call(f, api.RevokeCertificates, "test", api.Revocation{Name: "leaver", Credentials: true})
	// New credentials of the same name bring nothing back.
	f.visit(api.RoleAdmin, "leaver").want(http.StatusOK, "GET /api/nodes", "")
	v.want(http.StatusUnauthorized, "GET /api/nodes", "")
	f.stranger().want(http.StatusUnauthorized, "POST /api/session", `{"token":"`+unused.Token+`"}`)
	other.want(http.StatusOK, "GET /api/nodes", "")
	if _, err := io.ReadAll(stream.Body); err != nil || stream.StatusCode != http.StatusOK {
		t.Errorf("the stream had status %d, and ended with %v", stream.StatusCode, err)
	}
}

func TestEachRouteNeedsItsRole(t *testing.T) {
	f := start(t)
	runID, digest := f.seed()
	job, err := events.NewClient(f.conn).RequestRun(f.Ctx, events.RunRequest{Nodes: []string{"db1"}})
	f.check(err)
	const watch, run, admin = 0, 1, 2
	visitors := []*visitor{f.visit(api.RoleWatch, "wall"), f.visit(api.RoleRun, "deploy"), f.visit(api.RoleAdmin, "ops")}
	bodies := map[string]string{"POST /api/plans": `{"nodes":["*"]}`, "POST /api/jobs": visitors[run].order(`{"nodes":["web2"]}`)}
	bodies["POST /api/pause"] = `{}`
	bodies["POST /api/holds/release"] = `{"nodes":["*"]}`
	for route, least := range map[string]int{
		"GET /api/notices": watch, "GET /api/chart?span=24h": watch, "GET /api/nodes": watch, "GET /api/nodes/web1": watch,
		"GET /api/nodes/web1/graph": watch, "GET /api/nodes/web1/reports/" + runID: watch, "GET /api/runs": watch,
		"GET /api/alerts": watch, "GET /api/backups": watch, "GET /api/jobs/" + job.JobID: watch,
		"GET /api/jobs": watch, "GET /api/holds": watch, "GET /api/changes": watch,
		"POST /api/pause": run, "POST /api/resume": run, "POST /api/holds/release": run,
		"POST /api/plans": run, "POST /api/jobs": run, "POST /api/jobs/" + job.JobID + "/cancel": run,
		"GET /api/nodes/web1/facts": admin, "GET /api/nodes/web1/parameters?type=User&title=deploy": admin, "GET /api/nodes/web1/backups/" + digest: admin,
	} {
		f.stranger().want(http.StatusUnauthorized, route, bodies[route])
		for role, v := range visitors {
			status := http.StatusOK
			if role < least {
				status = http.StatusForbidden
			}
			a := v.want(status, route, bodies[route])
			secrets := []string{"hunter2"}
			if role < admin {
				secrets = append(secrets, "Debian", `parameter\"`, `content\"'`)
			}
			if slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(a.body, secret) }) {
				t.Errorf("%s tells role %d too much: %s", route, role, a.body)
			}
			if a.header.Get("Content-Disposition") != "attachment" && (strings.Contains(a.body, "<") || a.header.Get("Content-Type") != "application/json") {
				t.Errorf("%s could be taken for a page: %s", route, a.body)
			}
		}
	}
	f.stranger().want(http.StatusUnauthorized, "GET /api/live", "")
	f.stranger().want(http.StatusUnauthorized, "GET /api/jobs/"+job.JobID+"/live", "")
	for _, route := range []string{"GET /api/nodes/*/facts", "GET /api/nodes/%3E/graph", "GET /api/chart?span=1y", "GET /api/runs?before=x", "GET /api/jobs/x"} {
		visitors[admin].want(http.StatusBadRequest, route, "")
	}
	for _, route := range []string{"GET /api/nodes/nobody", "GET /api/nodes/db1/facts", "GET /api/nodes/db1/backups/" + digest, "GET /static/..%2Fweb.go"} {
		visitors[admin].want(http.StatusNotFound, route, "")
	}
}

func TestOtherSitesAreTurnedAway(t *testing.T) {
	f := start(t)
	v := f.visit(api.RoleAdmin, "ops")
	const route, body = "POST /api/plans", `{"nodes":["web1"]}`
	v.want(http.StatusOK, route, body, "Origin", f.url)
	v.want(http.StatusForbidden, route, body, "Origin", "https://elsewhere.example")
	v.want(http.StatusForbidden, route, body, "Sec-Fetch-Site", "same-site")
	v.want(http.StatusUnsupportedMediaType, route, body, "Content-Type", "text/plain")
	v.want(http.StatusBadRequest, route, `{"nodes":["`+strings.Repeat("a", 100_000)+`"]}`)
	for _, host := range []string{"rebound.example", "127.0.0.1.rebound.example:80", "localhost.rebound.example"} {
		v.want(http.StatusMisdirectedRequest, "GET /", "", "Host", host)
	}
	header := v.want(http.StatusOK, "GET /", "", "Host", "localhost:9000").header
	if policy := header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") || header.Get("Referrer-Policy") != "no-referrer" {
		t.Errorf("the page's headers are %v", header)
	}
}

// order plans a run, and returns what confirms it.
func (v *visitor) order(request string) string {
	plan := parse[struct{ Confirmation json.RawMessage }](v.fleet, v.want(http.StatusOK, "POST /api/plans", request))
	return fmt.Sprintf(`{"request":%s,"confirmation":%s}`, request, plan.Confirmation)
}

func TestAJobIsThePersonsAndHasOnlyTheNodesConfirmed(t *testing.T) {
	f := start(t)
	f.report("web1", time.Now())
	v := f.visit(api.RoleRun, "deploy")
	v.want(http.StatusBadRequest, "POST /api/plans", `{}`)
	v.want(http.StatusBadRequest, "POST /api/plans", `{"nodes":["*"],"nop":true}`)
	const request = `{"nodes":["web*","mistyped"],"noop":true}`
	outdated := v.order(request)
	f.report("web2", time.Now())
	v.want(http.StatusConflict, "POST /api/jobs", outdated)

	// The nodes are the same, but the canary would be another.
	outdated = v.order(`{"nodes":["web*"],"canary":1}`)
	call(f, api.Heartbeat, "web1", api.Presence{})
	v.want(http.StatusConflict, "POST /api/jobs", outdated)

	order := v.order(request)
	id := parse[events.JobRef](f, v.want(http.StatusOK, "POST /api/jobs", order)).JobID
	if again := parse[events.JobRef](f, v.want(http.StatusOK, "POST /api/jobs", order)).JobID; again != id {
		t.Errorf("a second click made the job %s, after %s", again, id)
	}
	f.visit(api.RoleAdmin, "ops").want(http.StatusOK, "POST /api/jobs/"+id+"/cancel", "")
	job, err := events.NewClient(f.conn).Job(f.Ctx, id)
	f.check(err)
	if got := fmt.Sprintln(job.RequestedBy, job.Noop, job.Reason, job.Nodes); got != "deploy true cancelled by ops map[skipped:[mistyped web1 web2]]\n" {
		t.Errorf("the job is: %s", got)
	}
}

func TestTheListOfNodesIsFilteredAndPaged(t *testing.T) {
	f := start(t)
	f.crowd(120)
	v := f.visit(api.RoleWatch, "wall")
	for query, want := range map[string]string{
		"":                       "120: 50 from node00000",
		"offset=50&sort=name":    "120: 50 from node00050",
		"offset=9999&sort=name":  "120: 20 from node00100",
		"offset=-1&state=failed": "3: 3 from node00000",
		"state=changed":          "21: 21 from node00005",
		"q=NODE0011":             "10: 10 from node00110",
		"q=*7":                   "12: 12 from node00007",
		"q=%5B":                  "0: 0 from ",
		"environment=staging":    "0: 0 from ",
	} {
		list := parse[struct {
			Total int
			Rows  []api.NodeSummary
		}](f, v.want(http.StatusOK, "GET /api/nodes?"+query, ""))
		if got := fmt.Sprintf("%d: %d from %s", list.Total, len(list.Rows), append(list.Rows, api.NodeSummary{})[0].Name); got != want {
			t.Errorf("%s: got %q, want %q", query, got, want)
		}
	}
}

func TestAStreamJoinsRunsMidwayAndStaysSmall(t *testing.T) {
	f := start(t)
	call(f, api.Heartbeat, "web1", api.Presence{Daemon: true, Running: true})
	send := f.progress("web1", "")
	send(events.TypeRunStarted, events.RunStarted{Total: 5000})
	for i := range 200 {
		call(f, api.Heartbeat, fmt.Sprint("other", i), api.Presence{Daemon: true, Running: true})
		f.progress(fmt.Sprint("other", i), "")(events.TypeRunStarted, events.RunStarted{Total: 1})
	}
	send(events.TypeResourceUnchanged, events.Resource{Type: "File", Title: "/early", Outcome: events.OutcomeUnchanged})
	stream := f.visit(api.RoleWatch, "wall").open(f.Ctx, "GET /api/live", "")
	defer func() { _ = stream.Body.Close() }()
	lines, pictures := bufio.NewScanner(stream.Body), 0
	until := func(texts ...string) {
		t.Helper()
		for lines.Scan() {
			if strings.HasPrefix(lines.Text(), "data:") {
				pictures++
			}
			if !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(lines.Text(), text) }) {
				return
			}
		}
		t.Fatalf("no picture had %q: %v", texts, lines.Err())
	}
	until(`"count":201`, `"planned":5000`, "File[/early]")
	if listed := strings.Count(lines.Text(), "run_id"); listed != 50 {
		t.Errorf("the picture lists %d runs", listed)
	}
	for i := range 2000 {
		send(events.TypeResourceChanged, events.Resource{Type: "File", Title: fmt.Sprint("/", i), Outcome: events.OutcomeChanged})
	}
	until(`"total":2001`)
	send(events.TypeRunFinished, events.RunFinished{Status: events.StatusChanged})
	until(`"count":200`, `"status":"changed"`)
	if pictures > 500 {
		t.Errorf("2,000 events made %d pictures", pictures)
	}
}

func TestItListensOnLoopbackUnlessItHasTLS(t *testing.T) {
	for _, bad := range []struct {
		cfg  console.Config
		want string
	}{
		{console.Config{Listen: "0.0.0.0:0"}, "needs TLS"},
		{console.Config{Listen: ":0"}, "needs TLS"},
		{console.Config{Listen: "console.example:0"}, "needs TLS"},
		{console.Config{Listen: "8142"}, "not an address"},
		{console.Config{CertFile: "cert.pem"}, "both"},
		{console.Config{CertFile: "missing.pem", KeyFile: "missing.pem"}, "missing.pem"},
	} {
		if _, err := console.Start(t.Context(), bad.cfg); err == nil || !strings.Contains(err.Error(), bad.want) {
			t.Errorf("%s %s: got %v, want %q", bad.cfg.Listen, bad.cfg.CertFile, err, bad.want)
		}
	}
	f := start(t)
	first, second := f.startConsole(console.Config{}), f.startConsole(console.Config{})
	if first.URL() == second.URL() || !strings.HasPrefix(second.URL(), "http://127.0.0.1:") || second.Healthy(f.Ctx) != nil {
		t.Errorf("with the default address, they are at %s and %s", first.URL(), second.URL())
	}

	pair, err := f.Authority.BusCertificate([]string{"127.0.0.1"})
	f.check(err)
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	f.check(err)
	file := filepath.Join(t.TempDir(), "console.pem")
	f.check(os.WriteFile(file, append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o600))
	v, roots := f.stranger(), x509.NewCertPool()
	roots.AddCert(f.Authority.BusCA())
	v.client.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	v.url = f.startConsole(console.Config{Listen: "127.0.0.1:0", CertFile: file, KeyFile: file}).URL()
	cookie := v.want(http.StatusOK, "POST /api/session", `{"token":"`+f.login(api.RoleWatch, "wall").Token+`"}`).header.Get("Set-Cookie")
	if !strings.HasPrefix(cookie, "__Host-") || !strings.Contains(cookie, "; Secure") {
		t.Errorf("over TLS the cookie is %s", cookie)
	}
	v.want(http.StatusOK, "GET /api/nodes", "")
	v.want(http.StatusMisdirectedRequest, "GET /", "", "Host", "rebound.example")
}

func TestOnePersonHoldsOnlySoManyStreams(t *testing.T) {
	f := start(t)
	v := f.visit(api.RoleWatch, "wall")
	follow := func(v *visitor) (status int) {
		stream := v.open(f.Ctx, "GET /api/live", "")
		t.Cleanup(func() { _ = stream.Body.Close() })
		return stream.StatusCode
	}
	first := v.open(f.Ctx, "GET /api/live", "")
	for range 31 {
		follow(v)
	}
	if mine, another := follow(v), follow(f.visit(api.RoleWatch, "other")); mine != http.StatusTooManyRequests || another != http.StatusOK {
		t.Fatalf("one stream too many has status %d, and another person's %d", mine, another)
	}
	f.check(first.Body.Close())
	for follow(v) != http.StatusOK {
		retry.Pause(f.Ctx, 1)
	}
}
