package failover

import (
	"errors"
	"net"
	"sync"
	"time"
)

// dialer makes the sockets of one connection, and remembers which servers were silent.
type dialer struct {
	limits  limits
	servers int
	// timeout is how long a server that is not in doubt has to accept a socket.
	timeout time.Duration

	mu sync.Mutex
	// silent has the addresses that have not been heard from since they were given up.
	silent          map[string]bool
	isFirstPassOver bool
	latest          *socket
}

// Dial opens a socket. If its server is in doubt, the socket fails unless that server soon sends something.
func (d *dialer) Dial(network, address string) (net.Conn, error) {
	isInDoubt := d.isInDoubt(address)
	timeout := d.timeout
	if isInDoubt {
		timeout = d.limits.greeting
	}
	conn, err := net.DialTimeout(network, address, timeout)
	if timedOut, ok := errors.AsType[net.Error](err); ok && timedOut.Timeout() {
		d.setSilent(address, true)
	}
	if err != nil {
		return nil, err
	}
	s := newSocket(conn, address, func() { d.setSilent(address, false) })
	if isInDoubt {
		time.AfterFunc(d.limits.greeting, func() {
			if s.lastHeard().IsZero() {
				d.giveUp(s)
			}
		})
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.latest = s
	return s, nil
}

// isInDoubt reports whether a server gets only a short time to answer. That applies to a server that was silent before, and to every server
// during a new client's first pass over the list. It never applies to the last server that is not known to be silent.
//
// Other servers get the whole time-out. When a fleet reconnects at once they are slow, and handshakes that were given
// up and begun again would only slow them further.
func (d *dialer) isInDoubt(address string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	othersSilent := len(d.silent)
	if d.silent[address] {
		othersSilent--
	}
	isLastLeft := othersSilent >= d.servers-1
	return !isLastLeft && (d.silent[address] || !d.isFirstPassOver)
}

func (d *dialer) endFirstPass() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.isFirstPassOver = true
}

func (d *dialer) setSilent(address string, isSilent bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if isSilent {
		d.silent[address] = true
	} else {
		delete(d.silent, address)
	}
}

func (d *dialer) latestSocket() *socket {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.latest
}

// giveUp closes the socket of a silent server.
func (d *dialer) giveUp(s *socket) {
	d.setSilent(s.address, true)
	s.abandon()
}
