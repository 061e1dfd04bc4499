//go:build unix

package e2e

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// runFirstAgent starts the server, and has a new node do a run that changes something.
func (s *single) runFirstAgent(t *testing.T, args ...string) {
	t.Helper()
	check(t, os.MkdirAll(s.path("web"), 0o755))
	s.startServer()
	_, token, _ := strings.Cut(s.server.await(s.server.stdout, "bunraku agent "), "--token ")
	s.runAgent(2, append([]string{"--test", "--token", token}, args...)...)
}

func TestAnAgentUsesTheLensOfAModule(t *testing.T) {
	t.Parallel()
	_, err := exec.LookPath("augtool")
	if err != nil {
		t.Skip("augtool is not installed")
	}
	s := newInstallation(t, t.TempDir())
	const code = "code/environments/production/"
	s.write(code+"modules/site/lib/augeas/lenses/pairs.aug", `module Pairs =
let lns = [ key /[a-z]+/ . del ":" ":" . store /[0-9]+/ . del "\n" "\n" ]*`)
	s.write(code+"manifests/site.pp", fmt.Sprintf("augeas { a: incl => '%s', lens => 'Pairs.lns', changes => 'set size 2' }", s.path("pairs")))
	s.write("pairs", "size:1\n")
	s.runFirstAgent(t)
	if got := read(t, s.path("pairs")); got != "size:2\n" {
		t.Errorf("the file holds %q", got)
	}
}

func TestAnAgentsPluginsOfferItsCertificateAndTrustPuppetsCA(t *testing.T) {
	t.Parallel()
	vault := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.TLS.PeerCertificates[0].Subject.CommonName)
	}))
	vault.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	vault.StartTLS()
	defer vault.Close()
	s := newInstallation(t, t.TempDir())
	s.write("puppet-ssl/certs/ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: vault.Certificate().Raw})))
	const code = "code/environments/production/"
	ask := "Puppet.runtime[:http].get(URI('" + vault.URL + "')).body.force_encoding('UTF-8')"
	s.write(code+"modules/site/lib/facter/seen_as.rb", "Facter.add(:seen_as) { setcode { "+ask+" } }")
	s.write(code+"modules/site/lib/puppet/functions/greet.rb",
		"Puppet::Functions.create_function(:greet) { def greet(others); [*others, "+ask+"].join(' '); end }")
	s.write(code+"manifests/site.pp",
		fmt.Sprintf("file { '%s': content => Deferred('greet', [[$trusted['certname'], $facts['seen_as']]]) }", s.path("names")))
	s.runFirstAgent(t, "--puppet-ssldir", s.path("puppet-ssl"))
	names := strings.Fields(read(t, s.path("names")))
	if len(names) != 3 || names[1] != names[0] || names[2] != names[0] {
		t.Errorf("the node, its fact and its function have the names %q", names)
	}
}
