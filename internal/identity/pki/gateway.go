package pki

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"encoding/asn1"
	"encoding/pem"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"time"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/credentials"
)

// gatewayLifetime is short, since a gateway's certificate cannot be revoked.
const gatewayLifetime = 14 * 24 * time.Hour

// IssueGateway returns a certificate that is valid only for a server. It is signed by the authority that Puppet's
// agents trust, which is the adopted one until that expires.
func (a *Authority) IssueGateway(key crypto.PublicKey, hosts []string) (*x509.Certificate, error) {
	template, err := serverTemplate("Bunraku gateway", hosts)
	if err != nil {
		return nil, rpc.Refuse("%v", err)
	}
	signer := a.node
	if a.adopted != nil && time.Now().Before(a.adopted.certificate.NotAfter) {
		signer = *a.adopted
	}
	return signer.issue(template, key, gatewayLifetime, x509.ExtKeyUsageServerAuth)
}

// Trust returns the authorities of nodes up to their roots, and a revocation list of each, since a Puppet agent insists on
// both. The lists name the holders' revoked certificates.
func (a *Authority) Trust(holders []Holder) (trust api.Trust, err error) {
	if a.adopted != nil {
		own := a.adopted.certificate
		// A Puppet agent would replace its complete chain with this partial one, and would then trust no server.
		if !bytes.Equal(own.RawIssuer, own.RawSubject) && a.adoptedParents.Authorities == "" {
			return trust, rpc.Refuse("the root above %q is not on record: run `bunraku ca adopt` again, and restart the server",
				own.Subject.CommonName)
		}
		list, err := a.revocationList(*a.adopted, holders, a.adoptedRevoked)
		if err != nil {
			return trust, err
		}
		trust.Authorities = append(credentials.EncodeCertificates(own), a.adoptedParents.Authorities...)
		trust.RevocationLists = slices.Concat(list, []byte(a.adoptedParents.RevocationLists))
	}
	list, err := a.revocationList(a.node, holders, nil)
	trust.Authorities = append(trust.Authorities, credentials.EncodeCertificates(a.node.certificate)...)
	trust.RevocationLists = append(trust.RevocationLists, list...)
	return trust, err
}

// revocationList returns an authority's revocation list, in PEM. The list lasts as long as the authority, since Puppet
// 7 never fetches a second one.
func (a *Authority) revocationList(signer issuer, holders []Holder, inherited map[string]bool) ([]byte, error) {
	serials := map[string]bool{}
	maps.Copy(serials, inherited)
	for _, h := range holders {
		c := h.Newest()
		isFromSigner := c != nil && bytes.Equal(c.RawIssuer, signer.certificate.RawSubject)
		if isFromSigner && a.Revoked(h, c.SerialNumber) {
			serials[c.SerialNumber.Text(16)] = true
		}
	}
	now := time.Now()
	list := &x509.RevocationList{Number: big.NewInt(now.Unix()), NextUpdate: signer.certificate.NotAfter}
	list.ThisUpdate = now.Add(-backdate)
	if list.NextUpdate.Before(list.ThisUpdate) {
		list.ThisUpdate = list.NextUpdate
	}
	for _, text := range slices.Sorted(maps.Keys(serials)) {
		if serial, ok := new(big.Int).SetString(text, 16); ok {
			entry := x509.RevocationListEntry{SerialNumber: serial, RevocationTime: list.ThisUpdate}
			list.RevokedCertificateEntries = append(list.RevokedCertificateEntries, entry)
		}
	}
	der, err := x509.CreateRevocationList(rand.Reader, list, signer.certificate, signer.key)
	if err != nil {
		return nil, fmt.Errorf("making the revocation list of %q: %w", signer.certificate.Subject.CommonName, err)
	}
	return pem.EncodeToMemory(&pem.Block{Type: "X509 CRL", Bytes: der}), nil
}

// RequestToken returns the token that a request in DER has as its challengePassword. A password
// of any other form is left for an autosign policy to judge.
func RequestToken(der []byte) string {
	var request signedRequest
	if _, err := asn1.Unmarshal(der, &request); err != nil {
		return ""
	}
	for _, a := range request.Info.Attributes {
		isPassword := a.Type.String() == oidChallengePassword && len(a.Values) == 1
		if isPassword && bytes.HasPrefix(a.Values[0].Bytes, []byte(tokenFormat+".")) {
			return string(a.Values[0].Bytes)
		}
	}
	return ""
}
