//go:build linux

package scale

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/events"
)

const plainSite = `Integer[1, 43].each |$n| { file { "/etc/${n}": content => $clientcert } }`

// BenchmarkAllAtOnce asks every node for a run, and ends when the job has and every report is stored.
// $BUNRAKU_BENCH_SITE names the code. Without it there are 43 resources and no modules.
func BenchmarkAllAtOnce(b *testing.B) {
	for _, count := range []int{500, 5000} {
		b.Run(fmt.Sprint(count, "-agents"), func(b *testing.B) {
			f, names := startFleet(b, siteOrPlain(b)), nodeNames("node", count)
			f.startAgents(names, func(context.Context) error { return nil })
			f.runAll(names[:1])
			idle, before := f.server.peakMiB(), f.server.cpu()
			for b.Loop() {
				f.runAll(names)
			}
			peak := f.server.peakMiB()
			b.ReportMetric(idle, "server-MiB-connected")
			b.ReportMetric(f.metric(`bunraku_calls_total{call="catalog.compile",result="ok",service="compiler"}`)/float64(b.N*count+1), "compiles/run")
			b.ReportMetric(peak, "server-MiB-peak")
			b.ReportMetric((f.server.cpu()-before).Seconds()*1000/float64(b.N*count), "server-cpu-ms/run")
			if peak > 1536 {
				b.Errorf("the server took %.0f MiB", peak)
			}
		})
	}
}

func siteOrPlain(b *testing.B) (code string) {
	if code = os.Getenv("BUNRAKU_BENCH_SITE"); code == "" {
		return writeSite(b, plainSite)
	}
	return code
}

func (f *fleet) runAll(names []string) {
	ctx, cancel := context.WithTimeout(f.b.Context(), 20*time.Minute)
	defer cancel()
	began := time.Now()
	accepted, err := f.client.RequestRun(ctx, events.RunRequest{Nodes: names})
	check(f.b, err)
	f.awaitJob(ctx, accepted.JobID, len(names))
	// A node tells the dispatcher of its run's end and delivers the report in no fixed order.
	reports := map[string]int{}
	for len(reports) < len(names) {
		clear(reports)
		check(f.b, f.client.Read(ctx, events.Filter{JobID: accepted.JobID, Types: []events.Type{events.TypeReportStored}}, began, func(e events.Event) error {
			if _, err := f.client.Report(ctx, e); err != nil {
				return err
			}
			if reports[e.Node]++; reports[e.Node] > 1 {
				return fmt.Errorf("%s has two reports", e.Node)
			}
			return nil
		}))
	}
}

func (f *fleet) awaitJob(ctx context.Context, id string, nodes int) {
	var job events.Job
	var err error
	for tick := time.Tick(250 * time.Millisecond); job.State == "" || job.State == events.JobRunning; <-tick {
		job, err = f.client.Job(ctx, id)
		check(f.b, err)
	}
	if unchanged := len(job.Nodes[events.NodeState(events.StatusUnchanged)]); unchanged != nodes {
		f.b.Errorf("the job is %s, with %d of %d nodes unchanged", job.State, unchanged, nodes)
	}
}
