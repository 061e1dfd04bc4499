package gateway

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/credentials"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/services/ca"
)

const (
	requests     = "/puppet-ca/v1/certificate_request/"
	certificates = "/puppet-ca/v1/certificate/"
)

func emptySite() map[string]string { return map[string]string{"manifests/site.pp": ""} }

func TestEnrolment(t *testing.T) {
	s := startSite(t, emptySite(), func(c *ca.Config) { c.MaxWaiting = 1 })
	c := s.stranger()
	if got := parseCertificate(c.want(200, "", "GET", certificates+"ca", "")); !got.Equal(s.Authority.NodeCAs()[0]) {
		t.Errorf("the authority is %s", got.Subject)
	}
	put := func(status int, text, name, password string, extensions ...api.Extension) {
		t.Helper()
		request, _ := certificateRequest(name, password, extensions...)
		c.want(status, text, "PUT", requests+name, request)
	}

	put(200, "", "manual", "for a policy")
	c.want(404, "no certificate", "GET", certificates+"manual", "")
	put(403, "another key", "manual", "")
	put(403, "which is the limit", "second", "")
	must(api.SignRequest.Call(s.Ctx, s.admin, api.Signing{Node: "manual"}))
	c.want(200, "BEGIN CERTIFICATE", "GET", certificates+"manual", "")

	token := s.Token(api.TokenRequest{})
	put(403, "is taken", "manual", token)
	put(403, "authorization extension", "web", token, api.Extension{Name: "pp_auth_role", Value: "boss"})
	put(403, "keeps the name", "ca", token)
	put(403, "not one of this fleet's", "web", token+"X")
	put(200, "", "web", token)
	put(403, "has been used", "db", token)

	request, _ := certificateRequest("db", "")
	c.want(403, "the path names", "PUT", requests+"other", request)
	c.want(400, "PEM", "PUT", requests+"db", "nonsense")
	c.want(413, "limit", "PUT", requests+"db", request+strings.Repeat(" ", 16<<10))
	if status, _, err := c.send(s.Ctx, "PUT", requests+"db", io.MultiReader(strings.NewReader(strings.Repeat(" ", 17<<10)))); status != 413 {
		t.Errorf("a body of unknown length gave %d, %v", status, err)
	}
	c.want(400, "", "GET", certificates+"*", "")
}

func TestStrangersAreLimited(t *testing.T) {
	s := startSite(t, emptySite(), func(c *ca.Config) { c.EnrolRate, c.Autosign = 0.001, "true" })
	c := s.stranger()
	first, _ := certificateRequest("first", "")
	c.want(200, "", "PUT", requests+"first", first)
	c.want(200, "BEGIN CERTIFICATE", "GET", certificates+"first", "")
	second, _ := certificateRequest("second", "")
	c.want(429, "requests to enrol a second", "PUT", requests+"second", second)
	node := s.enrol("invited")
	for _, g := range s.gateways {
		g.anonymous = rpc.NewLimiter(0, 1, time.Hour)
	}
	c.want(429, "one address", "GET", certificates+"ca", "")
	node.get(200, "production", "node/invited")
}

