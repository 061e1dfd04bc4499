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

// ForHTTPS returns the node's current certificate, and Puppet's CA if the node has that CA's certificate. The bus's
// authority is left out, since it certifies no web server.
func (id *Identity) ForHTTPS() (tls.Certificate, []*x509.Certificate, error) {
	authorities, err := puppetAuthorities(id.puppetSSLDir)
	return id.current.Load().TLSConfig().Certificates[0], authorities, err
}

// StoredForHTTPS is [Identity.ForHTTPS] for a process that is not the agent. It takes the certificate of Bunraku's agent if
// the machine has one, and otherwise the certificate of Puppet's agent.
func StoredForHTTPS(sslDir, puppetSSLDir, certname string) (tls.Certificate, []*x509.Certificate, error) {
	authorities, err := puppetAuthorities(puppetSSLDir)
	if err != nil {
		return tls.Certificate{}, nil, err
	}
	own, err := credentials.Load(filepath.Join(sslDir, identityFile))
	if err == nil {
		return own.TLSConfig().Certificates[0], authorities, nil
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return tls.Certificate{}, nil, err
	}
	certificateFile := filepath.Join(puppetSSLDir, "certs", certname+".pem")
	keyFile := filepath.Join(puppetSSLDir, "private_keys", certname+".pem")
	certificate, err := tls.LoadX509KeyPair(certificateFile, keyFile)
	if errors.Is(err, fs.ErrNotExist) {
		return certificate, nil, fmt.Errorf("another file server needs the node's certificate, and neither %s nor %s has one for %s",
			sslDir, puppetSSLDir, certname)
	}
	return certificate, authorities, err
}

// puppetAuthorities returns the CA in a Puppet agent's ssldir, or nil if there is none.
func puppetAuthorities(puppetSSLDir string) ([]*x509.Certificate, error) {
	if puppetSSLDir == "" {
		return nil, nil
	}
	authorities, err := pki.ReadPEM(filepath.Join(puppetSSLDir, "certs", "ca.pem"), credentials.ParseCertificates)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read Puppet's CA: %w", err)
	}
	return authorities, nil
}
