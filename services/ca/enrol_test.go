package ca_test

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/identity/pki"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/services/ca"
)

func role(value string) api.Extension { return api.Extension{Name: "pp_role", Value: value} }

func TestTokenEnrolsOneKeyOnce(t *testing.T) {
	f := start(t)
	token, key := f.Token(api.TokenRequest{Extensions: []api.Extension{role("web")}}), newKey()
	request := csr("web", key, role("vault"), api.Extension{Name: "pp_zone", Value: "a"})
	first := f.expect("signed", request, token)
	if got := f.extensions("web"); got != "[{pp_zone a} {pp_role web}]" {
		t.Errorf("the token's extension must beat the node's: %s", got)
	}
	if first.IsCA || !slices.Equal(first.ExtKeyUsage, []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}) {
		t.Errorf("the certificate has the usages %v", first.ExtKeyUsage)
	}
	if again := f.expect("signed", request, token); !again.Equal(first) {
		t.Error("a retry got another certificate")
	}
	f.expect("is taken", csr("web", newKey()), token)
	f.expect("has been used", csr("db", newKey()), token)
	f.expect("has been used", csr("db", key), token)
	must(api.PurgeCertificate.Call(f.Ctx, f.admin, api.NodeName{Node: "web"}))
	f.expect("has been used", request, token)

	f.Stop()
	secret := []byte(token[strings.LastIndex(token, ".")+1:])
	bustest.Check(t, filepath.WalkDir(f.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && bytes.Contains(must(os.ReadFile(path)), secret) {
			t.Errorf("%s holds the token", path)
		}
		return err
	}))
}

func TestTokenLimits(t *testing.T) {
	f := start(t, autosign("true"))
	f.Enrol("taken")
	bound, spare := f.Token(api.TokenRequest{Certname: "web"}), f.Token(api.TokenRequest{})
	f.expect("is for web, not db", csr("db", newKey()), bound)
	f.expect("signed", csr("web", newKey()), bound)
	f.expect("is taken", csr("taken", newKey()), spare)
	f.expect("signed", csr("spare", newKey()), spare)
	f.expect("has expired", csr("db", newKey()), f.Token(api.TokenRequest{Lifetime: time.Nanosecond}))
	f.expect("not one of this fleet's", csr("db", newKey()), f.Authority.NewToken())
	deleted := must(api.CreateToken.Call(f.Ctx, f.admin, api.TokenRequest{}))
	must(api.DeleteToken.Call(f.Ctx, f.admin, api.TokenID{ID: deleted.ID}))
	f.expect("been deleted", csr("db", newKey()), deleted.Token)
	for want, request := range map[string]api.TokenRequest{
		"at most 30 days":   {Lifetime: pki.Year},
		"not a node name":   {Certname: "*.example.com"},
		"alternative names": {Extensions: []api.Extension{{Name: "2.5.29.17"}}},
		"neither an OID":    {Extensions: []api.Extension{{Name: "pp_rolle"}}},
		"hold at most":      {Extensions: []api.Extension{role(strings.Repeat("x", 4000))}},
	} {
		_, err := api.CreateToken.Call(f.Ctx, f.admin, request)
		refused(t, err, want)
	}
}

func TestRacesHaveOneWinner(t *testing.T) {
	f := start(t, autosign("true"))
	token := f.Token(api.TokenRequest{})
	var forToken, forName atomic.Int32
	var racers sync.WaitGroup
	for name := range strings.FieldsSeq("a b c d e f g h") {
		racers.Go(func() {
			if f.ask(csr(name, newKey()), token).Certificate != nil {
				forToken.Add(1)
			}
		})
		racers.Go(func() {
			if f.ask(csr("contested", newKey()), "").Certificate != nil {
				forName.Add(1)
			}
		})
	}
	racers.Wait()
	if forToken.Load() != 1 || forName.Load() != 1 {
		t.Errorf("%d won the token, and %d the name", forToken.Load(), forName.Load())
	}
}

func TestWaitingRequests(t *testing.T) {
	f := start(t, func(cfg *ca.Config) { cfg.MaxWaiting = 2 })
	key := newKey()
	f.expect("waiting", csr("web", key, role("web")), "")
	f.expect("with another key is waiting", csr("web", newKey()), "")
	f.expect("waiting", csr("web", key, role("vault")), "")
	f.expect("waiting", csr("db", newKey()), "")
	f.expect("which is the limit", csr("third", newKey()), "")
	f.expect("waiting", csr("web", key), "")
	must(api.RejectRequest.Call(f.Ctx, f.admin, api.NodeName{Node: "db"}))
	f.expect("waiting", csr("third", newKey()), "")

	_, err := api.SignRequest.Call(f.Ctx, f.admin, api.Signing{Node: "db"})
	refused(t, err, "no request for db")
	_, err = api.SignRequest.Call(f.Ctx, f.admin, api.Signing{Node: "web", Fingerprint: f.Authority.Pin()})
	refused(t, err, "another fingerprint")
	must(api.SignRequest.Call(f.Ctx, f.admin, api.Signing{Node: "web"}))
	f.admitted("web", f.holding(f.expect("signed", csr("web", key), ""), key))
	if got := f.extensions("web"); got != "[{pp_role web}]" {
		t.Errorf("signed something other than the first request: %s", got)
	}
}

