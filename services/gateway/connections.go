package gateway

import (
	"context"
	"crypto/tls"
	"net"
	"sync"

	"golang.org/x/net/netutil"
)

// connectionLimits holds how many connections may be open at once.
type connectionLimits struct {
	// total bounds memory and file descriptors. Further connections wait in the kernel's queue.
	total int
	// perAddress counts only the connections that have not yet shown a node's certificate. So any number of nodes can come
	// through one load balancer, and no one stranger can use up the total.
	perAddress int
	// perNode keeps one node from using up the total. An agent needs one or two.
	perNode int
}

func defaultConnectionLimits() connectionLimits {
	return connectionLimits{total: 8192, perAddress: 512, perNode: 32}
}

// owner is whom a connection counts against: an address at first, and a node once that is known. Only one field is set.
type owner struct{ address, node string }

// limitedListener accepts connections within [connectionLimits].
type limitedListener struct {
	net.Listener
	limits connectionLimits
	// onRefusal is called for each connection that is closed because its address has too many.
	onRefusal func()

	mu   sync.Mutex
	open map[owner]int
}

func newLimitedListener(inner net.Listener, limits connectionLimits, onRefusal func()) *limitedListener {
	return &limitedListener{
		Listener:  netutil.LimitListener(inner, limits.total),
		limits:    limits,
		onRefusal: onRefusal,
		open:      map[owner]int{},
	}
}

// Accept returns the next connection whose address is within its limit. It closes the others before their handshake.
func (l *limitedListener) Accept() (net.Conn, error) {
	for {
		inner, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		address, _, _ := net.SplitHostPort(inner.RemoteAddr().String())
		conn := &countedConn{Conn: inner, listener: l}
		if conn.countAgainst(owner{address: address}, l.limits.perAddress) {
			return conn, nil
		}
		l.onRefusal()
		_ = conn.Close()
	}
}

// countedConn is a connection that counts against an owner until it is closed.
type countedConn struct {
	net.Conn
	listener *limitedListener
	// The listener's mutex guards these two.
	owner  owner
	closed bool
}

// assignToNode makes the connection count against a node, and no longer against its address. It returns false if the node
// has too many others.
func (c *countedConn) assignToNode(node string) bool {
	return c.countAgainst(owner{node: node}, c.listener.limits.perNode)
}

// countAgainst moves the connection to another owner's count. It returns false if that owner is at the limit.
func (c *countedConn) countAgainst(next owner, limit int) bool {
	c.listener.mu.Lock()
	defer c.listener.mu.Unlock()
	if c.closed || c.owner == next {
		return true
	}
	if c.listener.open[next] >= limit {
		return false
	}
	c.release()
	c.owner = next
	c.listener.open[next]++
	return true
}

// release takes the connection off its owner's count, if it has an owner. The caller holds the listener's mutex.
func (c *countedConn) release() {
	if c.listener.open[c.owner] > 1 {
		c.listener.open[c.owner]--
	} else {
		delete(c.listener.open, c.owner)
	}
	c.owner = owner{}
}

func (c *countedConn) Close() error {
	c.listener.mu.Lock()
	c.release()
	c.closed = true
	c.listener.mu.Unlock()
	return c.Conn.Close()
}

// connectionKey is the key of a request's [countedConn] in its context.
type connectionKey struct{}

// withConnection is the ConnContext of a server that has TLS on top of a [limitedListener].
func withConnection(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connectionKey{}, conn.(*tls.Conn).NetConn())
}

func (r *request) connection() *countedConn { return r.Context().Value(connectionKey{}).(*countedConn) }
