// Package server runs the services of a fleet in one process, each on a connection of its own.
// It starts its own NATS server, unless it is given the address of a bus.
//
// server.go starts and stops the services, monitor.go serves /metrics and /healthz,
// storage.go watches for a bus that cannot write, and backup.go saves and restores an installation.
package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/bunraku-project/bunraku/cli/internal/wiring"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/embedded"
	"github.com/bunraku-project/bunraku/internal/client/credentials"
	"github.com/bunraku-project/bunraku/internal/client/retry"
	"github.com/bunraku-project/bunraku/internal/identity/pki"
	"github.com/bunraku-project/bunraku/internal/sys/filelock"
	"github.com/bunraku-project/bunraku/services/ca"
)

// Config describes a server. The server fills in the connection, addresses and log of each service's own configuration.
type Config struct {
	DataDir string
	// Only names the services to run. Empty means all.
	Only []string
	// Servers are the addresses of a bus. With none, the server starts its own on Listen.
	Servers []string
	Listen  string
	// Advertise holds the addresses that new nodes are given. By default they are Servers, or else Listen, with HostName in place
	// of a wildcard such as 0.0.0.0.
	Advertise []string
	HostName  string
	// Credentials is a file with the role service, for a server that does not hold the CA's folder.
	Credentials string
	// MetricsListen is the address for metrics and health, if there is to be one.
	MetricsListen string
	// Profiles serves Go's profiles at MetricsListen too.
	Profiles bool
	Log      zerolog.Logger

	CA ca.Config
	// Services configures the remaining services. The gateway, puppetdb and netboot each run only if they have an address.
	wiring.Services
	// FunctionData is the vardir of compiles, where functions keep such things as passwords. It is empty if there is none.
	FunctionData string
}

// Names lists the services in the order in which they start: each after the services that it calls.
func Names() []string {
	return slices.Concat([]string{"ca"}, wiring.CoreNames(), []string{"console", "gateway", "puppetdb", "netboot"})
}

// Server is the running services.
type Server struct {
	cfg Config
	// authority is nil on a server that has only credentials.
	authority   *pki.Authority
	credentials *credentials.Credentials
	monitor     *monitor
	// own is nil on a server that uses another bus.
	own *embedded.Server
	// stops holds the functions that stop the parts that have been started. They are called in reverse order.
	stops []func()
}

