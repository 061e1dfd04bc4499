package failover

import (
	"io"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

const never = 1000 * time.Hour

// link is a socket, and a server that answers each ping after a delay. Tests use it on synctest's clock.
type link struct {
	*socket
	server net.Conn
	delay  time.Duration
	pings  atomic.Int64
}

func newLink(t *testing.T, delay time.Duration) *link {
	near, far := net.Pipe()
	l := &link{socket: newSocket(near, "server", func() {}), server: far, delay: delay}
	t.Cleanup(l.abandon)
	go func() { _, _ = io.Copy(io.Discard, l.socket) }()
	go func() { _, _ = io.Copy(io.Discard, far) }()
	l.sendByte()
	synctest.Wait()
	return l
}

func (l *link) sendByte() { _, _ = l.server.Write([]byte{0}) }

func (l *link) ping(time.Duration) error {
	l.pings.Add(1)
	if l.pause(l.delay) {
		l.sendByte()
	}
	return nil
}

// givenUpAfter watches the link for an hour, and returns when it was found silent, or never.
func (l *link) givenUpAfter(w *watcher) time.Duration {
	began := time.Now()
	defer time.AfterFunc(time.Hour, l.abandon).Stop()
	w.ping = l.ping
	if w.awaitSilence(l.socket) {
		return time.Since(began)
	}
	return never
}

func agentWatcher() *watcher {
	w := &watcher{limits: defaultLimits()}
	w.limits.idle = rareIdle
	return w
}

func TestWhenAServerIsGivenUp(t *testing.T) {
	for name, c := range map[string]struct {
		delay     time.Duration
		meanwhile func(*link)
		want      time.Duration
	}{
		"it is slow":                           {delay: 3900 * time.Millisecond, want: never},
		"it is silent, and the client is idle": {delay: never, want: 18500 * time.Millisecond},
		"it is silent, and the client waits": {delay: never, want: 8 * time.Second, meanwhile: func(l *link) {
			l.pause(time.Second)
			_, _ = l.Write([]byte{0})
		}},
		"its answer is behind a large message on a slow link": {delay: never, want: never, meanwhile: func(l *link) {
			for l.pause(6 * time.Second) {
				l.sendByte()
				_, _ = l.Write([]byte{0})
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l := newLink(t, c.delay)
				if c.meanwhile != nil {
					go c.meanwhile(l)
				}
				if got := l.givenUpAfter(agentWatcher()); got != c.want {
					t.Errorf("it was given up after %v, want %v", got, c.want)
				}
			})
		})
	}
}

func TestAClientStopsMovingAmongServersThatAreAllSlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := agentWatcher()
		moves := 0
		for moves < 10 && newLink(t, 12*time.Second).givenUpAfter(w) != never {
			moves++
		}
		if moves != 2 {
			t.Errorf("it has moved %d times, want 2", moves)
		}
		newLink(t, 0).givenUpAfter(w)
		if got := newLink(t, never).givenUpAfter(w); got != 18500*time.Millisecond {
			t.Errorf("after a calm hour, a silent server was given up after %v", got)
		}
	})
}

func TestAnIdleAgentPingsThreeTimesBetweenHeartbeats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLink(t, 0)
		time.AfterFunc(57*time.Second, l.abandon)
		l.givenUpAfter(agentWatcher())
		if pings := l.pings.Load(); pings != 3 {
			t.Errorf("it has sent %d pings", pings)
		}
	})
}
