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
	// maxMoveInterval is the longest wait between two moves, for an outage that no move mends.
	maxMoveInterval = 5 * time.Minute
)

// PartitionDetector takes a connection off a server that is cut off from the rest of its cluster.
// Such a server still answers pings, so the client would otherwise stay on it.
type PartitionDetector struct {
	Conn *nats.Conn
	Log  zerolog.Logger

	// leave is when to try the next server, or zero while all is well.
	leave time.Time
	moves int
}

// Note is told whether the cluster could be reached through the connection. Once it has
// not been for longer than a failover, the connection moves, and then ever more rarely.
func (s *PartitionDetector) Note(reached bool, now time.Time) {
	switch {
	case reached:
		s.leave, s.moves = time.Time{}, 0
	case s.Conn.ConnectedClusterName() == "": // it is on no server, or on the only one
		s.leave = time.Time{}
	case s.leave.IsZero():
		wait := min(retry.Failover<<min(s.moves, 8), maxMoveInterval)
		s.leave = now.Add(wait + rand.N(wait/4))
	case now.After(s.leave):
		s.Log.Warn().Str("server", s.Conn.ConnectedServerName()).Msg("this server seems cut off from its cluster; trying another")
		s.leave, s.moves = time.Time{}, s.moves+1
		_ = s.Conn.ForceReconnect() // fails only if the connection is closed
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
		s.Note(s.Conn.ConnectedClusterName() != "" && reach(attempt), time.Now())
		cancel()
	}
}

// NoteCall is [PartitionDetector.Note] for a connection that has only the outcome of its calls to go by.
func (s *PartitionDetector) NoteCall(err error, now time.Time) {
	lost := errors.Is(err, rpc.ErrLost)
	// A server that is cut off soon says that there are no responders. One that answers, and
	// still passes calls on, has a service that is overloaded, and a whole fleet's moves would add to that.
	if lost && !s.leave.IsZero() && now.After(s.leave) && s.Conn.FlushTimeout(2*rpc.ProbeInterval) == nil {
		return
	}
	s.Note(!lost && !errors.Is(err, nats.ErrNoResponders) && !errors.Is(err, nats.ErrDisconnected), now)
}

// reachesStores asks what only a stream's leader answers, and a server on its own keeps none.
func (s *Service) reachesStores(ctx context.Context) bool {
	_, err := s.stagingStream.GetLastMsgForSubject(ctx, "$KV."+store.Staging.Name()+".none")
	return errors.Is(err, jetstream.ErrMsgNotFound)
}
