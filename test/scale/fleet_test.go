//go:build linux

package scale

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/events"
)

const plainSite = `Integer[1, 43].each |$n| { file { "/etc/${n}": content => $clientcert } }`

// BenchmarkAllAtOnce asks every node for a run, and ends when the job has and every report is stored.
// $BUNRAKU_BENCH_SITE names the code. Without it there are 43 resources and no modules.
func BenchmarkAllAtOnce(b *testing.B) {
	const boundMiB = 1536
	var costs []cost
	for _, count := range []int{500, 5000} {
		b.Run(fmt.Sprint(count, "-agents"), func(b *testing.B) {
			f, names := startFleet(b, siteOrPlain(b)), nodeNames("node", count)
			f.startCrowds(names)
			f.runAll(names[:1])
			idle, before := f.server.peakMiB(), f.server.cpu()
			var last job
			for b.Loop() {
				last = f.runAll(names)
			}
			spent := cost{b.Elapsed().Seconds() / float64(b.N), f.server.peakMiB()}
			runs, compiles := float64(b.N*count), f.metric(`bunraku_calls_total{call="catalog.compile",result="ok",service="compiler"}`)-1
			// Unlike a metric, the log is shown for a benchmark that fails.
			b.Logf("%.1f s; %.1f ms of the server's CPU and %.2f compiles for each run; %.0f MiB connected, and %.0f MiB at the peak",
				spent.seconds, (f.server.cpu()-before).Seconds()*1000/runs, compiles/runs, idle, spent.peakMiB)
			if spent.peakMiB >= boundMiB {
				b.Errorf("the server took %.0f MiB", spent.peakMiB)
			}
			if costs = append(costs, spent); len(costs) == 2 {
				checkTenfold(b, costs[0], costs[1])
			}
			// A report that is still in a spool may yet be sent again.
			f.awaitEmptySpools()
			f.countReports(b.Context(), last)
		})
	}
}

func (f *fleet) awaitEmptySpools() {
	for tick := time.Tick(250 * time.Millisecond); ; <-tick {
		spooled, err := filepath.Glob(filepath.Join(f.agents.Homes, "*", "agent", "spool", "*report*"))
		check(f.b, err)
		if len(spooled) == 0 {
			return
		}
	}
}

func siteOrPlain(b *testing.B) (code string) {
	if code = os.Getenv("BUNRAKU_BENCH_SITE"); code == "" {
		return writeSite(b, plainSite)
	}
	return code
}

type job struct {
	id    string
	asked time.Time
}

func (f *fleet) runAll(names []string) job {
	ctx, cancel := context.WithTimeout(f.b.Context(), 20*time.Minute)
	defer cancel()
	j := f.runJob(ctx, names)
	// A node tells the dispatcher of its run's end and delivers the report in no fixed order.
	for stored := 0; stored < len(names); {
		stored = f.countReports(ctx, j)
	}
	return j
}

// countReports reads a job's reports from the record, and fails if a node has two, or if one does not list every resource.
func (f *fleet) countReports(ctx context.Context, j job) int {
	reported := map[string]bool{}
	check(f.b, f.client.Read(ctx, events.Filter{JobID: j.id, Types: []events.Type{events.TypeReportStored}}, j.asked, func(e events.Event) error {
		if reported[e.Node] {
			return fmt.Errorf("%s has two reports", e.Node)
		}
		reported[e.Node] = true
		report, err := f.client.Report(ctx, e)
		if err == nil && len(report.Resources) != report.Counts.Total {
			return fmt.Errorf("the report of %s lists %d of its %d resources", e.Node, len(report.Resources), report.Counts.Total)
		}
		return err
	}))
	return len(reported)
}

// runJob returns when the job has ended.
func (f *fleet) runJob(ctx context.Context, names []string) job {
	ends, err := f.client.Subscribe(ctx, events.Filter{Types: []events.Type{events.TypeJobFinished}})
	check(f.b, err)
	defer func() { _ = ends.Close() }()
	asked := time.Now()
	accepted, err := f.client.RequestRun(ctx, events.RunRequest{Nodes: names})
	check(f.b, err)
	var ended events.Job
	for ended.JobID != accepted.JobID {
		e, err := ends.Next(ctx)
		check(f.b, err)
		ended = events.Job{}
		check(f.b, e.DataAs(&ended))
	}
	if unchanged := len(ended.Nodes[events.NodeState(events.StatusUnchanged)]); unchanged != len(names) {
		f.b.Fatalf("the job is %s, with %d of %d nodes unchanged%s", ended.State, unchanged, len(names), f.firstFailure(ctx, asked))
	}
	return job{accepted.JobID, asked}
}

// firstFailure describes the first run or resource that has failed since some time, if the record has one yet.
func (f *fleet) firstFailure(ctx context.Context, since time.Time) (text string) {
	check(f.b, f.client.Read(ctx, events.Filter{Outcomes: []events.Outcome{events.OutcomeFailed}}, since, func(e events.Event) error {
		if text == "" {
			text = fmt.Sprintf("; %s on %s: %.1000s", e.Type.Name(), e.Node, e.Data)
		}
		return nil
	}))
	return text
}
