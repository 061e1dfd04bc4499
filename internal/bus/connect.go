package bus

import (
	"context"
	"errors"
	"fmt"
	neturl "net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/failover"
	"github.com/bunraku-project/bunraku/internal/client/retry"
)

// MinServerVersion is the oldest nats-server that refuses the JetStream API as a
// reply subject.
const MinServerVersion = "2.15.3"

// ErrUndecided means that an attempt to connect ended before the ca service had admitted or refused the client.
var ErrUndecided = errors.New("the ca has not answered in time: it is starting, busy or not running, or the bus's disk is full")

// Reword turns the NATS client's error about an unexpected PING into [ErrUndecided]. A server sends a PING after two
// seconds, even while it still waits for the ca. The client has no type for this error, so its text is matched.
func Reword(err error) error {
	if err != nil && strings.Contains(err.Error(), "expected 'PONG', got 'PING'") {
		return ErrUndecided
	}
	return err
}

// Connect opens a connection that reconnects for ever, and logs its troubles.
// The name is the service's or the node's. With [nats.RetryOnFailedConnect] it may
// return before the bus is reached, and closes if the server then proves too old.
func Connect(url, name string, log zerolog.Logger, options ...nats.Option) (*nats.Conn, error) {
	defaults := []nats.Option{
		nats.Name(name),
		// A name with dots would make one node's inbox part of another's.
		nats.CustomInboxPrefix("_INBOX." + rpc.Token(name)),
		nats.Timeout(30 * time.Second),
		// The pings are this frequent so that a lone server that has gone silent is given up within a minute.
		nats.PingInterval(20 * time.Second),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.CustomReconnectDelay(retry.Delay),
		nats.NoCallbacksAfterClientClose(),
		nats.ConnectHandler(func(conn *nats.Conn) {
			if err := checkConnectedServer(conn); err != nil && conn.Opts.RetryOnFailedConnect {
				log.Error().Err(err).Msg("left the bus")
				conn.Close()
			}
		}),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { log.Warn().Err(err).Msg("lost the bus") }),
		nats.ReconnectHandler(func(*nats.Conn) { log.Info().Msg("reached the bus again") }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warn().Err(err).Msg("bus error") }),
	}
	conn, err := failover.Connect(url, append(defaults, options...)...)
	if _, malformed := errors.AsType[*neturl.Error](err); malformed {
		// The error would quote the address, and with it the token.
		err = errors.New("its address is not of the form nats://TOKEN@HOST:PORT")
	}
	if err != nil {
		return nil, fmt.Errorf("connecting to the bus: %w", Reword(err))
	}
	if err := checkConnectedServer(conn); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// ConnectContext is [Connect] that gives up when ctx ends. Once the connection is made, the end of ctx does not affect it.
func ConnectContext(ctx context.Context, url, name string, log zerolog.Logger, options ...nats.Option) (*nats.Conn, error) {
	type outcome struct {
		conn *nats.Conn
		err  error
	}
	done := make(chan outcome)
	go func() {
		conn, err := Connect(url, name, log, options...)
		select {
		case done <- outcome{conn: conn, err: err}:
		case <-ctx.Done():
			conn.Close()
		}
	}()
	select {
	case o := <-done:
		return o.conn, o.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func checkConnectedServer(conn *nats.Conn) error {
	version := conn.ConnectedServerVersion()
	if version == "" && conn.Opts.RetryOnFailedConnect {
		// The connection has not been made yet. It is checked again when it is.
		return nil
	}
	return checkServerVersion(version)
}

func checkServerVersion(version string) error {
	if slices.Compare(versionNumbers(version), versionNumbers(MinServerVersion)) < 0 {
		return fmt.Errorf("the bus runs nats-server %q, and Bunraku needs %s or later", version, MinServerVersion)
	}
	return nil
}

func versionNumbers(version string) []int {
	release, _, _ := strings.Cut(version, "-")
	var numbers []int
	for part := range strings.SplitSeq(release, ".") {
		// A part that is not a number counts as 0, so such a version counts as old.
		n, _ := strconv.Atoi(part)
		numbers = append(numbers, n)
	}
	return numbers
}
