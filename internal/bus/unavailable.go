package bus

import (
	"errors"
	"io"
	"net"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/internal/client/failover"
	"github.com/bunraku-project/bunraku/internal/client/retry"
)

// IsUnavailable reports whether an error says only that the bus, or its stores, cannot be reached just now.
func IsUnavailable(err error) bool {
	// This is JetStream's code for a cluster that has too few servers for a stream.
	const noPeers = 10005
	if api, ok := errors.AsType[*jetstream.APIError](err); ok && api.ErrorCode == noPeers {
		return true
	}
	_, isNetworkError := errors.AsType[*net.OpError](err)
	if isNetworkError || retry.IsLeaderless(err) {
		return true
	}
	// ErrAuthorization is among these because a server refuses everyone until the ca has connected to it.
	outages := []error{
		nats.ErrNoServers, nats.ErrAuthorization, ErrUndecided, nats.ErrTimeout, nats.ErrDisconnected, failover.ErrSilent, io.EOF,
	}
	return slices.ContainsFunc(outages, func(target error) bool { return errors.Is(err, target) })
}
