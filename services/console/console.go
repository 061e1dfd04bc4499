// Package console is the service that shows the fleet in a browser, and lets people run it from there.
//
// It keeps nothing but logins, which are stored in JetStream, so any instance serves any browser. It has a service's rights on the bus, so
// it must check each person's role itself. Its HTTP routes are for its own pages, and are free to change.
package console

import (
	"context"
	"errors"
	stdlog "log"
	"net"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/services/console/internal/login"
	"github.com/bunraku-project/bunraku/services/console/internal/web"
)

// DefaultListen is where the console listens by default, if that port is free.
const DefaultListen = "127.0.0.1:8142"

// Config describes an instance of the service.
type Config struct {
	// Conn is the service's own connection. It remains the caller's to close.
	Conn *nats.Conn
	Log  zerolog.Logger
	// Listen is an address, which without TLS must be on loopback. Empty means
	// [DefaultListen], or a free port on loopback if that one is taken.
	Listen string
	// CertFile and KeyFile, in PEM, turn on TLS.
	CertFile, KeyFile string
	// NoCertificates is for a bus that has no ca, and so nobody to revoke.
	NoCertificates bool
}

// Service is a running instance.
type Service struct {
	bus    *bus.Service
	server *http.Server
	url    string
	// ended is closed when the server takes no more connections.
	ended chan struct{}
}

// Start returns once the service is answering. The context covers only the start.
func Start(ctx context.Context, cfg Config) (*Service, error) {
	address, err := cfg.listenConfig()
	if err != nil {
		return nil, err
	}
	base, err := bus.NewService(ctx, cfg.Conn, "console", cfg.Log)
	if err != nil {
		return nil, err
	}
	s := &Service{bus: base, ended: make(chan struct{})}
	if err := s.open(ctx, cfg, address); err != nil {
		base.Stop()
		return nil, err
	}
	if err := base.Ready(); err != nil {
		s.Stop()
		return nil, err
	}
	cfg.Log.Info().Str("url", s.url).Msg("serving the console; `bunraku console login` prints a link to it")
	return s, nil
}

func (s *Service) open(ctx context.Context, cfg Config, address listenConfig) error {
	hasCA := !cfg.NoCertificates
	logins, err := login.Open(ctx, s.bus, hasCA)
	if err != nil {
		return err
	}
	handler, err := web.New(ctx, web.Config{
		Service:        s.bus,
		Conn:           cfg.Conn,
		Logins:         logins,
		NoCertificates: cfg.NoCertificates,
		Serves:         address.serves,
	})
	if err != nil {
		return err
	}
	listener, err := address.listen()
	if err != nil {
		return err
	}
	s.url = address.url(listener.Addr().(*net.TCPAddr))
	// Each role has its own call, so the bus's permissions prove which role a caller has.
	for _, role := range []api.Role{api.RoleWatch, api.RoleRun, api.RoleAdmin} {
		expectLogin := func(ctx context.Context, name string, r api.LoginRequest) (api.LoginReply, error) {
			expires, err := logins.Expect(ctx, r.Digest, name, role)
			return api.LoginReply{URL: s.url, Expires: expires}, err
		}
		api.ConsoleLogin(role).Handle(s.bus.Server, rpc.DefaultWorkers, expectLogin)
	}
	s.server = &http.Server{
		Handler:           handler,
		TLSConfig:         address.tls,
		ErrorLog:          stdlog.New(debugLog{cfg.Log}, "", 0),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
	}
	go func() {
		defer close(s.ended)
		serve := s.server.Serve
		if address.tls != nil {
			serve = func(l net.Listener) error { return s.server.ServeTLS(l, "", "") }
		}
		if err := serve(listener); !errors.Is(err, http.ErrServerClosed) {
			cfg.Log.Error().Err(err).Msg("the console has stopped listening")
		}
	}()
	return nil
}

// debugLog logs the HTTP server's errors at debug level, since any client can cause them.
type debugLog struct{ log zerolog.Logger }

func (d debugLog) Write(line []byte) (int, error) {
	d.log.Debug().Bytes("error", line).Msg("a connection to the console failed")
	return len(line), nil
}

// URL returns where a browser finds the instance.
func (s *Service) URL() string { return s.url }

// Stop closes every browser's connection. Their sessions go on at any other instance.
func (s *Service) Stop() {
	// Closing fails only if the listener has failed already.
	_ = s.server.Close()
	<-s.ended
	s.bus.Stop()
}

// Metrics returns the instance's metrics.
func (s *Service) Metrics() prometheus.Gatherer { return s.bus.Metrics() }

// Healthy returns an error unless the instance listens, and reaches the bus and its stores.
func (s *Service) Healthy(ctx context.Context) error {
	select {
	case <-s.ended:
		return errors.New("not listening")
	default:
		return s.bus.Healthy(ctx)
	}
}
