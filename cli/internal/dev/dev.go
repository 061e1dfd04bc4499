// Package dev wires the whole of Bunraku into one process: a bus on loopback,
// each service on a connection of its own, and agents that act on this host.
package dev

import (
	"context"
	"path/filepath"
	"slices"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/embedded"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/pkg/apply"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/value"
	"github.com/bunraku-project/bunraku/services/bucket"
	"github.com/bunraku-project/bunraku/services/compiler"
	"github.com/bunraku-project/bunraku/services/console"
	"github.com/bunraku-project/bunraku/services/dispatcher"
	"github.com/bunraku-project/bunraku/services/reporter"
)

// Config describes a system.
type Config struct {
	Environment lang.Options
	// Types are the resource types that the agents can apply.
	Types []resource.Type
	// StateDir holds the bus's store, and each node's state and dev_root.
	StateDir string
	// Scratch says that StateDir will be thrown away.
	Scratch bool
	Nodes   []string
	// Facts describes this host, once for each run.
	Facts func(ctx context.Context, plugins *lang.Environment, varDir string) (*value.Hash, error)
	// NodeSettings, if set, returns what the facts and deferred functions of a node read as settings.
	NodeSettings func(node, varDir string) *value.Hash
	// Apply lets runs change things. Without it every run is noop.
	Apply      bool
	ShowDiff   bool
	OnDrift    apply.DriftPolicy
	MaxChanges int
	RulesFile  string
	// ExportRuns has nodes run when what they collect changes.
	ExportRuns bool
	Log        zerolog.Logger
}

// System is a bus, with the services and agents that have been started on it.
type System struct {
	cfg      Config
	server   *embedded.Server
	unlock   func()
	conns    []*nats.Conn
	compiler *compiler.Service
	// The services and the agents that are running.
	services, agents []stopper
}

// Open starts the bus alone, so that a watcher can subscribe before anything happens.
func Open(cfg Config) (*System, error) {
	unlock, err := lockState(cfg.StateDir)
	if err != nil {
		return nil, err
	}
	server, err := embedded.Start(embedded.Config{StoreDir: filepath.Join(cfg.StateDir, "bus"), Scratch: cfg.Scratch, Log: named(cfg.Log, "bus")})
	if err != nil {
		unlock()
		return nil, err
	}
	return &System{cfg: cfg, server: server, unlock: unlock}, nil
}

// URL returns the bus's address, with its token.
func (s *System) URL() string { return s.server.URL() }

// Connect opens a connection that lasts until [System.Close].
func (s *System) Connect(name string) (*nats.Conn, error) {
	conn, err := bus.Connect(s.URL(), name, named(s.cfg.Log, name))
	if err == nil {
		s.conns = append(s.conns, conn)
	}
	return conn, err
}

type stopper interface{ Stop() }

// starter starts one service or agent.
type starter struct {
	name  string
	start func(*nats.Conn, zerolog.Logger) (stopper, error)
}

// Start starts the services, and then the agents.
func (s *System) Start(ctx context.Context) error {
	starters := []starter{
		{"reporter", func(conn *nats.Conn, log zerolog.Logger) (stopper, error) {
			return reporter.Start(ctx, reporter.Config{Conn: conn, Log: log, MaxChanges: s.cfg.MaxChanges, RulesFile: s.cfg.RulesFile, HistoryFile: filepath.Join(s.cfg.StateDir, "history.db")})
		}},
		{"bucket", func(conn *nats.Conn, log zerolog.Logger) (stopper, error) {
			return bucket.Start(ctx, bucket.Config{Conn: conn, Log: log, Dir: filepath.Join(s.cfg.StateDir, "bucket")})
		}},
		{"compiler", func(conn *nats.Conn, log zerolog.Logger) (stopper, error) {
			// Whoever is writing the code wants to see its notices, and the lines of its errors.
			log = log.Level(min(log.GetLevel(), zerolog.InfoLevel))
			var err error
			s.compiler, err = compiler.Start(ctx, compiler.Config{
				Conn: conn, Log: log, Environment: s.cfg.Environment, Types: s.cfg.Types,
				QuoteCode: true, NoCertificates: true, NoExportRuns: !s.cfg.ExportRuns,
			})
			return s.compiler, err
		}},
		{"dispatcher", func(conn *nats.Conn, log zerolog.Logger) (stopper, error) {
			return dispatcher.Start(ctx, dispatcher.Config{Conn: conn, Log: log})
		}},
	}
	if err := s.start(starters, &s.services); err != nil {
		return err
	}
	starters = nil
	for _, node := range s.cfg.Nodes {
		starters = append(starters, starter{node, func(conn *nats.Conn, log zerolog.Logger) (stopper, error) {
			return s.startAgent(ctx, node, conn, log)
		}})
	}
	return s.start(starters, &s.agents)
}

// start gives each part a connection, and adds it to those that are running.
func (s *System) start(parts []starter, running *[]stopper) error {
	for _, part := range parts {
		conn, err := s.Connect(part.name)
		if err != nil {
			return err
		}
		started, err := part.start(conn, named(s.cfg.Log, part.name))
		if err != nil {
			return err
		}
		*running = append(*running, started)
	}
	return nil
}

// StartConsole serves the console on a free port, and returns a link that logs in to it as an admin.
func (s *System) StartConsole(ctx context.Context, operator string) (link string, err error) {
	err = s.start([]starter{{"console", func(conn *nats.Conn, log zerolog.Logger) (stopper, error) {
		return console.Start(ctx, console.Config{Conn: conn, Log: log, Listen: "127.0.0.1:0", NoCertificates: true})
	}}}, &s.services)
	if err != nil {
		return "", err
	}
	login, err := api.NewLogin(ctx, rpc.OperatorCaller(s.conns[len(s.conns)-1], operator), api.RoleAdmin)
	return login.Link(), err
}

// ExportRuns requests the runs that changed exports have made due, and returns the nodes that each such job waits for.
func (s *System) ExportRuns(ctx context.Context) (map[string][]string, error) {
	return s.compiler.RequestExportRuns(ctx)
}

// Stop stops the agents, and then the services. The bus stays up, and has by
// then sent out every event.
func (s *System) Stop() {
	// All at once: an agent that waited for its turn would go on changing this host.
	var agents sync.WaitGroup
	for _, agent := range s.agents {
		agents.Go(agent.Stop)
	}
	agents.Wait()
	for _, service := range slices.Backward(s.services) {
		service.Stop()
	}
	s.services, s.agents = nil, nil
}

// Close stops everything.
func (s *System) Close() {
	s.Stop()
	for _, conn := range s.conns {
		conn.Close()
	}
	s.server.Stop()
	s.unlock()
}

func named(log zerolog.Logger, name string) zerolog.Logger {
	return log.With().Str("service", name).Logger()
}
