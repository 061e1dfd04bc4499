// Package failover keeps a client of a cluster from waiting for a server that has fallen silent.
//
// A server that is frozen, or behind a network that drops everything, closes no connection. The NATS client takes up
// to a minute to give up such a connection, and half a minute to give up an attempt to make one. This package sits
// under the client as its dialer. It sees when bytes last came, and closes a silent socket within seconds. The client
// then goes on to the next server, as it does when one is killed.
//
// Any byte counts as an answer. So a server that is only busy, or a large message on a slow link, moves nobody.
package failover

import (
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// limits say how long a server may be silent.
type limits struct {
	// greeting is how long a server that is in doubt has to send its first byte.
	greeting time.Duration
	// reply and idle say when the server is pinged: once sent data has had no answer for the duration reply, or once nothing
	// at all has arrived for the duration idle.
	reply, idle time.Duration
	// pong is how long the server has to answer that ping, until a move to another server lengthens it.
	pong time.Duration
}

func defaultLimits() limits {
	// A server that is silent for four seconds also starts to lose the streams that it leads.
	return limits{greeting: 2 * time.Second, reply: 3 * time.Second, idle: 3 * time.Second, pong: 4 * time.Second}
}

// rareIdle gives three pings between two of an agent's heartbeats, which is as many as it sends to a single server.
const rareIdle = 14500 * time.Millisecond

// PingRarely is an option for the clients of which there are thousands. While one sends nothing, it checks its server
// only about four times a minute.
func PingRarely() nats.Option {
	return func(o *nats.Options) error {
		if d, ok := o.CustomDialer.(*dialer); ok {
			d.limits.idle = rareIdle
		}
		return nil
	}
}

// Connect is like [nats.Connect]. If the URL lists several servers, the connection leaves one that falls silent.
func Connect(url string, options ...nats.Option) (*nats.Conn, error) {
	return connect(url, defaultLimits(), options...)
}

func connect(url string, l limits, options ...nats.Option) (*nats.Conn, error) {
	servers := strings.Count(url, ",") + 1
	if servers == 1 {
		return nats.Connect(url, options...)
	}
	d := &dialer{limits: l, servers: servers, silent: map[string]bool{}}
	// This comes last, to see what the other options have set. They may have brought a dialer of their own.
	finish := func(o *nats.Options) error {
		d.timeout = o.Timeout
		if o.CustomDialer == d {
			o.PingInterval = 0 // The dialer's pings take the place of the client's own.
		}
		return nil
	}
	all := append([]nats.Option{nats.SetCustomDialer(d)}, options...)
	conn, err := nats.Connect(url, append(all, finish)...)
	if err != nil || conn.Opts.CustomDialer != d {
		return conn, err
	}
	d.endFirstPass()
	go d.watch(conn, conn.StatusChanged(nats.CONNECTED, nats.CLOSED))
	return conn, nil
}
