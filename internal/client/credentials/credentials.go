// Package credentials reads and writes the one file with which a client reaches a
// fleet's bus: its certificate, its key, the bus's authority and the servers.
//
// The file is PEM, with a few lines of text first that other programs skip. So the
// stock nats tool takes it as certificate, key and authority alike.
package credentials

import (
	"bytes"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/internal/model/formatversion"
	"github.com/bunraku-project/bunraku/internal/sys/atomicfile"
)

const (
	formatVersion = 1
	formatLabel   = "Bunraku credentials, format "
	serversLabel  = "Servers: "
)

// Credentials are the certificate, key, authority and servers that one client needs. They do not change once made.
type Credentials struct {
	certificate, busCA *x509.Certificate
	key                crypto.Signer
	servers            []string
}

// New checks that the key is the certificate's. Servers are HOST:PORT, or URLs.
func New(certificate *x509.Certificate, key crypto.Signer, busCA *x509.Certificate, servers []string) (*Credentials, error) {
	if !SameKey(key.Public(), certificate.PublicKey) {
		return nil, errors.New("the key does not belong to the certificate")
	}
	for _, server := range servers {
		if server == "" || strings.ContainsAny(server, " \t\r\n") {
			return nil, fmt.Errorf("%q is not a server's address, such as bus.example.com:4222", server)
		}
	}
	return &Credentials{certificate: certificate, busCA: busCA, key: key, servers: slices.Clone(servers)}, nil
}

// DamagedError says that a file holds no valid credentials. Its message gives advice for an operator's file. A caller
// that reads another kind, such as a node's, writes its own message.
type DamagedError struct {
	Path  string
	Cause error
}

func (e *DamagedError) Error() string {
	return fmt.Sprintf("%s: %v; `bunraku ca credentials` makes new ones", e.Path, e.Cause)
}

// Load reads a file that [Credentials.Save] wrote.
func Load(path string) (*Credentials, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading credentials: %w", err)
	}
	c, err := parse(text)
	if errors.Is(err, formatversion.ErrNewer) {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if err != nil {
		return nil, &DamagedError{Path: path, Cause: err}
	}
	return c, nil
}

func parse(text []byte) (*Credentials, error) {
	var version int
	var servers []string
	head, _, _ := bytes.Cut(text, []byte("-----BEGIN"))
	for line := range strings.Lines(string(head)) {
		if rest, ok := strings.CutPrefix(line, formatLabel); ok {
			// Text that is not a number leaves the version at 0, which is refused below.
			version, _ = strconv.Atoi(strings.TrimSpace(rest))
		} else if rest, ok := strings.CutPrefix(line, serversLabel); ok {
			servers = strings.Fields(strings.ReplaceAll(rest, ",", " "))
		}
	}
	if version < 1 {
		return nil, errors.New("this is not a file of credentials")
	}
	if err := formatversion.Check("the file of credentials", version, formatVersion); err != nil {
		return nil, err
	}
	certificates, err := ParseCertificates(text)
	if err != nil {
		return nil, err
	}
	if len(certificates) != 2 {
		return nil, errors.New("credentials hold two certificates: the client's, then the bus authority's")
	}
	key, err := ParseKey(text)
	if err != nil {
		return nil, err
	}
	return New(certificates[0], key, certificates[1], servers)
}

// Save replaces a file, which only its owner can then read.
func (c *Credentials) Save(path string) error {
	key, err := EncodeKey(c.key)
	if err != nil {
		return err
	}
	head := fmt.Appendf(nil, "%s%d\n%s%s\n", formatLabel, formatVersion, serversLabel, strings.Join(c.servers, ","))
	text := slices.Concat(head, EncodeCertificates(c.certificate), key, EncodeCertificates(c.busCA))
	return atomicfile.Write(path, text, 0o600)
}

// Name returns the client's name, which is its certificate's common name.
func (c *Credentials) Name() string { return c.certificate.Subject.CommonName }

// Servers are the addresses of the bus. Joined by commas, they are a URL for [nats.Connect].
func (c *Credentials) Servers() []string { return slices.Clone(c.servers) }

// Certificate returns the client's own certificate.
func (c *Credentials) Certificate() *x509.Certificate { return c.certificate }

// With returns a copy that has another certificate and other servers, and the same key and authority.
func (c *Credentials) With(certificate *x509.Certificate, servers []string) (*Credentials, error) {
	return New(certificate, c.key, c.busCA, servers)
}

// TLSConfig presents the certificate, and trusts only servers of the bus's authority.
func (c *Credentials) TLSConfig() *tls.Config {
	config := Trusting(c.busCA)
	config.Certificates = []tls.Certificate{{Certificate: [][]byte{c.certificate.Raw}, PrivateKey: c.key, Leaf: c.certificate}}
	return config
}

// Options returns the options with which a NATS connection uses the credentials.
func (c *Credentials) Options() []nats.Option { return Secure(c.TLSConfig()) }