func TestOnlyANodeSpeaksAndOnlyForItself(t *testing.T) {
	s := startSite(t, emptySite())
	web, stranger := s.enrol("web"), s.stranger()
	for _, r := range routes {
		if strings.HasPrefix(r.prefix, "/puppet/") || r.name == "certificate_renewal" {
			stranger.want(403, "", r.method, r.prefix+"web", "")
		}
	}
	stranger.want(200, "running", "GET", "/status/v1/simple/server", "")
	web.get(403, "the path names", "node/db")
	web.want(403, "the path names", "POST", "/puppet/v3/catalog/db", catalogForm("db", "{}"))
	web.want(403, "facts names", "POST", "/puppet/v3/catalog/web", catalogForm("db", "{}"))
	web.want(403, "the path names", "PUT", "/puppet/v3/report/db", report("db"))
	web.want(403, "the report names", "PUT", "/puppet/v3/report/web", report("db"))
	web.want(404, "does not serve", "PUT", "/puppet-ca/v1/certificate_status/web", "")

	key := must(credentials.NewKey())
	grant := must(s.gateways[0].certify(s.Ctx, must(x509.MarshalPKIXPublicKey(key.Public()))))
	held := map[string]tls.Certificate{"the gateway's": {Certificate: [][]byte{grant.Certificate}, PrivateKey: key}}
	for _, role := range []api.Role{api.RoleAdmin, api.RoleService} {
		held[string(role)] = must(s.Authority.Credentials(role, "web", 0, nil)).TLSConfig().Certificates[0]
	}
	for name, certificate := range held {
		if status, _, err := s.client("web", certificate).send(s.Ctx, "GET", "/puppet/v3/node/web", nil); err == nil {
			t.Errorf("%s certificate passed the handshake, and got %d", name, status)
		}
		if _, err := api.AdmitNode.Call(s.Ctx, s.gateways[0].bus.Caller(), api.NodeCertificate{Certificate: certificate.Certificate[0]}); !rpc.IsRefusal(err) {
			t.Errorf("the ca's word on %s certificate: %v", name, err)
		}
	}
	for _, role := range []api.Role{api.RoleNode, api.RoleAdmin} {
		if grant := must(role.Grant("web")); slices.ContainsFunc(grant.Publish, func(subject string) bool { return strings.HasPrefix(subject, "bunraku.admin.gateway.") }) {
			t.Errorf("the role %s may make the gateway's calls", role)
		}
	}
}

func TestRevocationReachesOpenConnections(t *testing.T) {
	s := startSite(t, map[string]string{
		"manifests/site.pp": `file { '/a': source => 'puppet:///modules/m/a' }`, "modules/m/files/a": "for the first machine",
	})
	web := s.enrol("web")
	web.catalog(200, "", "{}")
	web.get(200, "first", "file_content/modules/m/a")
	serial := parseCertificate(web.want(200, "", "POST", "/puppet-ca/v1/certificate_renewal", "")).SerialNumber

	// The gateway asks for this body only once it has admitted the node.
	web.transport.ExpectContinueTimeout = time.Minute
	body, writer := io.Pipe()
	go func() {
		_, _ = io.WriteString(writer, " ")
		must(api.RevokeCertificates.Call(s.Ctx, s.admin, api.Revocation{Name: "web"}))
		_, _ = io.WriteString(writer, report("web"))
		_ = writer.Close()
	}()
	if status, reply, err := web.send(s.Ctx, "PUT", "/puppet/v3/report/web", body, "Expect", "100-continue"); status != 403 {
		t.Errorf("a report that was under way got %d %s, %v", status, reply, err)
	}
	web.get(403, "revoked", "file_content/modules/m/a")
	web.want(403, "revoked", "POST", "/puppet-ca/v1/certificate_renewal", "")
	s.stranger().want(404, "", "GET", certificates+"web", "")

	for _, g := range s.gateways {
		g.trust.fetchedAt = time.Time{}
	}
	var listed []x509.RevocationListEntry
	for block := range credentials.Blocks([]byte(s.stranger().want(200, "", "GET", "/puppet-ca/v1/certificate_revocation_list/ca", ""))) {
		list := must(x509.ParseRevocationList(block.Bytes))
		bustest.Check(t, list.CheckSignatureFrom(s.Authority.NodeCAs()[0]))
		listed = append(listed, list.RevokedCertificateEntries...)
	}
	if len(listed) != 1 || listed[0].SerialNumber.Cmp(serial) != 0 {
		t.Errorf("the revocation list has %v", listed)
	}

	must(api.PurgeCertificate.Call(s.Ctx, s.admin, api.NodeName{Node: "web"}))
	s.enrol("web").get(400, "no catalog", "file_content/modules/m/a")
	web.get(403, "revoked", "node/web")
}
