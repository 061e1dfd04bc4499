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
	"github.com/bunraku-project/bunraku/internal/client/failover"
)

const (
	// refusalPriorityTime is how long a refusal by one server is reported in preference to a failure to reach another.
	refusalPriorityTime = time.Minute
	// logInterval is how often the log repeats that the bus cannot be reached.
	logInterval = 10 * time.Minute
)

// Connection is a node's link to the bus, which remembers why it is down.
type Connection struct {
	*nats.Conn
	node     string
	log      zerolog.Logger
	refusals signal

	mu      sync.Mutex
	failure error
	// These are the times of the last refusal, the last log message, and the last signal on refusals.
	refusedAt, loggedAt, signalledAt time.Time
}

// Connect tries each server once. If none lets the node in, it returns a connection that keeps trying.
func Connect(servers []string, node string, log zerolog.Logger, options ...nats.Option) (*Connection, error) {
	c := &Connection{node: node, log: log, refusals: newSignal()}
	ownOptions := []nats.Option{
		nats.RetryOnFailedConnect(true),
		failover.PingRarely(),
		nats.ReconnectErrHandler(func(_ *nats.Conn, err error) { c.noteFailure(err) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			// Refusals are left to the handler above, which gets them too.
			if !refusesNode(err) {
				log.Warn().Err(err).Msg("bus error")
			}
		}),
	}
	options = append(ownOptions, options...)
	conn, err := bus.Connect(strings.Join(servers, ","), node, log, options...)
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

// Refusals is signalled when a server refuses the node's connection, at most once a minute.
func (c *Connection) Refusals() <-chan struct{} { return c.refusals }

// noteFailure records why an attempt to connect failed, and logs that now and then.
func (c *Connection) noteFailure(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	wasRefused := time.Since(c.refusedAt) < refusalPriorityTime
	switch {
	case refusesNode(err):
		c.failure = fmt.Errorf("the server refuses %s: its certificate is revoked or has expired, or the server's CA is not running (%w)", c.node, err)
		c.refusedAt = time.Now()
		if !wasRefused {
			// The first refusal is logged at once.
			c.loggedAt = time.Time{}
		}
		if time.Since(c.signalledAt) > refusalPriorityTime {
			c.signalledAt = time.Now()
			c.refusals.raise()
		}
	case !wasRefused:
		c.failure = unreachable(bus.Reword(err))
	}
	if time.Since(c.loggedAt) > logInterval {
		c.loggedAt = time.Now()
		c.log.Error().Msg(c.failure.Error())
	}
}

// refusesNode reports whether a server answered, and turned the node's certificate down.
func refusesNode(err error) bool {
	// Package tls exports no type for an alert that the peer sends.
	return errors.Is(err, nats.ErrAuthorization) || errors.Is(err, nats.ErrAuthRevoked) || strings.Contains(err.Error(), "remote error: tls:")
}
