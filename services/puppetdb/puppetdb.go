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
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"golang.org/x/net/netutil"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
)

const (
	// readTime is the time allowed for the handshake, and for the whole of a request.
	readTime = 10 * time.Second
	// writeTime is the time allowed for working out a reply and sending it.
	writeTime = api.QueryTimeout + time.Minute
	idleTime  = time.Minute
	stopGrace = 5 * time.Second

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
	cfg      Config
	bus      *bus.Service
	server   *http.Server
	address  net.Addr
	identity atomic.Pointer[serverIdentity]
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
		err = s.certify(ctx)
	}
	if err == nil {
		err = s.listen()
	}
	if err != nil {
		base.Stop()
		return nil, fmt.Errorf("starting PuppetDB's query API: %w", err)
	}
	base.Go(s.keepCertified)
	cfg.Log.Info().Stringer("address", s.address).Strs("names", cfg.Names).Msg("serving PuppetDB's query API")
	return s, nil
}

func (s *Service) listen() error {
	listener, err := net.Listen("tcp", s.cfg.Listen)
	if err != nil {
		return err
	}
	s.address = listener.Addr()
	s.server = &http.Server{
		Handler:        http.HandlerFunc(s.serve),
		MaxHeaderBytes: maxRequest,
		ErrorLog:       log.New(connectionLog{s.cfg.Log}, "", 0),
		ReadTimeout:    readTime,
		WriteTimeout:   writeTime,
		IdleTimeout:    idleTime,
	}
	secure := tls.NewListener(netutil.LimitListener(listener, maxConnections), &tls.Config{
		MinVersion:         tls.VersionTLS13,
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return s.identity.Load().config, nil },
	})
	go func() { _ = s.server.Serve(secure) }() // It ends only by Stop.
	return nil
}

// connectionLog receives the error log of net/http, which is mostly about clients that failed the handshake.
type connectionLog struct{ zerolog.Logger }

func (l connectionLog) Write(line []byte) (int, error) {
	l.Info().Str("text", bus.Clip(string(line))).Msg("a connection failed")
	return len(line), nil
}

// Address returns the address that the service listens on.
func (s *Service) Address() net.Addr { return s.address }

// Stop takes no more requests, and gives those in progress a few seconds to finish.
func (s *Service) Stop() {
	ctx, cancel := context.WithTimeout(context.Background(), stopGrace)
	defer cancel()
	if s.server.Shutdown(ctx) != nil {
		_ = s.server.Close()
	}
	s.bus.Stop()
}

// Metrics returns the instance's metrics.
func (s *Service) Metrics() prometheus.Gatherer { return s.bus.Metrics() }

// Healthy returns an error unless the instance reaches the bus, and its certificate is good.
func (s *Service) Healthy(ctx context.Context) error {
	var expired error
	if time.Now().After(s.identity.Load().expires) {
		expired = errors.New("its certificate has expired")
	}
	return cmp.Or(expired, s.bus.Healthy(ctx))
}
