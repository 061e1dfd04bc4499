package console_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

// crowd adds nodes, of which every 50th has failed and every other 5th has changed.
func (f *fleet) crowd(nodes int) {
	var group errgroup.Group
	group.SetLimit(16)
	for i := range nodes {
		name, last := fmt.Sprintf("node%05d", i), api.LastRun{RunID: uuid.NewString(), Finished: time.Now(), Status: events.StatusUnchanged}
		if i%50 == 0 {
			last.Status = events.StatusFailed
		} else if i%5 == 0 {
			last.Status = events.StatusChanged
		}
		group.Go(func() error {
			if _, err := api.Heartbeat.Call(f.Ctx, rpc.NodeCaller(f.conn, name), api.Presence{Daemon: true, Version: "1.0.0", LastRun: last}); err != nil {
				return err
			}
			return f.inventory.AddNode(f.Ctx, name, "production")
		})
	}
	f.check(group.Wait())
}

// BenchmarkTenThousandNodes times whole requests, with the check of their session.
func BenchmarkTenThousandNodes(b *testing.B) {
	f := start(b)
	f.crowd(10_000)
	v := f.visit(api.RoleWatch, "wall")
	began := time.Now()
	v.want(http.StatusOK, "GET /api/nodes", "")
	cold := time.Since(began)
	for _, query := range []string{"offset=5000", "q=node099", "state=failed", "sort=oldest"} {
		b.Run(query, func(b *testing.B) {
			var size int
			for b.Loop() {
				size = len(v.want(http.StatusOK, "GET /api/nodes?"+query, "").body)
			}
			b.ReportMetric(float64(size), "B/page")
			b.ReportMetric(float64(cold.Milliseconds()), "cold-ms")
		})
	}
}
