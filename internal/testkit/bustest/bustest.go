// Package bustest gives tests a real bus.
package bustest

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/embedded"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

// Bus is an embedded server that lasts as long as a test.
type Bus struct {
	// Ctx ends with the test, or after a generous deadline.
	Ctx context.Context
	// Log collects what [Bus.Logged] returns.
	Log zerolog.Logger

	t      testing.TB
	cfg    embedded.Config
	server *embedded.Server
	logged logBuffer
}

// Start starts a bus.
func Start(t testing.TB) *Bus {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	b := &Bus{Ctx: ctx, t: t, cfg: embedded.Config{StoreDir: t.TempDir(), Scratch: true, Token: "test", Log: zerolog.Nop()}}
	b.Log = zerolog.New(&b.logged)
	b.Resume()
	t.Cleanup(func() {
		cancel()
		b.Stop()
		if t.Failed() {
			t.Log(b.Logged())
		}
	})
	return b
}

// Stop stops the server, as an outage would.
func (b *Bus) Stop() { b.server.Stop() }

// Resume starts the server again, on the same port and store.
func (b *Bus) Resume() {
	b.t.Helper()
	server, err := embedded.Start(b.cfg)
	Check(b.t, err)
	b.server, b.cfg.Port = server, server.Port()
}

// Connect opens a connection that closes with the test.
func (b *Bus) Connect(name string) *nats.Conn {
	b.t.Helper()
	conn, err := bus.Connect(b.server.URL(), name, b.Log)
	Check(b.t, err)
	b.t.Cleanup(conn.Close)
	return conn
}

// Node returns a caller with a node's name, on its own connection.
func (b *Bus) Node(name string) rpc.Caller {
	b.t.Helper()
	return rpc.NodeCaller(b.Connect(name), name)
}

// Service returns a service with no handlers, which stops with the test.
func (b *Bus) Service(name string) *bus.Service {
	b.t.Helper()
	s, err := bus.NewService(b.Ctx, b.Connect(name), name, b.Log)
	Check(b.t, err)
	b.t.Cleanup(s.Stop)
	return s
}

// Subscribe starts watching every event.
func (b *Bus) Subscribe() *events.Subscription {
	b.t.Helper()
	sub, err := events.NewClient(b.Connect("watcher")).Subscribe(b.Ctx, events.Filter{})
	Check(b.t, err)
	return sub
}

// Until returns a subscription's events, up to and including the next of a type.
func (b *Bus) Until(sub *events.Subscription, last events.Type) []events.Event {
	b.t.Helper()
	var seen []events.Event
	for {
		e, err := sub.Next(b.Ctx)
		if err != nil {
			b.t.Fatalf("waiting for %s after %d events: %v", last, len(seen), err)
		}
		seen = append(seen, e)
		if e.Type == last {
			return seen
		}
	}
}

// Logged returns the log so far, as lines of JSON.
func (b *Bus) Logged() string {
	b.logged.mu.Lock()
	defer b.logged.mu.Unlock()
	return b.logged.text.String()
}

// Check ends the test if err is not nil.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

// Logger returns a log that is shown if the test fails, and may be written to after it ends.
func Logger(t testing.TB) zerolog.Logger {
	logged := &logBuffer{}
	t.Cleanup(func() {
		logged.mu.Lock()
		defer logged.mu.Unlock()
		if t.Failed() {
			t.Log(logged.text.String())
		}
	})
	return zerolog.New(logged)
}