func TestAuthorizationExtensionsNeedAnAdmin(t *testing.T) {
	f := start(t, autosign("true"))
	extension := api.Extension{Name: "pp_auth_role", Value: "root"}
	request := csr("web", newKey(), extension)
	f.expect("authorization extension", request, f.Token(api.TokenRequest{}))
	f.expect("waiting", request, "")
	_, err := api.SignRequest.Call(f.Ctx, f.admin, api.Signing{Node: "web"})
	refused(t, err, "authorization extension")
	must(api.SignRequest.Call(f.Ctx, f.admin, api.Signing{Node: "web", AllowAuthorizationExtensions: true}))
	f.Enrol("db", extension)
	if got := f.extensions("web") + f.extensions("db"); got != "[{pp_auth_role root}][{pp_auth_role root}]" {
		t.Error(got)
	}
}

func TestUnsoundRequests(t *testing.T) {
	f := start(t, autosign("true"))
	with := func(template x509.CertificateRequest) []byte {
		template.Subject.CommonName = "web"
		return must(x509.CreateCertificateRequest(rand.Reader, &template, newKey()))
	}
	extension := func(critical bool, value []byte, oid ...int) []byte {
		return with(x509.CertificateRequest{ExtraExtensions: []pkix.Extension{{Id: oid, Critical: critical, Value: value}}})
	}
	forged := csr("web", newKey())
	forged[len(forged)-1]++
	for want, request := range map[string][]byte{
		"alternative names":   with(x509.CertificateRequest{DNSNames: []string{"bus"}}),
		"be an authority":     extension(true, must(asn1.Marshal(struct{ CA bool }{true})), 2, 5, 29, 19),
		"not one of Puppet's": extension(false, nil, 1, 3, 6, 1, 4, 1, 34380, 1, 10, 1),
		"marked critical":     extension(true, nil, 1, 3, 6, 1, 4, 1, 34380, 1, 1, 13),
		"not a node name":     csr("*.example.com", newKey()),
		"its own key":         forged,
		"RSA of 2048":         csr("web", must(rsa.GenerateKey(rand.Reader, 1024))),
		"malformed":           []byte("hello"),
		"over the limit":      csr("web", newKey(), role(strings.Repeat("x", pki.MaxRequest))),
	} {
		f.expect(want, request, "")
	}
	claimsRole := with(x509.CertificateRequest{Subject: pkix.Name{OrganizationalUnit: []string{"admin"}}})
	if subject := f.expect("signed", claimsRole, "").Subject.String(); subject != "CN=web" {
		t.Errorf("the subject is %s", subject)
	}
}

func TestAutosignList(t *testing.T) {
	path := filepath.Join(t.TempDir(), "autosign.conf")
	bustest.Check(t, os.WriteFile(path, []byte("# comment\n\n  Exact.example.com\r\n*.dev.example.com\n"), 0o600))
	f := start(t, autosign(path))
	for name, want := range map[string]string{
		"exact.example.com": "signed", "a.dev.example.com": "signed", "a.b.dev.example.com": "signed",
		"dev.example.com": "waiting", "xdev.example.com": "waiting", "a.exact.example.com": "waiting", "a.dev.example.com.evil": "waiting",
	} {
		f.expect(want, csr(name, newKey()), "")
	}
	f.expect("is taken", csr("exact.example.com", newKey()), "")
	must(api.RevokeCertificates.Call(f.Ctx, f.admin, api.Revocation{Name: "exact.example.com"}))
	f.expect("is taken", csr("exact.example.com", newKey()), "")
	bustest.Check(t, os.Remove(path))
	f.expect("waiting", csr("b.dev.example.com", newKey()), "")
}

func TestAutosignPolicy(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the policy is a shell script")
	}
	path := filepath.Join(t.TempDir(), "policy")
	script := "#!/bin/sh\ncat > \"$0.$1\"\ncase $1 in *yes) exit 0;; slow) sleep 600; exit 0;; esac\nexit 1\n"
	bustest.Check(t, os.WriteFile(path, []byte(script), 0o700))
	f := start(t, autosign(path), func(cfg *ca.Config) { cfg.AutosignTimeout = 3 * time.Second })
	request := csr("yes", newKey())
	f.expect("signed", request, "")
	if block, _ := pem.Decode(must(os.ReadFile(path + ".yes"))); block == nil || !bytes.Equal(block.Bytes, request) {
		t.Error("the policy was not given the request")
	}
	for _, name := range []string{"no", "slow", "--yes"} {
		f.expect("waiting", csr(name, newKey()), "")
	}
}

func TestEnrolmentIsRateLimited(t *testing.T) {
	f := start(t, func(cfg *ca.Config) { cfg.EnrolRate = 0.0001 })
	f.expect("waiting", csr("a", newKey()), "")
	f.expect("later: the ca takes at most 0.0001 requests", csr("b", newKey()), "")
	f.expect("later", csr("b", newKey()), f.Authority.NewToken())
	f.expect("signed", csr("b", newKey()), f.Token(api.TokenRequest{}))
}
