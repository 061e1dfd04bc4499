package serverbackup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/bunraku-project/bunraku/internal/client/retry"
)

// minLeaderTime is how long a leader is left in place. A replica asks for its copy every five seconds, and only a leader answers.
// If leaders stepped down as soon as they were elected, the replica might never get an answer.
const minLeaderTime = 7 * time.Second

// checkTimeout is short, since a request that reaches a cluster during an election is never answered.
const checkTimeout = 2 * time.Second

// awaitReplicas returns once every restored stream would survive the loss of any one server.
func awaitReplicas(ctx context.Context, js jetstream.JetStream, streams []Stream) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	for _, stream := range streams {
		group.Go(func() error {
			if err := handOver(ctx, js, stream.Name); err != nil {
				return fmt.Errorf("the stream %s is restored, but has not been copied to the other servers: %w", stream.Name, err)
			}
			return nil
		})
	}
	return group.Wait()
}

// handOver returns once another server leads a stream, which proves that this other server has all of it.
// The list of replicas is no proof, since one that has yet to ask for its copy may already be listed as current.
func handOver(ctx context.Context, js jetstream.JetStream, name string) error {
	h := &handover{js: js, stream: name, ledSince: time.Now()}
	delays := retry.Backoff(retry.ShortestDelay, 800*time.Millisecond)
	return retry.Do(ctx, delays, func() error { return h.check(ctx) })
}

// handover follows the leadership of one stream.
type handover struct {
	js     jetstream.JetStream
	stream string
	// first is the stream as it was first seen with a leader.
	first *jetstream.StreamInfo
	// ledSince is when the stream last had no leader, or its leader was last asked to step down.
	ledSince time.Time
}

// check returns nil if another server has taken over. Otherwise it asks the leader to step down, if the time is right.
func (h *handover) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	stream, err := h.js.Stream(ctx, h.stream)
	if err == nil && stream.CachedInfo().Cluster.Leader == "" {
		err = errors.New("it has no leader")
	}
	if err != nil {
		h.ledSince = time.Now()
		return err
	}
	now := stream.CachedInfo()
	if h.first == nil {
		h.first = now
	}
	if now.Cluster.Leader != h.first.Cluster.Leader && now.State.LastSeq >= h.first.State.LastSeq {
		return nil
	}
	isAnyBehind := slices.ContainsFunc(now.Cluster.Replicas, func(r *jetstream.PeerInfo) bool { return !r.Current })
	if !isAnyBehind && time.Since(h.ledSince) > minLeaderTime {
		// The next check shows whether this worked.
		_, _ = ask(ctx, h.js.Conn(), "$JS.API.STREAM.LEADER.STEPDOWN."+h.stream, nil)
		h.ledSince = time.Now()
	}
	return errors.New("no other server has taken it over")
}
