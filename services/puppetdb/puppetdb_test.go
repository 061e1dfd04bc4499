//go:build unix

package puppetdb

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/internal/testkit/fleettest"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/value"
)

const (
	get       = http.MethodGet
	post      = http.MethodPost
	failedRun = "00000000-0000-4000-8000-000000000002"
)

func TestOnlyTheRoleQueryIsServedAndOnlyUntilItIsRevoked(t *testing.T) {
	s := startSite(t)
	const path = queryRoot + "/nodes"
	for _, role := range []api.Role{api.RoleWatch, api.RoleRun, api.RoleAdmin, api.RoleService} {
		got := must(s.sendAs(s.clientWith(s.certificate(role, "other")), get, path, ""))
		if got.status != http.StatusForbidden || !strings.Contains(got.body, "for the role query") {
			t.Errorf("the role %s got %+v", role, got)
		}
	}
	var node nats.Options
	for _, option := range s.Options(api.RoleNode, "db1") {
		bustest.Check(t, option(&node))
	}
	ofNode := must(shownCertificate(node.TLSConfig))
	for name, certificate := range map[string]tls.Certificate{"a node": *ofNode, "a stranger": {}} {
		if got, err := s.sendAs(s.clientWith(certificate), get, path, ""); err == nil {
			t.Errorf("%s got %+v", name, got)
		}
	}
	onBus := must(s.Authority.Credentials(api.RoleQuery, "prometheus", 0, nil)).Options()
	if conn, err := fleettest.Dial(s.Ctx, s.URL(), "prometheus", s.Log, onBus...); err == nil {
		conn.Close()
		t.Error("the bus admitted the role query")
	}

	s.want(http.StatusOK, "db1", get, path, "")
	admin := rpc.OperatorCaller(s.Connect(api.RoleAdmin, "admin"), "admin")
	must(api.RevokeCertificates.Call(s.Ctx, admin, api.Revocation{Name: "cumin", Credentials: true}))
	s.want(http.StatusForbidden, "revoked", get, path, "")
}

// shownCertificate returns the certificate that a client would show.
func shownCertificate(config *tls.Config) (*tls.Certificate, error) {
	if config.GetClientCertificate != nil {
		return config.GetClientCertificate(&tls.CertificateRequestInfo{})
	}
	return &config.Certificates[0], nil
}

func TestWhatIsNotImplementedFailsByName(t *testing.T) {
	s := startSite(t)
	for _, path := range []string{"/pdb/cmd/v1", "/pdb/admin/v1/archive", "/metrics/v2/list", queryRoot + "/event-counts", queryRoot + "/nodes/db1/reports", queryRoot + "x"} {
		s.want(http.StatusNotFound, path+" is not implemented", post, path, "{}")
	}
	s.want(http.StatusMethodNotAllowed, "DELETE", http.MethodDelete, queryRoot+"/nodes/db1", "")
	s.want(http.StatusBadRequest, `"distinct_resources" is not supported`, get, queryRoot+"/events?distinct_resources=true", "")
	s.want(http.StatusBadRequest, "more than once", post, queryRoot+"/nodes?limit=1", `{"limit": 2}`)
	s.want(http.StatusBadRequest, "JSON object", post, queryRoot, "query=nodes{}")
	s.want(http.StatusBadRequest, "puppet_version of reports is not kept", get, pqlPath(`reports { puppet_version = "8" }`), "")
	s.want(http.StatusBadRequest, "nests more than", get, pqlPath("nodes {"+strings.Repeat("!(", 200)+"}"), "")
	s.want(http.StatusRequestEntityTooLarge, "limit", post, queryRoot, `{"query": "`+strings.Repeat(" ", maxRequest)+`"}`)
	s.want(http.StatusServiceUnavailable, "time allowed", get, queryRoot+"/nodes?timeout=0.000000002", "")
}

