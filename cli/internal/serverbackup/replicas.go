package serverbackup

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/bunraku-project/bunraku/internal/client/retry"
)

// leastTerm is how long a leader is left in place. A replica asks for its copy every five seconds, and only
// a leader answers, so one that was made to step down as soon as it was elected might never be asked.
const leastTerm = 7 * time.Second

// awaitReplicas returns once no one server's loss would take a restored stream with it.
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

// handOver has another server lead a stream, which it can only with the whole of it.
// A replica that has yet to ask for its copy may already be listed as current.
func handOver(ctx context.Context, js jetstream.JetStream, name string) error {
	var first *jetstream.StreamInfo
	ledSince := time.Now()
	for tries := 0; ; tries++ {
		attempt, cancel := context.WithTimeout(ctx, 2*time.Second)
		if stream, err := js.Stream(attempt, name); err != nil || stream.CachedInfo().Cluster.Leader == "" {
			ledSince = time.Now()
		} else {
			now := stream.CachedInfo()
			if first == nil {
				first = now
			}
			if now.Cluster.Leader != first.Cluster.Leader && now.State.LastSeq >= first.State.LastSeq {
				cancel()
				return nil
			}
			behind := slices.ContainsFunc(now.Cluster.Replicas, func(r *jetstream.PeerInfo) bool { return !r.Current })
			if !behind && time.Since(ledSince) > leastTerm {
				_, _ = ask(attempt, js.Conn(), "$JS.API.STREAM.LEADER.STEPDOWN."+name, nil) // the next look tells
				ledSince = time.Now()
			}
		}
		cancel()
		if !retry.Pause(ctx, min(tries, 3)) {
			return ctx.Err()
		}
	}
}
