package pki

import (
	"crypto"
	"crypto/x509"

	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

// QueryServerCA returns the authority that clients of PuppetDB's query API trust. It is not the bus's authority, since any server
// certificate from that authority could pose as the bus. Nor is it an adopted CA, so that adopting changes nothing for clients.
func (a *Authority) QueryServerCA() *x509.Certificate { return a.node.certificate }

// IssueQueryServer returns a certificate that is valid only for a server. Like a gateway's, it cannot be revoked.
func (a *Authority) IssueQueryServer(key crypto.PublicKey, hosts []string) (*x509.Certificate, error) {
	template, err := serverTemplate("Bunraku query API", hosts)
	if err != nil {
		return nil, rpc.Refuse("%v", err)
	}
	return a.node.issue(template, key, gatewayLifetime, x509.ExtKeyUsageServerAuth)
}