// Start returns once every service is answering. It waits for a bus that is not ready, until ctx ends.
func Start(ctx context.Context, cfg Config) (*Server, error) {
	s := &Server{cfg: cfg, monitor: newMonitor()}
	if err := s.start(ctx); err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

// Stop lets the services finish their current work, and then stops the bus if it is the server's own.
func (s *Server) Stop() {
	for _, stop := range slices.Backward(s.stops) {
		stop()
	}
	s.stops = nil
}

// Runs reports whether the server runs a service.
func (s *Server) Runs(service string) bool {
	addresses := map[string]string{"gateway": s.cfg.Gateway.Listen, "puppetdb": s.cfg.PuppetDB.Listen, "netboot": s.cfg.Netboot.Listen}
	if address, isOptional := addresses[service]; isOptional && address == "" {
		return false
	}
	return len(s.cfg.Only) == 0 || slices.Contains(s.cfg.Only, service)
}

// Advertised returns the addresses at which nodes reach the bus.
func (s *Server) Advertised() []string { return s.cfg.Advertise }

// KeepAdminCredentials makes or renews a file of credentials for the commands on this machine.
func (s *Server) KeepAdminCredentials(path string) error {
	return s.authority.KeepCredentials(path, api.RoleAdmin, "admin", s.cfg.Servers)
}

func (s *Server) start(ctx context.Context) error {
	for _, name := range s.cfg.Only {
		if !slices.Contains(Names(), name) {
			return fmt.Errorf("there is no service %q: they are %s", name, strings.Join(Names(), ", "))
		}
	}
	if slices.Contains(s.cfg.Only, "gateway") && !s.Runs("gateway") {
		return errors.New("the gateway needs an address, such as --gateway :8140")
	}
	if slices.Contains(s.cfg.Only, "puppetdb") && !s.Runs("puppetdb") {
		return errors.New("PuppetDB's query API needs an address, such as --puppetdb :8081")
	}
	if slices.Contains(s.cfg.Only, "netboot") && !s.Runs("netboot") {
		return errors.New("netboot needs an address, such as --netboot 10.0.0.1:8150")
	}
	if err := s.cfg.checkRestored(); err != nil {
		return err
	}
	if err := s.openMonitor(); err != nil {
		return err
	}
	open := s.openOwnBus
	if len(s.cfg.Servers) > 0 {
		open = s.openIdentity
	}
	err := embedded.AwaitRoom(ctx, s.log("bus"), func() error {
		err := open()
		s.monitor.setStartError(err)
		return err
	})
	if err != nil {
		return err
	}
	if len(s.cfg.Advertise) == 0 {
		s.cfg.Advertise = s.cfg.Servers
	}
	for _, name := range Names() {
		if s.Runs(name) {
			if err := s.startService(ctx, name); err != nil {
				return err
			}
		}
	}
	// Only the ca can ask the servers of a bus how they are.
	if s.Runs("ca") {
		return s.startService(ctx, storageWatchName)
	}
	return nil
}

func (s *Server) openMonitor() error {
	for _, name := range Names() {
		if s.Runs(name) {
			s.monitor.set(name, nil)
		}
	}
	if s.cfg.MetricsListen == "" {
		return nil
	}
	address, stop, err := s.monitor.listen(s.cfg.MetricsListen, s.cfg.Profiles)
	if err == nil {
		s.stops = append(s.stops, stop)
		s.cfg.Log.Info().Stringer("address", address).Msg("serving /metrics and /healthz")
	}
	return err
}

func (s *Server) openOwnBus() error {
	if !s.Runs("ca") {
		return errors.New("a bus admits nobody without the ca: add it to --only, or give --nats to join a bus that has one")
	}
	host, port, err := net.SplitHostPort(s.cfg.Listen)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return fmt.Errorf("%q is not an address to listen on, such as 0.0.0.0:4222", s.cfg.Listen)
	}
	if err := embedded.CheckRoom(s.cfg.storeDir()); err != nil {
		return err
	}
	// Two NATS servers would corrupt one store.
	unlock, err := filelock.Try(filepath.Join(s.cfg.DataDir, "server.lock"))
	if err != nil {
		return err
	}
	if unlock == nil {
		return fmt.Errorf("%s %w", s.cfg.DataDir, errInUse)
	}
	if err := s.startOwnBus(host); err != nil {
		unlock()
		return err
	}
	s.stops = append(s.stops, unlock, s.own.Stop)
	return nil
}

func (s *Server) startOwnBus(host string) (err error) {
	if err := ca.Init(s.cfg.CA.Dir); err != nil {
		return err
	}
	if s.authority, err = pki.Open(s.cfg.CA.Dir); err != nil {
		return err
	}
	ip := net.ParseIP(host)
	isWildcard := host == "" || (ip != nil && ip.IsUnspecified())
	if isWildcard {
		host = s.cfg.HostName
	}
	cfg := embedded.FleetConfig{
		Listen:    s.cfg.Listen,
		StoreDir:  s.cfg.storeDir(),
		Log:       s.log("bus"),
		ClientCAs: s.authority.ClientCAs(),
	}
	cfg.CalloutIssuer, cfg.CalloutUser = s.authority.CalloutKeys()
	hosts := append(hostsOf(s.cfg.Advertise), host, "localhost", "127.0.0.1", "::1")
	if cfg.Certificate, err = s.authority.BusCertificate(hosts); err != nil {
		return err
	}
	own, err := embedded.StartFleet(cfg)
	if err != nil {
		return err
	}
	s.own = own
	s.cfg.Servers = []string{own.URL()}
	s.cfg.Advertise = slices.Clone(s.cfg.Advertise)
	if len(s.cfg.Advertise) == 0 {
		s.cfg.Advertise = []string{host}
	}
	// An address with no port gets the bus's port.
	for i, address := range s.cfg.Advertise {
		address = strings.TrimPrefix(address, "tls://")
		if _, _, err := net.SplitHostPort(address); err != nil {
			bareHost := strings.Trim(address, "[]")
			s.cfg.Advertise[i] = net.JoinHostPort(bareHost, strconv.Itoa(own.Port()))
		}
	}
	return nil
}

func (c Config) storeDir() string { return filepath.Join(c.DataDir, "bus") }

