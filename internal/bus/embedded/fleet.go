package embedded

import (
	"crypto/tls"
	"crypto/x509"
	_ "embed"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/rs/zerolog"
)

// accounts is a copy of the file in deploy/nats, which a test keeps exact.
//
//go:embed accounts.conf
var accounts string

// FleetConfig describes a server that is safe to put on a network.
type FleetConfig struct {
	// Listen is a host and port. Port 0 is a free one.
	Listen string
	// StoreDir, Scratch and Log are as in [Config].
	StoreDir string
	Scratch  bool
	Log      zerolog.Logger
	// Certificate is the server's own, followed by its authority's. A new node checks the authority against the
	// fingerprint that it was given.
	Certificate tls.Certificate
	// ClientCAs are the authorities of nodes, and of services and operators.
	ClientCAs *x509.CertPool
	// CalloutIssuer and CalloutUser are public nkeys for NATS's auth callout, by which the server asks the ca service
	// whether to admit a client. The ca signs its answers with the first, and connects with the second.
	CalloutIssuer, CalloutUser string
}

// StartFleet returns a server with the settings of deploy/nats/single.conf. It admits
// nobody until a certificate authority has connected to it.
func StartFleet(cfg FleetConfig) (*Server, error) {
	return start(cfg.Log, cfg.options)
}

func (cfg FleetConfig) options() (*server.Options, error) {
	const tlsTimeoutSeconds = 10
	options := &server.Options{
		TLSConfig: &tls.Config{
			Certificates: []tls.Certificate{cfg.Certificate},
			ClientCAs:    cfg.ClientCAs,
			ClientAuth:   tls.VerifyClientCertIfGiven,
			MinVersion:   tls.VersionTLS13,
		},
		TLSHandshakeFirst: true,
		TLSTimeout:        tlsTimeoutSeconds,
	}
	keys := fmt.Sprintf("CALLOUT_ISSUER: %q\nCALLOUT_USER: %q\n", cfg.CalloutIssuer, cfg.CalloutUser)
	if err := options.ProcessConfigString(strings.Replace(accounts, `include "keys.conf"`, keys, 1)); err != nil {
		return nil, err
	}
	host, port, err := net.SplitHostPort(cfg.Listen)
	if err == nil {
		options.Port, err = strconv.Atoi(port)
	}
	if err != nil {
		return nil, fmt.Errorf("%q is not an address to listen on, such as 0.0.0.0:4222", cfg.Listen)
	}
	options.Host = host
	if options.Port == 0 {
		options.Port = server.RANDOM_PORT
	}
	setStore(options, cfg.StoreDir, cfg.Scratch)
	return options, nil
}
