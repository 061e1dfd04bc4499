//go:build linux

package e2e

import (
	"io"
	"net"
	"os/exec"
	"sync"
	"testing"
)

// relay passes TCP connections on to an address. While it is cut, nothing gets through
// either way, not even the end of a connection. What was sent meanwhile arrives afterwards.
type relay struct {
	net.Listener
	// cut is locked for as long as the relay is cut.
	cut sync.RWMutex
}

func listen(t *testing.T) *relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return &relay{Listener: listener}
}

func (r *relay) awaitPassage() {
	r.cut.RLock()
	defer r.cut.RUnlock()
}

func (r *relay) passTo(target string) {
	for {
		near, err := r.Accept()
		if err != nil {
			return
		}
		go func() {
			r.awaitPassage()
			far, err := net.Dial("tcp", target)
			if err != nil {
				_ = near.Close()
				return
			}
			go r.carry(near, far)
			r.carry(far, near)
		}()
	}
}

func (r *relay) carry(to io.WriteCloser, from io.Reader) {
	defer func() { _ = to.Close() }()
	for buffer := make([]byte, 32<<10); ; {
		n, readErr := from.Read(buffer)
		r.awaitPassage()
		if _, err := to.Write(buffer[:n]); err != nil || readErr != nil {
			return
		}
	}
}

// sever cuts some relays, and returns what joins them again.
func sever(t *testing.T, relays ...*relay) (heal func()) {
	for _, r := range relays {
		r.cut.Lock()
	}
	heal = sync.OnceFunc(func() {
		for _, r := range relays {
			r.cut.Unlock()
		}
	})
	t.Cleanup(heal)
	return heal
}

// network has the relays through which alone each NATS server is reached, by its name.
type network struct {
	clients map[string]*relay
	// routes are those that a server dials, and those by which it is dialled.
	routes map[string][]*relay
}

// interpose puts a relay in each link of a cluster that has yet to start.
func interpose(c *cluster) network {
	n := network{clients: map[string]*relay{}, routes: map[string][]*relay{}}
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
				n.routes[name], n.routes[other] = append(n.routes[name], r), append(n.routes[other], r)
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
