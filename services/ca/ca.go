// Package ca is the service that authenticates every client of the bus, and that issues, renews and revokes
// certificates.
//
// NATS asks it about each new connection through an "auth callout", and it answers with the client's account and
// permissions (callout.go). A node with no certificate "enrols" to get one (enrol.go). A "sweep" closes the
// connections that would no longer be admitted (sweep.go), and a "route monitor" closes those on a server that is cut
// off from its cluster (eviction.go). The records of machines that Bunraku creates or installs are here too, since
// their steps make and withdraw tokens (machines.go).
//
// Instances share their records through JetStream, and each keeps a copy in its own folder. So a store that is lost
// frees no name and undoes no revocation.
package ca

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"golang.org/x/time/rate"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/retry"
	"github.com/bunraku-project/bunraku/internal/identity/pki"
)

// The defaults of [Config].
const (
	DefaultNodeLifetime       = pki.Year
	DefaultEnrolRate          = 20
	DefaultMaxWaiting         = 1000
	DefaultMaxUnknownMachines = 1000
	DefaultAutosignTimeout    = 10 * time.Second
)

const serviceName = "ca"

// fewWorkers is for the calls that are rare, or that hold a whole listing in memory.
const fewWorkers = 2

// Config describes an instance of the service.
type Config struct {
	// Dir is a folder that [Init] has prepared, or a copy of one.
	Dir string
	// Servers are the addresses at which this instance reaches the bus.
	Servers []string
	// Advertise are the addresses of the bus that are given to new nodes and credentials; by default, Servers.
	Advertise []string
	Log       zerolog.Logger
	// Autosign is "true", "false" or empty, or else the path of a list of names or of a policy executable.
	Autosign string
	// AutosignTimeout is how long a policy executable may take.
	AutosignTimeout time.Duration
	// AllowAuthorizationExtensions lets any node ask for extensions such as pp_auth_role.
	AllowAuthorizationExtensions bool
	// NodeLifetime is how long a node's certificate lasts.
	NodeLifetime time.Duration
	// EnrolRate is how many requests a second this instance takes from clients with
	// neither certificate nor token. Five seconds' worth may come at once.
	EnrolRate float64
	// MaxWaiting is how many requests may wait to be signed.
	MaxWaiting int
	// MaxUnknownMachines bounds the records that unknown machines can cause by booting from the network: both for machines that have only
	// been seen, and for machines that have begun to install and never enrolled.
	MaxUnknownMachines int
}

// Service is a running instance.
type Service struct {
	cfg              Config
	authority        *pki.Authority
	registry         *registry
	tokens           tokens
	waiting          waitingList
	leases           leases
	machines         mirror[machine]
	sightings        mirror[sighting]
	connectionCounts connectionCounts
	mutedNodes       mutedNodes
	enrolRate        *rate.Limiter
	// loaded is set once the registry knows every revocation.
	loaded atomic.Bool
	// sweptServers is how many servers of the bus answered in the last sweep.
	sweptServers atomic.Int32

	conns []*nats.Conn
	// conn is in the services' account, system in NATS's system account, and callouts answers the auth callout. conns
	// holds every open connection.
	conn, system, callouts *nats.Conn
	bus                    *bus.Service
}

// Init makes the fleet's authorities in a folder, unless it has them. It is safe to interrupt.
func Init(dir string) error { return pki.Init(dir) }

// Start returns once the service is answering. It waits for JetStream for as long as
// ctx allows, and meanwhile admits services to the bus. The context covers only the start.
func Start(ctx context.Context, cfg Config) (*Service, error) {
	s, err := AdmitServices(ctx, cfg)
	if err != nil {
		return nil, err
	}
	if err := s.join(ctx); err != nil {
		s.Stop()
		return nil, fmt.Errorf("starting the ca: %w", err)
	}
	return s, nil
}

// AdmitServices starts an instance that lets services onto the bus, and nobody else.
// It opens no store and answers no call, so that the stores can be saved or restored.
func AdmitServices(ctx context.Context, cfg Config) (*Service, error) {
	cfg.NodeLifetime = cmp.Or(cfg.NodeLifetime, DefaultNodeLifetime)
	cfg.AutosignTimeout = cmp.Or(cfg.AutosignTimeout, DefaultAutosignTimeout)
	cfg.EnrolRate = cmp.Or(cfg.EnrolRate, DefaultEnrolRate)
	cfg.MaxWaiting = cmp.Or(cfg.MaxWaiting, DefaultMaxWaiting)
	cfg.MaxUnknownMachines = cmp.Or(cfg.MaxUnknownMachines, DefaultMaxUnknownMachines)
	if len(cfg.Advertise) == 0 {
		cfg.Advertise = cfg.Servers
	}
	if len(cfg.Servers) == 0 {
		return nil, errors.New("the ca needs the address of the bus")
	}
	if err := checkAutosign(cfg.Autosign); err != nil {
		return nil, err
	}
	authority, err := pki.Open(cfg.Dir)
	if err != nil {
		return nil, err
	}
	enrolBurst := max(1, int(5*cfg.EnrolRate))
	s := &Service{
		cfg:       cfg,
		authority: authority,
		enrolRate: rate.NewLimiter(rate.Limit(cfg.EnrolRate), enrolBurst),
	}
	if s.registry, err = loadRegistry(authority, cfg.Log); err != nil {
		return nil, err
	}
	if err := s.answerCallouts(ctx); err != nil {
		s.Stop()
		return nil, fmt.Errorf("starting the ca: %w", err)
	}
	return s, nil
}

