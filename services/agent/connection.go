package agent

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/bunraku-project/bunraku/internal/bus"
)

const (
	// refusalWeight is how long one server's refusal says more than another's silence.
	refusalWeight = time.Minute
	// complaintInterval is how often the log repeats that the bus cannot be reached.
	complaintInterval = 10 * time.Minute
)

// Connection is a node's link to the bus, which remembers why it is down.
type Connection struct {
	*nats.Conn
	node     string
	log      zerolog.Logger
	refusals signal

	mu                             sync.Mutex
	failure                        error
	refused, complained, signalled time.Time
}

// Connect tries each server once. If none lets the node in, it returns a connection that keeps trying.
func Connect(servers []string, node string, log zerolog.Logger, options ...nats.Option) (*Connection, error) {
	c := &Connection{node: node, log: log, refusals: newSignal()}
	conn, err := bus.Connect(strings.Join(servers, ","), node, log, append([]nats.Option{
		nats.RetryOnFailedConnect(true),
		nats.ReconnectErrHandler(func(_ *nats.Conn, err error) { c.failed(err) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if !refusesNode(err) { // those come to the other handler too
				log.Warn().Err(err).Msg("bus error")
			}
		}),
	}, options...)...)
	if err != nil {
		return nil, err
	}
	c.Conn = conn
	return c, nil
}

// WhyAway returns why the last attempt to connect failed, or nil if none has.
func (c *Connection) WhyAway() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.failure
}

// Refusals is signalled when a server turns the node away, at most once a minute.
func (c *Connection) Refusals() <-chan struct{} { return c.refusals }

func (c *Connection) failed(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	wasRefused := time.Since(c.refused) < refusalWeight
	switch {
	case refusesNode(err):
		c.failure = fmt.Errorf("the server refuses %s: its certificate is revoked or has expired, or the server's CA is not running (%w)", c.node, err)
		c.refused = time.Now()
		if !wasRefused {
			c.complained = time.Time{}
		}
		if time.Since(c.signalled) > refusalWeight {
			c.signalled = time.Now()
			c.refusals.raise()
		}
	case !wasRefused:
		c.failure = unreachable(bus.Reword(err))
	}
	if time.Since(c.complained) > complaintInterval {
		c.complained = time.Now()
		c.log.Error().Msg(c.failure.Error())
	}
}

// refusesNode reports whether a server answered, and turned the node's certificate down.
func refusesNode(err error) bool {
	// Package tls exports no type for an alert that the peer sends.
	return errors.Is(err, nats.ErrAuthorization) || errors.Is(err, nats.ErrAuthRevoked) || strings.Contains(err.Error(), "remote error: tls:")
}
