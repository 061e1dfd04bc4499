//go:build linux

package e2e

import (
	"context"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/events"
)

// catchUpRetry is a little longer than a replica waits before it asks again for what it lacks.
// With elections any closer together, it might never find a leader to ask.
const catchUpRetry = 6 * time.Second

// harmStores kills the record's leader, and harms the folders of some of its streams. Once it is back
// it is made to lead them, so that the fleet and the audit would miss whatever it has not got again.
func harmStores(harm func(t *testing.T, streamDir string)) func(*struckFleet, string) func() {
	return func(f *struckFleet, _ string) func() {
		streams := []string{events.StreamRecord, "KV_BUNRAKU_JOBS", "KV_BUNRAKU_NODES"}
		name := f.recordLeader()
		restart := f.killBus(name)
		for _, stream := range streams {
			harm(f.t, f.path(name, "store", "jetstream", "CORE", "streams", stream))
		}
		return func() {
			js := f.connectAsService(fmt.Sprint("mender", f.deploys), f.clients)
			restart()
			for _, stream := range streams {
				f.handOver(js, stream, name)
			}
		}
	}
}

// removeStream is what docs/operating/damaged-stores.md advises for a replica that stays damaged.
func removeStream(t *testing.T, streamDir string) {
	_, err := os.Stat(streamDir)
	check(t, err)
	check(t, os.RemoveAll(streamDir))
}

// handOver has a server lead a stream.
func (f *struckFleet) handOver(js jetstream.JetStream, streamName, server string) {
	request := fmt.Appendf(nil, `{"placement":{"preferred":%q}}`, server)
	f.until(server+" led "+streamName, func() bool {
		// A question that meets an election is never answered.
		ctx, cancel := context.WithTimeout(f.t.Context(), 2*time.Second)
		defer cancel()
		stream, err := js.Stream(ctx, streamName)
		if err != nil {
			return false
		}
		group := stream.CachedInfo().Cluster
		if group.Leader == server {
			return true
		}
		isCurrent := slices.ContainsFunc(group.Replicas, func(r *jetstream.PeerInfo) bool { return r.Name == server && r.Current })
		if !isCurrent || group.LeaderSince == nil || time.Since(*group.LeaderSince) < catchUpRetry {
			return false
		}
		// Another server takes over if this one is not ready after all, and the request is then made again.
		_, _ = js.Conn().RequestWithContext(ctx, "$JS.API.STREAM.LEADER.STEPDOWN."+streamName, request)
		return false
	})
}
