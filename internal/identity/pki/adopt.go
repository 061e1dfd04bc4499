package pki

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/client/credentials"
)

const adoptedFile = "adopted.json"

type storedAdoption struct {
	Issuer string `json:"issuer"`
	// Revoked has serial numbers in hexadecimal.
	Revoked []string    `json:"revoked"`
	Above   parentChain `json:"above,omitzero"`
}

// parentChain is the authorities above an adopted CA and their revocation lists, in PEM. Bunraku does not trust them,
// and only passes them on to Puppet's agents.
type parentChain struct {
	Authorities     string `json:"authorities"`
	RevocationLists string `json:"revocation_lists"`
}

// Adoption sums up the result of [Authority.Adopt].
type Adoption struct {
	Authority string    `json:"authority"`
	Expires   time.Time `json:"expires"`
	// Nodes counts the certificates that work, and Revoked the entries of the revocation list.
	Nodes    int        `json:"nodes"`
	Revoked  int        `json:"revoked"`
	Unusable []Unusable `json:"unusable"`
}

// Unusable is a certificate in signed/ with which no node can connect.
type Unusable struct {
	File   string `json:"file"`
	Reason string `json:"reason"`
}

// Adopt takes over the CA in a Puppet cadir, which it only reads. Adopting the same CA again adds the certificates that it
// has signed and revoked since. Open the folder anew to use the result.
func (a *Authority) Adopt(cadir string) (Adoption, error) {
	signer, revoked, rest, err := readPuppetCA(cadir)
	if err != nil {
		return Adoption{}, err
	}
	if a.adopted != nil && !credentials.SameKey(a.adopted.key.Public(), signer.key.Public()) {
		return Adoption{}, fmt.Errorf("%s has adopted %q already, and takes no second CA", a.dir, a.adopted.certificate.Subject.CommonName)
	}
	signed, err := os.ReadDir(filepath.Join(cadir, "signed"))
	if err != nil {
		return Adoption{}, err
	}
	if err := a.markIfUnserved(); err != nil {
		return Adoption{}, err
	}
	for serial := range a.adoptedRevoked {
		revoked = append(revoked, serial)
	}
	slices.Sort(revoked)
	revoked = slices.Compact(revoked)
	result := Adoption{
		Authority: signer.certificate.Subject.CommonName,
		Expires:   signer.certificate.NotAfter,
		Revoked:   len(revoked),
		Unusable:  []Unusable{},
	}
	for _, entry := range signed {
		if filepath.Ext(entry.Name()) != ".pem" {
			continue
		}
		certificate, problem := readSigned(filepath.Join(cadir, "signed", entry.Name()), signer.certificate)
		if certificate != nil {
			// Even a certificate that no longer works keeps its name taken.
			id := ID{Kind: KindNode, Name: certificate.Subject.CommonName}
			if err := a.Keep(Holder{ID: id, Certificates: []Certificate{{certificate}}}); err != nil {
				return Adoption{}, err
			}
			if _, found := slices.BinarySearch(revoked, certificate.SerialNumber.Text(16)); found {
				problem = errors.New("it is revoked")
			}
		}
		if problem != nil {
			result.Unusable = append(result.Unusable, Unusable{File: entry.Name(), Reason: problem.Error()})
		} else {
			result.Nodes++
		}
	}
	encoded, err := signer.encode()
	if err != nil {
		return Adoption{}, err
	}
	return result, writeStored(filepath.Join(a.dir, adoptedFile), storedAdoption{Issuer: encoded, Revoked: revoked, Above: rest})
}

// readSigned reads a certificate that Puppet signed. If its name is valid for a node, it returns the certificate even along
// with an error, which then says why the certificate does not work.
func readSigned(path string, authority *x509.Certificate) (*x509.Certificate, error) {
	certificates, err := ReadPEM(path, credentials.ParseCertificates)
	if err != nil {
		return nil, err
	}
	c := certificates[0]
	if err := events.CheckNode(c.Subject.CommonName); err != nil {
		return nil, err
	}
	return c, credentials.Verify(c, x509.ExtKeyUsageClientAuth, authority)
}