func TestPathsAndParametersThatTheRecordingLacks(t *testing.T) {
	s := startSite(t)
	s.want(http.StatusOK, `{"version":"7.12.1"}`, get, "/pdb/meta/v1/version", "")
	s.want(http.StatusOK, `"state":"running"`, get, "/status/v1/services", "")
	s.want(http.StatusOK, `"title":"/etc/db.conf"`, get, queryRoot+"/resources/File//etc/db.conf", "")
	s.want(http.StatusOK, "[\n  {\n    \"certname\": \"web2\"\n  }\n]", post, queryRoot+"/nodes",
		`{"query": ["extract", "certname"], "limit": 1, "order_by": [{"field": "certname", "order": "desc"}], "pretty": true}`)
	s.want(http.StatusOK, `"status":"skipped"`, get, queryRoot+"/reports/"+failedRun+"/events", "")
	s.want(http.StatusOK, `"level":"err","source":"File[/etc/db.conf]/mode","message":"read-only file system"`, get, queryRoot+"/reports/"+failedRun+"/logs", "")
	s.want(http.StatusOK, `{"category":"resources","name":"failed","value":1}`, get, queryRoot+"/reports/"+failedRun+"/metrics", "")
	s.wantRows(`reports[status] { certname = "db1' OR '1'='1" or certname = "*" }`, "[]")
	s.wantRows(`reports[hash] { status = "failed" }`, `[{"hash":"`+failedRun+`"}]`)
	s.wantRows(`reports[status] { hash = "' OR 1=1 --" }`, "[]")
}

func TestReportsArePagedAcrossCallsAndLeaveWithTheirNode(t *testing.T) {
	s := startSite(t)
	const runs = api.RunsPerCall + 5
	for i := range runs {
		report := events.Report{RunID: uuid.NewString(), Environment: fmt.Sprint("e", i), Started: time.Now()}
		report.Status = events.StatusUnchanged
		s.report("web2", report)
	}
	s.wantRows(`reports[count()] {}`, fmt.Sprintf(`[{"count":%d}]`, runs+3))
	s.wantRows(`reports[environment] { certname = "web2" limit 2 offset 999 }`, `[{"environment":"e5"},{"environment":"e4"}]`)
	s.wantRows(`reports[environment] { order by environment limit 2 offset 1 }`, `[{"environment":"e1"},{"environment":"e10"}]`)
	s.wantRows(`nodes[report_environment] { certname = "web2" }`, `[{"report_environment":"e1004"}]`)
	bustest.Check(t, s.inventory.Forget(s.Ctx, "web2"))
	s.wantRows(`reports[count()] {}`, `[{"count":3}]`)
}

func TestSecretsAreNeitherShownNorProbed(t *testing.T) {
	s := startSite(t)
	put := func(secret string) string {
		parameters := value.NewHash(4).
			Put("wrapped", value.NewSensitive(value.String(secret))).
			Put("within", value.Array{value.String("pw=" + secret)}).
			Put("password", value.String("typed-"+strings.ToUpper(secret))).
			Put("open", value.String("plain"))
		login := catalog.NewRef("login", "as "+secret)
		c := &catalog.Catalog{Name: "web1", Environment: "production", Decrypted: []string{secret}, Resources: []*catalog.Resource{
			{Ref: catalog.NewRef("user", "a"), Parameters: parameters.Put("require", value.String(login.String()))},
			{Ref: login, Parameters: value.NewHash(0)},
		}}
		bustest.Check(t, s.inventory.PutCatalog(s.Ctx, c, "", func(_, parameter string) bool { return parameter == "password" }))
		return s.want(http.StatusOK, `"open":"plain"`, get, pqlPath(`catalogs[hash, resources, edges] { certname = "web1" }`), "")
	}
	if first, second := put("swordfish"), put("hunter2222"); first != second {
		t.Errorf("the answer depends on the secret:\n%s\n%s", first, second)
	}
	for _, filter := range []string{
		`parameters.wrapped ~ "."`, `parameters.within ~ "pw"`, `parameters.password > ""`, `title ~ "hunter"`, `type = "Login" and title = "as hunter2222"`,
	} {
		s.wantRows(`resources[title] { `+filter+` }`, "[]")
	}
	s.wantRows(`edges[source_title] { certname = "web1" }`, `[{"source_title":"as [redacted]"}]`)
}

func TestADamagedRowFailsOnlyTheQueriesThatCouldMatchIt(t *testing.T) {
	s := startSite(t)
	const linux = `inventory[certname] { facts.kernel = "Linux" }`
	s.wantRows(linux, `[{"certname":"db1"},{"certname":"web1"}]`)
	documents := must(s.core.JetStream.KeyValue(s.Ctx, "BUNRAKU_INVENTORY"))
	must(documents.PutString(s.Ctx, "facts.web2", "{spoilt"))
	s.want(http.StatusInternalServerError, "cannot be read", get, pqlPath(linux), "")
	s.want(http.StatusOK, "Linux", get, queryRoot+"/nodes/db1/facts", "")
	bustest.Check(t, s.inventory.PutFacts(s.Ctx, "web2", []byte(`{"kernel": "Linux"}`)))
	s.wantRows(linux, `[{"certname":"db1"},{"certname":"web1"},{"certname":"web2"}]`)
}
