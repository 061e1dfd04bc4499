// Package gateway is the service that lets stock Puppet agents use the fleet. It answers
// Puppet's HTTPS API by making the calls that Bunraku's agent would, under the node's name.
//
// The certificate authority checks the client's certificate at every request. Whatever must
// outlast a request is kept in JetStream, so any instance can answer any request.
//
// routes.go lists the endpoints and decides who may use them. catalog.go, files.go, backups.go,
// report.go and certificates.go have the handlers. connections.go limits the connections.
package gateway

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"golang.org/x/sync/semaphore"

	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/identity/httpsserver"
	"github.com/bunraku-project/bunraku/internal/sys/memo"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/services/gateway/internal/mounts"
)

const (
	// headerTime is the time allowed for the handshake and the headers. A client with no certificate must send its body within it
	// too.
	headerTime = 10 * time.Second
	// requestTime outlasts the longest compile. Each chunk of a download has as long again.
	requestTime = 6 * time.Minute
	idleTime    = time.Minute

	maxHeaders = 64 << 10
	// bodiesInMemory bounds the bytes of all the catalog requests and reports that are being handled.
	bodiesInMemory = 512 << 20
	// anonymousPerSecond is how many requests one address may make without a certificate. Five seconds' worth may come at once.
	anonymousPerSecond = 50
	// requestsPerSecond is how many requests one node may make. Again, five seconds' worth may come at once.
	requestsPerSecond = 1000
)

// Config describes an instance of the service.
type Config struct {
	// Conn is the service's own connection. It remains the caller's to close.
	Conn *nats.Conn
	Log  zerolog.Logger
	// Listen is the address for HTTPS.
	Listen string
	// Names are the host names and addresses that agents have as their server.
	Names []string
}

// Service is a running instance.
type Service struct {
	cfg      Config
	bus      *bus.Service
	server   *httpsserver.Server
	progress bus.ProgressAllowance
	trust    trustCache

	listings *mounts.Store
	// checksums caches the checksums that an agent has asked for in place of SHA-256, by their type and the file's digest.
	checksums *lru.Cache[string, string]
	// decrypted holds, for each node, the plaintexts of its last catalog and the names of the resources that have them.
	decrypted *lru.Cache[string, *catalog.Catalog]
	runs      store.Table[latestRuns]
	// reported has a key for each run whose report has been passed on to the reporter.
	reported store.Table[rpc.Empty]

	// These limit the rate of requests, by address and by node.
	anonymous, nodes *rpc.Limiter
	// sending lets a node send only one body at a time, so that no single node can use up the memory for bodies.
	sending memo.Locks[string]
	// bodies counts the bytes of bodies in memory, up to [bodiesInMemory].
	bodies   *semaphore.Weighted
	requests *prometheus.CounterVec
}

// Start returns once the service is answering. The context covers only the start.
func Start(ctx context.Context, cfg Config) (*Service, error) {
	base, err := bus.NewService(ctx, cfg.Conn, "gateway", cfg.Log)
	if err != nil {
		return nil, err
	}
	s := &Service{
		cfg:       cfg,
		bus:       base,
		bodies:    semaphore.NewWeighted(bodiesInMemory),
		checksums: memo.NewCache[string, string](100_000),
		decrypted: memo.NewCache[string, *catalog.Catalog](100_000),
		progress:  bus.NewProgressAllowance(),
		anonymous: rpc.NewLimiter(5*anonymousPerSecond, anonymousPerSecond, time.Second),
		nodes:     rpc.NewLimiter(5*requestsPerSecond, requestsPerSecond, time.Second),
		requests: base.NewMetric().NewCounterVec(
			prometheus.CounterOpts{Name: "gateway_requests_total", Help: "Requests of Puppet's agents."}, []string{"endpoint", "code"}),
	}
	if err = s.openStores(ctx); err == nil {
		err = s.listen(ctx)
	}
	if err != nil {
		base.Stop()
		return nil, fmt.Errorf("starting the gateway: %w", err)
	}
	s.announce(ctx)
	return s, nil
}

func (s *Service) openStores(ctx context.Context) (err error) {
	js := s.bus.JetStream
	if s.listings, err = mounts.Open(ctx, js); err != nil {
		return err
	}
	runs := store.NewBucket("BUNRAKU_GATEWAY_RUNS", "gateway: each node's latest runs", store.Retention)
	if s.runs, err = store.OpenTable[latestRuns](ctx, js, runs); err != nil {
		return err
	}
	reported := store.NewBucket("BUNRAKU_GATEWAY_REPORTED", "gateway: the runs whose report was passed on", 24*time.Hour)
	s.reported, err = store.OpenTable[rpc.Empty](ctx, js, reported)
	return err
}

func (s *Service) listen(ctx context.Context) (err error) {
	refused := s.bus.NewMetric().NewCounter(prometheus.CounterOpts{
		Name: "gateway_connections_refused_total",
		Help: "Connections that were closed because their address had too many.",
	})
	s.server, err = httpsserver.Start(ctx, s.bus, httpsserver.Config{
		Listen: s.cfg.Listen,
		HTTP: &http.Server{
			Handler:           http.HandlerFunc(s.serve),
			MaxHeaderBytes:    maxHeaders,
			ReadHeaderTimeout: headerTime,
			ReadTimeout:       headerTime,
			WriteTimeout:      requestTime + headerTime,
			IdleTimeout:       idleTime,
			ConnContext:       withConnection,
		},
		LimitConnections: func(l net.Listener) net.Listener {
			return newLimitedListener(l, defaultConnectionLimits(), refused.Inc)
		},
		// An agent that is enrolling has no certificate yet.
		ClientAuth: tls.VerifyClientCertIfGiven,
		Certify:    s.certify,
		Log:        s.cfg.Log,
	})
	return err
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
