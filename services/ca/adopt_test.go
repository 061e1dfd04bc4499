package ca_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/client/credentials"
	"github.com/bunraku-project/bunraku/internal/identity/nodeidentity"
	"github.com/bunraku-project/bunraku/internal/identity/pki"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/services/ca"
)

// puppetCA writes a cadir as Puppet does: RSA keys, serial numbers from 1, and
// certificates that serve as both client and server.
type puppetCA struct {
	t             *testing.T
	dir           string
	key, agentKey *rsa.PrivateKey
	certificate   *x509.Certificate
	root          *puppetCA
	serial        int64
}

func newPuppetCA(t *testing.T, name string, root *puppetCA, lifetime time.Duration) *puppetCA {
	p := &puppetCA{t: t, dir: t.TempDir(), key: must(rsa.GenerateKey(rand.Reader, 2048)), agentKey: must(rsa.GenerateKey(rand.Reader, 2048)), root: root, serial: 2}
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(lifetime),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
	parent, signer, above := template, p.key, []byte(nil)
	if root != nil {
		template.SerialNumber, parent, signer, above = big.NewInt(2), root.certificate, root.key, credentials.EncodeCertificates(root.certificate)
	}
	p.certificate = must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, parent, p.key.Public(), signer))))
	p.write("ca_crt.pem", append(credentials.EncodeCertificates(p.certificate), above...))
	p.write("ca_key.pem", pkcs1(p.key))
	p.write("signed/README", nil)
	p.revoke()
	return p
}

func pkcs1(key *rsa.PrivateKey) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
}

func (p *puppetCA) write(name string, text []byte) {
	path := filepath.Join(p.dir, name)
	bustest.Check(p.t, os.MkdirAll(filepath.Dir(path), 0o700))
	bustest.Check(p.t, os.WriteFile(path, text, 0o600))
}

// revoke replaces the revocation list.
func (p *puppetCA) revoke(certificates ...*x509.Certificate) {
	list := &x509.RevocationList{Number: big.NewInt(1), ThisUpdate: time.Now(), NextUpdate: time.Now().Add(pki.Year)}
	for _, c := range certificates {
		list.RevokedCertificateEntries = append(list.RevokedCertificateEntries, x509.RevocationListEntry{SerialNumber: c.SerialNumber, RevocationTime: time.Now()})
	}
	text := pem.EncodeToMemory(&pem.Block{Type: "X509 CRL", Bytes: must(x509.CreateRevocationList(rand.Reader, list, p.certificate, p.key))})
	if p.root != nil {
		text = append(text, must(os.ReadFile(filepath.Join(p.root.dir, "ca_crl.pem")))...)
	}
	p.write("ca_crl.pem", text)
}

// sign returns a certificate that claims every right, and keeps it in signed/ under a file name, if given one.
func (p *puppetCA) sign(file, name string, extensions ...api.Extension) *x509.Certificate {
	p.serial++
	c := must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, &x509.Certificate{
		SerialNumber: big.NewInt(p.serial), NotBefore: time.Now().Add(-4 * pki.Year), NotAfter: time.Now().Add(pki.Year / 2),
		Subject:     pkix.Name{CommonName: name, Organization: []string{"Bunraku server"}, OrganizationalUnit: []string{"service"}},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}, DNSNames: []string{"localhost"},
		ExtraExtensions: must(pki.SetExtensions(nil, extensions)),
	}, p.certificate, p.agentKey.Public(), p.key))))
	if file != "" {
		p.write("signed/"+file+".pem", credentials.EncodeCertificates(c))
	}
	return c
}

func (p *puppetCA) adopt(dir string) (pki.Adoption, error) {
	bustest.Check(p.t, pki.Init(dir))
	return must(pki.Open(dir)).Adopt(p.dir)
}

func (p *puppetCA) adopted(cfg *ca.Config) { must(p.adopt(cfg.Dir)) }

