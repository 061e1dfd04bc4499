package failover

import (
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// Each move doubles the time that the next server has to answer a ping, up to maxPong. So a client whose own link
	// is slow, or whose servers are all overloaded, soon stays where it is. The time is reset after calmPeriod with no
	// late answer.
	maxPong    = time.Minute
	calmPeriod = 30 * time.Second
	// pongSteps is the number of pauses in which an answer is awaited. If this process is itself held up, that uses up
	// only one of them.
	pongSteps = 8
)

// watcher pings the servers of one connection.
type watcher struct {
	// ping sends a ping, and may wait for the answer for as long as it is told.
	ping   func(time.Duration) error
	limits limits
	// pong is how long a server now has to answer, and late is when an answer last took longer than limits.pong.
	pong time.Duration
	late time.Time
}

// watch gives up each socket whose server falls silent, until the connection is closed.
func (d *dialer) watch(conn *nats.Conn, changes chan nats.Status) {
	defer conn.RemoveStatusListener(changes)
	w := watcher{ping: conn.FlushTimeout, limits: d.limits}
	for !conn.IsClosed() {
		// The socket is taken first, so that it cannot be one whose handshake is still under way.
		s := d.latestSocket()
		if s != nil && conn.IsConnected() && w.awaitSilence(s) {
			d.giveUp(s)
		}
		<-changes
	}
}

// awaitSilence reports true once a ping has gone unanswered, and false if the socket is closed first.
func (w *watcher) awaitSilence(s *socket) bool {
	// No pause is longer than limits.reply, since something may be sent meanwhile, which brings the ping forward.
	for s.pause(min(s.untilPing(w.limits), w.limits.reply)) {
		if s.untilPing(w.limits) > 0 {
			continue
		}
		if time.Since(w.late) > calmPeriod {
			w.pong = w.limits.pong
		}
		if w.isSilent(s) {
			w.pong = min(2*w.pong, maxPong)
			return true
		}
	}
	return false
}

// isSilent sends a ping, and reports whether the socket stays open and nothing at all comes in time.
func (w *watcher) isSilent(s *socket) bool {
	before := s.lastHeard()
	timeout := w.pong
	// The client may be stuck in a write to this very socket, and a ping then waits for that write.
	go func() { _ = w.ping(timeout) }()
	step := w.limits.pong / pongSteps
	for waited := step; waited <= timeout; waited += step {
		if !s.pause(step) || s.lastHeard().After(before) {
			return false
		}
		if waited >= w.limits.pong {
			w.late = time.Now()
		}
	}
	return true
}
