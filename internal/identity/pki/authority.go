// Package pki keeps a fleet's certificate authorities in a folder, and knows the forms of its certificates, requests
// and tokens. It needs no bus.
//
// There are three authorities, so that no certificate can pass for another kind: one for nodes, one for the bus with
// its services and operators, and one for the routes between the servers of a cluster. An existing Puppet CA can be
// "adopted" as a second authority for nodes.
//
// A [Holder] is the record of the certificates and revocations of one name.
package pki

import (
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/nats-io/nkeys"

	"github.com/bunraku-project/bunraku/internal/client/credentials"
)

const (
	keysFile          = "authorities.json"
	authorityLifetime = 30 * Year
)

// Authority is the content of a CA folder, as it was when opened. It is safe for concurrent use.
type Authority struct {
	dir              string
	node, bus, route issuer
	// adopted is nil unless a Puppet CA has been adopted.
	adopted                    *issuer
	adoptedRevoked             map[string]bool
	adoptedParents             parentChain
	calloutIssuer, calloutUser nkeys.KeyPair
}

// issuer is one authority: its certificate, and the key with which it signs.
type issuer struct {
	certificate *x509.Certificate
	key         crypto.Signer
}

// storedKeys is one file, so that a folder has all of its keys or none.
type storedKeys struct {
	Node          string `json:"node"`
	Bus           string `json:"bus"`
	Route         string `json:"route"`
	CalloutIssuer string `json:"callout_issuer"`
	CalloutUser   string `json:"callout_user"`
}

// Init makes the authorities, unless the folder has them.
func Init(dir string) error {
	return Locked(dir, func() error {
		path := filepath.Join(dir, keysFile)
		if _, err := readStored[storedKeys](path); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		var keys storedKeys
		var errs [5]error
		id := rand.Text()[:8]
		keys.Node, errs[0] = newIssuer("Bunraku node CA " + id)
		keys.Bus, errs[1] = newIssuer("Bunraku bus CA " + id)
		keys.Route, errs[2] = newIssuer("Bunraku route CA " + id)
		keys.CalloutIssuer, errs[3] = seed(nkeys.CreateAccount())
		keys.CalloutUser, errs[4] = seed(nkeys.CreateUser())
		if err := errors.Join(errs[:]...); err != nil {
			return err
		}
		return writeStored(path, keys)
	})
}

// seed takes the results of making an nkey, and returns its secret seed as text.
func seed(pair nkeys.KeyPair, err error) (string, error) {
	if err != nil {
		return "", err
	}
	text, err := pair.Seed()
	return string(text), err
}

// newIssuer makes a self-signed authority, and returns its certificate and key in PEM.
func newIssuer(name string) (string, error) {
	key, err := credentials.NewKey()
	if err != nil {
		return "", err
	}
	now := time.Now()
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		NotBefore:             now.Add(-backdate),
		NotAfter:              now.Add(authorityLifetime),
		IsCA:                  true,
		BasicConstraintsValid: true,
		MaxPathLenZero:        true,
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
	certificate, err := issuer{certificate: template, key: key}.create(template, key.Public())
	if err != nil {
		return "", err
	}
	return issuer{certificate: certificate, key: key}.encode()
}

func (i issuer) encode() (string, error) {
	key, err := credentials.EncodeKey(i.key)
	return string(credentials.EncodeCertificates(i.certificate)) + string(key), err
}

func parseIssuer(text string) (issuer, error) {
	certificates, err := credentials.ParseCertificates([]byte(text))
	if err != nil {
		return issuer{}, err
	}
	key, err := credentials.ParseKey([]byte(text))
	return issuer{certificate: certificates[0], key: key}, err
}

// Open reads a folder that [Init] has prepared.
func Open(dir string) (*Authority, error) {
	path := filepath.Join(dir, keysFile)
	keys, err := readStored[storedKeys](path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s holds no certificate authority: copy the fleet's there, or make one with `bunraku ca init`", dir)
	}
	if err != nil {
		return nil, err
	}
	a := &Authority{dir: dir}
	var errs [5]error
	a.node, errs[0] = parseIssuer(keys.Node)
	a.bus, errs[1] = parseIssuer(keys.Bus)
	a.route, errs[2] = parseIssuer(keys.Route)
	a.calloutIssuer, errs[3] = nkeys.FromSeed([]byte(keys.CalloutIssuer))
	a.calloutUser, errs[4] = nkeys.FromSeed([]byte(keys.CalloutUser))
	if err := errors.Join(errs[:]...); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if err := a.loadAdopted(); err != nil {
		return nil, err
	}
	return a, nil
}

// BusCA is the one authority that clients trust for servers.
func (a *Authority) BusCA() *x509.Certificate { return a.bus.certificate }

// Pin is the fingerprint by which a new node knows the bus's authority.
func (a *Authority) Pin() string { return Fingerprint(a.BusCA().Raw) }

// NodeCAs are the authorities of nodes.
func (a *Authority) NodeCAs() []*x509.Certificate {
	if a.adopted == nil {
		return []*x509.Certificate{a.node.certificate}
	}
	return []*x509.Certificate{a.node.certificate, a.adopted.certificate}
}

// ClientCAs are the authorities whose certificates the bus accepts in a handshake.
func (a *Authority) ClientCAs() *x509.CertPool {
	return credentials.Pool(append(a.NodeCAs(), a.BusCA())...)
}

// CalloutPairs returns the keys for NATS's auth callout, by which the bus asks the ca whether to admit a client. The
// ca signs its answers with issuer, and connects as user.
func (a *Authority) CalloutPairs() (issuer, user nkeys.KeyPair) {
	return a.calloutIssuer, a.calloutUser
}

// CalloutKeys returns the public halves of [Authority.CalloutPairs].
func (a *Authority) CalloutKeys() (issuer, user string) {
	// These calls cannot fail, since Open has checked the seeds.
	issuer, _ = a.calloutIssuer.PublicKey()
	user, _ = a.calloutUser.PublicKey()
	return issuer, user
}
