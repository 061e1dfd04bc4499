// Package bustest runs a real NATS server, the message bus between services and nodes, inside a test.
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

// Bus is a NATS server that runs in the test's process and stops when the test ends.
type Bus struct {
	// Ctx is cancelled when the test ends, or after five minutes so that a stuck test fails.
	Ctx context.Context
	// Log is a logger for the code under test. [Bus.Logged] returns what was written to it.
	Log zerolog.Logger

	t      testing.TB
	cfg    embedded.Config
	server *embedded.Server
	logged logBuffer
}

// Start starts a server with an empty store. If the test fails, the log is printed.
func Start(t testing.TB) *Bus {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	cfg := embedded.Config{
		StoreDir: t.TempDir(),
		Scratch:  true, // Writes do not wait for the disk.
		Token:    "test",
		Log:      zerolog.Nop(),
	}
	b := &Bus{Ctx: ctx, t: t, cfg: cfg}
	b.Log = zerolog.New(&b.logged)
	b.Resume() // The first start is the same as a restart, except that no port is chosen yet.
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
	b.server = server
	// The port is remembered so that clients can reconnect after a restart.
	b.cfg.Port = server.Port()
}

// Connect opens a connection that closes with the test.
func (b *Bus) Connect(name string) *nats.Conn {
	b.t.Helper()
	conn, err := bus.Connect(b.server.URL(), name, b.Log)
	Check(b.t, err)
	b.t.Cleanup(conn.Close)
	return conn
}

// Node returns an RPC client that calls services as the named node, on a connection of its own.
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

// Until reads events until one of the type last arrives, and returns all of them, that one included.
// It fails the test if [Bus.Ctx] ends first.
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

// logBuffer collects log lines from several goroutines.
type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

// Logger returns a logger whose output is printed if the test fails. Unlike t.Log,
// it is safe for a goroutine that outlives the test.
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
