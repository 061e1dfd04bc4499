//go:build linux

package scale

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"math/big"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/identity/pki"
)

// timeCertificates adopts a CA of size certificates, and then has a tenth as many requests wait, and as many tokens.
func timeCertificates(b *testing.B, size int) {
	top := b.TempDir()
	local := stopwatch{b: b, binary: build(b), dir: top}
	writePuppetCA(b, filepath.Join(top, "puppet"), size)
	local.output("ca init --datadir data")
	local.commands("ca adopt puppet --datadir data", "ca fingerprint --datadir data")
	local.commandsOnce("ca bus-files --datadir data --host 127.0.0.1 --out bus")

	address := freeAddress(b)
	f := startFleetIn(b, top, writeSite(b, ""), "--gateway", address, "--gateway-names", "127.0.0.1")
	fmt.Printf("the server was ready after %.2f s of CPU\n", f.server.cpu().Seconds())
	s := f.stopwatch()
	gateway := seededServer{stopwatch: s, fleet: f, gateway: address}.stockAgent()
	gateway.url = "https://" + address + "/puppet-ca/v1"
	for _, path := range []string{"/certificate/ca", "/certificate/" + someNode, "/certificate_revocation_list/ca"} {
		s.repeat("gateway "+path, gateway.request("GET", path, ""))
	}
	s.repeat("gateway /certificate_renewal", gateway.request("POST", "/certificate_renewal", ""))
	key := newKey(b)
	request := encodePEM("CERTIFICATE REQUEST", newRequest(b, "new.example.com", key))
	s.once("gateway /certificate_request", gateway.request("PUT", "/certificate_request/new.example.com", request))

	var token api.CreatedToken
	ids := make([]string, size/10)
	for i := range ids {
		var err error
		token, err = api.CreateToken.Call(b.Context(), f.caller, api.TokenRequest{})
		check(b, err)
		ids[i] = token.ID
	}
	configure := "agent configure --config agent.conf --vardir agent --certname joiner.example.com" +
		" --server " + token.Servers[0] + " --token " + token.Token
	s.repeat("agent configure", s.command(configure))
	s.once("agent configure --enrol", s.command(configure+" --enrol"))
	s.once("ca token delete, one", s.withArguments("ca token delete", ids[:1]))
	s.once("ca token delete, the rest", s.withArguments("ca token delete", ids[1:]))
	timeWaitingRequests(b, size/10)
}

func timeWaitingRequests(b *testing.B, count int) {
	f := startFleet(b, writeSite(b, ""), "--autosign", "false")
	s := f.stopwatch()
	names := nodeNames("waiting", count)
	relay := f.newSeeder(names).service.Caller()
	key := newKey(b)
	for _, verb := range []string{"reject", "sign"} {
		for _, name := range names {
			_, err := api.RelayEnrolment.Call(b.Context(), relay, api.EnrolRequest{Request: newRequest(b, name, key)})
			check(b, err)
		}
		s.repeat("ca list, before ca "+verb, s.command("ca list"))
		s.once("ca "+verb+", one", s.withArguments("ca "+verb, names[:1]))
		s.once("ca "+verb+", the rest", s.withArguments("ca "+verb, names[1:]))
	}
}

// timeFilebucket has one stock agent store a tenth of size backups, and one of size kibibytes.
func timeFilebucket(b *testing.B, size int) {
	address := freeAddress(b)
	f := startFleet(b, writeSite(b, ""), "--gateway", address, "--gateway-names", "127.0.0.1")
	s := f.stopwatch()
	gateway := seededServer{stopwatch: s, fleet: f, gateway: address}.stockAgent()
	backup := func(method, file, content string) work {
		path := fmt.Sprintf("/file_bucket_file/sha256/%x/%s?environment=production", sha256.Sum256([]byte(content)), file)
		if method != "PUT" {
			content = ""
		}
		return gateway.request(method, path, content)
	}
	large := strings.Repeat("x", size<<10)
	for _, method := range []string{"PUT", "HEAD", "GET"} {
		s.once("filebucket "+method+", each in turn", inTurn(size/10, func(i int) work {
			return backup(method, fmt.Sprint("/etc/", i), fmt.Sprint(i))
		}))
		s.once("filebucket "+method+", a large one", backup(method, "/etc/large", large))
	}
}

func newKey(b *testing.B) *ecdsa.PrivateKey {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(b, err)
	return key
}

func newRequest(b *testing.B, name string, key *ecdsa.PrivateKey) []byte {
	request, err := pki.NewRequest(name, key, pki.Attributes{})
	check(b, err)
	return request
}

func encodePEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

// writePuppetCA lays out a cadir with count certificates, of which every tenth is revoked. Its keys are not RSA, which
// would take minutes to sign with.
func writePuppetCA(b *testing.B, dir string, count int) {
	key := newKey(b)
	nodeKey := newKey(b)
	began := time.Now().Add(-time.Hour)
	ends := began.AddDate(5, 0, 0)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "Puppet CA"}, NotBefore: began, NotAfter: ends,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(b, err)
	writeFile(b, dir, "ca_crt.pem", encodePEM("CERTIFICATE", der))
	authority, err := x509.ParseCertificate(der)
	check(b, err)
	der, err = x509.MarshalECPrivateKey(key)
	check(b, err)
	writeFile(b, dir, "ca_key.pem", encodePEM("EC PRIVATE KEY", der))

	list := &x509.RevocationList{Number: big.NewInt(1), ThisUpdate: began, NextUpdate: ends}
	for i, name := range nodeNames("node", count) {
		node := &x509.Certificate{
			SerialNumber: big.NewInt(int64(i + 2)), Subject: pkix.Name{CommonName: name}, NotBefore: began, NotAfter: ends,
			ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		}
		der, err = x509.CreateCertificate(rand.Reader, node, authority, nodeKey.Public(), key)
		check(b, err)
		writeFile(b, dir, "signed/"+name+".pem", encodePEM("CERTIFICATE", der))
		if i%10 == 0 {
			entry := x509.RevocationListEntry{SerialNumber: node.SerialNumber, RevocationTime: began}
			list.RevokedCertificateEntries = append(list.RevokedCertificateEntries, entry)
		}
	}
	der, err = x509.CreateRevocationList(rand.Reader, list, authority, key)
	check(b, err)
	writeFile(b, dir, "ca_crl.pem", encodePEM("X509 CRL", der))
}
