package ca_test

import (
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/credentials"
	"github.com/bunraku-project/bunraku/internal/identity/pki"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/internal/testkit/fleettest"
	"github.com/bunraku-project/bunraku/services/ca"
)

// fleet adds what these tests do again and again.
type fleet struct {
	*fleettest.Fleet
	t     *testing.T
	admin rpc.Caller
}

func start(t *testing.T, configure ...func(*ca.Config)) *fleet {
	t.Helper()
	t.Parallel()
	f := &fleet{Fleet: fleettest.Start(t, configure...), t: t}
	f.admin = rpc.OperatorCaller(f.Connect(api.RoleAdmin, "root", nats.NoReconnect()), "root")
	return f
}

func autosign(setting string) func(*ca.Config) {
	return func(cfg *ca.Config) { cfg.Autosign = setting }
}

// must panics, which fails the test, where an error can only be the test's own.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newKey() crypto.Signer { return must(credentials.NewKey()) }

func csr(name string, key crypto.Signer, extensions ...api.Extension) []byte {
	return must(pki.NewRequest(name, key, pki.Attributes{Extensions: extensions}))
}

// ask sends one request to enrol, as a client with no certificate.
func (f *fleet) ask(request []byte, token string) (reply api.EnrolReply) {
	f.t.Helper()
	name := rand.Text()
	conn := f.Connect(api.RoleEnrol, name)
	defer conn.Close()
	e := must(events.New(api.TypeEnrolRequest, "/test", api.EnrolRequest{Request: request, Token: token}))
	msg, err := conn.RequestMsgWithContext(f.Ctx, must(e.Message(api.EnrolPrefix+rpc.Token(name))))
	bustest.Check(f.t, err)
	bustest.Check(f.t, must(events.Decode(msg.Data)).DataAs(&reply))
	return reply
}

// expect takes "signed", "waiting", or a part of "refused: ..." or "later: ...".
func (f *fleet) expect(want string, request []byte, token string) *x509.Certificate {
	f.t.Helper()
	reply := f.ask(request, token)
	got := "waiting"
	switch {
	case reply.Certificate != nil:
		got = "signed"
	case reply.Refused != "":
		got = "refused: " + reply.Refused
	case reply.Later != "":
		got = "later: " + reply.Later
	}
	if whole := want == "signed" || want == "waiting"; whole && got != want || !strings.Contains(got, want) {
		f.t.Fatalf("got %q, want %q", got, want)
	}
	if reply.Certificate == nil {
		return nil
	}
	return must(x509.ParseCertificate(reply.Certificate))
}

func (f *fleet) holding(c *x509.Certificate, key crypto.Signer) []nats.Option {
	return must(credentials.New(c, key, f.Authority.BusCA(), nil)).Options()
}

func (f *fleet) extensions(node string) string {
	f.t.Helper()
	conn := f.Connect(api.RoleService, "compiler")
	defer conn.Close()
	certified, err := api.DescribeCertificate.Call(f.Ctx, rpc.OperatorCaller(conn, "compiler"), api.NodeName{Node: node})
	if rpc.IsRefusal(err) {
		return "refused"
	}
	bustest.Check(f.t, err)
	return fmt.Sprint(certified.Extensions)
}

// client is a connection that does not come back.
type client struct {
	*nats.Conn
	closed chan struct{}
}

func dial(t *testing.T, url, name string, options []nats.Option) (client, error) {
	c := client{closed: make(chan struct{})}
	var err error
	c.Conn, err = fleettest.Dial(t.Context(), url, name, bustest.Logger(t), append(options, nats.NoReconnect(), nats.ClosedHandler(func(*nats.Conn) { close(c.closed) }))...)
	if err == nil {
		t.Cleanup(c.Close)
	}
	return c, err
}

func (f *fleet) admitted(name string, options []nats.Option) client {
	f.t.Helper()
	c, err := dial(f.t, f.URL(), name, options)
	bustest.Check(f.t, err)
	return c
}

func (f *fleet) turnedAway(name string, options []nats.Option) {
	f.t.Helper()
	if _, err := dial(f.t, f.URL(), name, options); !errors.Is(err, nats.ErrAuthorization) {
		f.t.Fatalf("%s connected with %v, want a refusal by the ca", name, err)
	}
}

func (f *fleet) disconnected(c client) {
	f.t.Helper()
	select {
	case <-c.closed:
	case <-f.Ctx.Done():
		f.t.Fatalf("%s is still connected", c.Opts.Name)
	}
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if !rpc.IsRefusal(err) || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want a refusal with %q", err, want)
	}
}
