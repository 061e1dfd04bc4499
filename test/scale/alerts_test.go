//go:build linux

package scale

import (
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/testkit/crowd"
)

// BenchmarkFailingAtOnce has 10,000 nodes report a failure as fast as the server takes their reports, while an
// operator keeps listing the alerts. Give it -benchtime 1x.
func BenchmarkFailingAtOnce(b *testing.B) {
	const count = 10_000
	for b.Loop() {
		f := startFleet(b, writeSite(b, ""))
		began := time.Now()
		reported := make(chan time.Duration, 1)
		go func() {
			f.reportFailures(nodeNames("node", count))
			reported <- time.Since(began)
		}()
		var slowest time.Duration
		for tick, raised := time.Tick(time.Second), 0; raised < count && !b.Failed(); <-tick {
			asked := time.Now()
			raised = f.countFailedRuns()
			slowest = max(slowest, time.Since(asked))
		}
		took := time.Since(began)
		b.Logf("reported in %.0f s, and all raised in %.0f s; the slowest listing took %.1f s", (<-reported).Seconds(), took.Seconds(), slowest.Seconds())
		if took > time.Minute {
			b.Error("that is over a minute")
		}
	}
}

// reportFailures sends each node's report over one connection of a service, which spares 10,000 enrolments.
func (f *fleet) reportFailures(names []string) {
	conn := f.jetStream().Conn()
	crowd.Each(names, func(name string) {
		report := events.Report{RunID: uuid.NewString(), Started: time.Now(), Environment: "production"}
		report.Status = events.StatusFailed
		report.Resources = []events.Resource{{Type: "Package", Title: "nginx", Outcome: events.OutcomeFailed, Message: "the mirror is down"}}
		if _, err := api.IngestReport.Call(f.b.Context(), rpc.NodeCaller(conn, name), report); err != nil {
			f.b.Error(err)
		}
	})
}

func (f *fleet) countFailedRuns() (raised int) {
	listing, err := api.ListAlerts.Call(f.b.Context(), f.caller, api.AlertsQuery{})
	check(f.b, err)
	for _, alert := range listing.Alerts {
		if alert.Rule == events.RuleRunFailed {
			raised++
		}
	}
	return raised
}
