package pki

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/client/credentials"
	"github.com/bunraku-project/bunraku/internal/sys/atomicfile"
)

// BusFilesLifetime is how long the certificates of [Authority.WriteBusFiles] last.
const BusFilesLifetime = 5 * Year

// BusCertificate returns a certificate for an embedded server with these host names or
// addresses, followed by its authority's. It is for memory only, and lasts as long as the authority.
func (a *Authority) BusCertificate(hosts []string) (tls.Certificate, error) {
	chain, key, err := a.bus.serverFiles(hosts, authorityLifetime, x509.ExtKeyUsageServerAuth)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(chain, key)
}

// WriteBusFiles writes the files that one stock nats-server needs beside the files of deploy/nats.
func (a *Authority) WriteBusFiles(dir string, hosts []string) error {
	busChain, busKey, err := a.bus.serverFiles(hosts, BusFilesLifetime, x509.ExtKeyUsageServerAuth)
	if err != nil {
		return err
	}
	routeChain, routeKey, err := a.route.serverFiles(hosts, BusFilesLifetime, x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	issuer, user := a.CalloutKeys()
	write := func(name string, text []byte) error { return atomicfile.Write(filepath.Join(dir, name), text, 0o600) }
	clientCAs := append(a.NodeCAs(), a.BusCA())
	return errors.Join(
		write("bus.pem", busChain),
		write("bus.key", busKey),
		write("ca.pem", credentials.EncodeCertificates(clientCAs...)),
		write("route.pem", routeChain),
		write("route.key", routeKey),
		write("route-ca.pem", credentials.EncodeCertificates(a.route.certificate)),
		write("keys.conf", fmt.Appendf(nil, "CALLOUT_ISSUER: %q\nCALLOUT_USER: %q\n", issuer, user)),
	)
}

func serverTemplate(commonName string, hosts []string) (*x509.Certificate, error) {
	if len(hosts) == 0 {
		return nil, errors.New("a server's certificate needs at least one host name or address")
	}
	template := &x509.Certificate{Subject: pkix.Name{CommonName: commonName}}
	for _, host := range hosts {
		if address := net.ParseIP(host); address != nil {
			template.IPAddresses = append(template.IPAddresses, address)
		} else if name := strings.ToLower(host); events.CheckNode(name) == nil {
			template.DNSNames = append(template.DNSNames, name)
		} else {
			return nil, fmt.Errorf("%q is neither a host name nor an IP address", host)
		}
	}
	return template, nil
}

// serverFiles makes a key for a server, and a certificate that is followed by its authority's.
func (i issuer) serverFiles(hosts []string, lifetime time.Duration, usages ...x509.ExtKeyUsage) (chainPEM, keyPEM []byte, err error) {
	template, err := serverTemplate("Bunraku bus", hosts)
	if err != nil {
		return nil, nil, err
	}
	key, err := credentials.NewKey()
	if err != nil {
		return nil, nil, err
	}
	certificate, err := i.issue(template, key.Public(), lifetime, usages...)
	if err != nil {
		return nil, nil, err
	}
	keyPEM, err = credentials.EncodeKey(key)
	return credentials.EncodeCertificates(certificate, i.certificate), keyPEM, err
}
