// Package netboot is the service that installs bare metal. It answers iPXE over HTTP.
//
// It stores nothing. It reads the policy file at each request, and the certificate authority, which has the records of machines,
// decides whether one may be wiped. A machine for which either gives no clear answer boots from its disk.
//
// policy.go reads the policy file, and installer.go one installer in it. server.go answers requests, and script.go has the
// scripts for iPXE.
package netboot

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"golang.org/x/net/netutil"
	"golang.org/x/time/rate"

	"github.com/bunraku-project/bunraku/internal/bus"
)

const (
	readTime = 10 * time.Second
	// callTime is how long a booting machine waits for the ca, before it is told to boot from its disk.
	callTime  = 20 * time.Second
	writeTime = callTime + 10*time.Second

	maxRequest     = 8 << 10
	maxConnections = 1024
	// requestRate and requestBurst let several racks boot at once, and bound the work that a flood can cause.
	requestRate  = 20
	requestBurst = 1000
)

// Config describes an instance of the service.
type Config struct {
	// Conn is the service's own connection. It remains the caller's to close.
	Conn *nats.Conn
	Log  zerolog.Logger
	// Listen is the address for HTTP.
	Listen string
	// PolicyFile says which machines to install. With none, machines are only recorded.
	PolicyFile string
}

// Service is a running instance.
type Service struct {
	cfg     Config
	bus     *bus.Service
	policy  *policyFile
	server  *http.Server
	address net.Addr
	limiter *rate.Limiter
	boots   *prometheus.CounterVec
}

// Start returns once the service is answering. The context covers only the start.
func Start(ctx context.Context, cfg Config) (*Service, error) {
	policy := &policyFile{path: cfg.PolicyFile}
	if _, err := policy.read(); err != nil {
		return nil, err
	}
	base, err := bus.NewService(ctx, cfg.Conn, "netboot", cfg.Log)
	if err != nil {
		return nil, err
	}
	s := &Service{cfg: cfg, policy: policy, bus: base, limiter: rate.NewLimiter(requestRate, requestBurst)}
	s.boots = base.NewMetric().NewCounterVec(
		prometheus.CounterOpts{Name: "netboot_boots_total", Help: "Machines that asked what to boot."}, []string{"answer"})
	if err := base.Ready(); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", cfg.Listen)
	if err != nil {
		base.Stop()
		return nil, fmt.Errorf("starting netboot: %w", err)
	}
	s.address = listener.Addr()
	s.server = &http.Server{Handler: s.routes(), MaxHeaderBytes: maxRequest, ReadTimeout: readTime, WriteTimeout: writeTime}
	limited := netutil.LimitListener(listener, maxConnections)
	// Serve returns only when Stop is called, so its error says nothing.
	go func() { _ = s.server.Serve(limited) }()
	cfg.Log.Info().Stringer("address", s.address).Msg("serving iPXE")
	return s, nil
}

// Address returns the address that the service listens on.
func (s *Service) Address() net.Addr { return s.address }

// Stop takes no more requests, and gives those in progress a few seconds to finish.
func (s *Service) Stop() {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	if s.server.Shutdown(ctx) != nil {
		_ = s.server.Close()
	}
	s.bus.Stop()
}

// Metrics returns the instance's metrics.
func (s *Service) Metrics() prometheus.Gatherer { return s.bus.Metrics() }

// Healthy returns an error unless the policy can be read, and the instance reaches the bus.
func (s *Service) Healthy(ctx context.Context) error {
	if _, err := s.policy.read(); err != nil {
		return fmt.Errorf("nothing is installed until the policy is mended: %w", err)
	}
	return s.bus.Healthy(ctx)
}
