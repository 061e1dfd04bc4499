package pki

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math/big"
	"slices"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/credentials"
)

const (
	// Year is the length of a year in the lifetimes of certificates.
	Year = 365 * 24 * time.Hour
	// Notice is how long before its expiry Bunraku warns of a certificate that does not renew itself.
	Notice = 30 * 24 * time.Hour

	// backdate allows for a client whose clock is behind.
	backdate = 24 * time.Hour
	// internalOrganization is the organisation of certificates that live only in a server's memory.
	internalOrganization = "Bunraku server"

	// A serial number is this prefix, 8 bytes of [Stamp] and 9 random bytes.
	serialPrefix = "bk"
	serialLength = len(serialPrefix) + 8 + 9
)

// Stamp orders the certificates of one name: it is the time of issue in nanoseconds,
// kept in the serial number. So revoking a name covers even certificates that nobody
// has on record. Those that Puppet issued all have the stamp 1.
type Stamp int64

// StampOf returns the stamp in a serial number.
func StampOf(serial *big.Int) Stamp {
	raw := serial.Bytes()
	if len(raw) != serialLength || !bytes.HasPrefix(raw, []byte(serialPrefix)) {
		return 1
	}
	return Stamp(binary.BigEndian.Uint64(raw[len(serialPrefix):]))
}

func (s Stamp) serial() *big.Int {
	raw := make([]byte, serialLength)
	rand.Read(raw)
	copy(raw, serialPrefix)
	binary.BigEndian.PutUint64(raw[len(serialPrefix):], uint64(s))
	return new(big.Int).SetBytes(raw)
}

// RenewalDue reports whether half of a certificate's life is over.
func RenewalDue(c *x509.Certificate) bool {
	return time.Until(c.NotAfter) < c.NotAfter.Sub(c.NotBefore)/2
}

func (i issuer) create(template *x509.Certificate, key crypto.PublicKey) (*x509.Certificate, error) {
	der, err := x509.CreateCertificate(rand.Reader, template, i.certificate, key, i.key)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}

// issue completes and signs the template of a certificate that is not a CA.
func (i issuer) issue(
	template *x509.Certificate, key crypto.PublicKey, lifetime time.Duration, usages ...x509.ExtKeyUsage,
) (*x509.Certificate, error) {
	now := time.Now()
	template.NotBefore = now.Add(-backdate)
	// A certificate does not outlast its authority.
	lifetime = min(lifetime, i.certificate.NotAfter.Sub(now))
	template.NotAfter = now.Add(lifetime)
	template.BasicConstraintsValid = true
	template.KeyUsage = x509.KeyUsageDigitalSignature
	template.ExtKeyUsage = usages
	return i.create(template, key)
}

// IssueNode adds a certificate to a node's record.
func (a *Authority) IssueNode(h *Holder, key crypto.PublicKey, extensions []pkix.Extension, lifetime time.Duration) (*x509.Certificate, error) {
	// An adopted CA signs only while it outlasts the certificate. After that Bunraku's own authority takes over.
	signer := a.node
	if a.adopted != nil && time.Until(a.adopted.certificate.NotAfter) > lifetime {
		signer = *a.adopted
	}
	return h.issue(signer, &x509.Certificate{ExtraExtensions: extensions}, key, lifetime)
}

// IssueCredentials adds a certificate to the record of an operator or service. With no
// lifetime, an operator's lasts one year and a service's five.
func (a *Authority) IssueCredentials(h *Holder, role api.Role, key crypto.PublicKey, lifetime time.Duration) (*x509.Certificate, error) {
	if err := events.CheckOperator(h.Name); err != nil {
		return nil, rpc.Refuse("%v", err)
	}
	if !isCredentialRole(role) {
		return nil, rpc.Refuse("%.40q is not a role: use watch, run, admin, query or service", string(role))
	}
	if lifetime <= 0 {
		lifetime = Year
		if role == api.RoleService {
			lifetime = 5 * Year
		}
	}
	subject := pkix.Name{OrganizationalUnit: []string{string(role)}}
	return h.issue(a.bus, &x509.Certificate{Subject: subject}, key, lifetime)
}

