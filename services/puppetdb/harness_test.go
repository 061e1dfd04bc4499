//go:build unix

package puppetdb

import (
	"crypto/tls"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/credentials"
	"github.com/bunraku-project/bunraku/internal/fleet/inventory"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/internal/testkit/fleettest"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/services/compiler"
	"github.com/bunraku-project/bunraku/services/reporter"
)

// site is a fleet that holds testdata/fleet.json. It has two compilers and two reporters, which share the calls.
type site struct {
	*fleettest.Fleet
	t         *testing.T
	service   *Service
	core      *bus.Service
	inventory *inventory.Inventory
	client    *http.Client
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func startSite(t *testing.T) *site {
	t.Parallel()
	s := &site{Fleet: fleettest.Start(t), t: t}
	for range 2 {
		history := filepath.Join(t.TempDir(), "history.db")
		t.Cleanup(must(reporter.Start(s.Ctx, reporter.Config{Conn: s.Connect(api.RoleService, "reporter"), Log: s.Log, HistoryFile: history})).Stop)
		t.Cleanup(must(compiler.Start(s.Ctx, compiler.Config{Conn: s.Connect(api.RoleService, "compiler"), Log: s.Log, EnvironmentPath: []string{t.TempDir()}})).Stop)
	}
	s.service = must(Start(s.Ctx, Config{Conn: s.Connect(api.RoleService, "puppetdb"), Log: s.Log, Listen: "127.0.0.1:0", Names: []string{"127.0.0.1"}}))
	t.Cleanup(s.service.Stop)
	s.core = must(bus.NewService(s.Ctx, s.Connect(api.RoleService, "test"), "test", s.Log))
	t.Cleanup(s.core.Stop)
	s.inventory = must(inventory.Open(s.Ctx, s.core.JetStream))
	s.client = s.clientWith(s.certificate(api.RoleQuery, "cumin"))
	s.load()
	return s
}

func (s *site) load() {
	var nodes []struct {
		Facts   json.RawMessage
		Catalog *catalog.Catalog
		Reports []events.Report
	}
	bustest.Check(s.t, json.Unmarshal(must(os.ReadFile("testdata/fleet.json")), &nodes))
	started := time.Now().Add(-time.Hour)
	for _, n := range nodes {
		bustest.Check(s.t, s.inventory.PutFacts(s.Ctx, n.Catalog.Name, n.Facts))
		bustest.Check(s.t, s.inventory.PutCatalog(s.Ctx, n.Catalog, "", func(_, _ string) bool { return false }))
		for _, report := range n.Reports {
			started = started.Add(time.Minute)
			report.Started = started
			s.report(n.Catalog.Name, report)
		}
	}
}

func (s *site) report(node string, report events.Report) {
	must(api.IngestReport.Call(s.Ctx, rpc.NodeCaller(s.core.JetStream.Conn(), node), report))
}

func (s *site) certificate(role api.Role, name string) tls.Certificate {
	return must(s.Authority.Credentials(role, name, 0, nil)).TLSConfig().Certificates[0]
}

// clientWith shows a certificate whatever the server asks for, and keeps its connections open.
func (s *site) clientWith(certificate tls.Certificate) *http.Client {
	transport := &http.Transport{TLSClientConfig: &tls.Config{
		RootCAs:              credentials.Pool(s.Authority.QueryServerCA()),
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate, nil },
	}}
	s.t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport}
}

type reply struct {
	status        int
	records, body string
}

func (s *site) sendAs(client *http.Client, method, path, body string) (reply, error) {
	response, err := client.Do(must(http.NewRequestWithContext(s.Ctx, method, "https://"+s.service.Address().String()+path, strings.NewReader(body))))
	if err != nil {
		return reply{}, err
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	return reply{status: response.StatusCode, records: response.Header.Get("X-Records"), body: string(text)}, err
}

// want sends a request, and checks the status and a part of the body.
func (s *site) want(status int, text, method, path, body string) string {
	s.t.Helper()
	got := must(s.sendAs(s.client, method, path, body))
	if got.status != status || !strings.Contains(got.body, text) {
		s.t.Errorf("%s %.200s %.200s\n got %d %.2000s\nwant %d %s", method, path, body, got.status, got.body, status, text)
	}
	return got.body
}

func pqlPath(query string) string { return queryRoot + "?query=" + url.QueryEscape(query) }

// wantRows checks the whole answer to some PQL.
func (s *site) wantRows(query, rows string) {
	s.t.Helper()
	if got := s.want(http.StatusOK, "", http.MethodGet, pqlPath(query), ""); got != rows {
		s.t.Errorf("%s\n got %s\nwant %s", query, got, rows)
	}
}
