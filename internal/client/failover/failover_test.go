package failover

import (
	"errors"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startServer(t *testing.T) (address string) {
	s, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: -1, NoSigs: true})
	check(t, err)
	s.Start()
	t.Cleanup(s.Shutdown)
	if !s.ReadyForConnections(time.Minute) {
		t.Fatal("the server did not start")
	}
	return s.Addr().String()
}

// muffler is a relay that can drop all that a server sends.
type muffler struct {
	net.Listener
	isOn atomic.Bool
}

func startMuffler(t *testing.T, target string) *muffler {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	m := &muffler{Listener: listener}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go m.relay(near, target)
		}
	}()
	return m
}

func (m *muffler) relay(near net.Conn, target string) {
	defer func() { _ = near.Close() }()
	far, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer func() { _ = far.Close() }()
	go func() {
		for buffer := make([]byte, 4096); ; {
			n, err := far.Read(buffer)
			if err != nil {
				return
			}
			if !m.isOn.Load() {
				_, _ = near.Write(buffer[:n])
			}
		}
	}()
	_, _ = io.Copy(far, near)
}

func TestConnectingPassesOverASilentServer(t *testing.T) {
	address := startServer(t)
	silent := startMuffler(t, address)
	silent.isOn.Store(true)
	l := defaultLimits()
	l.greeting = time.Millisecond
	// The last server is not held to that limit. With the client's own time-out, the test would not end.
	conn, err := connect(silent.Addr().String()+","+address, l, nats.DontRandomize(), nats.Timeout(time.Hour))
	check(t, err)
	defer conn.Close()
	if got := conn.ConnectedAddr(); got != address {
		t.Errorf("it is connected to %s", got)
	}
}

func TestAConnectionLeavesAServerThatFallsSilent(t *testing.T) {
	address := startServer(t)
	first := startMuffler(t, address)
	causes := make(chan error, 100)
	arrivals := make(chan string, 100)
	l := limits{greeting: time.Minute, reply: 10 * time.Millisecond, idle: time.Hour, pong: 400 * time.Millisecond}
	conn, err := connect(first.Addr().String()+","+address, l, nats.DontRandomize(), nats.Timeout(time.Minute),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { causes <- err }),
		nats.ReconnectHandler(func(conn *nats.Conn) { arrivals <- conn.ConnectedAddr() }))
	check(t, err)
	defer conn.Close()
	ctx, stop := WhileConnected(t.Context(), conn)
	defer stop()
	first.isOn.Store(true)
	_, err = conn.RequestWithContext(ctx, "anyone", nil)
	if ctx.Err() == nil {
		t.Errorf("the request ended with %v", err)
	}
	if cause := <-causes; !errors.Is(cause, ErrSilent) {
		t.Errorf("it has left because of %v", cause)
	}
	if got := <-arrivals; got != address {
		t.Errorf("it has moved to %s", got)
	}
}

func TestOnlyASilentServerIsHurriedWhenAFleetReconnects(t *testing.T) {
	d := &dialer{servers: 3, silent: map[string]bool{"a": true}}
	d.endFirstPass()
	if !d.isInDoubt("a") || d.isInDoubt("b") {
		t.Error("only a should be in doubt")
	}
	d.setSilent("b", true)
	d.setSilent("c", true)
	if d.isInDoubt("a") {
		t.Error("with all three silent, each should get the whole time-out")
	}
}