func isCredentialRole(role api.Role) bool {
	return slices.Contains([]api.Role{api.RoleWatch, api.RoleRun, api.RoleAdmin, api.RoleQuery, api.RoleService}, role)
}

// Internal returns credentials for a process that has the authority's keys anyway. They
// last as long as the authority, and are neither listed nor revocable: never save them.
func (a *Authority) Internal(role api.Role, name string) (*credentials.Credentials, error) {
	key, err := credentials.NewKey()
	if err != nil {
		return nil, err
	}
	subject := pkix.Name{CommonName: name, Organization: []string{internalOrganization}, OrganizationalUnit: []string{string(role)}}
	certificate, err := a.bus.issue(&x509.Certificate{Subject: subject}, key.Public(), authorityLifetime, x509.ExtKeyUsageClientAuth)
	if err != nil {
		return nil, err
	}
	return credentials.New(certificate, key, a.BusCA(), nil)
}

// Credentials makes credentials with no bus, and records them in the folder.
func (a *Authority) Credentials(role api.Role, name string, lifetime time.Duration, servers []string) (*credentials.Credentials, error) {
	key, err := credentials.NewKey()
	if err != nil {
		return nil, err
	}
	var certificate *x509.Certificate
	err = a.editHolder(ID{Kind: KindCredentials, Name: name}, func(h *Holder) (changed bool, err error) {
		certificate, err = a.IssueCredentials(h, role, key.Public(), lifetime)
		return true, err
	})
	if err != nil {
		return nil, err
	}
	return credentials.New(certificate, key, a.BusCA(), servers)
}

// KeepCredentials creates a file of credentials if there is none, renews it when that is due, and updates its list of
// servers. Revoked credentials are not renewed.
func (a *Authority) KeepCredentials(path string, role api.Role, name string, servers []string) error {
	c, err := credentials.Load(path)
	if damaged, isDamaged := errors.AsType[*credentials.DamagedError](err); isDamaged {
		return fmt.Errorf("%s is damaged (%w): remove it, and the server makes it again", path, damaged.Cause)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	h, err := a.holder(ID{Kind: KindCredentials, Name: name})
	switch {
	case err != nil:
	case c == nil, RenewalDue(c.Certificate()) && !a.Revoked(h, c.Certificate().SerialNumber):
		c, err = a.Credentials(role, name, 0, servers)
	case slices.Equal(c.Servers(), servers):
		return nil
	default:
		c, err = c.With(c.Certificate(), servers)
	}
	if err != nil {
		return err
	}
	return c.Save(path)
}

// Identify says who holds the first certificate of a chain that TLS has verified. Whatever a certificate claims, it gets a
// role other than node only if the bus's authority signed it.
func (a *Authority) Identify(chain []*x509.Certificate) (ID, api.Role, error) {
	if len(chain) != 2 {
		return ID{}, "", errors.New("the certificate was not signed by one of the fleet's authorities itself")
	}
	subject := chain[0].Subject
	if slices.ContainsFunc(a.NodeCAs(), chain[1].Equal) {
		return ID{Kind: KindNode, Name: subject.CommonName}, api.RoleNode, events.CheckNode(subject.CommonName)
	}
	role := RoleOf(chain[0])
	switch {
	case !chain[1].Equal(a.BusCA()):
		return ID{}, "", fmt.Errorf("%q is not one of the fleet's authorities", chain[1].Subject)
	case slices.Equal(subject.Organization, []string{internalOrganization}):
		return ID{Kind: KindInternal, Name: subject.CommonName}, role, nil
	case !isCredentialRole(role):
		return ID{}, "", errors.New("the certificate names no role")
	}
	return ID{Kind: KindCredentials, Name: subject.CommonName}, role, nil
}

// RoleOf returns the role that a certificate of the bus's authority names.
func RoleOf(c *x509.Certificate) api.Role {
	if units := c.Subject.OrganizationalUnit; len(units) == 1 {
		return api.Role(units[0])
	}
	return ""
}