// readPuppetCA returns the authority that signs agents' certificates, and the serial numbers that it has revoked. A root
// above it is not trusted, since it may have signed other authorities.
func readPuppetCA(cadir string) (signer issuer, revoked []string, rest parentChain, err error) {
	chain, err := ReadPEM(filepath.Join(cadir, "ca_crt.pem"), credentials.ParseCertificates)
	if err != nil {
		return signer, nil, rest, err
	}
	if signer.key, err = ReadPEM(filepath.Join(cadir, "ca_key.pem"), credentials.ParseKey); err != nil {
		return signer, nil, rest, err
	}
	hasTheKey := func(c *x509.Certificate) bool { return c.IsCA && credentials.SameKey(signer.key.Public(), c.PublicKey) }
	i := slices.IndexFunc(chain, hasTheKey)
	if i < 0 {
		return signer, nil, rest, fmt.Errorf("%s: ca_key.pem is not the key of an authority in ca_crt.pem", cadir)
	}
	signer.certificate = chain[i]
	if time.Now().After(chain[i].NotAfter) {
		return signer, nil, rest, fmt.Errorf("%s: the authority expired on %s", cadir, chain[i].NotAfter.Format(time.DateOnly))
	}
	revoked, err = ReadPEM(filepath.Join(cadir, "ca_crl.pem"), func(text []byte) ([]string, error) {
		// The lists that the signer did not make belong to the authorities above it.
		for block := range credentials.Blocks(text) {
			if list, err := x509.ParseRevocationList(block.Bytes); err == nil && list.CheckSignatureFrom(signer.certificate) != nil {
				rest.RevocationLists += string(pem.EncodeToMemory(block))
			}
		}
		return revokedBy(signer.certificate, chain, text)
	})
	others := slices.Concat(chain[:i], chain[i+1:])
	rest.Authorities = string(credentials.EncodeCertificates(others...))
	return signer, revoked, rest, err
}

// revokedBy checks each revocation list against the chain, and returns the entries of the signer's own list.
func revokedBy(signer *x509.Certificate, chain []*x509.Certificate, text []byte) (revoked []string, err error) {
	found := false
	for block := range credentials.Blocks(text) {
		list, err := x509.ParseRevocationList(block.Bytes)
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(chain, func(c *x509.Certificate) bool { return list.CheckSignatureFrom(c) == nil })
		if i < 0 {
			return nil, fmt.Errorf("the revocation list of %q has no valid signature of an authority in ca_crt.pem (SHA-1 does not count)",
				list.Issuer.CommonName)
		}
		own := credentials.SameKey(chain[i].PublicKey, signer.PublicKey)
		found = found || own
		for _, entry := range list.RevokedCertificateEntries {
			isRevokedByEntry := func(c *x509.Certificate) bool {
				return bytes.Equal(c.RawIssuer, chain[i].RawSubject) && c.SerialNumber.Cmp(entry.SerialNumber) == 0
			}
			if own {
				revoked = append(revoked, entry.SerialNumber.Text(16))
			} else if slices.ContainsFunc(chain, isRevokedByEntry) {
				return nil, fmt.Errorf("%q has revoked the authority itself", list.Issuer.CommonName)
			}
		}
	}
	if !found {
		return nil, fmt.Errorf("there is no revocation list of %q in it", signer.Subject.CommonName)
	}
	return revoked, nil
}

// ReadPEM parses a file, and names it in any error.
func ReadPEM[T any](path string, parse func([]byte) (T, error)) (value T, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return value, err
	}
	if value, err = parse(text); err != nil {
		return value, fmt.Errorf("%s: %w", path, err)
	}
	return value, nil
}

func (a *Authority) loadAdopted() error {
	path := filepath.Join(a.dir, adoptedFile)
	adoption, err := readStored[storedAdoption](path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	signer, err := parseIssuer(adoption.Issuer)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	a.adopted = &signer
	a.adoptedRevoked = map[string]bool{}
	a.adoptedParents = adoption.Above
	for _, serial := range adoption.Revoked {
		a.adoptedRevoked[serial] = true
	}
	return nil
}
