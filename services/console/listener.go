package console

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
)

// listenConfig is where and how browsers reach an instance.
type listenConfig struct {
	address string
	// anyPort lets a free port stand in for one that is taken.
	anyPort bool
	// tls is nil for plain HTTP.
	tls *tls.Config
}

// Check validates the address and the TLS files as [Start] does, so that a mistake is found before any service starts.
func (c Config) Check() error {
	_, err := c.listenConfig()
	return err
}

func (c Config) listenConfig() (listenConfig, error) {
	l := listenConfig{address: cmp.Or(c.Listen, DefaultListen), anyPort: c.Listen == ""}
	host, port, err := net.SplitHostPort(l.address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	switch {
	case err != nil:
		return l, fmt.Errorf("%q is not an address for the console, such as %s", l.address, DefaultListen)
	case (c.CertFile == "") != (c.KeyFile == ""):
		return l, errors.New("the console needs both --console-cert and --console-key, or neither")
	case c.CertFile != "":
		pair, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
		if err != nil {
			return l, fmt.Errorf("the console's certificate %s and key %s: %w", c.CertFile, c.KeyFile, err)
		}
		l.tls = &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	case !isLoopback(host):
		return l, fmt.Errorf("%s is not on loopback, so the console needs TLS there: give --console-cert and --console-key", l.address)
	case host == "localhost":
		// The address is written out, so that a resolver cannot map localhost to one that is not on loopback.
		l.address = net.JoinHostPort("127.0.0.1", port)
	}
	return l, nil
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

func (l listenConfig) listen() (net.Listener, error) {
	listener, err := net.Listen("tcp", l.address)
	if err != nil && l.anyPort {
		listener, err = net.Listen("tcp", "127.0.0.1:0")
	}
	if err != nil {
		return nil, fmt.Errorf("listening for the console: %w", err)
	}
	return listener, nil
}

// serves reports whether a host name is the console's. Any other name may belong to a site that has pointed its DNS at
// this address.
func (l listenConfig) serves(host string) bool {
	if isLoopback(host) {
		return true
	}
	return l.tls != nil && l.tls.Certificates[0].Leaf.VerifyHostname(host) == nil
}

// url returns the console's address. With TLS it uses a name that the certificate has, since a browser accepts no
// other.
func (l listenConfig) url(at *net.TCPAddr) string {
	if l.tls == nil {
		return "http://" + at.String()
	}
	leaf := l.tls.Certificates[0].Leaf
	given, _, _ := net.SplitHostPort(l.address)
	names := append([]string{given}, leaf.DNSNames...)
	for _, ip := range leaf.IPAddresses {
		names = append(names, ip.String())
	}
	host := "localhost"
	for _, name := range names {
		if !strings.Contains(name, "*") && leaf.VerifyHostname(name) == nil {
			host = name
			break
		}
	}
	return "https://" + net.JoinHostPort(host, strconv.Itoa(at.Port))
}