// Stop finishes the calls that are under way, and closes the service's connections.
func (s *Service) Stop() {
	if s.bus != nil {
		s.bus.Stop()
	}
	for _, conn := range s.conns {
		conn.Close()
	}
}

func (s *Service) connect(ctx context.Context, options ...nats.Option) (*nats.Conn, error) {
	conn, err := bus.ConnectContext(ctx, strings.Join(s.cfg.Servers, ","), serviceName, s.cfg.Log, options...)
	if err == nil {
		s.conns = append(s.conns, conn)
	}
	return conn, err
}

// connectAs sets *conn to a new connection with a role, unless it already has one.
func (s *Service) connectAs(ctx context.Context, role api.Role, conn **nats.Conn) error {
	if *conn != nil {
		return nil
	}
	own, err := s.authority.Internal(role, serviceName)
	if err == nil {
		*conn, err = s.connect(ctx, own.Options()...)
	}
	return err
}

// join opens the stores and starts answering calls. It keeps trying, since a cluster that is starting has no routes
// and no leader yet.
func (s *Service) join(ctx context.Context) error {
	detectors := map[*nats.Conn]*bus.PartitionDetector{}
	open := func() error {
		err := s.openStores(ctx)
		if err != nil && s.bus != nil {
			s.bus.Stop()
			s.bus = nil
		}
		return err
	}
	noteFailure := func(err error, _ time.Duration) {
		s.cfg.Log.Warn().Err(err).Msg("the ca is waiting for its stores, and admits only services")
		for _, conn := range s.conns {
			// The connection may be to a server that is cut off from its cluster. If so, its detector moves it to another.
			detectors[conn] = cmp.Or(detectors[conn], &bus.PartitionDetector{Conn: conn, Log: s.cfg.Log})
			const reachesCluster = false
			detectors[conn].Note(reachesCluster, time.Now())
		}
	}
	delays := retry.Backoff(200*time.Millisecond, 1600*time.Millisecond)
	if err := retry.Do(ctx, delays, open, backoff.WithNotify(noteFailure)); err != nil {
		return err
	}
	api.DescribeCertificate.Handle(s.bus.Server, rpc.DefaultWorkers, s.describe)
	api.DescribeCredentials.Handle(s.bus.Server, rpc.DefaultWorkers, s.describeCredentials)
	api.PurgeCertificate.Handle(s.bus.Server, rpc.DefaultWorkers, s.purge)
	api.ListCertificates.Handle(s.bus.Server, fewWorkers, s.list)
	api.SignRequest.Handle(s.bus.Server, rpc.DefaultWorkers, s.signWaiting)
	api.RejectRequest.Handle(s.bus.Server, rpc.DefaultWorkers, s.rejectWaiting)
	api.RevokeCertificates.Handle(s.bus.Server, rpc.DefaultWorkers, s.revoke)
	api.IssueCredentials.Handle(s.bus.Server, rpc.DefaultWorkers, s.issueCredentials)
	api.CreateToken.Handle(s.bus.Server, rpc.DefaultWorkers, s.createToken)
	api.ListTokens.Handle(s.bus.Server, fewWorkers, s.listTokens)
	api.DeleteToken.Handle(s.bus.Server, rpc.DefaultWorkers, s.deleteToken)
	api.RenewCertificate.Handle(s.bus.Server, rpc.DefaultWorkers, s.renew)
	api.FindWatchers.Handle(s.bus.Server, rpc.DefaultWorkers, s.findWatchers)
	s.serveGateways()
	s.serveQueryAPI()
	s.serveMachines()
	s.bus.Subscribe(api.EnrolPrefix+"*", rpc.DefaultWorkers, s.answerEnrolment)
	if err := s.bus.Ready(); err != nil {
		return err
	}
	if err := s.watchProgress(); err != nil {
		return err
	}
	if err := s.monitorRoutes(); err != nil {
		return err
	}
	s.loaded.Store(true)
	s.bus.Go(s.keepSweeping)
	s.bus.Go(s.runMaintenance)
	s.bus.Go(s.announceExpired)
	s.watchForPartition(s.system, s.systemReachesCluster)
	s.watchForPartition(s.callouts, s.calloutsReachCluster)
	return nil
}

func (s *Service) openStores(ctx context.Context) (err error) {
	if err := s.connectAs(ctx, api.RoleService, &s.conn); err != nil {
		return err
	}
	if err := s.connectAs(ctx, api.RoleSystem, &s.system); err != nil {
		return err
	}
	// With no deadline of their own, requests to a cluster without a leader would wait for ever.
	opening, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	if s.bus, err = bus.NewService(opening, s.conn, serviceName, s.cfg.Log); err != nil {
		return err
	}
	if err := s.tokens.open(opening, s.bus, "BUNRAKU_TOKENS", "ca: digests of enrolment tokens", maxTokenLifetime); err != nil {
		return err
	}
	err = s.waiting.open(opening, s.bus, "BUNRAKU_REQUESTS", "ca: certificate requests that wait to be signed", waitingLifetime)
	if err != nil {
		return err
	}
	if err := s.leases.open(opening, s.bus, "BUNRAKU_LEASES", "ca: the operator to whom each account is lent", 2*leaseTime); err != nil {
		return err
	}
	if err := s.openMachines(opening); err != nil {
		return err
	}
	if err := s.registry.open(opening, s.bus); err != nil {
		return err
	}
	return s.registry.restore(ctx)
}
