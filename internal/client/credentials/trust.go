package credentials

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"

	"github.com/nats-io/nats.go"
)

// Secure has a connection start with a TLS handshake, as a fleet's bus requires.
func Secure(config *tls.Config) []nats.Option {
	return []nats.Option{nats.Secure(config), nats.TLSHandshakeFirst()}
}

// Trusting accepts the servers that an authority has certified, and presents no certificate.
func Trusting(busCA *x509.Certificate) *tls.Config {
	return TrustingFound(func([]*x509.Certificate) (*x509.Certificate, error) { return busCA, nil })
}

// TrustingFound is like [Trusting], with an authority that find picks from the certificates that the server presents.
//
// Host names are not compared. The authority gives server certificates to nothing but
// the bus, whose servers are all equal, so any address that reaches one will do.
func TrustingFound(find func(presented []*x509.Certificate) (*x509.Certificate, error)) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13,
		// Go's own check is turned off because VerifyConnection takes its place.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			busCA, err := find(state.PeerCertificates)
			if err != nil {
				return err
			}
			if err := Verify(state.PeerCertificates[0], x509.ExtKeyUsageServerAuth, busCA); err != nil {
				return fmt.Errorf("the server is not this fleet's bus: %w", err)
			}
			return nil
		},
	}
}

// Verify checks that one of the authorities itself signed a certificate, which is valid now for a usage.
func Verify(certificate *x509.Certificate, usage x509.ExtKeyUsage, authorities ...*x509.Certificate) error {
	_, err := certificate.Verify(x509.VerifyOptions{Roots: Pool(authorities...), KeyUsages: []x509.ExtKeyUsage{usage}})
	return err
}

// Pool returns a pool of just these certificates.
func Pool(certificates ...*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool
}
