// Package puppetdb is the service that serves PuppetDB's query API, version 4, over HTTPS. It only reads.
//
// It stores nothing. The certificate authority checks the client's certificate at every request, and a compiler runs
// the query, on the same engine and index as puppetdb_query. So any instance can answer any request.
//
// server.go admits a request and writes its reply. routes.go says what each path means, parameters.go reads the query
// and its paging, and query.go asks the compiler.
package puppetdb

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"golang.org/x/net/netutil"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/identity/httpsserver"
)

const (
	// readTime is the time allowed for the handshake, and for the whole of a request.
	readTime = 10 * time.Second
	// writeTime is the time allowed for working out a reply and sending it.
	writeTime = api.QueryTimeout + time.Minute
	idleTime  = time.Minute

	// maxRequest bounds a body, and also the headers, since a GET has its query there.
	maxRequest     = 1 << 20
	maxConnections = 256
	// maxQueries bounds the answers that are in memory at once.
	maxQueries = 8
)

// Config describes an instance of the service.
type Config struct {
	// Conn is the service's own connection. It remains the caller's to close.
	Conn *nats.Conn
	Log  zerolog.Logger
	// Listen is the address for HTTPS.
	Listen string
	// Names are the host names and addresses by which clients reach it.
	Names []string
}

// Service is a running instance.
type Service struct {
	cfg    Config
	bus    *bus.Service
	server *httpsserver.Server
	// querySlots is a semaphore of [maxQueries].
	querySlots chan struct{}
	requests   *prometheus.CounterVec
}

// Start returns once the service is answering. The context covers only the start.
func Start(ctx context.Context, cfg Config) (*Service, error) {
	base, err := bus.NewService(ctx, cfg.Conn, "puppetdb", cfg.Log)
	if err != nil {
		return nil, err
	}
	s := &Service{cfg: cfg, bus: base, querySlots: make(chan struct{}, maxQueries)}
	s.requests = base.NewMetric().NewCounterVec(
		prometheus.CounterOpts{Name: "puppetdb_requests_total", Help: "Requests to PuppetDB's query API."}, []string{"code"})
	if err = base.Ready(); err == nil {
		err = s.listen(ctx)
	}
	if err != nil {
		base.Stop()
		return nil, fmt.Errorf("starting PuppetDB's query API: %w", err)
	}
	cfg.Log.Info().Stringer("address", s.Address()).Strs("names", cfg.Names).Msg("serving PuppetDB's query API")
	return s, nil
}

func (s *Service) listen(ctx context.Context) (err error) {
	s.server, err = httpsserver.Start(ctx, s.bus, httpsserver.Config{
		Listen: s.cfg.Listen,
		HTTP: &http.Server{
			Handler:        http.HandlerFunc(s.serve),
			MaxHeaderBytes: maxRequest,
			ReadTimeout:    readTime,
			WriteTimeout:   writeTime,
			IdleTimeout:    idleTime,
		},
		LimitConnections: func(l net.Listener) net.Listener { return netutil.LimitListener(l, maxConnections) },
		// Nodes have another authority than credentials do, so their certificates fail the handshake.
		ClientAuth: tls.RequireAndVerifyClientCert,
		Certify:    s.certify,
		Log:        s.cfg.Log,
	})
	return err
}

func (s *Service) certify(ctx context.Context, publicKey []byte) (httpsserver.Grant, error) {
	reply, err := api.CertifyQueryServer.Call(ctx, s.bus.Caller(), api.QueryServerKey{PublicKey: publicKey, Hosts: s.cfg.Names})
	if err != nil {
		return httpsserver.Grant{}, err
	}
	clientCA, err := x509.ParseCertificate(reply.ClientCA)
	return httpsserver.Grant{Certificate: reply.Certificate, ClientCAs: []*x509.Certificate{clientCA}}, err
}

// Address returns the address that the service listens on.
func (s *Service) Address() net.Addr { return s.server.Address() }

// Stop takes no more requests, and gives those in progress a few seconds to finish.
func (s *Service) Stop() {
	s.server.Stop()
	s.bus.Stop()
}

// Metrics returns the instance's metrics.
func (s *Service) Metrics() prometheus.Gatherer { return s.bus.Metrics() }

// Healthy returns an error unless the instance reaches the bus, and its certificate is good.
func (s *Service) Healthy(ctx context.Context) error {
	return cmp.Or(s.server.CheckCertificate(), s.bus.Healthy(ctx))
}