func TestAdoption(t *testing.T) {
	for layout, root := range map[string]*puppetCA{"single": nil, "intermediate": newPuppetCA(t, "Root", nil, 15*pki.Year)} {
		t.Run(layout, func(t *testing.T) {
			p := newPuppetCA(t, "Puppet CA", root, 15*pki.Year)
			superseded, web := p.sign("", "web", role("vault")), p.sign("web", "web", role("web"))
			gone, unlisted, wild := p.sign("gone", "gone"), p.sign("", "unlisted", role("db")), p.sign("wild", "*.example.com")
			p.revoke(gone)
			f := start(t, autosign("true"), func(cfg *ca.Config) {
				adoption := must(p.adopt(cfg.Dir))
				if got := fmt.Sprint(adoption.Nodes, adoption.Revoked, adoption.Unusable); !strings.HasPrefix(got, `1 1 [{gone.pem it is revoked} {wild.pem "*.example.com" is not a node name`) {
					t.Error(got)
				}
			})
			f.expect("is taken", csr("web", newKey()), "")
			f.expect("is taken", csr("gone", p.agentKey), "")
			for _, c := range []*x509.Certificate{gone, wild, superseded} {
				f.turnedAway(c.Subject.CommonName, f.holding(c, p.agentKey))
			}
			f.admitted("unlisted", f.holding(unlisted, p.agentKey))
			f.expect("is taken", csr("unlisted", newKey()), "")

			p.write("ssl/certs/web.pem", credentials.EncodeCertificates(web))
			p.write("ssl/private_keys/web.pem", pkcs1(p.agentKey))
			id := must(nodeidentity.Ensure(f.Ctx, nodeidentity.Config{
				SSLDir: t.TempDir(), Certname: "web", Servers: f.CA.Servers, CAFingerprint: f.Authority.Pin(), PuppetSSLDir: filepath.Join(p.dir, "ssl"),
			}))
			conn := f.admitted("web", id.Options())
			bustest.Check(t, id.RenewIfDue(f.Ctx, conn.Conn))
			renewed := f.expect("signed", csr("web", p.agentKey), "")
			if renewed.SerialNumber.IsInt64() || renewed.CheckSignatureFrom(p.certificate) != nil || slices.Contains(renewed.ExtKeyUsage, x509.ExtKeyUsageServerAuth) {
				t.Errorf("renewed with the serial %x by %s for %v", renewed.SerialNumber, renewed.Issuer, renewed.ExtKeyUsage)
			}
			if got := f.extensions("web") + f.extensions("unlisted"); got != "[{pp_role web}][{pp_role db}]" {
				t.Error(got)
			}
			must(api.RevokeCertificates.Call(f.Ctx, f.admin, api.Revocation{Name: "web"}))
			f.disconnected(conn)
			f.turnedAway("web", f.holding(web, p.agentKey))

			// Adopting again adds revocations, and drops none.
			f.Stop()
			p.revoke(unlisted)
			p.adopted(&f.CA)
			f.Resume()
			for _, c := range []*x509.Certificate{gone, unlisted, web} {
				f.turnedAway(c.Subject.CommonName, f.holding(c, p.agentKey))
			}
		})
	}
}

func TestAnAdoptedCertificateIsOnlyANodes(t *testing.T) {
	root := newPuppetCA(t, "Root", nil, 15*pki.Year)
	p := newPuppetCA(t, "Puppet CA", root, 15*pki.Year)
	c := p.sign("ca", "ca")
	f := start(t, p.adopted)
	conn := f.admitted("ca", f.holding(c, p.agentKey))
	must(conn.SubscribeSync(events.SubjectAllRecords))
	bustest.Check(t, conn.Flush())
	if err := conn.LastError(); !errors.Is(err, nats.ErrPermissionViolation) {
		t.Errorf("it could watch the fleet: %v", err)
	}
	if _, err := dial(t, f.URL(), "web", f.holding(root.sign("", "web"), root.agentKey)); err == nil {
		t.Error("a certificate of the root was admitted")
	}

	// A server with that certificate also shows the bus's authority, which is public.
	impostor := must(tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{{
		Certificate: [][]byte{c.Raw, p.certificate.Raw, f.Authority.BusCA().Raw}, PrivateKey: p.agentKey,
	}}}))
	defer func() { _ = impostor.Close() }()
	go func() {
		for conn, err := impostor.Accept(); err == nil; conn, err = impostor.Accept() {
			_ = conn.(*tls.Conn).Handshake()
			_ = conn.Close()
		}
	}()
	address := impostor.Addr().String()
	_, enrolled := dial(t, address, "web", f.Options(api.RoleNode, "web"))
	_, enrolling := nodeidentity.Ensure(f.Ctx, nodeidentity.Config{SSLDir: t.TempDir(), Certname: "db", Servers: []string{address}, Token: f.Token(api.TokenRequest{})})
	for _, err := range []error{enrolled, enrolling} {
		if err == nil || !strings.Contains(err.Error(), "not this fleet's bus") {
			t.Errorf("a node met an impostor with %v", err)
		}
	}
}

