package bus

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/client/retry"
)

const (
	// partitionCheckInterval is how often a service makes sure that its server is still part of the cluster.
	partitionCheckInterval = 5 * time.Second
	// maxMoveInterval is the longest wait between two changes of server, in an outage that no such change mends.
	maxMoveInterval = 5 * time.Minute
)

// PartitionDetector takes a connection off a server that is cut off from the rest of its cluster.
// Such a server still answers pings, so the client would otherwise stay on it.
type PartitionDetector struct {
	Conn *nats.Conn
	Log  zerolog.Logger

	// moveAt is when to move to the next server, or zero while all is well. moves counts the moves in this outage.
	moveAt time.Time
	moves  int
}

// Note records whether the cluster could be reached through the connection. Once the cluster has been out of reach for
// longer than a failover takes, Note moves the connection to another server. Each further move waits twice as long.
func (s *PartitionDetector) Note(reached bool, now time.Time) {
	switch {
	case reached:
		s.moveAt = time.Time{}
		s.moves = 0
	case s.Conn.ConnectedClusterName() == "":
		// The connection is on no server, or on the only one, so there is nowhere to move.
		s.moveAt = time.Time{}
	case s.moveAt.IsZero():
		// The shift is bounded so that it cannot overflow. The random part keeps a fleet from moving all at once.
		doublings := min(s.moves, 8)
		wait := min(retry.Failover<<doublings, maxMoveInterval)
		s.moveAt = now.Add(wait + rand.N(wait/4))
	case now.After(s.moveAt):
		s.Log.Warn().Str("server", s.Conn.ConnectedServerName()).Msg("this server seems cut off from its cluster; trying another")
		s.moveAt = time.Time{}
		s.moves++
		// This fails only if the connection is closed.
		_ = s.Conn.ForceReconnect()
	}
}

// Watch tries at intervals whether the cluster can be reached, until ctx ends.
func (s *PartitionDetector) Watch(ctx context.Context, reach func(context.Context) bool) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(partitionCheckInterval):
		}
		attempt, cancel := context.WithTimeout(ctx, retry.RequestTimeout)
		reached := s.Conn.ConnectedClusterName() != "" && reach(attempt)
		s.Note(reached, time.Now())
		cancel()
	}
}

// NoteCall is [PartitionDetector.Note] for a connection that has only the outcome of its calls to go by.
func (s *PartitionDetector) NoteCall(err error, now time.Time) {
	lost := errors.Is(err, rpc.ErrLost)
	isTimeToMove := !s.moveAt.IsZero() && now.After(s.moveAt)
	// A server that is cut off soon reports "no responders". If the server still answers and passes calls on, a lost
	// call means that a service is overloaded. A whole fleet that reconnected would only add to that load.
	if lost && isTimeToMove && s.Conn.FlushTimeout(2*rpc.ProbeInterval) == nil {
		return
	}
	isUnreachable := lost || errors.Is(err, nats.ErrNoResponders) || errors.Is(err, nats.ErrDisconnected)
	s.Note(!isUnreachable, now)
}

// reachesStores reports whether the cluster answers. It asks for a key that does not exist. Only a stream's leader
// answers that, and a server that is cut off leads no stream.
func (s *Service) reachesStores(ctx context.Context) bool {
	_, err := s.stagingStream.GetLastMsgForSubject(ctx, "$KV."+store.Staging.Name()+".none")
	return errors.Is(err, jetstream.ErrMsgNotFound)
}
