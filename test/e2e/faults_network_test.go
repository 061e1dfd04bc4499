//go:build linux

package e2e

import (
	"io"
	"net"
	"os/exec"
	"slices"
	"sync"
	"testing"
)

// relay passes TCP connections on to an address.
type relay struct {
	net.Listener
	// there carries what the dialler sends, and back what it is sent.
	there, back lane
}

// lane is one direction of a relay. While it is cut, nothing gets through, not
// even the end of a connection. What was sent meanwhile arrives afterwards.
type lane struct {
	// cut is locked for as long as the lane is cut.
	cut sync.RWMutex
}

func listen(t *testing.T) *relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return &relay{Listener: listener}
}

func (l *lane) awaitPassage() {
	l.cut.RLock()
	defer l.cut.RUnlock()
}

func (r *relay) passTo(target string) {
	for {
		near, err := r.Accept()
		if err != nil {
			return
		}
		go func() {
			r.there.awaitPassage()
			far, err := net.Dial("tcp", target)
			if err != nil {
				_ = near.Close()
				return
			}
			go r.back.carry(near, far)
			r.there.carry(far, near)
		}()
	}
}

func (l *lane) carry(to io.WriteCloser, from io.Reader) {
	defer func() { _ = to.Close() }()
	for buffer := make([]byte, 32<<10); ; {
		n, readErr := from.Read(buffer)
		l.awaitPassage()
		if _, err := to.Write(buffer[:n]); err != nil || readErr != nil {
			return
		}
	}
}

// sever cuts some lanes, and returns what joins them again.
func sever(t *testing.T, lanes ...*lane) (heal func()) {
	for _, l := range lanes {
		l.cut.Lock()
	}
	heal = sync.OnceFunc(func() {
		for _, l := range lanes {
			l.cut.Unlock()
		}
	})
	t.Cleanup(heal)
	return heal
}

// network has the relays through which alone each NATS server is reached, by its name.
type network struct {
	clients map[string]*relay
	// toPeers carry what a server sends to the other servers, and fromPeers what they send to it.
	toPeers, fromPeers map[string][]*lane
}

func (n network) outgoing(name string) []*lane { return n.toPeers[name] }

func (n network) incoming(name string) []*lane { return n.fromPeers[name] }

func (n network) routes(name string) []*lane {
	return slices.Concat(n.toPeers[name], n.fromPeers[name])
}

func (n network) routesAndClients(name string) []*lane {
	return append(n.routes(name), &n.clients[name].there, &n.clients[name].back)
}

// addRoute notes the relay through which one server dials another.
func (n network) addRoute(dialler, dialled string, r *relay) {
	n.toPeers[dialler] = append(n.toPeers[dialler], &r.there)
	n.fromPeers[dialled] = append(n.fromPeers[dialled], &r.there)
	n.toPeers[dialled] = append(n.toPeers[dialled], &r.back)
	n.fromPeers[dialler] = append(n.fromPeers[dialler], &r.back)
}

// interpose puts a relay in each link of a cluster that has yet to start.
func interpose(c *cluster) network {
	n := network{clients: map[string]*relay{}, toPeers: map[string][]*lane{}, fromPeers: map[string][]*lane{}}
	// A server also dials whatever address the others advertise, which must not lead round the relays.
	nowhere := listen(c.t) // it never answers
	var dialled [3][]string
	targets := map[*relay]int{}
	for i, name := range busNames {
		n.clients[name] = listen(c.t)
		c.clients[i], targets[n.clients[name]] = n.clients[name].Addr().String(), i
		for j, other := range busNames {
			if i != j {
				r := listen(c.t)
				n.addRoute(name, other, r)
				dialled[i], targets[r] = append(dialled[i], r.Addr().String()), 3+j
			}
		}
	}
	own := freeAddresses(c.t, 6)
	for r, target := range targets {
		go r.passTo(own[target])
	}
	c.reroute = func(i int, cmd *exec.Cmd) {
		cmd.Args = append(cmd.Args, "--cluster_advertise", nowhere.Addr().String())
		cmd.Env = append(cmd.Env, "BUS_LISTEN="+own[i], "ROUTE_LISTEN="+own[3+i], routesVariable(dialled[i]))
	}
	return n
}
