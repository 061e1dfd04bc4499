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

	"github.com/bunraku-project/bunraku/cli/internal/wiring"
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
	"github.com/bunraku-project/bunraku/services/reporter"
)

// Config describes a system.
type Config struct {
	Environment lang.Options
	// Types are the resource types that the agents can apply.
	Types []resource.Type
	// FileServerConfig is the path of fileserver.conf, which need not exist.
	FileServerConfig string
	// StateDir holds the bus's store and each node's state. It also holds each node's scratch folder, whose path
	// manifests read from the fact dev_root.
	StateDir string
	// Scratch says that StateDir will be thrown away.
	Scratch bool
	Nodes   []string
	// Facts describes this host, once for each run.
	Facts func(ctx context.Context, plugins *lang.Environment, varDir string) (*value.Hash, error)
	// NodeSettings, if set, returns the Puppet settings that a node's facts and deferred functions can read.
	NodeSettings func(node, varDir string) *value.Hash
	// Apply lets runs change things. Without it every run is noop.
	Apply      bool
	ShowDiff   bool
	OnDrift    apply.DriftPolicy
	MaxChanges int
	RulesFile  string
	// ExportRuns triggers a run on a node when the exported resources that the node collects change.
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
	services []wiring.Service
	agents   []stopper
}

// stopper is a running agent.
type stopper interface{ Stop() }

// Open starts the bus alone, so that a watcher can subscribe before anything happens.
func Open(cfg Config) (*System, error) {
	unlock, err := lockState(cfg.StateDir)
	if err != nil {
		return nil, err
	}
	busConfig := embedded.Config{StoreDir: filepath.Join(cfg.StateDir, "bus"), Scratch: cfg.Scratch, Log: serviceLog(cfg.Log, "bus")}
	server, err := embedded.Start(busConfig)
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
	conn, err := bus.Connect(s.URL(), name, serviceLog(s.cfg.Log, name))
	if err == nil {
		s.conns = append(s.conns, conn)
	}
	return conn, err
}

// serviceConfigs sets the services up for one person, on a bus with no certificates.
func (c Config) serviceConfigs() wiring.Services {
	return wiring.Services{
		Reporter: reporter.Config{MaxChanges: c.MaxChanges, RulesFile: c.RulesFile, HistoryFile: filepath.Join(c.StateDir, "history.db")},
		Bucket:   bucket.Config{Dir: filepath.Join(c.StateDir, "bucket")},
		Compiler: compiler.Config{
			Environment:      c.Environment,
			Types:            c.Types,
			FileServerConfig: c.FileServerConfig,
			QuoteCode:        true, // Compile errors show the offending line, since only the code's author sees them.
			NoCertificates:   true,
			NoExportRuns:     !c.ExportRuns,
		},
		Console: console.Config{Listen: "127.0.0.1:0", NoCertificates: true},
	}
}

// Start starts the services, and then the agents.
func (s *System) Start(ctx context.Context) error {
	for _, name := range wiring.CoreNames() {
		if err := s.startService(ctx, name); err != nil {
			return err
		}
	}
	for _, node := range s.cfg.Nodes {
		conn, err := s.Connect(node)
		if err != nil {
			return err
		}
		started, err := s.startAgent(ctx, node, conn, serviceLog(s.cfg.Log, node))
		if err != nil {
			return err
		}
		s.agents = append(s.agents, started)
	}
	return nil
}

func (s *System) startService(ctx context.Context, name string) error {
	conn, err := s.Connect(name)
	if err != nil {
		return err
	}
	log := serviceLog(s.cfg.Log, name)
	if name == "compiler" {
		// Whoever is writing the code wants to see its notices.
		log = log.Level(min(log.GetLevel(), zerolog.InfoLevel))
	}
	started, err := s.cfg.serviceConfigs().Start(ctx, name, conn, log)
	if err != nil {
		return err
	}
	s.services = append(s.services, started)
	if service, ok := started.(*compiler.Service); ok {
		s.compiler = service
	}
	return nil
}

// StartConsole serves the console on a free port, and returns a link that logs in to it as an admin.
func (s *System) StartConsole(ctx context.Context, operator string) (link string, err error) {
	if err := s.startService(ctx, "console"); err != nil {
		return "", err
	}
	consoleConn := s.conns[len(s.conns)-1]
	login, err := api.NewLogin(ctx, rpc.OperatorCaller(consoleConn, operator), api.RoleAdmin)
	return login.Link(), err
}

// ExportRuns requests a run on each node whose collected exports have changed. It returns, by job ID, the nodes whose runs for changed
// exports have not ended yet.
func (s *System) ExportRuns(ctx context.Context) (map[string][]string, error) {
	return s.compiler.RequestExportRuns(ctx)
}

// Stop stops the agents, and then the services. The bus stays up, and has by
// then sent out every event.
func (s *System) Stop() {
	// The agents are stopped together, since one that had to wait for the others would go on changing this host.
	var agents sync.WaitGroup
	for _, running := range s.agents {
		agents.Go(running.Stop)
	}
	agents.Wait()
	for _, service := range slices.Backward(s.services) {
		service.Stop()
	}
	s.services = nil
	s.agents = nil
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

func serviceLog(log zerolog.Logger, name string) zerolog.Logger {
	return log.With().Str("service", name).Logger()
}
