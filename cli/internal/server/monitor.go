package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/pprof"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/bunraku-project/bunraku/cli/internal/wiring"
)

// healthTimeout is shorter than the time-out of most health checkers, so that they get the reason for a failure.
const healthTimeout = 3 * time.Second

// monitor serves the metrics and the health of a server's services, from before they start.
type monitor struct {
	process *prometheus.Registry

	mu sync.Mutex
	// services holds nil for a service that has not started yet.
	services map[string]wiring.Service
	// startErr is the error that keeps the bus from starting, if there is one.
	startErr error
}

func newMonitor() *monitor {
	m := &monitor{process: prometheus.NewRegistry(), services: map[string]wiring.Service{}}
	m.process.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

func (m *monitor) set(name string, s wiring.Service) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.services[name] = s
}

func (m *monitor) setStartError(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.startErr = err
}

func (m *monitor) snapshot() map[string]wiring.Service {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.services)
}

func (m *monitor) listen(address string, profiles bool) (at net.Addr, stop func(), err error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, nil, fmt.Errorf("listening for metrics: %w", err)
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /metrics", m.serveMetrics)
	routes.HandleFunc("GET /healthz", m.serveHealth)
	if profiles {
		routes.HandleFunc("GET /debug/pprof/", pprof.Index)
		routes.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	}
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 5 * time.Minute}
	// Serve returns only once the server is closed.
	go func() { _ = server.Serve(listener) }()
	return listener.Addr(), func() { _ = server.Close() }, nil
}

func (m *monitor) serveMetrics(w http.ResponseWriter, r *http.Request) {
	all := prometheus.Gatherers{m.process}
	services := m.snapshot()
	for _, name := range slices.Sorted(maps.Keys(services)) {
		if s := services[name]; s != nil {
			all = append(all, s.Metrics())
		}
	}
	promhttp.HandlerFor(all, promhttp.HandlerOpts{}).ServeHTTP(w, r)
}

func (m *monitor) check(ctx context.Context, s wiring.Service) error {
	if s != nil {
		return s.Healthy(ctx)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.startErr != nil {
		return fmt.Errorf("starting: %w", m.startErr)
	}
	return errors.New("starting")
}

func (m *monitor) serveHealth(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), healthTimeout)
	defer cancel()
	services := m.snapshot()
	names := slices.Sorted(maps.Keys(services))
	// The services are checked concurrently, so that one which waits for a write does not use up the others' time.
	problems := make([]error, len(names))
	var checks sync.WaitGroup
	for i, name := range names {
		checks.Go(func() { problems[i] = m.check(ctx, services[name]) })
	}
	checks.Wait()
	states := map[string]string{}
	status := http.StatusOK
	for i, name := range names {
		states[name] = "ok"
		if problems[i] != nil {
			states[name] = problems[i].Error()
			status = http.StatusServiceUnavailable
		}
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(states) // This fails only if the client has gone.
}
