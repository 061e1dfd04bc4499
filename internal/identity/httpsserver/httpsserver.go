// Package httpsserver runs the HTTPS server of a service. Its certificate comes from the CA and is renewed while the
// service runs, and its key never leaves memory.
package httpsserver

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/client/credentials"
)

const (
	// renewalInterval is how often a server gets a new certificate. One lasts far longer, so the CA may be away for days.
	// It is also how soon a server in another process learns of an adopted CA.
	renewalInterval = time.Hour
	// stopGrace is how long the requests in progress may take once the server is told to stop.
	stopGrace = 5 * time.Second
)

// Grant is the CA's answer to a request for a certificate.
type Grant struct {
	// Certificate is the server's own, in DER.
	Certificate []byte
	// ClientCAs are the authorities whose certificates clients may show.
	ClientCAs []*x509.Certificate
}

// Config describes a server.
type Config struct {
	// Listen is the address for HTTPS.
	Listen string
	// HTTP has the handler and the limits of a request.
	HTTP *http.Server
	// LimitConnections wraps the listener, below TLS.
	LimitConnections func(net.Listener) net.Listener
	ClientAuth       tls.ClientAuthType
	// Certify asks the CA to certify a public key, which is given in DER.
	Certify func(ctx context.Context, publicKey []byte) (Grant, error)
	Log     zerolog.Logger
}

// Server is a running server.
type Server struct {
	cfg      Config
	address  net.Addr
	identity atomic.Pointer[identity]
}

// identity is the TLS configuration that has the present certificate.
type identity struct {
	config  *tls.Config
	expires time.Time
}

// Start returns once the server is listening. The context covers only the start; renewals end with the service.
func Start(ctx context.Context, service *bus.Service, cfg Config) (*Server, error) {
	s := &Server{cfg: cfg}
	if err := s.certify(ctx); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", cfg.Listen)
	if err != nil {
		return nil, err
	}
	s.address = listener.Addr()
	secure := tls.NewListener(cfg.LimitConnections(listener), &tls.Config{
		MinVersion:         tls.VersionTLS13,
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return s.identity.Load().config, nil },
	})
	cfg.HTTP.ErrorLog = log.New(connectionLog{cfg.Log}, "", 0)
	// Serve returns only when Stop is called.
	go func() { _ = cfg.HTTP.Serve(secure) }()
	service.Go(s.keepCertified)
	return s, nil
}

// certify makes a new key, and gets a certificate for it from the CA.
func (s *Server) certify(ctx context.Context) error {
	key, err := credentials.NewKey()
	if err != nil {
		return err
	}
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	if err != nil {
		return err
	}
	grant, err := s.cfg.Certify(ctx, public)
	if err != nil {
		return err
	}
	certificate, err := x509.ParseCertificate(grant.Certificate)
	if err != nil {
		return err
	}
	config := &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate.Raw}, PrivateKey: key}},
		ClientAuth:   s.cfg.ClientAuth,
		ClientCAs:    credentials.Pool(grant.ClientCAs...),
	}
	s.identity.Store(&identity{config: config, expires: certificate.NotAfter})
	return nil
}

func (s *Server) keepCertified(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(renewalInterval):
		}
		err := s.certify(ctx)
		if err != nil && ctx.Err() == nil {
			s.cfg.Log.Warn().Err(err).Time("expires", s.identity.Load().expires).Msg("could not renew the certificate for HTTPS")
		}
	}
}

// Address returns the address that the server listens on.
func (s *Server) Address() net.Addr { return s.address }

// CheckCertificate returns an error if the server's certificate has expired.
func (s *Server) CheckCertificate() error {
	if time.Now().After(s.identity.Load().expires) {
		return errors.New("its certificate has expired")
	}
	return nil
}

// Stop takes no more requests, and gives those in progress a few seconds to finish.
func (s *Server) Stop() {
	ctx, cancel := context.WithTimeout(context.Background(), stopGrace)
	defer cancel()
	if err := s.cfg.HTTP.Shutdown(ctx); err != nil {
		_ = s.cfg.HTTP.Close()
	}
}

// connectionLog receives the error log of net/http, which is mostly about clients that failed the handshake.
type connectionLog struct{ zerolog.Logger }

func (l connectionLog) Write(line []byte) (int, error) {
	l.Info().Str("text", bus.Clip(string(line))).Msg("a connection failed")
	return len(line), nil
}