func hostsOf(addresses []string) (hosts []string) {
	for _, address := range addresses {
		address = strings.TrimPrefix(address, "tls://")
		if host, _, err := net.SplitHostPort(address); err == nil {
			address = host
		}
		hosts = append(hosts, address)
	}
	return hosts
}

// openIdentity loads the credentials or the CA with which the server joins another bus. It never makes a CA, since that bus
// would not trust a new one.
func (s *Server) openIdentity() (err error) {
	if s.cfg.Credentials != "" {
		if s.credentials, err = credentials.Load(s.cfg.Credentials); err != nil {
			return err
		}
		if role := pki.RoleOf(s.credentials.Certificate()); role != api.RoleService {
			return fmt.Errorf("%s has the role %s, and a server needs the role service", s.cfg.Credentials, role)
		}
		if !s.Runs("ca") {
			return nil
		}
	}
	if _, err := os.Stat(s.cfg.CA.Dir); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no CA in %s: put the fleet's there, or leave the ca out of --only and give --credentials with the role service", s.cfg.CA.Dir)
	}
	s.authority, err = pki.Open(s.cfg.CA.Dir)
	return err
}

func (s *Server) log(service string) zerolog.Logger {
	return s.cfg.Log.With().Str("service", service).Logger()
}

// startService starts a service, and keeps trying while the bus is unavailable, since the bus may be starting too.
func (s *Server) startService(ctx context.Context, name string) error {
	const (
		firstDelay   = 200 * time.Millisecond
		longestDelay = 3200 * time.Millisecond
	)
	attempt := func() error {
		err := s.tryService(ctx, name)
		if !bus.IsUnavailable(err) {
			return backoff.Permanent(err)
		}
		return err
	}
	warn := func(err error, _ time.Duration) {
		s.cfg.Log.Warn().Err(err).Msgf("the %s is waiting for the bus", name)
	}
	return retry.Do(ctx, retry.Backoff(firstDelay, longestDelay), attempt, backoff.WithNotify(warn))
}

func (s *Server) tryService(ctx context.Context, name string) (err error) {
	var conn *nats.Conn
	// The ca makes its own connections.
	if name != "ca" {
		if conn, err = s.Connect(ctx, api.RoleService, name); err != nil {
			return err
		}
	}
	started, err := s.startOn(ctx, name, conn)
	if err != nil {
		conn.Close()
		return err
	}
	s.stops = append(s.stops, conn.Close, started.Stop)
	s.monitor.set(name, started)
	return nil
}

// startOn adds the settings that only a running server knows to a service's configuration, and starts the service.
func (s *Server) startOn(ctx context.Context, name string, conn *nats.Conn) (_ wiring.Service, err error) {
	services := s.cfg.Services
	switch name {
	case "ca":
		cfg := s.cfg.CA
		cfg.Servers = s.cfg.Servers
		cfg.Advertise = s.cfg.Advertise
		cfg.Log = s.log(name)
		return ca.Start(ctx, cfg)
	case storageWatchName:
		return s.watchStorage(ctx, conn)
	case "reporter":
		services.Reporter.Room, err = s.measureRoom(ctx)
	case "compiler":
		err = s.cfg.makeFunctionData()
	case "gateway":
		if len(services.Gateway.Names) == 0 {
			services.Gateway.Names = []string{s.cfg.HostName, "puppet", "localhost"}
		}
	case "puppetdb":
		if len(services.PuppetDB.Names) == 0 {
			services.PuppetDB.Names = []string{s.cfg.HostName, "puppetdb", "localhost"}
		}
	}
	if err != nil {
		return nil, err
	}
	return services.Start(ctx, name, conn, s.log(name))
}

// Connect opens a connection, which is the caller's to close. Only a server that holds the CA has other roles than service.
func (s *Server) Connect(ctx context.Context, role api.Role, name string) (conn *nats.Conn, err error) {
	creds := s.credentials
	if creds == nil || role != api.RoleService {
		if creds, err = s.authority.Internal(role, name); err != nil {
			return nil, err
		}
	}
	return bus.ConnectContext(ctx, strings.Join(s.cfg.Servers, ","), name, s.log(name), creds.Options()...)
}

// makeFunctionData makes the folder private before any function can make it with a wider mode.
func (c Config) makeFunctionData() error {
	if c.FunctionData == "" {
		return nil
	}
	return os.MkdirAll(c.FunctionData, 0o700)
}
