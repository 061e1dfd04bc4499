// Package embedded runs a NATS server with JetStream inside the process. It is
// apart from package bus so that only programs that want the server link it.
package embedded

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/rs/zerolog"
)

const (
	// maxPayload is the same limit that accounts.conf sets for a fleet.
	maxPayload   = 8 << 20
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
	// Token is the secret that a client must present; by default, a random one.
	Token string
	Log   zerolog.Logger
}

// Server is a running server. After a failed write it restarts itself, as soon as its disk has room.
type Server struct {
	// newOptions is called for each start, since nats-server changes the options that it is given.
	newOptions func() (*server.Options, error)
	log        zerolog.Logger
	storeDir   string
	host       string
	port       int
	token      string

	// nats belongs to the goroutine that recovers from failed writes, until that goroutine has ended.
	nats         *server.Server
	endRecovery  context.CancelFunc
	recovery     sync.WaitGroup
	writeFailure atomic.Pointer[WriteFailure]
}

// Start returns a server on loopback that is ready for clients, and lets them do anything.
func Start(cfg Config) (*Server, error) {
	if cfg.Port == 0 {
		cfg.Port = server.RANDOM_PORT
	}
	if cfg.Token == "" {
		cfg.Token = rand.Text()
	}
	s, err := start(cfg.Log, func() (*server.Options, error) {
		const authTimeoutSeconds = 15
		options := &server.Options{
			Host:          loopback,
			Port:          cfg.Port,
			Authorization: cfg.Token,
			AuthTimeout:   authTimeoutSeconds,
			MaxPayload:    maxPayload,
		}
		setStore(options, cfg.StoreDir, cfg.Scratch)
		return options, nil
	})
	if err == nil {
		s.token = cfg.Token
	}
	return s, err
}

// StartFromFile returns a server with the settings in a configuration file of nats-server.
func StartFromFile(path string, log zerolog.Logger) (*Server, error) {
	return start(log, func() (*server.Options, error) {
		options, err := server.ProcessConfigFile(path)
		if err != nil {
			return nil, err
		}
		if !options.JetStream || options.StoreDir == "" {
			return nil, fmt.Errorf("%s has no jetstream block with a store_dir", path)
		}
		return options, nil
	})
}

func setStore(options *server.Options, storeDir string, scratch bool) {
	options.ServerName = "bunraku"
	options.JetStream = true
	options.StoreDir = storeDir
	// Without SyncAlways, a write may be acknowledged minutes before it is on disk.
	options.SyncAlways = !scratch
}

func start(log zerolog.Logger, newOptions func() (*server.Options, error)) (*Server, error) {
	s := &Server{newOptions: newOptions, log: log}
	if err := s.open(); err != nil {
		return nil, fmt.Errorf("starting the bus: %w", err)
	}
	address := s.nats.Addr().(*net.TCPAddr)
	s.host = address.IP.String()
	s.port = address.Port
	if address.IP.IsUnspecified() {
		s.host = loopback
	}
	ctx, cancel := context.WithCancel(context.Background())
	s.endRecovery = cancel
	s.recovery.Go(func() { s.keepRecovering(ctx) })
	return s, nil
}

// open starts nats-server, reusing the previous port if this is a restart.
func (s *Server) open() error {
	options, err := s.newOptions()
	if err != nil {
		return err
	}
	options.NoSigs = true
	if s.port != 0 {
		options.Port = s.port
	}
	s.storeDir = options.StoreDir
	if err := CheckRoom(s.storeDir); err != nil {
		return err
	}
	setLimits(options)
	ns, err := server.NewServer(options)
	if err != nil {
		return err
	}
	log := newLogger(s.log)
	const (
		withDebug = false
		withTrace = false
	)
	ns.SetLogger(log, withDebug, withTrace)
	ns.Start()
	select {
	case err = <-log.fatal:
	default:
		// If the disk has filled meanwhile, some streams may not have opened, and they would look lost.
		err = CheckRoom(s.storeDir)
	}
	if err == nil && !ns.ReadyForConnections(startTimeout) {
		err = errors.New("the server did not become ready")
	}
	if err != nil {
		ns.Shutdown()
		return err
	}
	log.started.Store(true)
	s.nats = ns
	return nil
}

// URL returns the server's address for clients on this machine. If it has a token in it, it is a secret.
func (s *Server) URL() string {
	u := url.URL{Scheme: "tls", Host: net.JoinHostPort(s.host, strconv.Itoa(s.port))}
	if s.token != "" {
		u.Scheme = "nats"
		u.User = url.User(s.token)
	}
	return u.String()
}

// Port returns the port that the server listens on.
func (s *Server) Port() int { return s.port }

// Stop closes every connection and waits until the store is closed.
func (s *Server) Stop() {
	s.endRecovery()
	s.recovery.Wait()
	s.close()
}

func (s *Server) close() {
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
}
