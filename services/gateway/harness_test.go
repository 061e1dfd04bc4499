package gateway

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/credentials"
	"github.com/bunraku-project/bunraku/internal/identity/pki"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/internal/testkit/fleettest"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/providers"
	"github.com/bunraku-project/bunraku/services/bucket"
	"github.com/bunraku-project/bunraku/services/ca"
	"github.com/bunraku-project/bunraku/services/compiler"
	"github.com/bunraku-project/bunraku/services/dispatcher"
	"github.com/bunraku-project/bunraku/services/reporter"
)

// site is a fleet with two gateways, which take a client's requests in turn.
type site struct {
	*fleettest.Fleet
	t        *testing.T
	gateways []*Service
	admin    rpc.Caller
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// startSite takes the files of the environment production.
func startSite(t *testing.T, files map[string]string, configure ...func(*ca.Config)) *site {
	t.Parallel()
	s, dir := &site{Fleet: fleettest.Start(t, configure...), t: t}, t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, "production", name)
		bustest.Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, isLink := strings.CutPrefix(text, "-> "); isLink {
			bustest.Check(t, os.Symlink(target, path))
		} else {
			bustest.Check(t, os.WriteFile(path, []byte(strings.ReplaceAll(text, "$DIR", filepath.Join(dir, "production"))), 0o640))
		}
	}
	t.Cleanup(must(reporter.Start(s.Ctx, reporter.Config{Conn: s.Connect(api.RoleService, "reporter"), Log: s.Log})).Stop)
	t.Cleanup(must(bucket.Start(s.Ctx, bucket.Config{Conn: s.Connect(api.RoleService, "bucket"), Log: s.Log})).Stop)
	t.Cleanup(must(compiler.Start(s.Ctx, compiler.Config{
		Conn: s.Connect(api.RoleService, "compiler"), Log: s.Log, EnvironmentPath: []string{dir}, Environment: lang.Options{Schemas: providers.Schemas()},
		FileServerConfig: filepath.Join(dir, "production", "fileserver.conf"),
	})).Stop)
	t.Cleanup(must(dispatcher.Start(s.Ctx, dispatcher.Config{Conn: s.Connect(api.RoleService, "dispatcher"), Log: s.Log})).Stop)
	for range 2 {
		g := must(Start(s.Ctx, Config{Conn: s.Connect(api.RoleService, "gateway"), Log: s.Log, Listen: "127.0.0.1:0", Names: []string{"127.0.0.1"}}))
		t.Cleanup(g.Stop)
		s.gateways = append(s.gateways, g)
	}
	s.admin = rpc.OperatorCaller(s.Connect(api.RoleAdmin, "admin"), "admin")
	return s
}

type client struct {
	*site
	name      string
	transport *http.Transport
	turn      int
}

// client keeps its connections open. It shows its certificate, if any, whatever the server asks for.
func (s *site) client(name string, certificate tls.Certificate) *client {
	transport := &http.Transport{TLSClientConfig: &tls.Config{
		RootCAs:              credentials.Pool(s.Authority.NodeCAs()...),
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate, nil },
	}}
	s.t.Cleanup(transport.CloseIdleConnections)
	return &client{site: s, name: name, transport: transport}
}

func (s *site) stranger() *client { return s.client("", tls.Certificate{}) }

// certificateRequest returns a request in PEM, and a certificate that has only its key.
func certificateRequest(name, password string, extensions ...api.Extension) (string, tls.Certificate) {
	key, attributes := must(credentials.NewKey()), pki.Attributes{Extensions: extensions}
	if password != "" {
		attributes.Custom = []api.Extension{{Name: "challengePassword", Value: password}}
	}
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: must(pki.NewRequest(name, key, attributes))})
	return string(text), tls.Certificate{PrivateKey: key}
}

func parseCertificate(text string) *x509.Certificate {
	return must(credentials.ParseCertificates([]byte(text)))[0]
}

// enrol does as a Puppet agent with a token would.
func (s *site) enrol(name string) *client {
	request, held := certificateRequest(name, s.Token(api.TokenRequest{}))
	c := s.stranger()
	c.want(200, "", "PUT", "/puppet-ca/v1/certificate_request/"+name, request)
	held.Certificate = [][]byte{parseCertificate(c.want(200, "", "GET", "/puppet-ca/v1/certificate/"+name, "")).Raw}
	return s.client(name, held)
}

// send takes headers as names and values in turn.
func (c *client) send(ctx context.Context, method, path string, body io.Reader, headers ...string) (status int, reply string, err error) {
	c.turn++
	r := must(http.NewRequestWithContext(ctx, method, fmt.Sprintf("https://%s%s", c.gateways[c.turn%2].Address(), path), body))
	r.Header.Set("Accept", typeRichJSON+", "+typeJSON)
	r.Header.Set("Content-Type", typeJSON)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	response, err := c.transport.RoundTrip(r)
	if err != nil {
		return 0, "", err
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}

// want returns a reply, which must have a status and hold a text.
func (c *client) want(status int, text, method, path, body string, headers ...string) string {
	c.t.Helper()
	got, reply, err := c.send(c.Ctx, method, path, strings.NewReader(body), headers...)
	if err != nil || got != status || !strings.Contains(reply, text) {
		c.t.Fatalf("%s %s: got %d %.600q (%v), want %d with %q", method, path, got, reply, err, status, text)
	}
	return reply
}

// get asks for a path below /puppet/v3, which may have a query, in production.
func (c *client) get(status int, text, path string) string {
	c.t.Helper()
	if !strings.Contains(path, "?") {
		path += "?"
	}
	return c.want(status, text, "GET", "/puppet/v3/"+path+"&environment=production", "")
}

func catalogForm(name, facts string) string {
	return url.Values{
		"facts_format": {typeJSON}, "facts": {url.QueryEscape(fmt.Sprintf(`{"name":%q,"values":%s}`, name, facts))},
		"environment": {"production"}, "transaction_uuid": {uuid.NewString()},
	}.Encode()
}

func (c *client) catalog(status int, text, facts string, headers ...string) string {
	c.t.Helper()
	return c.want(status, text, "POST", "/puppet/v3/catalog/"+c.name, catalogForm(c.name, facts), headers...)
}

// search returns the paths and types that a search finds.
func (c *client) search(path string) string {
	c.t.Helper()
	var found []metadata
	bustest.Check(c.t, json.Unmarshal([]byte(c.get(200, "", "file_metadatas/"+path)), &found))
	var words []string
	for _, m := range found {
		words = append(words, *m.RelativePath+":"+m.Type[:1])
	}
	return strings.Join(words, " ")
}
