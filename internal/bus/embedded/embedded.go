// Package embedded runs a NATS server with JetStream inside the process. It is
// apart from package bus so that only programs that want the server link it.
package embedded

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/rs/zerolog"

	"github.com/bunraku-project/bunraku/internal/terminal"
)

const (
	loopback     = "127.0.0.1"
	startTimeout = 30 * time.Second
)

// Config describes a server.
type Config struct {
	// StoreDir is where JetStream keeps its files. It is made if missing.
	StoreDir string
	// Scratch says that the store need not survive a power cut, which spares
	// every write a wait for the disk.
	Scratch bool
	// Port is the loopback port; by default, a free one.
	Port int
	// Token is what a client must present; by default, a random one.
	Token string
	Log   zerolog.Logger
}

// Server is a running server.
type Server struct {
	nats  *server.Server
	host  string
	port  int
	token string
}

// Start returns a server on loopback that is ready for clients, and lets them do anything.
func Start(cfg Config) (*Server, error) {
	if cfg.Port == 0 {
		cfg.Port = server.RANDOM_PORT
	}
	if cfg.Token == "" {
		cfg.Token = rand.Text()
	}
	s, err := start(&server.Options{Host: loopback, Port: cfg.Port, Authorization: cfg.Token, AuthTimeout: 15}, cfg.StoreDir, cfg.Scratch, cfg.Log)
	if err == nil {
		s.token = cfg.Token
	}
	return s, err
}

func start(options *server.Options, storeDir string, scratch bool, to zerolog.Logger) (*Server, error) {
	if err := os.MkdirAll(storeDir, 0o700); err != nil {
		return nil, fmt.Errorf("starting the bus: %w", err)
	}
	options.ServerName, options.NoSigs = "bunraku", true
	options.JetStream, options.StoreDir = true, storeDir
	options.SyncAlways = !scratch // otherwise a write is acknowledged minutes before it is on disk
	ns, err := server.NewServer(options)
	if err != nil {
		return nil, fmt.Errorf("starting the bus: %w", err)
	}
	log := &logger{log: to, fatal: make(chan error, 1)}
	ns.SetLogger(log, false, false)
	ns.Start()
	select {
	case err = <-log.fatal:
	default:
		if !ns.ReadyForConnections(startTimeout) {
			err = errors.New("the server did not become ready")
		}
	}
	if err != nil {
		ns.Shutdown()
		return nil, fmt.Errorf("starting the bus: %w", err)
	}
	log.started.Store(true)
	address := ns.Addr().(*net.TCPAddr)
	s := &Server{nats: ns, host: address.IP.String(), port: address.Port}
	if address.IP.IsUnspecified() {
		s.host = loopback
	}
	return s, nil
}

// URL returns the server's address for clients on this machine. If it has a token in it, it is a secret.
func (s *Server) URL() string {
	u := url.URL{Scheme: "tls", Host: net.JoinHostPort(s.host, strconv.Itoa(s.port))}
	if s.token != "" {
		u.Scheme, u.User = "nats", url.User(s.token)
	}
	return u.String()
}

// Port returns the port that the server listens on.
func (s *Server) Port() int { return s.port }

// Stop closes every connection and waits until the store is closed.
func (s *Server) Stop() {
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
}

// logger passes the server's log to zerolog. The server reports a failure to
// start only by logging it as fatal.
type logger struct {
	log   zerolog.Logger
	fatal chan error
	// started is set once a failure is no longer returned as an error.
	started atomic.Bool
}

func (l *logger) Tracef(format string, v ...any)  { l.log.Trace().Msgf(format, v...) }
func (l *logger) Debugf(format string, v ...any)  { l.log.Trace().Msgf(format, v...) }
func (l *logger) Noticef(format string, v ...any) { l.log.Debug().Msgf(format, v...) }
func (l *logger) Warnf(format string, v ...any)   { l.complain(zerolog.WarnLevel, format, v) }
func (l *logger) Errorf(format string, v ...any)  { l.complain(zerolog.ErrorLevel, format, v) }

// complain plays down what is by design, and refusals that the ca logs with their reason.
func (l *logger) complain(level zerolog.Level, format string, v []any) {
	message := fmt.Sprintf(format, v...)
	for _, known := range []string{"TLS Handshake First", "Auth callout service returned an error", "authentication error"} {
		if strings.Contains(message, known) {
			level = zerolog.DebugLevel
		}
	}
	// The text may quote a client.
	l.log.WithLevel(level).Msg(terminal.Escape(message))
}

func (l *logger) Fatalf(format string, v ...any) {
	if l.started.Load() {
		l.Errorf(format, v...)
	}
	select {
	case l.fatal <- fmt.Errorf(format, v...):
	default:
	}
}