func TestAnExpiringAdoptedCAHandsOver(t *testing.T) {
	p := newPuppetCA(t, "Puppet CA", nil, pki.Notice)
	f, key := start(t, p.adopted, autosign("true")), newKey()
	c := f.expect("signed", csr("web", key), "")
	if !c.NotAfter.After(p.certificate.NotAfter) {
		t.Errorf("the certificate ends on %s", c.NotAfter)
	}
	f.admitted("web", f.holding(c, key))
}

func TestAdoptionRefuses(t *testing.T) {
	t.Parallel()
	root, namesake := newPuppetCA(t, "Root", nil, pki.Year), newPuppetCA(t, "Puppet CA", nil, pki.Year)
	p, dir := newPuppetCA(t, "Puppet CA", root, pki.Year), t.TempDir()
	expect := func(want string) {
		t.Helper()
		if _, err := p.adopt(dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	p.write("ca_crl.pem", must(os.ReadFile(filepath.Join(namesake.dir, "ca_crl.pem"))))
	expect("no valid signature")
	p.write("ca_crl.pem", must(os.ReadFile(filepath.Join(root.dir, "ca_crl.pem"))))
	expect(`no revocation list of "Puppet CA"`)
	p.revoke()
	must(namesake.adopt(dir))
	expect("takes no second CA")
	root.revoke(p.certificate)
	p.revoke()
	expect("has revoked the authority itself")
	p.write("ca_key.pem", pkcs1(p.agentKey))
	expect("not the key of an authority")
}

func TestPuppetsAgentsTrustTheGateway(t *testing.T) {
	root := newPuppetCA(t, "Puppet Root CA", nil, 10*pki.Year)
	// It is too near its end to sign nodes, and is still all that the old agents trust.
	puppet, dir := newPuppetCA(t, "Puppet CA", root, pki.Year/2), t.TempDir()
	gone := puppet.sign("gone", "gone")
	puppet.revoke(gone)
	must(puppet.adopt(dir))
	authority := must(pki.Open(dir))
	server := must(authority.IssueGateway(puppet.agentKey.Public(), []string{"puppet"}))
	bustest.Check(t, credentials.Verify(server, x509.ExtKeyUsageServerAuth, puppet.certificate))

	trust := must(authority.Trust(nil))
	authorities, revoked := must(credentials.ParseCertificates(trust.Authorities)), []int{}
	for block := range credentials.Blocks(trust.RevocationLists) {
		list := must(x509.ParseRevocationList(block.Bytes))
		bustest.Check(t, list.CheckSignatureFrom(authorities[len(revoked)]))
		revoked = append(revoked, len(list.RevokedCertificateEntries))
	}
	if !slices.Equal(revoked, []int{1, 0, 0}) || !authorities[1].Equal(root.certificate) {
		t.Errorf("the lists have %v entries, and the second authority is %s", revoked, authorities[1].Subject)
	}

	puppet.write("ca_crt.pem", credentials.EncodeCertificates(puppet.certificate))
	puppet.root = nil
	puppet.revoke()
	must(puppet.adopt(dir))
	if _, err := must(pki.Open(dir)).Trust(nil); !rpc.IsRefusal(err) {
		t.Errorf("a chain with no root was handed out: %v", err)
	}
}

func TestAdoptingBeforeTheFirstStartIsNotTakenForALostBus(t *testing.T) {
	p := newPuppetCA(t, "Puppet CA", nil, 15*pki.Year)
	p.sign("web", "web")
	f := start(t, p.adopted)
	isLost := func() bool {
		conn := f.Connect(api.RoleService, "test", nats.NoReconnect())
		stores := must(store.Open(f.Ctx, must(jetstream.New(conn)), f.Log))
		return !must(stores.Restored(f.Ctx)).Time.IsZero()
	}
	if isLost() {
		t.Error("the first start says that the stores were lost")
	}

	f.Stop()
	bustest.Check(t, os.RemoveAll(filepath.Join(f.Dir, "bus")))
	must(p.adopt(f.CA.Dir))
	f.Resume()
	if !isLost() {
		t.Error("a real loss goes unseen, after a second adoption")
	}
}
