// Package fleettest gives tests a real fleet's bus: TLS, accounts and a running ca, on loopback.
package fleettest

import (
	"context"
	"errors"
	"net"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/embedded"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/credentials"
	"github.com/bunraku-project/bunraku/internal/identity/nodeidentity"
	"github.com/bunraku-project/bunraku/internal/identity/pki"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/services/ca"
)

// Fleet is a bus and a ca that last as long as a test.
type Fleet struct {
	// Ctx ends with the test, or after a generous deadline.
	Ctx context.Context
	// Log is shown if the test fails.
	Log zerolog.Logger
	// Dir is a server's data folder: the ca's is "ca" in it, and JetStream's is "bus".
	Dir       string
	Authority *pki.Authority
	// CA is the configuration that the ca is started with.
	CA ca.Config

	t       testing.TB
	port    int
	server  *embedded.Server
	service *ca.Service

	mu    sync.Mutex
	nodes map[string]*nodeidentity.Identity
}

// Start starts a fleet. Each function may change the ca's configuration, or its folder.
func Start(t testing.TB, configure ...func(*ca.Config)) *Fleet {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	f := &Fleet{Ctx: ctx, Log: bustest.Logger(t), Dir: t.TempDir(), t: t, nodes: map[string]*nodeidentity.Identity{}}
	t.Cleanup(func() {
		cancel()
		f.Stop()
	})
	f.CA = ca.Config{Dir: filepath.Join(f.Dir, "ca"), Log: f.Log}
	bustest.Check(t, ca.Init(f.CA.Dir))
	for _, change := range configure {
		change(&f.CA)
	}
	f.Resume()
	return f
}

// Stop stops the ca and the bus, as an outage would.
func (f *Fleet) Stop() {
	if f.service != nil {
		f.service.Stop()
	}
	if f.server != nil {
		f.server.Stop()
	}
	f.service = nil
	f.server = nil
}

// StopCA stops only the ca, so that the bus admits no new clients.
func (f *Fleet) StopCA() {
	f.service.Stop()
	f.service = nil
}

// Resume starts the bus and the ca again, on the same port and folders.
func (f *Fleet) Resume() {
	f.t.Helper()
	var err error
	f.Authority, err = pki.Open(f.CA.Dir)
	bustest.Check(f.t, err)
	cfg := embedded.FleetConfig{
		Listen:    f.Address(),
		StoreDir:  filepath.Join(f.Dir, "bus"),
		Scratch:   true,
		Log:       f.Log.Level(zerolog.WarnLevel),
		ClientCAs: f.Authority.ClientCAs(),
	}
	cfg.CalloutIssuer, cfg.CalloutUser = f.Authority.CalloutKeys()
	cfg.Certificate, err = f.Authority.BusCertificate([]string{"127.0.0.1", "localhost"})
	bustest.Check(f.t, err)
	f.server, err = embedded.StartFleet(cfg)
	bustest.Check(f.t, err)
	f.port = f.server.Port()
	f.CA.Servers = []string{f.Address()}
	f.service, err = ca.Start(f.Ctx, f.CA)
	bustest.Check(f.t, err)
}

// Address is the bus's HOST:PORT.
func (f *Fleet) Address() string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(f.port)) }

// URL returns the bus's URL.
func (f *Fleet) URL() string { return "tls://" + f.Address() }

// Dial is like [bus.Connect], but tries again until the ca has answered, which on a busy machine can take more than one try.
func Dial(ctx context.Context, url, name string, log zerolog.Logger, options ...nats.Option) (*nats.Conn, error) {
	for {
		conn, err := bus.Connect(url, name, log, options...)
		if !errors.Is(err, bus.ErrUndecided) || ctx.Err() != nil {
			return conn, err
		}
	}
}

// Connect opens a connection that closes with the test. A node enrols first, unless it has already enrolled.
func (f *Fleet) Connect(role api.Role, name string, options ...nats.Option) *nats.Conn {
	f.t.Helper()
	conn, err := Dial(f.Ctx, f.URL(), name, f.Log, append(f.Options(role, name), options...)...)
	bustest.Check(f.t, err)
	f.t.Cleanup(conn.Close)
	return conn
}

// Options returns the NATS options with which a client of a role connects.
func (f *Fleet) Options(role api.Role, name string) []nats.Option {
	f.t.Helper()
	switch role {
	case api.RoleNode:
		return f.Enrol(name).Options()
	case api.RoleEnrol:
		secure := credentials.Secure(credentials.Trusting(f.Authority.BusCA()))
		return append(secure, nats.Token(name))
	}
	c, err := f.Authority.Credentials(role, name, 0, nil)
	bustest.Check(f.t, err)
	return c.Options()
}

// Token returns a new token to enrol with.
func (f *Fleet) Token(request api.TokenRequest) string {
	f.t.Helper()
	c, err := f.Authority.Internal(api.RoleAdmin, "fleettest")
	bustest.Check(f.t, err)
	conn, err := Dial(f.Ctx, f.URL(), c.Name(), f.Log, c.Options()...)
	bustest.Check(f.t, err)
	defer conn.Close()
	created, err := api.CreateToken.Call(f.Ctx, rpc.OperatorCaller(conn, c.Name()), request)
	bustest.Check(f.t, err)
	return created.Token
}

// Enrol returns a node's identity. The first call for a name enrols it, with these extensions.
func (f *Fleet) Enrol(name string, extensions ...api.Extension) *nodeidentity.Identity {
	f.t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.nodes[name] == nil {
		id, err := nodeidentity.Ensure(f.Ctx, nodeidentity.Config{
			SSLDir:   f.t.TempDir(),
			Certname: name,
			Servers:  []string{f.Address()},
			Log:      f.Log,
			Token:    f.Token(api.TokenRequest{Extensions: extensions}),
		})
		bustest.Check(f.t, err)
		f.nodes[name] = id
	}
	return f.nodes[name]
}
