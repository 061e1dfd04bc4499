package ca_test

import (
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/credentials"
	"github.com/bunraku-project/bunraku/internal/identity/pki"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/services/ca"
)

func TestRevocationTellsNodesFromOperators(t *testing.T) {
	f := start(t)
	record := must(f.Connect(api.RoleWatch, "auditor").SubscribeSync(events.SubjectAllRecords))
	connect := func(role api.Role, name string) client { return f.admitted(name, f.Options(role, name)) }
	nodeA, operatorA, nodeB := connect(api.RoleNode, "a"), connect(api.RoleWatch, "a"), connect(api.RoleNode, "b")
	serviceOptions := f.Options(api.RoleService, "b")
	serviceB := f.admitted("b", serviceOptions)

	must(api.RevokeCertificates.Call(f.Ctx, f.admin, api.Revocation{Name: "a"}))
	must(api.RevokeCertificates.Call(f.Ctx, f.admin, api.Revocation{Name: "b", Credentials: true}))
	f.disconnected(nodeA)
	f.disconnected(serviceB)
	f.turnedAway("a", f.Options(api.RoleNode, "a"))
	f.turnedAway("b", serviceOptions)
	bustest.Check(t, operatorA.Flush())
	bustest.Check(t, nodeB.Flush())
	if got := f.extensions("a"); got != "refused" {
		t.Errorf("a revoked node is described as %s", got)
	}
	connect(api.RoleService, "b") // new credentials under the old name

	var seen []string
	for range 4 {
		e := must(events.Decode(must(record.NextMsgWithContext(f.Ctx)).Data))
		c := must(e.Payload()).(events.Certificate)
		seen = append(seen, fmt.Sprintln(e.Type.Name(), c.Name, c.Role, c.By))
	}
	want := "node.enrolled a node fleettest\nnode.enrolled b node fleettest\nnode.revoked a node root\ncredentials.revoked b service root\n"
	if got := strings.Join(seen, ""); got != want {
		t.Errorf("the record has:\n%s", got)
	}
}

func TestTheCACannotBeRevoked(t *testing.T) {
	f := start(t)
	namesake := f.admitted("ca", f.Options(api.RoleService, "ca"))
	must(api.RevokeCertificates.Call(f.Ctx, f.admin, api.Revocation{Name: "ca", Credentials: true}))
	f.disconnected(namesake)
	f.admitted("ca", must(f.Authority.Internal(api.RoleService, "ca")).Options())
	_, err := api.IssueCredentials.Call(f.Ctx, f.admin, api.CredentialsRequest{Request: csr("spy", newKey()), Role: api.RoleSystem})
	refused(t, err, "not a role")
}

func TestALostStoreForgetsNothing(t *testing.T) {
	f := start(t, autosign("true"))
	kept, revoked, cleaned := f.Enrol("kept", role("web")), f.Enrol("revoked"), f.Enrol("cleaned")
	operator := f.Options(api.RoleAdmin, "former")
	must(api.RevokeCertificates.Call(f.Ctx, f.admin, api.Revocation{Name: "revoked"}))
	must(api.RevokeCertificates.Call(f.Ctx, f.admin, api.Revocation{Name: "former", Credentials: true}))
	must(api.PurgeCertificate.Call(f.Ctx, f.admin, api.NodeName{Node: "cleaned"}))
	f.Stop()
	bustest.Check(t, os.RemoveAll(filepath.Join(f.Dir, "bus")))
	f.Resume()

	f.expect("is taken", csr("kept", newKey()), "")
	f.expect("is taken", csr("revoked", newKey()), "")
	f.expect("signed", csr("cleaned", newKey()), "")
	f.admitted("kept", kept.Options())
	f.turnedAway("revoked", revoked.Options())
	f.turnedAway("cleaned", cleaned.Options())
	f.turnedAway("former", operator)
	if got := f.extensions("kept"); got != "[{pp_role web}]" {
		t.Error(got)
	}
}

func TestRenewal(t *testing.T) {
	// A certificate this short is due at once, since it is valid from yesterday.
	f := start(t, autosign("true"), func(cfg *ca.Config) { cfg.NodeLifetime = time.Hour })
	key := newKey()
	old, other := f.expect("signed", csr("web", key, role("web")), ""), f.expect("signed", csr("db", newKey(), role("web")), "")
	// A service can speak in a node's name, as a revoked node might just before its kick.
	web := rpc.NodeCaller(f.Connect(api.RoleService, "web"), "web")
	renew := func(c *x509.Certificate) (api.NodeCertificate, error) {
		return api.RenewCertificate.Call(f.Ctx, web, api.NodeCertificate{Certificate: c.Raw})
	}
	must(renew(old)) // and the reply is lost
	f.admitted("web", f.holding(old, key))
	renewed := must(x509.ParseCertificate(must(renew(old)).Certificate))
	if renewed.Equal(old) || fmt.Sprint(renewed.Subject, pki.Describe(renewed.Extensions)) != "CN=web [{pp_role web}]" {
		t.Errorf("renewed as %s %v", renewed.Subject, pki.Describe(renewed.Extensions))
	}
	f.admitted("web", f.holding(renewed, key))
	_, err := renew(other)
	refused(t, err, "not a valid certificate of web")
	_, err = renew(must(f.Authority.Credentials(api.RoleWatch, "web", 0, nil)).Certificate())
	refused(t, err, "not a valid certificate of web")

	must(api.PurgeCertificate.Call(f.Ctx, f.admin, api.NodeName{Node: "web"}))
	f.expect("signed", csr("web", newKey(), role("web")), "")
	for _, c := range []*x509.Certificate{old, renewed} {
		_, err = renew(c)
		refused(t, err, "revoked")
		f.turnedAway("web", f.holding(c, key))
	}
}

func TestAConnectionEndsWithItsCertificate(t *testing.T) {
	f := start(t)
	f.disconnected(f.admitted("brief", must(f.Authority.Credentials(api.RoleWatch, "brief", 5*time.Second, nil)).Options()))
}

func TestStrangersAreTurnedAway(t *testing.T) {
	f := start(t)
	f.turnedAway("nameless", credentials.Secure(credentials.Trusting(f.Authority.BusCA())))
	dir, key := t.TempDir(), newKey()
	bustest.Check(t, pki.Init(dir))
	h := &pki.Holder{ID: pki.ID{Kind: pki.KindCredentials, Name: "root"}}
	foreign := must(must(pki.Open(dir)).IssueCredentials(h, api.RoleAdmin, key.Public(), 0))
	if _, err := dial(t, f.URL(), "root", f.holding(foreign, key)); err == nil {
		t.Error("another fleet's admin was admitted")
	}
}

func TestACertificateThatRunsOutIsRecorded(t *testing.T) {
	f := start(t, autosign("true"), func(cfg *ca.Config) { cfg.NodeLifetime = 2 * time.Second })
	recorded := must(f.Connect(api.RoleService, "listener").SubscribeSync(events.RecordSubject(events.TypeNodeExpired, "web")))
	f.expect("signed", csr("web", newKey()), "")
	if msg := must(recorded.NextMsgWithContext(f.Ctx)); !strings.Contains(string(msg.Data), `"name":"web"`) {
		t.Errorf("the event is %s", msg.Data)
	}
}
