package nodeidentity

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/bunraku-project/bunraku/internal/client/credentials"
	"github.com/bunraku-project/bunraku/internal/identity/pki"
)

// ForHTTPS returns the node's current certificate, and Puppet's CA if the node has that.
// The bus's authority is left out, since it certifies no web server.
func (id *Identity) ForHTTPS() (tls.Certificate, []*x509.Certificate, error) {
	certificate := id.current.Load().TLSConfig().Certificates[0]
	if id.puppetSSLDir == "" {
		return certificate, nil, nil
	}
	authorities, err := pki.ReadPEM(filepath.Join(id.puppetSSLDir, "certs", "ca.pem"), credentials.ParseCertificates)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return tls.Certificate{}, nil, fmt.Errorf("cannot read Puppet's CA: %w", err)
	}
	return certificate, authorities, nil
}
